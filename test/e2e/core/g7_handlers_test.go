package core_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/test/internal/await"
)

// recordingHandler writes "<cluster> added", and "<cluster> ended: <cause>" for RemoveCluster.
type recordingHandler struct {
	*journal
	contexts sync.Map
	leaving  *gate
}

func (d *recordingHandler) AddCluster(ctx context.Context, cluster string, _ manager.Manager) {
	d.contexts.Store(cluster, func() error { return context.Cause(ctx) })
	d.note("%s added", cluster)
}

func (d *recordingHandler) RemoveCluster(cluster string) {
	if d.leaving != nil {
		d.leaving.pass()
	}
	stored, _ := d.contexts.Load(cluster)
	if cause, ok := stored.(func() error); ok {
		d.note("%s ended: %v", cluster, cause())
	}
}

func ended(cluster string, cause error) string { return cluster + " ended: " + cause.Error() }

type handlerFunc func(ctx context.Context, cluster string, mgr manager.Manager)

func (f handlerFunc) AddCluster(ctx context.Context, cluster string, mgr manager.Manager) {
	f(ctx, cluster, mgr)
}

// plainController writes "<cluster> plain <name>", and has the same name on every cluster.
func (r *rig) plainController(predicates ...predicate.Predicate) multicluster.ClusterSetupFunc {
	return func(_ context.Context, cluster string, mgr manager.Manager) error {
		return ctrl.NewControllerManagedBy(mgr).Named("plain").For(&corev1.ConfigMap{}, builder.WithPredicates(predicates...)).
			Complete(ctrlreconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
				if err := mgr.GetClient().Get(ctx, req.NamespacedName, &corev1.ConfigMap{}); err != nil {
					return ctrl.Result{}, client.IgnoreNotFound(err)
				}
				r.note("%s plain %s", cluster, req.Name)
				return ctrl.Result{}, nil
			}))
	}
}

func TestG7OneAddAndOneRemoveForEachConnection(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	early, late := &recordingHandler{journal: r.journal}, &recordingHandler{journal: &journal{t: t}}
	r.watcher.RegisterClusterHandler(early)
	r.join(r.east)
	r.start()
	early.await("east added")
	r.watcher.RegisterClusterHandler(late)

	var want []string
	expect := func(lines ...string) {
		t.Helper()
		want = append(want, lines...)
		early.awaitExactly("east", want...)
		late.awaitExactly("east", want...)
	}
	expect("east added")
	r.outage(r.east, func() {})
	r.must(r.east.Rotate(r.ctx))
	r.awaitEvent(r.key("east"), multicluster.ReasonRotated)

	r.register(r.key("east"), r.kubeconfig(r.west))
	expect(ended("east", multicluster.ErrReplaced), "east added")
	r.must(r.east.Leave(r.ctx))
	r.join(r.east)
	expect(ended("east", multicluster.ErrRemoved), "east added")
	r.stop()
	require.Equal(t, append(want, ended("east", multicluster.ErrShutdown)), early.about("east"))
}

func TestG7LateCleanUpTouchesNothingOfTheNewCluster(t *testing.T) {
	t.Parallel()
	r := running(t)
	slow := &recordingHandler{journal: &journal{t: t}, leaving: newGate(t)}
	r.watcher.RegisterClusterHandler(slow)
	r.watch()
	slow.await("east added")
	r.flush(r.east)

	r.must(r.east.Leave(r.ctx))
	r.join(r.east)
	await.Value(t, slow.leaving.reached)
	r.await("east removed")
	r.flush(r.east)
	require.Equal(t, []string{"east added"}, slow.about("east"), "the next AddCluster waits for RemoveCluster")

	slow.leaving.open()
	slow.awaitExactly("east", "east added", ended("east", multicluster.ErrRemoved), "east added")
	r.flush(r.east)
	r.awaitSynced("east")
}

func TestG7FailedSetUpIsShownRetriedAndUndone(t *testing.T) {
	t.Parallel()
	r := running(t)
	var broken atomic.Bool
	var live, successes atomic.Int32
	broken.Store(true)
	r.must(r.watcher.RegisterClusterSetup("mesh", multicluster.ClusterSetupFunc(func(ctx context.Context, cluster string, mgr manager.Manager) error {
		if cluster != "east" {
			return nil
		}
		live.Add(1)
		err := errors.Join(
			mgr.GetFieldIndexer().IndexField(ctx, &corev1.ConfigMap{}, "field", func(client.Object) []string { return nil }),
			mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
				<-ctx.Done()
				live.Add(-1)
				return nil
			})))
		if broken.Load() {
			return errors.New("no licence")
		}
		successes.Add(1)
		return err
	})))
	require.Equal(t, "mesh: no licence", r.awaitState("east", multicluster.StateDegraded, multicluster.ReasonSetupFailed).Message)
	r.awaitSynced("west")

	broken.Store(false)
	r.awaitSynced("east")
	r.outage(r.east, func() {})
	r.awaitSynced("east")
	require.EqualValues(t, 1, successes.Load())
	await.That(t, func(c *assert.CollectT) {
		assert.EqualValues(c, 1, live.Load(), "the failed attempts' runnables must stop")
	})
}

func TestG7FailedSetUpLeavesNoEventHandler(t *testing.T) {
	t.Parallel()
	r := running(t)
	var attempts atomic.Int32
	r.must(r.watcher.RegisterClusterSetup("mesh", multicluster.ClusterSetupFunc(func(ctx context.Context, cluster string, mgr manager.Manager) error {
		if cluster != "east" {
			return nil
		}
		informer, err := mgr.GetCache().GetInformer(ctx, &corev1.ConfigMap{})
		if err != nil {
			return err
		}
		attempt := attempts.Add(1)
		_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: func(any) { r.note("attempt %d", attempt) }})
		if attempt < 4 {
			return errors.New("not yet")
		}
		return err
	})))
	r.watch()
	r.awaitSynced("east")
	r.flush(r.east)
	r.awaitExactly("attempt", "attempt 4")
}

func TestG7PlainControllerRunsUnderOneNameEverywhere(t *testing.T) {
	t.Parallel()
	r := running(t, func(s *setup) { s.hub.Controller.SkipNameValidation = new(false) })
	r.must(r.watcher.RegisterClusterSetup("plain", r.plainController()))
	r.put(r.east, "a", "1")
	r.put(r.west, "b", "1")
	r.await("east plain a", "west plain b")

	r.must(r.east.Leave(r.ctx))
	r.awaitClusters("west")
	r.put(r.east, "c", "1")
	r.join(r.east)
	r.await("east plain c")
}

func TestG7FailuresOfHandlersStopNoLoop(t *testing.T) {
	t.Parallel()
	adding := func(runnable manager.RunnableFunc) func(*rig) multicluster.ClusterHandler {
		return func(r *rig) multicluster.ClusterHandler {
			return handlerFunc(func(_ context.Context, _ string, mgr manager.Manager) { assert.NoError(r.t, mgr.Add(runnable)) })
		}
	}
	for name, c := range map[string]struct {
		handler func(*rig) multicluster.ClusterHandler
		state   multicluster.State
		reason  string
	}{
		"a runnable fails":  {adding(func(context.Context) error { return errors.New("broken") }), multicluster.StateDegraded, multicluster.ReasonRunnableFailed},
		"a runnable panics": {adding(func(context.Context) error { panic("broken") }), multicluster.StateDegraded, multicluster.ReasonRunnableFailed},
		"AddCluster panics": {func(*rig) multicluster.ClusterHandler {
			return handlerFunc(func(context.Context, string, manager.Manager) { panic("broken") })
		}, multicluster.StateDegraded, multicluster.ReasonSetupFailed},
		"AddCluster blocks": {func(*rig) multicluster.ClusterHandler {
			return handlerFunc(func(ctx context.Context, _ string, _ manager.Manager) { <-ctx.Done() })
		}, multicluster.StateReady, multicluster.ReasonConnected},
		"a controller's predicate panics": {func(r *rig) multicluster.ClusterHandler {
			r.put(r.east, "bait", "1")
			return handlerFunc(func(ctx context.Context, cluster string, mgr manager.Manager) {
				assert.NoError(r.t, r.plainController(predicate.NewPredicateFuncs(func(client.Object) bool { panic("broken") }))(ctx, cluster, mgr))
			})
		}, multicluster.StateReady, multicluster.ReasonConnected},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := running(t)
			r.watcher.RegisterClusterHandler(c.handler(r))
			r.watch()
			r.awaitState("east", c.state, c.reason)
			if name == "a controller's predicate panics" {
				r.awaitLog("Event handler failed")
			}
			r.flush(r.east)
			r.flush(r.west)
		})
	}
}
