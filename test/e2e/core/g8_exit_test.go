package core_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/test/internal/await"
)

// series returns the process's metric series that have a label with one of the values, as name{label=value,...}.
// The default watcher's label is left out.
func series(t require.TestingT, values ...string) map[string]float64 {
	families, err := metrics.Registry.Gather()
	require.NoError(t, err)
	found := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			var labels []string
			matches := false
			for _, label := range metric.GetLabel() {
				if pair := label.GetName() + "=" + label.GetValue(); pair != "watcher=skein" && !strings.HasPrefix(pair, "watcher=skein#") {
					labels = append(labels, pair)
				}
				matches = matches || slices.Contains(values, label.GetValue())
			}
			if matches {
				found[fmt.Sprintf("%s{%s}", family.GetName(), strings.Join(labels, ","))] = metric.GetGauge().GetValue() + metric.GetCounter().GetValue()
			}
		}
	}
	return found
}

// This test counts the process's goroutines, so it does not run in parallel.
func TestG8RemovalFreesEverythingAtEveryStage(t *testing.T) {
	cached := make(chan weak.Pointer[corev1.ConfigMap], 100)
	r := newRig(t, rarelyProbing, func(s *setup) {
		s.watcher.Cache.Transforms = []multicluster.Transform{multicluster.NewTransform(&corev1.ConfigMap{}, func(_ string, obj configMap) { cached <- weak.Make(obj) })}
	})
	causes := make(chan error, 1)
	r.loop(reconcile.Hooks[configMap]{
		ClusterRemoved: r.hooks().ClusterRemoved,
		Reconcile: func(ctx context.Context, _ string, obj configMap) (reconcile.Result, error) {
			if r.note("began %s", obj.Name); obj.Name == "blocks" {
				<-ctx.Done()
				causes <- context.Cause(ctx)
			}
			return reconcile.Result{RequeueAfter: time.Hour}, nil
		},
	}, reconcile.Options{})
	r.watchWidgets(r.watcher)
	r.must(r.watcher.RegisterClusterSetup("plain", r.plainController()))
	r.watcher.RegisterClusterHandler(handlerFunc(func(_ context.Context, _ string, mgr manager.Manager) {
		mgr.GetEventRecorder("test").Eventf(&corev1.ConfigMap{ObjectMeta: r.meta("a")}, nil, corev1.EventTypeNormal, "Test", "Test", "starts a broadcaster")
	}))
	r.put(r.east, "a", "1")
	good, refused := r.kubeconfig(r.east), r.kubeconfig(r.east, withToken("wrong"))
	r.start()
	// Once an Event is written, the watcher's own goroutines are all there.
	r.register(r.key("bystander"), nil)
	r.awaitEvent(r.key("bystander"), "EmptyKubeconfig")
	baseline := goleak.IgnoreCurrent()

	working := func(name string) {
		r.register(r.key(name), good)
		r.awaitState(name, multicluster.StateDegraded, multicluster.ReasonKindNotServed)
		r.await(name + " plain a")
	}
	for n, stage := range []func(name string){
		func(name string) {
			r.east.Hang()
			r.register(r.key(name), good)
			await.That(t, func(c *assert.CollectT) { assert.Positive(c, r.east.Connections()) })
		},
		func(name string) {
			r.register(r.key(name), refused)
			r.awaitState(name, multicluster.StateDisconnected, multicluster.ReasonUnauthorized)
		},
		func(name string) { r.register(r.key(name), good) },
		working,
		func(name string) {
			working(name)
			r.east.Cut()
			r.awaitState(name, multicluster.StateDisconnected, multicluster.ReasonUnreachable)
		},
		func(name string) {
			working(name)
			r.east.Hang()
		},
		func(name string) {
			working(name)
			r.put(r.east, "blocks", "1")
			r.await("began blocks")
			r.put(r.east, "queued", "1")
			await.That(t, func(c *assert.CollectT) {
				assert.InDelta(c, 1, series(c, name)["skein_loop_queue_depth{cluster="+name+",loop=maps}"], 0)
			})
		},
	} {
		name := "stage-" + strconv.Itoa(n)
		stage(name)
		r.awaitStatus(name, func(*assert.CollectT, multicluster.ClusterStatus) {})
		r.must(r.fleet.Hub.Client().Delete(r.ctx, &corev1.Secret{ObjectMeta: r.meta(name)}))
		r.await(name + " removed")
		await.That(t, func(c *assert.CollectT) {
			assert.Zero(c, r.east.Connections(), name)
			assert.Empty(c, series(c, name, hostOf(r.east.ProxyConfig())))
			assert.NoError(c, goleak.Find(baseline, goleak.IgnoreAnyFunction("github.com/stretchr/testify/assert.EventuallyWithT")), name)
		})
		r.east.Heal()
	}

	require.ErrorIs(t, await.Value(t, causes), multicluster.ErrRemoved)
	require.Empty(t, r.about("began queued"))
	require.NotEmpty(t, cached)
	// The rig keeps each log line's values, and a controller that is stopped while it starts logs its source, cache and all.
	r.logs.TakeAll()
	for len(cached) > 0 {
		obj := <-cached
		await.That(t, func(c *assert.CollectT) {
			runtime.GC()
			assert.True(c, obj.Value() == nil, "a cached object of a removed cluster is still held")
		})
	}
}

func TestG8EndingALoopOrTheHubCancelsItsHooks(t *testing.T) {
	t.Parallel()
	r := running(t)
	r.put(r.east, "a", "1")
	add := func(ctx context.Context, name string) {
		r.must(reconcile.NewLoop[configMap](name, r.watcher, reconcile.Options{}).Add(ctx, r.around(func(ctx context.Context, _ string, _ configMap) error {
			r.note("%s began", name)
			<-ctx.Done()
			r.note("%s", ended(name, context.Cause(ctx)))
			return ctx.Err()
		})))
		r.await(name + " began")
	}
	ctx, end := context.WithCancel(r.ctx)
	add(ctx, "short")
	add(r.ctx, "long")

	end()
	r.await(ended("short", multicluster.ErrShutdown))
	await.That(t, func(c *assert.CollectT) { assert.Empty(c, series(c, "short")) })
	require.Len(t, r.about("long"), 1)

	r.stop()
	require.Contains(t, r.entries(), ended("long", multicluster.ErrShutdown), "the hub must wait for the hook")
	require.Empty(t, r.about("removed"))
	await.That(t, func(c *assert.CollectT) { assert.Zero(c, r.east.Connections()+r.west.Connections()) })
	require.ErrorIs(t, reconcile.NewLoop[configMap]("late", r.watcher, reconcile.Options{}).Add(r.ctx, r.hooks()), multicluster.ErrShutdown)
}
