package conformance_test

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/pkg/multicluster"
	keyed "github.com/skein/skein/pkg/translate"
)

// startTranslation gives both members a Copy of each Widget in the fleet.
func startTranslation(ctx context.Context, r *rig, c *cell) program {
	watcher := r.watch(ctx, c, multicluster.CacheOptions{}, func(_ manager.Manager, watcher *multicluster.Watcher) error {
		t := keyed.New("conformance", watcher, keyed.Options{})
		widgets := keyed.Watch[*Widget](t, keyed.InputOptions{})
		copies := keyed.Write[*unstructured.Unstructured](t, keyed.OutputOptions{GVK: copyKind})
		return t.Each(ctx, widgets.Keys(), func(_ context.Context, key keyed.Key, run *keyed.Run) error {
			for source, w := range widgets.Named(run, key) {
				made := collection{kind: copyKind, namespace: key.Namespace}.named(key.Name)
				made.Object["data"] = map[string]any{"timeout": w.value()}
				for cluster := range run.Clusters() {
					copies.Add(run, cluster, made, keyed.From(source))
				}
			}
			return nil
		})
	})

	outputs := func(on *member, in namespace) collection { return r.objects(on.Cluster, copyKind, in) }
	return program{
		// Unlike a snapshot, it prunes the healthy member's outputs whatever is unread.
		current: func(m *member, in namespace) error { return r.copiesMatch(outputs(m, in), m, in, typed) },
		written: func(m *member) error {
			return errors.Join(r.copiesMatch(outputs(m, first), r.other(m), first), r.copiesMatch(outputs(m, second), r.other(m), second))
		},
		report: statusOf(watcher),
		copies: []collection{outputs(r.healthy, first), outputs(r.healthy, second), outputs(r.sick, first), outputs(r.sick, second)},
	}
}
