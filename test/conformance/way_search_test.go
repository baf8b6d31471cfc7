package conformance_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/app/search/catalog"
	"github.com/skein/skein/internal/app/search/metrics"
	"github.com/skein/skein/internal/app/search/registries"
	"github.com/skein/skein/pkg/multicluster"
)

// startSearch caches the fleet's Widgets, and queries the catalog as the search API does.
func startSearch(ctx context.Context, r *rig, c *cell) program {
	r.ensure(&search.ResourceRegistry{
		ObjectMeta: r.own(r.fork.Namespace),
		Spec:       search.ResourceRegistrySpec{ResourceSelectors: []search.ResourceSelector{{APIVersion: groupVersion.String(), Kind: widgetKind.Kind}}},
	})
	var controller *registries.Controller
	r.watch(ctx, c, multicluster.CacheOptions{}, func(hub manager.Manager, watcher *multicluster.Watcher) error {
		series, err := metrics.New()
		if err == nil {
			controller, err = registries.Add(ctx, hub, watcher, registries.Options{HubID: r.fork.Namespace, Metrics: series})
		}
		return err
	})

	query := func(m *member, namespace string) (*catalog.View, error) {
		return controller.Catalog.Kind(widgetKind).View(&catalog.Query{Clusters: sets.New(m.joined), Namespace: namespace})
	}
	return program{
		current: r.readsMatch(func(m *member, in namespace) (values, error) {
			view, err := query(m, r.namespace(in))
			if err != nil {
				return nil, err
			}
			return hitsOf(ctx, view)
		}),
		read: func(m *member, in namespace) (values, error) {
			view, err := query(m, r.namespace(in))
			if err != nil {
				return nil, err
			}
			// An answer that says that the cluster is missing does not claim to be whole.
			if slices.ContainsFunc(view.Gaps, func(gap catalog.SourceStatus) bool { return gap.State == catalog.Missing }) {
				return nil, errors.New(gapsOf(view))
			}
			return hitsOf(ctx, view)
		},
		report: func(m *member) string {
			view, err := query(m, "")
			if err != nil {
				return err.Error()
			}
			return gapsOf(view)
		},
	}
}

func gapsOf(view *catalog.View) string {
	var gaps []string
	for _, gap := range view.Gaps {
		gaps = append(gaps, fmt.Sprintf("%s %s: %s", gap.State, gap.Reason, gap.Message))
	}
	return strings.Join(gaps, "; ")
}

func hitsOf(ctx context.Context, view *catalog.View) (values, error) {
	got := values{}
	for hit := range view.Hits(ctx, catalog.Position{}) {
		obj, ok := hit.Result().(*unstructured.Unstructured)
		if !ok {
			return nil, fmt.Errorf("a result is a %T", hit.Result())
		}
		got[obj.GetName()] = valueOf(obj)
	}
	return got, nil
}
