package validate

import (
	"fmt"

	policy "github.com/skein/skein/api/policy/v1alpha1"
)

// Ineffective returns a message, starting with the field's path, for each setting in a defaulted spec that has no effect.
func Ineffective(spec *policy.PropagationSpec) []string {
	var found findings
	for n, selector := range spec.ResourceSelectors {
		if selector.Name != "" && selector.LabelSelector != nil {
			found.add(fmt.Sprintf("resourceSelectors[%d].labelSelector", n), "the selector has a name")
		}
	}
	if spec.Association {
		found.add("association", "it is deprecated in favour of propagateDeps")
	}
	if spec.SchedulePriority != nil {
		found.add("schedulePriority", unsupported)
	}
	found.inPlacement(&spec.Placement)
	if spec.Failover != nil {
		found.inFailover(spec.Failover)
	}
	return found
}

const unsupported = "skein does not support it"

type findings []string

func (f *findings) add(path, reason string) {
	*f = append(*f, "spec."+path+" has no effect: "+reason)
}

func (f *findings) inPlacement(placement *policy.Placement) {
	for n, term := range placement.ClusterAffinities {
		if len(term.OverflowAffinities) > 0 {
			f.add(fmt.Sprintf("placement.clusterAffinities[%d].overflowAffinities", n), unsupported)
		}
	}
	if groups := placement.WorkloadAffinity; groups != nil && (groups.Affinity != nil || groups.AntiAffinity != nil) {
		f.add("placement.workloadAffinity", unsupported)
	}
	scheduling := placement.ReplicaScheduling
	if len(placement.SpreadConstraints) > 0 && divided(scheduling) && !dividesByCapacity(scheduling) {
		f.add("placement.spreadConstraints", "replicas are divided by static weights")
	}
	if scheduling != nil && scheduling.WeightPreference != nil {
		f.inWeights(scheduling)
	}
}

func (f *findings) inWeights(scheduling *policy.ReplicaScheduling) {
	const path = "placement.replicaScheduling.weightPreference"
	static, dynamic := len(scheduling.WeightPreference.StaticWeightList) > 0, scheduling.WeightPreference.DynamicWeight != ""
	switch {
	case !static && !dynamic:
	case !divided(scheduling):
		f.add(path, "replicas are Duplicated")
	case scheduling.ReplicaDivisionPreference == policy.Aggregated:
		f.add(path, "replicas are Aggregated")
	case static && dynamic:
		f.add(path+".staticWeightList", "dynamicWeight is set")
	}
}

func (f *findings) inFailover(failover *policy.Failover) {
	if failover.Application != nil && failover.Application.StatePreservation != nil {
		f.add("failover.application.statePreservation", unsupported)
	}
	if failover.Cluster != nil && failover.Cluster.StatePreservation != nil {
		f.add("failover.cluster.statePreservation", unsupported)
	}
}
