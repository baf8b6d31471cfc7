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
	// reviewTTL is how long the hub's answer to a token or access review is cached.
	reviewTTL     = 10 * time.Second
	denyTTL       = time.Second
	reviewTimeout = 10 * time.Second
	// maxReviews keeps callers from flooding the hub through skein's account.
	maxReviews = 32
	// clientCATimeout is how long the start waits for the CA of the hub's client certificates, which some hubs lack.
	clientCATimeout = 5 * time.Second
)

// accessChecker delegates authentication and authorization to the hub: a caller may search what it could read on the hub.
type accessChecker struct {
	authenticator authenticator.Request
	authorizer    authorizer.Authorizer
	reviews       *semaphore.Weighted
}

func newAccessChecker(ctx context.Context, running *errgroup.Group, hub kubernetes.Interface) (g accessChecker, err error) {
	authority, err := dynamiccertificates.NewDynamicCAFromConfigMapController("client-ca", metav1.NamespaceSystem, "extension-apiserver-authentication", "client-ca-file", hub)
	if err != nil {
		return g, err
	}
	running.Go(func() error {
		authority.Run(ctx, 1)
		return nil
	})
	loaded := func(context.Context) (bool, error) { return len(authority.CurrentCABundleContent()) > 0, nil }
	if err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, clientCATimeout, true, loaded); err != nil && ctx.Err() == nil {
		logging.From(ctx).Warn("The search API takes only tokens until it can read the hub's client CA, in ConfigMap kube-system/extension-apiserver-authentication")
	}

	g.reviews = semaphore.NewWeighted(maxReviews)
	retry := &wait.Backoff{Duration: 200 * time.Millisecond, Steps: 2}
	g.authenticator, _, err = authenticatorfactory.DelegatingAuthenticatorConfig{
		TokenAccessReviewClient: hub.AuthenticationV1(), TokenAccessReviewTimeout: reviewTimeout, ClientCertificateCAContentProvider: authority,
		CacheTTL: reviewTTL, WebhookRetryBackoff: retry,
	}.New()
	if err != nil {
		return g, err
	}
	g.authorizer, err = authorizerfactory.DelegatingAuthorizerConfig{
		SubjectAccessReviewClient: hub.AuthorizationV1(), AllowCacheTTL: reviewTTL, DenyCacheTTL: denyTTL, WebhookRetryBackoff: retry,
	}.New()
	return g, err
}

// check authenticates and authorizes a request. Discovery needs only authentication. It can be called again for the same request.
func (g accessChecker) check(r *http.Request, attributes authorizer.AttributesRecord) error {
	for header := range r.Header {
		if strings.HasPrefix(header, "Impersonate-") {
			return apierrors.NewBadRequest("the search API does not support impersonation")
		}
	}
	ctx, cancel := context.WithTimeout(r.Context(), reviewTimeout)
	defer cancel()
	if err := g.reviews.Acquire(ctx, 1); err != nil {
		return apierrors.NewServiceUnavailable("too many callers are waiting for the hub to check their access")
	}
	defer g.reviews.Release(1)

	// The request is cloned, since the authenticator removes the token from it.
	caller, err := g.identify(r.Clone(ctx))
	if err != nil || !attributes.ResourceRequest {
		return err
	}
	attributes.User = caller
	return g.authorize(ctx, attributes)
}

func (g accessChecker) identify(r *http.Request) (user.Info, error) {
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

// isFailedRequest reports whether the review itself failed, as opposed to rejecting the token.
func isFailedRequest(err error) bool {
	_, answered := errors.AsType[*apierrors.StatusError](err)
	_, unanswered := errors.AsType[net.Error](err)
	return answered || unanswered
}

func (g accessChecker) authorize(ctx context.Context, attributes authorizer.AttributesRecord) error {
	decision, _, err := g.authorizer.Authorize(ctx, attributes)
	switch {
	case decision == authorizer.DecisionAllow:
		return nil
	case err != nil:
		logging.From(ctx).Error("Cannot ask the hub what a caller may do", zap.String("user", attributes.User.GetName()), zap.Error(err))
		return apierrors.NewServiceUnavailable("the hub cannot be asked whether the caller may do this")
	}
	where := "at the cluster scope"
	if attributes.Namespace != "" {
		where = fmt.Sprintf("in namespace %q", attributes.Namespace)
	}
	why := fmt.Sprintf("the hub's RBAC does not let user %q %s it %s", attributes.User.GetName(), attributes.Verb, where)
	return apierrors.NewForbidden(schema.GroupResource{Group: attributes.APIGroup, Resource: attributes.Resource}, attributes.Name, errors.New(why))
}
