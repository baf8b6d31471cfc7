package core_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/skein/skein/pkg/events"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/test/internal/await"
)

func inProd() labels.Selector { return labels.SelectorFromSet(labels.Set{"env": "prod"}) }

// labelEast returns once the loops have been told of east's new label. The status shows it a moment earlier.
func (r *rig) labelEast(env string) {
	r.t.Helper()
	r.patch(r.fleet.Hub, &corev1.Secret{ObjectMeta: r.meta("east")}, `{"metadata":{"labels":{"env":%q}}}`, env)
	r.flushSecret("east")
}

// witness returns r with a loop on all clusters, which has a journal of its own.
func (r *rig) witness() *rig {
	other := *r
	other.journal = &journal{t: r.t}
	other.watch()
	return &other
}

func TestClusterSelectorFollowsLabelsAndRemovesNothing(t *testing.T) {
	t.Parallel()
	r := running(t)
	witness := r.witness()
	for _, name := range []string{"kept", "lost"} {
		r.put(r.east, name, "1")
		r.put(r.west, name, "1")
	}
	causes := make(chan error, 1)
	loop := r.loop(r.around(func(ctx context.Context, _ string, obj configMap) error {
		if obj.Data["value"] == "block" {
			r.note("blocked")
			<-ctx.Done()
			causes <- context.Cause(ctx)
		}
		return ctx.Err()
	}), reconcile.Options{ClusterSelector: inProd()})
	r.awaitSynced("east")
	r.labelEast("prod")
	r.await("east reconcile kept=1", "east reconcile lost=1")

	r.put(r.east, "kept", "block")
	r.await("blocked")
	r.labelEast("prdo")
	require.Equal(t, reconcile.ErrDeselected, await.Value(t, causes))
	r.put(r.east, "kept", "2")
	r.delete(r.east, "lost")
	r.must(loop.Enqueue(reconcile.Target{Cluster: "east", Namespace: r.fleet.Namespace, Name: "kept"}))
	witness.flush(r.east)
	r.awaitSynced("east")
	require.Len(t, r.entries(), 3, "nothing is called while the label is mistyped")

	r.labelEast("prod")
	r.await("east reconcile kept=2", "east deleted lost")

	// Only a cluster that the loop has worked on has anything to clean up, also if it no longer matches.
	r.labelEast("dev")
	r.must(r.west.Leave(r.ctx))
	witness.await("west removed")
	r.must(r.east.Leave(r.ctx))
	r.await("east removed")
	require.Empty(t, r.about("west"))
}

func TestClusterSelectorStillFinalizes(t *testing.T) {
	t.Parallel()
	r := running(t)
	r.labelEast("prod")
	worked := r.put(r.east, "worked", "1")
	// An earlier process has left this on a cluster that does not match now.
	earlier := r.put(r.west, "earlier", "1", bearing(ours))
	r.loop(r.finalizing(r.hooks(), nil), reconcile.Options{ClusterSelector: inProd()})
	r.await("east reconcile worked=1")

	r.labelEast("dev")
	r.put(r.east, "later", "1")
	r.delete(r.east, "worked")
	r.delete(r.west, "earlier")
	r.awaitGone(r.east, worked)
	r.awaitGone(r.west, earlier)
	require.ElementsMatch(t, []string{"east reconcile worked=1", "east finalize worked", "west finalize earlier"}, r.entries())
	require.Empty(t, r.get(r.east, "later").Finalizers)

	r.labelEast("prod")
	r.await("east reconcile later=1", "east deleted worked")
}

func TestClusterThatDoesNotMatchHasNoProblemOfTheLoop(t *testing.T) {
	t.Parallel()
	r := running(t)
	r.must(r.east.Restrict(r.ctx))
	r.labelEast("prod")
	r.loop(r.finalizing(r.hooks(), nil), reconcile.Options{ClusterSelector: inProd(), Triggers: []reconcile.Trigger{reconcile.Owns(&corev1.Service{})}})
	r.awaitState("east", multicluster.StateDegraded, multicluster.ReasonForbidden)
	// The loop and its trigger are still waiting for their first lists.
	r.labelEast("dev")
	r.awaitSynced("east")
}

func TestClusterSelectorOfEventHandlers(t *testing.T) {
	t.Parallel()
	r := running(t)
	witness := r.witness()
	r.put(r.east, "x", "1")
	r.put(r.west, "x", "1")
	r.must(events.NewWatcher[configMap]("maps", r.watcher, events.Options{ClusterSelector: inProd()}).Add(r.ctx, events.Handlers[configMap]{
		Create: func(_ context.Context, cluster string, obj configMap) error {
			r.note("%s create %s", cluster, obj.Name)
			return nil
		},
		Update: func(_ context.Context, cluster string, old, updated configMap) error {
			r.note("%s update %s to %s", cluster, old.Data["value"], updated.Data["value"])
			return nil
		},
	}))
	r.labelEast("prod")
	r.await("east create x")
	r.labelEast("dev")
	r.put(r.east, "x", "2")
	r.put(r.east, "x", "3")
	witness.flush(r.east)
	r.labelEast("prod")
	r.awaitExactly("st ", "east create x", "east update 1 to 3")
}
