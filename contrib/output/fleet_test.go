package output_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/contrib/output"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
)

// east is a fake fleet of that one member.
type east struct {
	*fleettest.FakeCluster
	t       *testing.T
	watcher *multicluster.Watcher
	applier *output.Applier
}

func onEast(t *testing.T, test func(t *testing.T, e east)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		fleet := fleettest.Fake(t, fleettest.FakeOptions{Members: []string{"east"}, Watcher: multicluster.Options{LeaveTimeout: time.Hour}})
		test(t, east{fleet.Member("east"), t, fleet.Watcher, output.NewApplier(multicluster.NewClient(fleet.Watcher))})
	})
}

// named returns a ConfigMap whose owners are other outputs.
func named(name string, owners ...string) configMap {
	obj := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}}
	for _, owner := range owners {
		obj.OwnerReferences = append(obj.OwnerReferences, metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: owner})
	}
	return obj
}

func (e east) apply(objects ...configMap) (output.Counts, error) {
	builder := builderOf()
	output.AddTo(builder, e.Name, objects...)
	snapshot, err := builder.Build(map[string]string{"owner": "test"})
	require.NoError(e.t, err)
	report, err := snapshot.ApplyMultiCluster(e.t.Context(), e.applier, output.OutputOpts{Inputs: []output.Input{output.NoInput{}}})
	return report[e.Name], err
}

func (e east) mustApply(objects ...configMap) output.Counts {
	counts, err := e.apply(objects...)
	require.NoError(e.t, err)
	return counts
}

func (e east) stored() []corev1.ConfigMap {
	var list corev1.ConfigMapList
	require.NoError(e.t, e.Client().List(e.t.Context(), &list))
	return list.Items
}

func TestOwnerIsHeldWhileAnOutputThatStaysHasIt(t *testing.T) {
	onEast(t, func(t *testing.T, e east) {
		e.mustApply(named("a"), named("b", "a"), named("c", "b"), named("unrelated"))
		counts, err := e.apply(named("c", "misspelt"))
		require.ErrorContains(t, err, "is not an output")
		assert.Equal(t, output.Counts{Held: 2, Pruned: 1}, counts)

		assert.Equal(t, output.Counts{Written: 2, Pruned: 2}, e.mustApply(named("c", "d"), named("d")))
		assert.Equal(t, output.Counts{Pruned: 2}, e.mustApply(), "an owner goes with its dependent")
	})
}

func TestOwnerThatAnOutputNamesByUIDIsPruned(t *testing.T) {
	onEast(t, func(t *testing.T, e east) {
		e.mustApply(named("a"))
		dependent := named("b", "a")
		dependent.OwnerReferences[0].UID = e.stored()[0].UID
		e.mustApply(named("a"), dependent)
		assert.Equal(t, output.Counts{Unchanged: 1, Pruned: 1}, e.mustApply(dependent))
	})
}

func TestWaitThatEndsOnALeavingClusterWritesNothing(t *testing.T) {
	onEast(t, func(t *testing.T, e east) {
		ctx, old := t.Context(), named("a")
		old.Finalizers = []string{"example.com/theirs"}
		require.NoError(t, e.Client().Create(ctx, old))
		require.NoError(t, e.Client().Delete(ctx, old))
		require.Equal(t, output.Counts{Waiting: 1, Written: 1}, e.mustApply(named("a"), named("b")))

		require.NoError(t, reconcile.NewLoop[*corev1.Service]("outputs", e.watcher, reconcile.Options{}).Add(ctx, reconcile.Hooks[*corev1.Service]{
			ClusterLeaving: func(ctx context.Context, _ string) error {
				assert.NoError(t, e.Client().Delete(ctx, named("b")))
				<-ctx.Done()
				return nil
			},
		}))
		e.Leave()
		synctest.Wait()
		old = &e.stored()[0]
		old.Finalizers = nil
		require.NoError(t, e.Client().Update(ctx, old))
		time.Sleep(10 * time.Minute)
		assert.Empty(t, e.stored())
	})
}
