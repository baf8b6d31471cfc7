package contrib_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	skinput "github.com/skein/skein/contrib/input"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/test/internal/fixture/input"
)

func TestASnapshotKeepsItsClustersLabelsAndAChangeCausesARun(t *testing.T) {
	r := newRig(t)
	label := func(env string) {
		patch := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"env":"`+env+`"}}}`))
		r.must(r.fleet.Hub.Client().Patch(r.ctx, &corev1.Secret{ObjectMeta: r.meta("", "east")}, patch))
	}
	label("test")
	builder := input.NewMultiClusterBuilder(r.watcher)
	r.must(input.Reconcile(r.ctx, func(ctx context.Context) (reconcile.Result, error) {
		snap, err := builder.BuildSnapshot(ctx, "run", input.BuildOptions{})
		if err != nil {
			return reconcile.Result{}, err
		}
		return reconcile.Result{}, r.note("east is %q", snap.Generic().ClusterLabels("east")["env"])
	}, input.ReconcileOptions{}, builder))
	r.start()
	first := r.snapshot(builder).Generic()
	r.awaitNotes(`east is "test"`)
	assert.Equal(t, `east is "test"`, r.noted()[0])

	label("prod")
	r.awaitNotes(`east is "prod"`)
	r.must(r.east.Leave(r.ctx))
	r.awaitNotes(`east is ""`)
	first.ClusterLabels("east")["env"] = "edited"
	assert.Equal(t, "test", first.ClusterLabels("east")["env"])

	byHand := first.WithClusters(skinput.Clusters{Current: []string{"east", "north"}, Labels: map[string]map[string]string{"north": {"env": "dev"}}})
	assert.Empty(t, byHand.ClusterLabels("east"))
	assert.Equal(t, "dev", byHand.ClusterLabels("north")["env"])
}

func TestALeavingClusterIsStaleUntilItIsRemoved(t *testing.T) {
	r := newRig(t)
	r.put(r.west, "a", "1")
	release := make(chan struct{})
	r.must(reconcile.NewLoop[*corev1.ConfigMap]("slow", r.watcher, reconcile.Options{}).Add(r.ctx, reconcile.Hooks[*corev1.ConfigMap]{
		Reconcile: func(context.Context, string, *corev1.ConfigMap) (reconcile.Result, error) {
			return reconcile.Result{}, nil
		},
		ClusterLeaving: func(ctx context.Context, _ string) error {
			select {
			case <-release:
			case <-ctx.Done():
			}
			return nil
		},
	}))
	builder := input.NewMultiClusterBuilder(r.watcher)
	r.start()
	r.awaitSnapshot(builder, "west/a=1")

	r.must(r.west.Leave(r.ctx))
	r.awaitState("west", multicluster.StateLeaving)
	r.awaitSnapshot(builder, "west/a=1", "west is stale")
	close(release)
	r.awaitSnapshot(builder)
}
