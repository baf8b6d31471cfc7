package live

import (
	"context"
	"errors"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	inventory "github.com/skein/skein/api/multicluster/v1alpha1"
	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/kube/kind"
)

const hubWorkers = 8

// worker is a controller.Worker whose keys are only queued by Enqueue, since the controller handles each change itself. It may be nil.
type worker func(ctx context.Context, key client.ObjectKey) (workqueue.Outcome, error)

func (worker) Observe(controller.Change) bool { return false }
func (worker) Unfinished() []client.ObjectKey { return nil }

func (w worker) Process(ctx context.Context, _ manager.Manager, key client.ObjectKey) (workqueue.Outcome, error) {
	return w(ctx, key)
}

// feed is a loop on one of the hub's kinds. changed and reported are called under the controller's lock.
type feed[T client.Object] struct {
	name string
	gvk  schema.GroupVersionKind // for an unstructured T
	// changed must leave obj as it is.
	changed  func(obj T, deleted bool)
	reported func(controller.State)
	work     worker
}

func (f feed[T]) start(ctx context.Context, c *reconciler) (*controller.Loop[worker], error) {
	k, err := kind.For[T](c.own.Scheme, f.gvk)
	if err != nil {
		return nil, err
	}
	whileRunning := func(change func()) {
		c.update(func() {
			if ctx.Err() == nil {
				change()
			}
		})
	}
	return controller.Start(ctx, c.own, controller.Config{
		Name: f.name, Kind: k, Queue: workqueue.Options{Workers: hubWorkers},
		Passed: func(_ context.Context, _ string, change controller.Change) {
			if obj, ok := change.Object.Shared().(T); ok {
				whileRunning(func() { f.changed(obj, change.Type == controller.Delete) })
			}
		},
		Reported: func(_ string, state controller.State) { whileRunning(func() { f.reported(state) }) },
	}, func(string) worker { return f.work })
}

// awaited returns a feed's reported, for one without whose first list nothing may be decided.
func (c *reconciler) awaited() func(controller.State) {
	c.unsynced++
	synced := sync.OnceFunc(func() {
		c.unsynced--
		c.progress.Raise()
	})
	return func(state controller.State) {
		if state.Synced {
			synced()
		}
	}
}

func (c *reconciler) followHub() (err error) {
	c.watch(namespaceKind)
	c.watch(engine.QuotaKind)
	c.planning, err = feed[*placement.Placement]{name: "placements", changed: c.placementChanged, reported: c.awaited(), work: c.plan}.start(c.ctx, c)
	_, clustersErr := feed[*inventory.KubernetesCluster]{name: "placements/clusters", changed: c.clusterChanged, reported: c.awaited()}.start(c.ctx, c)
	return errors.Join(err, clustersErr,
		followPolicies[*policy.PropagationPolicy](c, policy.KindPropagationPolicy),
		followPolicies[*policy.ClusterPropagationPolicy](c, policy.KindClusterPropagationPolicy),
		followPolicies[*policy.OverridePolicy](c, policy.KindOverridePolicy),
		followPolicies[*policy.ClusterOverridePolicy](c, policy.KindClusterOverridePolicy),
		followPolicies[*policy.FederatedResourceQuota](c, policy.KindFederatedResourceQuota),
	)
}

func followPolicies[T client.Object](c *reconciler, kind string) (err error) {
	c.reporting[kind], err = feed[T]{
		name: "policies/" + kind, reported: c.awaited(),
		changed: func(obj T, deleted bool) {
			c.policyChanged(engine.PolicyID(kind, obj.GetNamespace(), obj.GetName()), obj, deleted)
		},
		work: func(ctx context.Context, key client.ObjectKey) (workqueue.Outcome, error) {
			return c.report(ctx, engine.PolicyID(kind, key.Namespace, key.Name))
		},
	}.start(c.ctx, c)
	return err
}
