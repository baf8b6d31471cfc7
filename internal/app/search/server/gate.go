package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/client-go/kubernetes"

	"github.com/skein/skein/internal/logging"
)

const (
	// verdictLife is how long the hub's answer is relied on.
	verdictLife   = 10 * time.Second
	refusalLife   = time.Second
	reviewTimeout = 10 * time.Second
	// authorityPatience is how long the start waits for the CA of the hub's client certificates, which some hubs lack.
	authorityPatience = 5 * time.Second
)

// gate asks the hub who a caller is, and whether the hub would let them make the same request of itself.
type gate struct {
	authenticator authenticator.Request
	authorizer    authorizer.Authorizer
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
	// The authenticator takes the token out of the request that it is given.
	caller, known, err := g.authenticator.AuthenticateRequest(r.Clone(ctx))
	if !known {
		logging.From(ctx).Debug("A caller of the search API is not authenticated", zap.String("remote", r.RemoteAddr), zap.Error(err))
		return apierrors.NewUnauthorized("the hub has not vouched for the caller; send a token or a client certificate that it accepts")
	}
	if !wish.ResourceRequest {
		return nil
	}

	wish.User = caller.User
	decision, _, err := g.authorizer.Authorize(ctx, wish)
	switch {
	case decision == authorizer.DecisionAllow:
		return nil
	case err != nil:
		logging.From(ctx).Error("Cannot ask the hub what a caller may do", zap.String("user", caller.User.GetName()), zap.Error(err))
		return apierrors.NewServiceUnavailable("the hub cannot be asked whether the caller may do this")
	}
	where := "in all namespaces at once"
	if wish.Namespace != "" {
		where = fmt.Sprintf("in namespace %q", wish.Namespace)
	}
	why := fmt.Sprintf("the hub's RBAC does not let user %q %s it %s", caller.User.GetName(), wish.Verb, where)
	return apierrors.NewForbidden(schema.GroupResource{Group: wish.APIGroup, Resource: wish.Resource}, wish.Name, errors.New(why))
}
