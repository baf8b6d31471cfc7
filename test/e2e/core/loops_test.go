package core_test

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/skein/skein/pkg/events"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/test/internal/await"
)

func TestEveryFormOfObjectWorksOnAFleetAndOnOneCluster(t *testing.T) {
	t.Parallel()
	t.Run("typed", lifeCycle[configMap])
	t.Run("unstructured", lifeCycle[*unstructured.Unstructured])
	t.Run("metadata", lifeCycle[*metav1.PartialObjectMetadata])
}

func lifeCycle[T client.Object](t *testing.T) {
	t.Parallel()
	r := running(t, inOwnNamespace)
	gvk := corev1.SchemeGroupVersion.WithKind("ConfigMap")
	saw := func(what string) func(context.Context, string, T) error {
		return func(_ context.Context, cluster string, obj T) error {
			assert.Equal(t, gvk, obj.GetObjectKind().GroupVersionKind())
			r.note("%s %s %s", cluster, what, obj.GetLabels()["colour"])
			obj.GetLabels()["colour"] = "spoilt" // No other hook may see this.
			return nil
		}
	}
	for cluster, clusters := range map[string]multicluster.ClusterWatcher{"east": r.watcher, multicluster.LocalCluster: multicluster.Single(r.hub)} {
		r.must(reconcile.NewLoop[T]("forms", clusters, reconcile.Options{GVK: gvk}).Add(r.ctx, reconcile.Hooks[T]{
			Reconcile: func(ctx context.Context, cluster string, obj T) (reconcile.Result, error) {
				return reconcile.Result{}, saw("reconcile")(ctx, cluster, obj)
			},
			FinalizerName: ours, Finalize: saw("finalize"), Deleted: r.hooks().Deleted,
		}))
		r.must(events.NewWatcher[T]("forms", clusters, events.Options{GVK: gvk}).Add(r.ctx, events.Handlers[T]{Create: saw("create"), Delete: saw("delete")}))

		server := r.fleet.Hub
		if cluster != multicluster.LocalCluster {
			server = r.east
		}
		r.put(server, "a", "kept", labelled("colour", "red"))
		r.await(cluster+" reconcile red", cluster+" create red")
		require.Equal(t, "kept", r.get(server, "a").Data["value"])
		r.delete(server, "a")
		r.await(cluster+" finalize red", cluster+" deleted a", cluster+" delete red")
	}
}

func TestResultsAndErrorsDecideWhatComesNext(t *testing.T) {
	t.Parallel()
	r := running(t)
	r.loop(reconcile.Hooks[configMap]{Reconcile: func(_ context.Context, _ string, obj configMap) (reconcile.Result, error) {
		r.note("%s.", obj.Name)
		if len(r.about(obj.Name+".")) >= 5 {
			return reconcile.Result{}, nil
		}
		switch obj.Name {
		case "after":
			return reconcile.Result{RequeueAfter: 20 * time.Millisecond}, nil
		case "requeue":
			return reconcile.Result{Requeue: true}, nil
		case "error":
			return reconcile.Result{}, errors.New("again")
		case "terminal":
			return reconcile.Result{RequeueAfter: time.Millisecond}, reconcile.TerminalError(errors.New("never"))
		}
		return reconcile.Result{}, nil
	}}, reconcile.Options{})
	r.awaitSynced("east")
	for _, name := range []string{"done", "terminal", "after", "requeue", "error"} {
		r.put(r.east, name, "1")
	}
	await.That(t, func(c *assert.CollectT) {
		for name, calls := range map[string]int{"done": 1, "terminal": 1, "after": 5, "requeue": 5, "error": 5} {
			assert.Len(c, r.about(name+"."), calls, name)
		}
	})
}

func TestBackoffEndsWhenTheClusterComesBack(t *testing.T) {
	t.Parallel()
	r, writing := running(t), newGate(t)
	r.loop(r.around(func(ctx context.Context, cluster string, obj configMap) error {
		writing.pass()
		return r.client(cluster).Update(ctx, obj)
	}), reconcile.Options{MinBackoff: time.Hour})
	r.put(r.east, "a", "1")
	await.Value(t, writing.reached)
	r.outage(r.east, func() {
		writing.open()
		require.Contains(t, r.awaitLog("Hook failed").ContextMap()["error"], `cluster "east": not connected`)
	})
	r.await("east reconcile a=1")
}

// A rotation, like a short outage, passes with no failure of the watch.
func TestBackoffEndsThoughTheWatchNeverFailed(t *testing.T) {
	t.Parallel()
	r := running(t)
	var failed atomic.Bool
	r.loop(r.around(func(_ context.Context, _ string, obj configMap) error {
		if obj.Name == "a" && !failed.Swap(true) {
			return errors.New("not now")
		}
		return nil
	}), reconcile.Options{MinBackoff: time.Hour})
	r.flush(r.east)
	r.put(r.east, "a", "1")
	r.awaitLog("Hook failed")
	r.must(r.east.Rotate(r.ctx))
	r.await("east reconcile a=1")
}

func TestLimitsApplyToEachCluster(t *testing.T) {
	t.Parallel()
	t.Run("workers", func(t *testing.T) {
		t.Parallel()
		r, held := running(t), newGate(t)
		var inside, most atomic.Int32
		for n := range 9 {
			r.put(r.east, "o"+strconv.Itoa(n), "")
		}
		r.loop(r.around(func(context.Context, string, configMap) error {
			if n := inside.Add(1); n > 3 {
				most.Store(n)
			}
			held.pass()
			inside.Add(-1)
			return nil
		}), reconcile.Options{Workers: 3})
		await.That(t, func(c *assert.CollectT) { assert.EqualValues(c, 3, inside.Load()) })
		held.open()
		await.That(t, func(c *assert.CollectT) { assert.Len(c, r.entries(), 9) })
		require.Zero(t, most.Load())
	})
	t.Run("rate", func(t *testing.T) {
		t.Parallel()
		r := running(t)
		for n := range 5 {
			r.put(r.east, "o"+strconv.Itoa(n), "")
		}
		r.loop(r.hooks(), reconcile.Options{QPS: 0.0001, Burst: 2})
		r.awaitSynced("east")
		r.flush(r.west)
		r.flush(r.west)
		require.Len(t, r.about("east"), 2)
	})
	t.Run("requests", func(t *testing.T) {
		t.Parallel()
		unlimited, err := running(t).watcher.Cluster("east")
		require.NoError(t, err)
		require.Negative(t, unlimited.GetConfig().QPS, "0 would mean client-go's 5 a second")

		r := running(t, func(s *setup) { s.watcher.QPS, s.watcher.Burst = 0.0001, 20 })
		ctx, cancel := context.WithTimeout(r.ctx, time.Hour)
		defer cancel()
		for n := 0; n <= 20 && err == nil; n++ {
			err = r.client("east").Create(ctx, &corev1.ConfigMap{ObjectMeta: r.meta("o" + strconv.Itoa(n))})
		}
		require.ErrorContains(t, err, "rate limiter")
		require.ErrorContains(t, r.client("east").Create(ctx, &corev1.ServiceAccount{ObjectMeta: r.meta("a")}), "rate limiter")
		r.must(r.client("west").Create(ctx, &corev1.ServiceAccount{ObjectMeta: r.meta("a")}))
	})
}

func TestLoopRunsOnlyOnItsClusters(t *testing.T) {
	t.Parallel()
	r := running(t)
	r.must(r.east.Restrict(r.ctx))
	r.loop(r.hooks(), reconcile.Options{Clusters: func(cluster string) bool { return cluster == "west" }})
	r.awaitSynced("east")
	r.must(r.east.Leave(r.ctx))
	r.flush(r.west)
	r.must(r.west.Leave(r.ctx))
	r.awaitExactly("", "west removed")
}

func TestLoopsShareOneInformer(t *testing.T) {
	t.Parallel()
	r := newSteady(t)
	other := &journal{t: t}
	for n := range 3 {
		r.loop(reconcile.Hooks[configMap]{Reconcile: func(_ context.Context, _ string, obj configMap) (reconcile.Result, error) {
			other.note("%d %s", n, obj.Name)
			return reconcile.Result{}, nil
		}}, reconcile.Options{})
	}
	other.await("0 witness", "1 witness", "2 witness")
	r.must(r.client("east").Get(r.ctx, r.key("witness"), &corev1.ConfigMap{}))
	r.requireUndisturbed()
}

func TestEnqueueReconcilesWhateverThePredicatesSay(t *testing.T) {
	t.Parallel()
	r := running(t)
	r.put(r.east, "a", "1")
	r.put(r.east, "b", "1")
	loop := r.loop(r.hooks(), reconcile.Options{}, predicate.NewPredicateFuncs(func(client.Object) bool { return false }))
	target := func(cluster, name string) reconcile.Target {
		return reconcile.Target{Cluster: cluster, Namespace: r.fleet.Namespace, Name: name}
	}
	r.must(loop.Enqueue(target("east", "absent")))
	r.must(loop.Enqueue(target("east", "a")))
	r.await("east reconcile a=1")
	r.delete(r.east, "b")
	r.delete(r.east, "a")
	r.awaitExactly("", "east reconcile a=1", "east deleted a")

	err := loop.Enqueue(target("north", "a"))
	require.ErrorIs(t, err, multicluster.ErrClusterNotFound)
	require.ErrorContains(t, err, `"north"`)
	_, err = r.watcher.Client("north")
	require.ErrorIs(t, err, multicluster.ErrClusterNotFound)
	require.ErrorContains(t, err, `"north"`)
}

func TestSendQueuesAGenericEventBehindTheOthers(t *testing.T) {
	t.Parallel()
	r, held := running(t), newGate(t)
	watcher := events.NewWatcher[configMap]("events", r.watcher, events.Options{Workers: 2})
	r.must(watcher.Add(r.ctx, r.handlers(func(string) error {
		held.pass()
		return nil
	}), predicate.Funcs{GenericFunc: func(e event.GenericEvent) bool { return e.Object.GetName() != "filtered" }}))
	obj := r.put(r.east, "a", "1")
	await.Value(t, held.reached)

	r.must(watcher.Send(r.ctx, "east", &corev1.ConfigMap{ObjectMeta: r.meta("filtered")}))
	r.must(watcher.Send(r.ctx, "east", obj))
	obj.Data["value"] = "changed after sending"
	held.open()
	r.awaitExactly("", "east create a=1", "east generic a=1")
	require.ErrorIs(t, watcher.Send(r.ctx, "north", obj), multicluster.ErrClusterNotFound)
}
