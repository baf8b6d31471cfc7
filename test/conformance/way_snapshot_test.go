package conformance_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/contrib/ezkube"
	"github.com/skein/skein/contrib/input"
	"github.com/skein/skein/contrib/output"
	"github.com/skein/skein/contrib/sets"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
)

// startSnapshots gives both members a ConfigMap for each Widget in the fleet.
func startSnapshots(ctx context.Context, r *rig, c *cell) program {
	var last atomic.Pointer[input.Snapshot]
	last.Store(input.NewSnapshot("none").WithClusters(input.Clusters{Missing: []string{r.healthy.joined, r.sick.joined}}))
	watcher := r.watch(ctx, c, multicluster.CacheOptions{}, func(_ manager.Manager, watcher *multicluster.Watcher) error {
		// The outputs are followed too, so that an edit of one causes a run.
		source := input.NewSource("widgets", watcher, sets.KindOf[*Widget](groupVersion), sets.KindOf[*corev1.ConfigMap](corev1.SchemeGroupVersion))
		applier := output.NewApplier(multicluster.NewClient(watcher))
		return input.Reconcile(ctx, func(ctx context.Context) (reconcile.Result, error) {
			in, err := source.Snapshot(ctx, "widgets")
			if err != nil {
				return reconcile.Result{}, err
			}
			last.Store(in)
			out, err := translate(in)
			if err == nil {
				_, err = out.ApplyMultiCluster(ctx, applier, output.OutputOpts{Inputs: []output.Input{in}})
			}
			return reconcile.Result{}, err
		}, input.ReconcileOptions{}, source)
	})

	// While a cluster is unread, any output may be there for its sake, and so stays.
	held := func(got, want values) {
		if len(last.Load().UnreadClusters()) > 0 {
			maps.DeleteFunc(got, func(name, _ string) bool { return want[name] == "" })
		}
	}
	outputs := func(on *member, in namespace) collection { return r.objects(on.Cluster, outputKind, in) }
	return program{
		current: func(m *member, in namespace) error { return r.copiesMatch(outputs(m, in), m, in, typed, held) },
		written: func(m *member) error {
			return errors.Join(r.copiesMatch(outputs(m, first), r.other(m), first), r.copiesMatch(outputs(m, second), r.other(m), second))
		},
		report: func(m *member) string {
			switch in, status := last.Load(), statusOf(watcher)(m); {
			case slices.Contains(in.MissingClusters(), m.joined):
				return "Missing " + status
			case slices.Contains(in.StaleClusters(), m.joined):
				return "Stale " + status
			default:
				return status
			}
		},
		copies: []collection{outputs(r.healthy, first), outputs(r.healthy, second), outputs(r.sick, first), outputs(r.sick, second)},
	}
}

func translate(in *input.Snapshot) (*output.Snapshot, error) {
	out := output.NewBuilder("widgets", sets.KindOf[*corev1.ConfigMap](corev1.SchemeGroupVersion))
	for w := range input.Get[*Widget](in).All() {
		for _, cluster := range in.ClusterNames() {
			made := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name}, Data: map[string]string{"timeout": w.value()}}
			ezkube.SetClusterName(made, cluster)
			output.Get[*corev1.ConfigMap](out).Insert(made)
		}
	}
	return out.Build(map[string]string{"owner": "conformance"})
}
