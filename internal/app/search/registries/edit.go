package registries

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein/skein/internal/app/policy/match"
)

// The reasons that point at an error in the spec.
const (
	reasonInvalid        = "Invalid"
	reasonNoClusters     = "NoClusters"
	reasonUnknownKind    = "UnknownKind"
	reasonNothingMatched = "NothingMatched"
)

// unmatchedEdit is a part of an edit that replaces something with a name that matches nothing, and so is probably a typo.
type unmatchedEdit struct {
	reason, message string
	// pending means that the members have not all answered yet.
	pending bool
}

// review returns the unmatched edits between before and now, and adds back to now whatever they would drop.
func (f fleetView) review(before, now *wanted) []unmatchedEdit {
	return slices.Concat(f.reviewClusters(before, now), f.reviewSelectors(before, now))
}

func (f fleetView) reviewClusters(before, now *wanted) (unmatchedEdits []unmatchedEdit) {
	unknown := func(names, earlier []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return slices.Contains(earlier, name) || slices.ContainsFunc(f.clusters, func(cluster match.Traits) bool { return cluster.Name == name })
		})
	}
	old, target := before.spec.TargetCluster, now.spec.TargetCluster
	dropped := before.clusters.Difference(now.clusters)
	switch names := unknown(target.ClusterNames, old.ClusterNames); {
	case len(dropped) == 0:
	case len(names) > 0:
		unmatchedEdits = append(unmatchedEdits, unmatchedEdit{reason: reasonNothingMatched, message: fmt.Sprintf("spec.targetCluster.clusterNames: no cluster is called %s", names[0])})
	case len(now.clusters) == 0:
		unmatchedEdits = append(unmatchedEdits, unmatchedEdit{reason: reasonNoClusters, message: "the edited spec.targetCluster selects no cluster"})
	}
	if len(unmatchedEdits) > 0 {
		now.clusters = now.clusters.Union(dropped.Delete(target.ExcludeClusters...))
	}

	included := sets.New(old.ExcludeClusters...).Intersection(now.clusters)
	if names := unknown(target.ExcludeClusters, old.ExcludeClusters); len(names) > 0 && len(included) > 0 {
		unmatchedEdits = append(unmatchedEdits, unmatchedEdit{reason: reasonNothingMatched, message: fmt.Sprintf("spec.targetCluster.exclude: no cluster is called %s", names[0])})
		now.clusters = now.clusters.Difference(included)
	}
	return unmatchedEdits
}

func (f fleetView) reviewSelectors(before, now *wanted) (unmatchedEdits []unmatchedEdit) {
	narrowed := sets.New[schema.GroupVersionKind]()
	for gvk, namespaces := range before.kinds {
		if !slices.Equal(now.kinds[gvk].With(namespaces...), now.kinds[gvk]) {
			narrowed.Insert(gvk)
		}
	}
	kept := sets.New[schema.GroupVersionKind]()
	for n, selector := range now.spec.ResourceSelectors {
		if len(narrowed) == 0 || slices.Contains(before.spec.ResourceSelectors, selector) {
			continue
		}
		gvk, path := schema.FromAPIVersionAndKind(selector.APIVersion, selector.Kind), fmt.Sprintf("spec.resourceSelectors[%d]", n)
		switch resource, described := f.resource(gvk); {
		case !described && before.kinds[gvk] == nil:
			unmatchedEdits, kept = append(unmatchedEdits, unmatchedEdit{reason: reasonUnknownKind, message: fmt.Sprintf("%s: no cluster serves %s %s", path, selector.APIVersion, selector.Kind)}), narrowed
		case narrowed.Has(gvk) && resource.Namespaced && selector.Namespace != metav1.NamespaceAll:
			if found := f.namespace(gvk, selector.Namespace, now.clusters); found != present {
				message := fmt.Sprintf("%s.namespace: no selected cluster shows a namespace %s", path, selector.Namespace)
				unmatchedEdits = append(unmatchedEdits, unmatchedEdit{reason: reasonNothingMatched, message: message, pending: found == unanswered})
				kept.Insert(gvk)
			}
		}
	}
	for gvk := range kept {
		now.kinds[gvk] = now.kinds[gvk].With(before.kinds[gvk]...)
	}
	return unmatchedEdits
}
