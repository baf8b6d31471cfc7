package contrib_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	skinput "github.com/skein/skein/contrib/input"
	skoutput "github.com/skein/skein/contrib/output"
	"github.com/skein/skein/contrib/sets"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/test/internal/await"
)

// cost adds up the time and the allocation of some work, the whole process's meanwhile included.
type cost struct {
	time  time.Duration
	bytes uint64
}

func (c *cost) of(work func()) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start := time.Now()
	work()
	c.time += time.Since(start)
	runtime.ReadMemStats(&after)
	c.bytes += after.TotalAlloc - before.TotalAlloc
}

// BenchmarkSnapshot compares a snapshot after one change with a deep-copying list of each cluster's cache, in turns.
// The 100,000 objects are 2,000 on one server, which is registered as 50 clusters.
func BenchmarkSnapshot(b *testing.B) {
	const clusters, each = 50, 2000
	r := newRig(b, func(o *multicluster.Options) { o.ProbeInterval, o.ReadyTimeout = time.Hour, time.Hour })
	r.must(errors.Join(r.west.Leave(r.ctx), r.east.Leave(r.ctx)))
	var writers errgroup.Group
	writers.SetLimit(8)
	for n := range each {
		obj := r.configMap("", "object-"+strconv.Itoa(n), "")
		obj.Labels = map[string]string{"app": obj.Name, "tier": "web"}
		writers.Go(func() error { return r.east.Client().Create(r.ctx, obj) })
	}
	r.must(writers.Wait())
	file, err := r.east.Kubeconfig(r.ctx)
	r.must(err)
	for n := range clusters {
		secret, err := kubeconfig.ToSecret(kubeconfig.Skein, r.fleet.Namespace, "c"+strconv.Itoa(n), file)
		r.must(err)
		r.must(r.fleet.Hub.Client().Create(r.ctx, secret))
	}

	source := skinput.NewSource("bench", r.watcher, sets.KindOf[*corev1.ConfigMap](corev1.SchemeGroupVersion))
	stored := make(chan struct{}, clusters)
	updates := predicate.Funcs{UpdateFunc: func(event.UpdateEvent) bool { stored <- struct{}{}; return false }}
	r.must(skinput.Reconcile(r.ctx, func(context.Context) (reconcile.Result, error) { return reconcile.Result{}, nil },
		skinput.ReconcileOptions{Predicates: []predicate.Predicate{updates}}, source))
	r.start()
	snap, err := source.Snapshot(r.ctx, "first")
	r.must(err)

	var change, snapshot, list cost
	for round := 0; b.Loop(); round++ {
		value := strconv.Itoa(round)
		change.of(func() {
			r.put(r.east, "object-0", value)
			for range clusters {
				await.Value(b, stored)
			}
		})
		snapshot.of(func() { snap, err = source.Snapshot(r.ctx, "next") })
		r.must(err)
		changed, err := skinput.Get[*corev1.ConfigMap](snap).Find(r.configMap("c7", "object-0", ""))
		r.must(err)
		require.Equal(b, value, changed.Data["value"])
		require.Equal(b, clusters*each, skinput.Get[*corev1.ConfigMap](snap).Length())

		listed := 0
		list.of(func() {
			for _, cluster := range r.watcher.ListClusters() {
				c, err := r.watcher.Client(cluster)
				r.must(err)
				var all corev1.ConfigMapList
				r.must(c.List(r.ctx, &all))
				listed += len(all.Items)
			}
		})
		require.Equal(b, clusters*each, listed)
	}
	rounds := float64(b.N)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(snapshot.time.Microseconds())/rounds, "snapshot-µs")
	b.ReportMetric(float64(snapshot.bytes)/rounds, "snapshot-B")
	b.ReportMetric(float64(change.time.Microseconds())/rounds/clusters, "event-µs")
	b.ReportMetric(float64(change.bytes)/rounds/clusters, "event-B")
	b.ReportMetric(float64(list.time.Microseconds())/rounds, "list-µs")
	b.ReportMetric(float64(list.bytes)/rounds, "list-B")
	b.ReportMetric(100*float64(snapshot.time)/float64(list.time), "time-%")
	b.ReportMetric(100*float64(snapshot.bytes)/float64(list.bytes), "allocation-%")
}

// BenchmarkUnchangedApply builds and applies 1,000 outputs that the server has, and counts the requests that reach it.
func BenchmarkUnchangedApply(b *testing.B) {
	r := running(b, rarelyProbing)
	var objects []client.Object
	for n := range 1000 {
		objects = append(objects, r.configMap("east", fmt.Sprintf("object-%d", n), "1"))
	}
	kept := skoutput.NewApplier(r.clients)
	assert.Equal(b, 1000, r.apply(kept, objects...)["east"].Written)
	r.apply(kept, objects...)

	for name, applier := range map[string]func() *skoutput.Applier{
		"steady":        func() *skoutput.Applier { return kept },
		"after-restart": func() *skoutput.Applier { return skoutput.NewApplier(r.clients) },
	} {
		b.Run(name, func(b *testing.B) {
			total := 0
			for _, n := range r.requests(r.east, func() {
				for b.Loop() {
					require.Equal(b, 1000, r.apply(applier(), objects...)["east"].Unchanged)
				}
			}) {
				total += n
			}
			b.ReportMetric(float64(total), "requests")
		})
	}
}
