package live

import (
	"context"
	"errors"
	"sync"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/util/logging"
	"github.com/skein/skein/pkg/multicluster"
)

const hubWorkers = 8

// newQueue starts a queue for work on the hub. Its keys may be added under the controller's lock.
func newQueue[K comparable](c *reconciler, name string, work func(context.Context, K) (workqueue.Outcome, error)) *workqueue.Queue[K] {
	series := c.own.Metrics.Loop(multicluster.LocalCluster, name)
	context.AfterFunc(c.ctx, series.Delete)
	return workqueue.New(logging.Into(c.ctx, c.own.Log().With(zap.String("loop", name))), workqueue.Options{Workers: hubWorkers}, func(ctx context.Context, key K) workqueue.Outcome {
		return controller.CallHook(ctx, series, func() (workqueue.Outcome, error) { return work(ctx, key) })
	})
}

// follow watches one of the hub's kinds until ctx ends. gvk is for an unstructured T.
// changed, which must leave obj as it is, and reported are called under the controller's lock.
func follow[T client.Object](
	ctx context.Context, c *reconciler, name string, gvk schema.GroupVersionKind, changed func(obj T, deleted bool), reported func(controller.State),
) error {
	k, err := kind.For[T](c.own.Scheme, gvk)
	if err != nil {
		return err
	}
	whileRunning := func(change func()) {
		c.update(func() {
			if ctx.Err() == nil {
				change()
			}
		})
	}
	live := false
	_, err = controller.Watch(ctx, c.own, controller.Config{Name: name, Kind: k, Reported: func(_ string, state controller.State) {
		whileRunning(func() {
			if reported(state); state.Live && !live { // Work that failed during an outage need not wait for its backoff.
				c.planning.RetryNow()
				c.reporting.RetryNow()
				c.namespaces.RetryNow()
			}
			live = state.Live
		})
	}}, func(_ string, change controller.Change) {
		if obj, ok := change.Object.Shared().(T); ok {
			whileRunning(func() { changed(obj, change.Type == controller.Delete) })
		}
	})
	return err
}

// awaited returns follow's reported, for a kind without whose first list nothing may be decided.
func (c *reconciler) awaited(kind string) func(controller.State) {
	c.unsynced++
	synced := sync.OnceFunc(func() {
		c.unsynced--
		c.progress.Raise()
	})
	return func(state controller.State) {
		if state.Synced {
			c.setUnreadable(kind, state)
			synced()
		}
	}
}

func (c *reconciler) followHub() error {
	c.planning, c.reporting, c.namespaces = newQueue(c, "placements", c.plan), newQueue(c, "policies", c.report), newQueue(c, "namespaces", c.syncNoPodsQuota)
	c.watch(namespaceKind)
	c.watch(engine.QuotaKind)
	return errors.Join(
		follow(c.ctx, c, "placements/stored", schema.GroupVersionKind{}, c.placementChanged, c.awaited(placementKind)),
		follow(c.ctx, c, "placements/clusters", schema.GroupVersionKind{}, c.clusterChanged, c.awaited("KubernetesCluster")),
		followPolicies[*policy.PropagationPolicy](c, policy.KindPropagationPolicy),
		followPolicies[*policy.ClusterPropagationPolicy](c, policy.KindClusterPropagationPolicy),
		followPolicies[*policy.OverridePolicy](c, policy.KindOverridePolicy),
		followPolicies[*policy.ClusterOverridePolicy](c, policy.KindClusterOverridePolicy),
		followPolicies[*policy.FederatedResourceQuota](c, policy.KindFederatedResourceQuota),
	)
}

func followPolicies[T client.Object](c *reconciler, kind string) error {
	return follow(c.ctx, c, "policies/"+kind, schema.GroupVersionKind{}, func(obj T, deleted bool) {
		c.policyChanged(engine.PolicyID(kind, obj.GetNamespace(), obj.GetName()), obj, deleted)
	}, c.awaited(kind))
}
