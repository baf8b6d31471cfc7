package registries

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/kube/finalizer"
	kubestatus "github.com/skein/skein/internal/kube/status"
	"github.com/skein/skein/pkg/reconcile"
)

// purgeFinalizer is on a registry for as long as it may have documents.
const purgeFinalizer = "skein.dev/purge-index"

// report makes at most one write. That write's event causes a new plan, and then another call.
func (c *Controller) report(ctx context.Context, _ string, registry *search.ResourceRegistry) (reconcile.Result, error) {
	p := (*c.plans.Load())[registry.Name]
	if p == nil || p.ResourceVersion != registry.ResourceVersion {
		c.outdated.Raise()
		return reconcile.Result{}, nil
	}
	status := p.status(c.Catalog, c.indexer, *c.published.Load())
	editor := finalizer.Editor{GVK: search.SchemeGroupVersion.WithKind("ResourceRegistry"), Live: c.hub.GetAPIReader(), Writer: c.hub.GetClient()}
	var err error
	switch needed, has := len(status.Indexed) > 0, controllerutil.ContainsFinalizer(registry, purgeFinalizer); {
	case needed && !has && !p.deleting():
		err = editor.Add(ctx, registry, purgeFinalizer)
	case !equality.Semantic.DeepEqual(status, registry.Status):
		wanted := registry.DeepCopy()
		wanted.Status = status
		if _, err = kubestatus.ByUpdate(c.hub.GetClient()).Write(ctx, registry, wanted); apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			err = nil
		} else if warning := p.warning(status); err == nil && warning != nil {
			c.events.Eventf(registry, nil, corev1.EventTypeWarning, warning.Reason, "Select", "%.*s", maxNote, warning.Message)
		}
	case !needed && has:
		err = editor.Remove(ctx, registry, purgeFinalizer)
	}
	if err != nil {
		err = fmt.Errorf("ResourceRegistry %s: %w", registry.Name, err)
	}
	return reconcile.Result{}, err
}
