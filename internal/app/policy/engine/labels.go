package engine

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	policy "github.com/skein/skein/api/policy/v1alpha1"
)

// onlyUnusedLabelsDiffer reports whether a cluster has changed in no other way than in labels that no decision looks at.
// Such a change need not have every template decided again against every cluster.
func (w *State) onlyUnusedLabelsDiffer(old, c *Cluster) bool {
	relabelled := *old
	relabelled.Labels, relabelled.ownLabels = c.Labels, c.ownLabels
	if !c.sameButForCapacity(&relabelled) || c.hasOnlyName() != old.hasOnlyName() {
		return false
	}
	changed := changedKeys(old.Labels, c.Labels).Union(changedKeys(old.ownLabels, c.ownLabels))
	for _, p := range w.policies {
		if usesLabel(p.Spec, changed) || p.written != nil && usesLabel(p.written.Spec, changed) {
			return false
		}
	}
	// A template may be placed by an earlier spec than its policy's.
	checked := sets.New[*policy.PropagationSpec](nil)
	for _, decision := range w.decisions {
		spec := decision.Basis.Spec
		if !checked.Has(spec) && usesLabel(&policy.ValidSpec{Propagation: spec}, changed) {
			return false
		}
		checked.Insert(spec)
	}
	return true
}

func changedKeys(a, b labels.Set) sets.Set[string] {
	keys := sets.KeySet(labels.Merge(a, b))
	for key := range keys {
		if a.Has(key) == b.Has(key) && a[key] == b[key] {
			keys.Delete(key)
		}
	}
	return keys
}

// usesLabel reports whether a spec, which may be nil, selects or spreads by one of the keys.
func usesLabel(spec *policy.ValidSpec, keys sets.Set[string]) bool {
	for _, t := range targetsOf(spec) {
		if selector := t.LabelSelector; selector != nil && (keys.HasAny(sets.KeySet(selector.MatchLabels).UnsortedList()...) ||
			slices.ContainsFunc(selector.MatchExpressions, func(wanted metav1.LabelSelectorRequirement) bool { return keys.Has(wanted.Key) })) {
			return true
		}
	}
	return spec != nil && spec.Propagation != nil &&
		slices.ContainsFunc(spec.Propagation.Placement.SpreadConstraints, func(spread policy.SpreadConstraint) bool { return keys.Has(spread.SpreadByLabel) })
}
