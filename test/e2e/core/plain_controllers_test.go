package core_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/test/internal/await"
)

func TestPlainControllersSeriesHaveTheClusterAndGoWithIt(t *testing.T) {
	t.Parallel()
	r := running(t)
	held := newGate(t)
	r.put(r.east, "fails", "1")
	r.put(r.east, "works", "1")
	r.put(r.west, "blocks", "1")
	r.must(r.watcher.RegisterClusterSetup("counted", multicluster.ClusterSetupFunc(func(_ context.Context, _ string, mgr manager.Manager) error {
		return ctrl.NewControllerManagedBy(mgr).Named("counted").For(&corev1.ConfigMap{}).
			Complete(ctrlreconcile.Func(func(_ context.Context, req ctrl.Request) (ctrl.Result, error) {
				switch req.Name {
				case "fails":
					return ctrl.Result{}, ctrlreconcile.TerminalError(errors.New("no"))
				case "panics":
					panic("no")
				case "blocks":
					held.pass()
				}
				return ctrl.Result{}, nil
			}))
	})))
	const loop = "controller/counted"
	want := func(cluster string, succeeded, failed, running float64, into map[string]float64) map[string]float64 {
		labels := fmt.Sprintf("cluster=%s,loop=%s", cluster, loop)
		into["skein_loop_runs_total{"+labels+",result=success}"] = succeeded
		into["skein_loop_runs_total{"+labels+",result=error}"] = failed
		into["skein_loop_runs_total{"+labels+",result=panic}"] = 0
		into["skein_loop_running{"+labels+"}"] = running
		into["skein_loop_queue_depth{"+labels+"}"] = 0
		into["skein_loop_run_duration_seconds{loop="+loop+"}"] = 0
		return into
	}
	west := func() map[string]float64 { return want("west", 0, 0, 1, map[string]float64{}) }
	await.That(t, func(c *assert.CollectT) { assert.Equal(c, want("east", 1, 1, 0, west()), series(c, loop)) })
	r.put(r.east, "panics", "1")
	await.That(t, func(c *assert.CollectT) {
		assert.Positive(c, series(c, loop)["skein_loop_runs_total{cluster=east,loop="+loop+",result=panic}"])
	})

	r.must(r.east.Leave(r.ctx))
	await.That(t, func(c *assert.CollectT) { assert.Equal(c, west(), series(c, loop)) })
	r.must(r.west.Leave(r.ctx))
	await.That(t, func(c *assert.CollectT) { assert.Empty(c, series(c, loop), "also while a worker is blocked") })
}

func TestWatchOnTheHubsCacheEndsWithTheConnection(t *testing.T) {
	t.Parallel()
	r := running(t)
	r.must(r.watcher.RegisterClusterSetup("hub", multicluster.ClusterSetupFunc(func(ctx context.Context, cluster string, mgr manager.Manager) error {
		note := handler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, obj configMap) []ctrl.Request {
			if obj.Namespace == r.fleet.Namespace {
				r.note("%s saw %s", cluster, obj.Name)
			}
			return nil
		})
		return ctrl.NewControllerManagedBy(mgr).Named("hub").
			WatchesRawSource(source.Kind(multicluster.CacheUntil(ctx, r.hub.GetCache()), &corev1.ConfigMap{}, note)).
			Complete(ctrlreconcile.Func(func(context.Context, ctrl.Request) (ctrl.Result, error) { return ctrl.Result{}, nil }))
	})))
	r.put(r.fleet.Hub, "first", "1")
	r.await("east saw first", "west saw first")

	r.must(r.east.Leave(r.ctx))
	r.awaitClusters("west")
	// The handler goes a moment after the cluster. Each check writes one object, and looks at the one before it.
	written := 0
	await.That(t, func(c *assert.CollectT) {
		written++
		assert.NoError(c, r.fleet.Hub.Client().Create(r.ctx, &corev1.ConfigMap{ObjectMeta: r.meta(fmt.Sprint("later-", written))}))
		assert.Contains(c, r.entries(), fmt.Sprint("west saw later-", written-1))
		assert.NotContains(c, r.entries(), fmt.Sprint("east saw later-", written-1))
	})
}
