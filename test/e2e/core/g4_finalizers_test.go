package core_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/test/internal/await"
)

const ours, theirs = "example.com/ours", "example.com/theirs"

// finalizing adds a finalizer to hooks, which writes "<cluster> finalize <name>" once check has passed.
func (r *rig) finalizing(hooks reconcile.Hooks[configMap], check func() error) reconcile.Hooks[configMap] {
	hooks.FinalizerName = ours
	hooks.Finalize = func(_ context.Context, cluster string, obj configMap) error {
		if check != nil {
			if err := check(); err != nil {
				return err
			}
		}
		r.note("%s finalize %s", cluster, obj.Name)
		return nil
	}
	return hooks
}

func bearing(finalizers ...string) func(configMap) {
	return func(obj configMap) { obj.Finalizers = finalizers }
}

func TestG4FinalizerIsInPlaceFirstAndGoesLast(t *testing.T) {
	t.Parallel()
	r := running(t)
	var attempts atomic.Int32
	var fail atomic.Bool
	fail.Store(true)
	hooks := r.around(func(ctx context.Context, _ string, obj configMap) error {
		live := &corev1.ConfigMap{}
		assert.NoError(t, r.east.Client().Get(ctx, client.ObjectKeyFromObject(obj), live))
		assert.Equal(t, []string{ours}, live.Finalizers)
		assert.Equal(t, live.ResourceVersion, obj.ResourceVersion, "the hook could not update its copy")
		return nil
	})
	// The patch that adds the finalizer is an update, and must lead to Reconcile all the same.
	noUpdates := predicate.Funcs{UpdateFunc: func(event.UpdateEvent) bool { return false }}
	r.loop(r.finalizing(hooks, func() error {
		if attempts.Add(1); fail.Load() {
			return errors.New("not yet")
		}
		return nil
	}), reconcile.Options{MaxBackoff: 50 * time.Millisecond}, noUpdates)

	obj := r.put(r.east, "a", "1")
	r.await("east reconcile a=1")
	r.delete(r.east, "a")
	await.That(t, func(c *assert.CollectT) { assert.Greater(c, attempts.Load(), int32(3)) })
	require.Equal(t, []string{ours}, r.get(r.east, "a").Finalizers)

	fail.Store(false)
	r.awaitGone(r.east, obj)
	r.awaitExactly("east", "east reconcile a=1", "east finalize a", "east deleted a")
}

func TestG4NoReconcileWhileTheFinalizerCannotBeWritten(t *testing.T) {
	t.Parallel()
	r := running(t)
	r.must(r.east.Restrict(r.ctx, onConfigMaps("get", "list", "watch")))
	r.loop(r.finalizing(r.hooks(), nil), reconcile.Options{MaxBackoff: 50 * time.Millisecond})
	r.put(r.east, "a", "1")
	require.Contains(t, r.awaitLog("Hook failed").ContextMap()["error"], "adding finalizer "+ours)
	require.Empty(t, r.entries())

	r.must(r.east.Unrestrict(r.ctx))
	r.await("east reconcile a=1")
}

func TestG4AddingUndoesNoOtherChange(t *testing.T) {
	t.Parallel()
	// Holding up the informer leaves the loop with a stale copy to patch from.
	stale, busy := newGate(t), newGate(t)
	r := running(t, func(s *setup) {
		s.watcher.Cache.Transforms = []multicluster.Transform{multicluster.NewTransform(&corev1.ConfigMap{}, func(_ string, obj configMap) {
			if obj.Data["value"] == "2" {
				stale.pass()
			}
		})}
	})
	r.loop(r.finalizing(r.holding(busy), nil), reconcile.Options{})
	r.put(r.east, "held", "1")
	await.Value(t, busy.reached)
	r.put(r.east, "a", "1")
	r.put(r.east, "a", "2", bearing(theirs))
	await.Value(t, stale.reached)

	busy.open()
	await.That(t, func(c *assert.CollectT) { assert.Contains(c, r.get(r.east, "a").Finalizers, ours) })
	live := r.get(r.east, "a")
	require.Equal(t, []string{theirs, ours}, live.Finalizers)
	require.Equal(t, "2", live.Data["value"])
}

func TestG4RemovingUndoesNoOtherChange(t *testing.T) {
	t.Parallel()
	r, slow := running(t), newGate(t)
	const third = "example.com/third"
	r.put(r.east, "a", "1", bearing(theirs, ours, third))
	r.loop(r.finalizing(r.hooks(), func() error {
		slow.pass()
		return nil
	}), reconcile.Options{})
	r.await("east reconcile a=1")
	r.delete(r.east, "a")
	await.Value(t, slow.reached)

	r.put(r.east, "a", "2", bearing(ours, third))
	slow.open()
	await.That(t, func(c *assert.CollectT) { assert.Equal(c, []string{third}, r.get(r.east, "a").Finalizers) })
	r.flush(r.east)
	require.Equal(t, "2", r.get(r.east, "a").Data["value"])
	require.Equal(t, []string{"east reconcile a=1"}, r.about("reconcile"), "Reconcile never sees an object that is going")
	require.Zero(t, r.logs.FilterMessageSnippet("Hook failed").Len())
}

func TestG4TransformCannotTouchFinalizers(t *testing.T) {
	t.Parallel()
	r := running(t, func(s *setup) {
		s.watcher.Cache.Transforms = []multicluster.Transform{
			multicluster.NewTransform(&corev1.ConfigMap{}, func(_ string, obj configMap) { controllerutil.RemoveFinalizer(obj, theirs) }),
		}
	})
	r.put(r.east, "a", "1", bearing(theirs, "example.com/third"))
	r.loop(r.finalizing(r.hooks(), nil), reconcile.Options{})
	r.await("east reconcile a=1")
	require.Equal(t, []string{theirs, "example.com/third", ours}, r.get(r.east, "a").Finalizers)
}

func TestG4FinalizeIgnoresPredicatesAndRestarts(t *testing.T) {
	t.Parallel()
	r := running(t)
	before, after := r.put(r.east, "before", "1", bearing(ours)), r.put(r.east, "after", "1", bearing(ours))
	r.put(r.east, "foreign", "1")
	r.delete(r.east, "before")
	r.loop(r.finalizing(r.hooks(), nil), reconcile.Options{}, predicate.NewPredicateFuncs(func(client.Object) bool { return false }))
	r.awaitGone(r.east, before)

	r.delete(r.east, "after")
	r.awaitGone(r.east, after)
	require.Equal(t, []string{"east finalize before", "east finalize after"}, r.entries())
	require.Empty(t, r.get(r.east, "foreign").Finalizers)
}
