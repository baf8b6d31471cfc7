package live

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/core/workqueue"
)

// errRestored stops a reconciler, and a new one takes over.
//
// After a restore of the hub's etcd, what was made since the backup looks deleted, and each kind's informer shows that at its own time.
// But a copy is removed only after its Placement has been updated, with the last version as a precondition. If the restore has undone
// anything about that template, the update fails. Nothing in memory can then be trusted, so all of it is read again.
var errRestored = errors.New("the hub has been restored")

// isProtected reports whether a Placement has to change before it can go. One that goes without that was not deleted.
func isProtected(p *placement.Placement) bool {
	return p.DeletionTimestamp == nil && controllerutil.ContainsFinalizer(p, finalizer)
}

// undoes reports whether found, which was read after last, cannot have come from it by an edit.
func undoes(found, last *placement.Placement) bool {
	if found.UID != last.UID {
		return isProtected(last)
	}
	return found.Generation < last.Generation
}

// dropInformers makes the next reconciler list the hub, since an informer may not have noticed the restore yet.
// It returns when that is done, or ctx has ended.
func (c *reconciler) dropInformers(ctx context.Context) {
	examples := []client.Object{
		&placement.Placement{}, &policy.PropagationPolicy{}, &policy.ClusterPropagationPolicy{},
		&policy.OverridePolicy{}, &policy.ClusterOverridePolicy{}, &policy.FederatedResourceQuota{},
	}
	c.update(func() {
		for _, w := range c.kinds {
			examples = append(examples, w.example())
		}
	})
	for _, example := range examples {
		// The cache refuses until the stopped watch has left the informer. Retry fails only when ctx ends.
		_ = workqueue.Retry(ctx, workqueue.Backoff{Min: 50 * time.Millisecond, Max: 10 * time.Second}, nil, func(ctx context.Context) error {
			err := c.hub.GetCache().RemoveInformer(ctx, example)
			if err != nil {
				c.own.Log().Info("Waiting to drop an informer of the hub", zap.Error(err))
			}
			return err
		})
	}
}
