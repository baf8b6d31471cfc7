package contrib_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/skein/skein/contrib/ezkube"
	skinput "github.com/skein/skein/contrib/input"
	"github.com/skein/skein/contrib/sets"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/fixture/input"
)

// noting returns a run that notes the summary of builder's snapshot.
func (r *rig) noting(builder input.Builder) func(context.Context) (reconcile.Result, error) {
	return func(ctx context.Context) (reconcile.Result, error) {
		snap, err := builder.BuildSnapshot(ctx, "run", input.BuildOptions{})
		if err != nil {
			return reconcile.Result{}, err
		}
		return reconcile.Result{}, r.note("%v %v, secrets: %d", snap.ClusterNames(), summary(snap), snap.Secrets().Length())
	}
}

func TestRunsFollowAllKindsAndClusters(t *testing.T) {
	r := newRig(t)
	r.must(r.west.Leave(r.ctx))
	builder := input.NewMultiClusterBuilder(r.watcher)
	r.must(input.Reconcile(r.ctx, r.noting(builder), input.ReconcileOptions{}, builder))
	r.start()
	r.awaitNotes("[east] [], secrets: 0")
	assert.Equal(t, "[east] [], secrets: 0", r.noted()[0], "the first run waits for the clusters, and needs no object")

	r.put(r.east, "a", "1")
	r.awaitNotes("[east] [east/a=1], secrets: 0")
	r.west.Cut()
	r.must(r.west.Join(r.ctx))
	r.awaitNotes("[east west] [east/a=1 west is missing], secrets: 0")
	r.west.Heal()
	r.must(r.west.Client().Create(r.ctx, &corev1.Secret{ObjectMeta: r.meta("", "s")}))
	r.awaitNotes("[east west] [east/a=1], secrets: 1")
	r.must(r.east.Leave(r.ctx))
	r.awaitNotes("[west] [], secrets: 1")
}

func TestEventsDuringARunFoldIntoOneMore(t *testing.T) {
	r := running(t, rarelyProbing)
	builder := input.NewMultiClusterBuilder(r.watcher)
	r.awaitSnapshot(builder)
	var active atomic.Int32
	entered, release := make(chan struct{}, 100), make(chan struct{})
	r.must(input.Reconcile(r.ctx, func(ctx context.Context) (reconcile.Result, error) {
		assert.EqualValues(t, 1, active.Add(1))
		defer active.Add(-1)
		entered <- struct{}{}
		select {
		case <-release:
		case <-ctx.Done():
		}
		return r.noting(builder)(ctx)
	}, input.ReconcileOptions{}, builder))

	await.Value(t, entered)
	for n := range 20 {
		r.put(r.east, "a", strconv.Itoa(n))
		r.put(r.west, "a", strconv.Itoa(n))
	}
	r.awaitSnapshot(builder, "east/a=19", "west/a=19")
	close(release)
	await.Value(t, entered)
	r.put(r.east, "a", "last")
	r.awaitNotes("[east west] [east/a=last west/a=19], secrets: 0")
	assert.LessOrEqual(t, len(r.noted()), 3)
}

func TestPredicatesHoldBackRunsButNotObjects(t *testing.T) {
	r := running(t, rarelyProbing)
	builder := input.NewSingleClusterBuilder(r.hub)
	wanted := predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.GetName() == "wanted" })
	r.must(input.RegisterSingleClusterReconciler(r.ctx, builder, func(id ezkube.ResourceId) (bool, error) {
		return false, r.note("%s: %v", id.GetName(), summary(r.snapshot(builder)))
	}, 0, input.ReconcileOptions{Debounce: time.Nanosecond}, wanted))
	r.awaitNotes(": []")

	r.put(r.fleet.Hub, "ignored", "1")
	r.awaitSnapshot(builder, "/ignored=1")
	for n := range 20 {
		r.put(r.fleet.Hub, "wanted", strconv.Itoa(n))
		r.awaitNotes(fmt.Sprintf("wanted: [/ignored=1 /wanted=%d]", n))
	}
	assert.NotContains(t, r.noted(), "ignored: [/ignored=1]")
}

func TestRunIsRetriedAfterAnErrorAPanicOrARequest(t *testing.T) {
	r := running(t, rarelyProbing)
	source := skinput.NewSource("clusters", r.watcher)
	runs := 0
	r.must(input.RegisterMultiClusterReconciler(r.ctx, source, func(ezkube.ClusterResourceId) (bool, error) {
		switch runs++; runs {
		case 1, 2:
			return false, errors.New("not yet")
		case 3:
			panic("not yet")
		case 4:
			return true, nil
		default:
			return false, r.note("done")
		}
	}, 0, input.ReconcileOptions{}))
	r.awaitNotes("done")
}

func TestHybridReconcilerCallsTheSideThatChanged(t *testing.T) {
	r := running(t)
	remote, local := input.NewMultiClusterBuilder(r.watcher), input.NewSingleClusterBuilder(r.hub)
	side := func(name string) skinput.ReconcileFunc {
		return func(id ezkube.ClusterResourceId) (bool, error) { return false, r.note("%s %s", name, sets.Key(id)) }
	}
	r.must(input.RegisterInputReconciler(r.ctx, remote, side("remote"), local, side("local"), input.ReconcileOptions{}))
	r.await(func(c *assert.CollectT) { assert.NotEmpty(c, r.noted()) })

	// A cluster's own event may come last, and take the place of the hint.
	for cluster, want := range map[*fleettest.Cluster]string{r.west: "remote a.%s.west", r.fleet.Hub: "local a.%s."} {
		r.await(func(c *assert.CollectT) {
			if !assert.Contains(c, r.noted(), fmt.Sprintf(want, r.fleet.Namespace)) {
				r.put(cluster, "a", time.Now().String())
			}
		})
	}
}

func TestBadArgumentsToReconcile(t *testing.T) {
	r := newRig(t)
	builder, run := input.NewMultiClusterBuilder(r.watcher), r.noting(nil)
	var none *input.LiveBuilder
	for want, err := range map[string]error{
		"the function is nil": input.Reconcile(r.ctx, nil, input.ReconcileOptions{}, builder),
		"no source":           input.Reconcile(r.ctx, run, input.ReconcileOptions{}),
		"a source is nil":     input.Reconcile(r.ctx, run, input.ReconcileOptions{}, builder, none),
		"cannot be negative":  input.Reconcile(r.ctx, run, input.ReconcileOptions{Debounce: -1}, builder),
		"a predicate is nil":  input.Reconcile(r.ctx, run, input.ReconcileOptions{Predicates: []predicate.Predicate{nil}}, builder),
	} {
		require.ErrorContains(t, err, want)
	}
}
