package engine

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/match"
)

// purpose is what a spec does with the clusters that one of its parts selects.
type purpose int

const (
	placing purpose = iota
	weighing
	excluding
	suspending
	overriding
	limiting
	purposes
)

// target is a part of a spec that selects clusters.
type target struct {
	purpose purpose
	// path is that of the affinity, and namesPath that of its names.
	path, namesPath string
	policy.ClusterAffinity
}

type targets []target

func targetsOf(spec *policy.ValidSpec) (all targets) {
	switch {
	case spec == nil:
	case spec.Propagation != nil:
		all.addPropagation(spec.Propagation)
	case spec.Override != nil && len(spec.Override.OverrideRules) == 0:
		all.add(overriding, "spec.targetCluster", spec.Override.TargetCluster)
	case spec.Override != nil:
		for n, rule := range spec.Override.OverrideRules {
			all.add(overriding, fmt.Sprintf("spec.overrideRules[%d].targetCluster", n), rule.TargetCluster)
		}
	case spec.Quota != nil:
		for n, assignment := range spec.Quota.StaticAssignments {
			all.addNames(limiting, fmt.Sprintf("spec.staticAssignments[%d].clusterName", n), assignment.ClusterName)
		}
	}
	return all
}

func (all *targets) addPropagation(spec *policy.PropagationSpec) {
	if len(spec.Placement.ClusterAffinities) == 0 {
		all.add(placing, "spec.placement.clusterAffinity", spec.Placement.ClusterAffinity)
	}
	for n, term := range spec.Placement.ClusterAffinities {
		all.add(placing, fmt.Sprintf("spec.placement.clusterAffinities[%d]", n), &term.ClusterAffinity)
	}
	var weights []policy.StaticWeight
	if scheduling := spec.Placement.ReplicaScheduling; scheduling != nil && scheduling.WeightPreference != nil {
		weights = scheduling.WeightPreference.StaticWeightList
	}
	if len(weights) == 0 {
		all.add(weighing, "", nil)
	}
	for n, weight := range weights {
		all.add(weighing, fmt.Sprintf("spec.placement.replicaScheduling.weightPreference.staticWeightList[%d].targetCluster", n), &weight.TargetCluster)
	}
	switch suspension := spec.Suspension; {
	case suspension == nil:
	case suspension.Dispatching:
		all.add(suspending, "", nil)
	case suspension.DispatchingOnClusters != nil:
		all.addNames(suspending, "spec.suspension.dispatchingOnClusters.clusterNames", suspension.DispatchingOnClusters.ClusterNames...)
	}
}

// add adds a target and its exclusions. A nil affinity selects all clusters.
func (all *targets) add(to purpose, path string, affinity *policy.ClusterAffinity) {
	t := target{purpose: to, path: path, namesPath: path + ".clusterNames"}
	if affinity != nil {
		t.ClusterAffinity = *affinity
	}
	*all = append(*all, t)
	all.addNames(excluding, path+".exclude", t.ExcludeClusters...)
	for _, m := range t.selectorValues() {
		if m.negated {
			*all = append(*all, target{purpose: excluding, path: path, ClusterAffinity: m.clusters})
		}
	}
}

func (all *targets) addNames(to purpose, path string, names ...string) {
	if len(names) > 0 {
		*all = append(*all, target{purpose: to, namesPath: path, ClusterAffinity: policy.ClusterAffinity{ClusterNames: names}})
	}
}

func (all targets) names() sets.Set[string] {
	names := sets.New[string]()
	for _, t := range all {
		names.Insert(t.ClusterNames...)
	}
	return names
}

// selectorValue is one value that a selector compares with, or one key that it looks for.
type selectorValue struct {
	// text has the form "the label env=prod" or "the region eu".
	text string
	// clusters selects the clusters that have the value. negated is whether the selector excludes those.
	clusters policy.ClusterAffinity
	negated  bool
}

func (t target) selectorValues() (all []selectorValue) {
	label := func(text string, wanted metav1.LabelSelectorRequirement, negated bool) {
		selector := &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{wanted}}
		all = append(all, selectorValue{"the label " + text, policy.ClusterAffinity{LabelSelector: selector}, negated})
	}
	value := func(key, value string, negated bool) {
		label(key+"="+value, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value}}, negated)
	}
	labels := ptr.Deref(t.LabelSelector, metav1.LabelSelector{})
	for _, key := range slices.Sorted(maps.Keys(labels.MatchLabels)) {
		value(key, labels.MatchLabels[key], false)
	}
	for _, wanted := range labels.MatchExpressions {
		if len(wanted.Values) == 0 {
			label(wanted.Key, metav1.LabelSelectorRequirement{Key: wanted.Key, Operator: metav1.LabelSelectorOpExists}, wanted.Operator == metav1.LabelSelectorOpDoesNotExist)
		}
		for _, each := range wanted.Values {
			value(wanted.Key, each, wanted.Operator == metav1.LabelSelectorOpNotIn)
		}
	}
	for _, wanted := range ptr.Deref(t.FieldSelector, policy.FieldSelector{}).MatchExpressions {
		for _, each := range wanted.Values {
			selector := &policy.FieldSelector{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: wanted.Key, Operator: corev1.NodeSelectorOpIn, Values: []string{each}}}}
			all = append(all, selectorValue{"the " + wanted.Key + " " + each, policy.ClusterAffinity{FieldSelector: selector}, wanted.Operator == corev1.NodeSelectorOpNotIn})
		}
	}
	return all
}

// matcher returns a function that tests a cluster against affinity. Only valid specs get here, so it always compiles.
func matcher(affinity policy.ClusterAffinity) func(*match.Traits) bool {
	compiled, err := match.NewAffinity(&affinity)
	return func(cluster *match.Traits) bool { return err == nil && compiled.Matches(cluster) }
}

// counts returns, for each of the clusters, how many targets of each purpose select it.
func (all targets) counts(clusters []*match.Traits) [][purposes]int {
	counts := make([][purposes]int, len(clusters))
	byName := make(map[string]int, len(clusters))
	for n, cluster := range clusters {
		byName[cluster.Name] = n
	}
	for _, t := range all {
		matches := matcher(t.ClusterAffinity)
		count := func(n int) {
			if matches(clusters[n]) {
				counts[n][t.purpose]++
			}
		}
		for name := range sets.New(t.ClusterNames...) {
			if n, listed := byName[name]; listed {
				count(n)
			}
		}
		if len(t.ClusterNames) == 0 {
			for n := range clusters {
				count(n)
			}
		}
	}
	return counts
}

// UnknownClusters has a sentence for each name in the policy's spec in force that no cluster of the fleet has.
func (w *State) UnknownClusters(p *Policy) []string { return w.unknownNames(targetsOf(p.Spec), nil) }

func (w *State) unknownNames(all targets, except sets.Set[string]) (found []string) {
	for _, t := range all {
		for _, name := range t.ClusterNames {
			if w.Cluster(name) != nil || except.Has(name) {
				continue
			}
			sentence := fmt.Sprintf("%s: there is no cluster %q", t.namesPath, name)
			if len(found) < maxUnknowns { // A policy may have thousands of names.
				sentence += w.nearestClusters(name)
			}
			found = append(found, sentence)
		}
	}
	return found
}

// newUnknowns returns a message for each name, label and field value that is new in next, and that no cluster of the fleet has.
func (w *State) newUnknowns(last, next targets) []string {
	found, known := w.unknownNames(next, last.names()), sets.New[string]()
	for _, t := range last {
		for _, m := range t.selectorValues() {
			known.Insert(m.text)
		}
	}
	for _, t := range next {
		for _, m := range t.selectorValues() {
			if known.Has(m.text) {
				continue
			}
			known.Insert(m.text)
			if has := matcher(m.clusters); !slices.ContainsFunc(w.clusters, func(c *Cluster) bool { return has(&c.Traits) }) {
				found = append(found, fmt.Sprintf("%s: no cluster has %s", t.path, m.text))
			}
		}
	}
	return found
}
