package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/client-go/kubernetes"

	"github.com/skein/skein/internal/util/logging"
)

const (
	// verdictLife is how long the hub's answer is relied on.
	verdictLife   = 10 * time.Second
	refusalLife   = time.Second
	reviewTimeout = 10 * time.Second
	// maxReviews keeps callers from flooding the hub through skein's account.
	maxReviews = 32
	// authorityPatience is how long the start waits for the CA of the hub's client certificates, which some hubs lack.
	authorityPatience = 5 * time.Second
)

// gate asks the hub who a caller is, and whether the hub would let them make the same request of itself.
type gate struct {
	authenticator authenticator.Request
	authorizer    authorizer.Authorizer
	reviews       *semaphore.Weighted
}

func newGate(ctx context.Context, running *errgroup.Group, hub kubernetes.Interface) (g gate, err error) {
	authority, err := dynamiccertificates.NewDynamicCAFromConfigMapController("client-ca", metav1.NamespaceSystem, "extension-apiserver-authentication", "client-ca-file", hub)
	if err != nil {
		return g, err
	}
	running.Go(func() error {
		authority.Run(ctx, 1)
		return nil
	})
	loaded := func(context.Context) (bool, error) { return len(authority.CurrentCABundleContent()) > 0, nil }
	if err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, authorityPatience, true, loaded); err != nil && ctx.Err() == nil {
		logging.From(ctx).Warn("The search API takes only tokens until it can read the hub's client CA, in ConfigMap kube-system/extension-apiserver-authentication")
	}

	g.reviews = semaphore.NewWeighted(maxReviews)
	retry := &wait.Backoff{Duration: 200 * time.Millisecond, Steps: 2}
	g.authenticator, _, err = authenticatorfactory.DelegatingAuthenticatorConfig{
		TokenAccessReviewClient: hub.AuthenticationV1(), TokenAccessReviewTimeout: reviewTimeout, ClientCertificateCAContentProvider: authority,
		CacheTTL: verdictLife, WebhookRetryBackoff: retry,
	}.New()
	if err != nil {
		return g, err
	}
	g.authorizer, err = authorizerfactory.DelegatingAuthorizerConfig{
		SubjectAccessReviewClient: hub.AuthorizationV1(), AllowCacheTTL: verdictLife, DenyCacheTTL: refusalLife, WebhookRetryBackoff: retry,
	}.New()
	return g, err
}

// admit lets anyone who is authenticated make a request that is not for a resource. It can be called again for the same request.
func (g gate) admit(r *http.Request, wish authorizer.AttributesRecord) error {
	for header := range r.Header {
		if strings.HasPrefix(header, "Impersonate-") {
			return apierrors.NewBadRequest("the search API does not support impersonation")
		}
	}
	ctx, cancel := context.WithTimeout(r.Context(), reviewTimeout)
	defer cancel()
	if err := g.reviews.Acquire(ctx, 1); err != nil {
		return apierrors.NewServiceUnavailable("too many callers wait for the hub's word on them")
	}
	defer g.reviews.Release(1)

	// The authenticator takes the token out of the request that it is given.
	caller, err := g.identify(r.Clone(ctx))
	if err != nil || !wish.ResourceRequest {
		return err
	}
	wish.User = caller
	return g.authorize(ctx, wish)
}

func (g gate) identify(r *http.Request) (user.Info, error) {
	caller, known, err := g.authenticator.AuthenticateRequest(r)
	if known {
		return caller.User, nil
	}
	log := logging.From(r.Context()).With(zap.String("remote", r.RemoteAddr), zap.Error(err))
	if all, ok := errors.AsType[utilerrors.Aggregate](err); ok && slices.ContainsFunc(all.Errors(), isFailedRequest) {
		log.Error("Cannot ask the hub who a caller of the search API is")
		return nil, apierrors.NewServiceUnavailable("the hub cannot be asked who the caller is")
	}
	log.Debug("A caller of the search API is not authenticated")
	return nil, apierrors.NewUnauthorized("the caller's token or client certificate is missing, has expired, or is not one that the hub accepts")
}

// isFailedRequest tells a review that was not made from one that has refused a token.
func isFailedRequest(err error) bool {
	_, answered := errors.AsType[*apierrors.StatusError](err)
	_, unanswered := errors.AsType[net.Error](err)
	return answered || unanswered
}

func (g gate) authorize(ctx context.Context, wish authorizer.AttributesRecord) error {
	decision, _, err := g.authorizer.Authorize(ctx, wish)
	switch {
	case decision == authorizer.DecisionAllow:
		return nil
	case err != nil:
		logging.From(ctx).Error("Cannot ask the hub what a caller may do", zap.String("user", wish.User.GetName()), zap.Error(err))
		return apierrors.NewServiceUnavailable("the hub cannot be asked whether the caller may do this")
	}
	where := "at the cluster scope"
	if wish.Namespace != "" {
		where = fmt.Sprintf("in namespace %q", wish.Namespace)
	}
	why := fmt.Sprintf("the hub's RBAC does not let user %q %s it %s", wish.User.GetName(), wish.Verb, where)
	return apierrors.NewForbidden(schema.GroupResource{Group: wish.APIGroup, Resource: wish.Resource}, wish.Name, errors.New(why))
}
