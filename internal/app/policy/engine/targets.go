package engine

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/match"
)

// purpose is what a spec does with the clusters that one of its parts picks.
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

// target is a part of a spec that picks clusters.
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

// add takes nil for all clusters.
func (all *targets) add(to purpose, path string, affinity *policy.ClusterAffinity) {
	t := target{purpose: to, path: path, namesPath: path + ".clusterNames"}
	if affinity != nil {
		t.ClusterAffinity = *affinity
	}
	*all = append(*all, t)
	all.addNames(excluding, path+".exclude", t.ExcludeClusters...)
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

// selector returns the label and field selectors as text, or "" if there is none.
func (t target) selector() (text string) {
	if t.LabelSelector != nil {
		text = metav1.FormatLabelSelector(t.LabelSelector)
	}
	if t.FieldSelector != nil {
		for _, field := range t.FieldSelector.MatchExpressions {
			text += fmt.Sprintf(" %s %s %v", field.Key, field.Operator, field.Values)
		}
	}
	return text
}

// picks returns a test of a cluster. Only valid specs get here, and their affinities compile.
func picks(affinity policy.ClusterAffinity) func(*match.Traits) bool {
	compiled, err := match.NewAffinity(&affinity)
	return func(cluster *match.Traits) bool { return err == nil && compiled.Matches(cluster) }
}

// counts returns, for each of the clusters, how many targets of each purpose pick it.
func (all targets) counts(clusters []*match.Traits) [][purposes]int {
	counts := make([][purposes]int, len(clusters))
	byName := make(map[string]int, len(clusters))
	for n, cluster := range clusters {
		byName[cluster.Name] = n
	}
	for _, t := range all {
		picked := picks(t.ClusterAffinity)
		count := func(n int) {
			if picked(clusters[n]) {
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
func (w *World) UnknownClusters(p *Policy) []string { return w.unknownNames(targetsOf(p.Spec), nil) }

func (w *World) unknownNames(all targets, except sets.Set[string]) (found []string) {
	for _, t := range all {
		for _, name := range t.ClusterNames {
			if w.Cluster(name) == nil && !except.Has(name) {
				found = append(found, fmt.Sprintf("%s: there is no cluster %q", t.namesPath, name))
			}
		}
	}
	return found
}

// newUnknowns has a sentence for each name and selector that next brings in, and that no cluster of the fleet meets.
func (w *World) newUnknowns(last, next targets) []string {
	found, selectors := w.unknownNames(next, last.names()), sets.New("")
	for _, t := range last {
		selectors.Insert(t.selector())
	}
	for _, t := range next {
		if selectors.Has(t.selector()) {
			continue
		}
		picked := picks(policy.ClusterAffinity{LabelSelector: t.LabelSelector, FieldSelector: t.FieldSelector})
		if !slices.ContainsFunc(w.clusters, func(c *Cluster) bool { return picked(&c.Traits) }) {
			found = append(found, fmt.Sprintf("%s: no cluster has %s", t.path, t.selector()))
		}
	}
	return found
}
