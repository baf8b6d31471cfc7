package cache

import (
	"context"
	"fmt"

	"go.uber.org/zap"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/skein/skein/internal/util/logging"
)

// FindNamespaces returns the namespaces that a synced informer is confined to, and whether each is known to exist.
// A server lists a misspelt namespace as an empty one, so it is asked about those that are empty.
func (i *Informer) FindNamespaces(ctx context.Context) map[string]bool {
	if i.clusterScoped.Load() {
		return nil
	}
	found := map[string]bool{}
	for _, name := range i.settings.Namespaces {
		if name == metav1.NamespaceAll {
			continue
		}
		var err error
		if found[name], err = i.findNamespace(ctx, name); err != nil && ctx.Err() == nil {
			logging.From(ctx).Info("Cannot tell whether an empty namespace exists", zap.String("namespace", name), zap.Error(err))
		}
	}
	return found
}

func (i *Informer) findNamespace(ctx context.Context, name string) (bool, error) {
	if len(i.store.list(name)) > 0 {
		return true, nil
	}
	core, err := coreclient.NewForConfigAndClient(i.cache.config, i.cache.opts.HTTPClient)
	if err != nil {
		return false, err
	}
	_, err = core.Namespaces().Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return false, nil
	case !apierrors.IsForbidden(err):
		return err == nil, err
	}
	// An account that may not list the kind everywhere has a RoleBinding in the namespace, which then exists.
	everywhere, reviewErr := i.mayListEverywhere(ctx)
	switch {
	case reviewErr != nil:
		return false, fmt.Errorf("reviewing the account's access: %w", reviewErr)
	case everywhere:
		return false, err
	default:
		return true, nil
	}
}

func (i *Informer) mayListEverywhere(ctx context.Context) (bool, error) {
	mapping, err := i.cache.opts.Mapper.RESTMapping(i.kind.GVK.GroupKind(), i.kind.GVK.Version)
	if err != nil {
		return false, err
	}
	authorization, err := authorizationclient.NewForConfigAndClient(i.cache.config, i.cache.opts.HTTPClient)
	if err != nil {
		return false, err
	}
	review := &authorizationv1.SelfSubjectAccessReview{}
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{Verb: "list", Group: mapping.Resource.Group, Resource: mapping.Resource.Resource}
	if review, err = authorization.SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{}); err != nil {
		return false, err
	}
	return review.Status.Allowed, nil
}
