package live

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
)

// describeRule sums up the spec in force, with the names of its fields. It returns "" if there is none.
func describeRule(status *placement.PlacementStatus) string {
	if status.Basis.Spec == nil {
		return ""
	}
	rules := &status.Basis.Spec.Placement
	parts := []string{"any cluster"}
	if n := slices.IndexFunc(rules.ClusterAffinities, func(t policy.ClusterAffinityTerm) bool { return t.AffinityName == status.Affinity }); n >= 0 {
		parts[0] = fmt.Sprintf("the term %s of clusterAffinities (%s)", status.Affinity, describeAffinity(&rules.ClusterAffinities[n].ClusterAffinity))
	} else if len(rules.ClusterAffinities) > 0 {
		parts[0] = "the first term of clusterAffinities that can be met"
	} else if rules.ClusterAffinity != nil {
		parts[0] = "clusterAffinity (" + describeAffinity(rules.ClusterAffinity) + ")"
	}
	if len(rules.SpreadConstraints) > 0 {
		parts = append(parts, "within spreadConstraints")
	}
	if status.Basis.Replicas != nil {
		parts = append(parts, describeDivision(rules.ReplicaScheduling))
	}
	return truncated(strings.Join(parts, ", "))
}

func describeAffinity(affinity *policy.ClusterAffinity) string {
	few := func(names []string) string { return engine.TruncateList(names, len(names), 4) }
	var parts []string
	if len(affinity.ClusterNames) > 0 {
		parts = append(parts, "clusterNames "+few(affinity.ClusterNames))
	}
	if selector := affinity.LabelSelector; selector != nil && len(selector.MatchLabels)+len(selector.MatchExpressions) > 0 {
		parts = append(parts, "labels "+metav1.FormatLabelSelector(selector))
	}
	if affinity.FieldSelector != nil {
		for _, wanted := range affinity.FieldSelector.MatchExpressions {
			parts = append(parts, fmt.Sprintf("%s %s %s", wanted.Key, wanted.Operator, few(wanted.Values)))
		}
	}
	if len(affinity.ExcludeClusters) > 0 {
		parts = append(parts, "exclude "+few(affinity.ExcludeClusters))
	}
	if len(parts) == 0 {
		return "any cluster"
	}
	return strings.Join(parts, "; ")
}

func describeDivision(scheduling *policy.ReplicaScheduling) string {
	switch {
	case scheduling == nil || scheduling.ReplicaSchedulingType == policy.Duplicated:
		return "with all replicas on each"
	case scheduling.ReplicaDivisionPreference == policy.Aggregated:
		return "with the replicas on as few as have room"
	case scheduling.WeightPreference != nil && scheduling.WeightPreference.DynamicWeight != "":
		return "with the replicas divided by free room"
	case scheduling.WeightPreference != nil && len(scheduling.WeightPreference.StaticWeightList) > 0:
		return "with the replicas divided by staticWeightList"
	default:
		return "with the replicas divided evenly"
	}
}
