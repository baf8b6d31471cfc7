package validate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	policy "github.com/skein/skein/api/policy/v1alpha1"
)

const maxAffinityNameLength = 32

func placement(spec *policy.Placement, path *field.Path) field.ErrorList {
	return slices.Concat(
		forbiddenIf(spec.ClusterAffinity != nil && len(spec.ClusterAffinities) > 0, path.Child("clusterAffinities"), "cannot go with clusterAffinity"),
		clusterAffinity(spec.ClusterAffinity, path.Child("clusterAffinity")),
		affinityTerms(spec, path.Child("clusterAffinities")),
		each(spec.ClusterTolerations, maxItems, path.Child("clusterTolerations"), toleration),
		spreadConstraints(spec.SpreadConstraints, path.Child("spreadConstraints")),
		replicaScheduling(spec.ReplicaScheduling, path.Child("replicaScheduling")),
		workloadAffinity(spec.WorkloadAffinity, path.Child("workloadAffinity")),
	)
}

func affinityTerms(spec *policy.Placement, path *field.Path) field.ErrorList {
	names := sets.New[string]()
	return each(spec.ClusterAffinities, maxTerms, path, func(term *policy.ClusterAffinityTerm, path *field.Path) field.ErrorList {
		overflowPath := path.Child("overflowAffinities")
		return slices.Concat(
			affinityName(term.AffinityName, path.Child("affinityName")),
			unique(term.AffinityName, names, path.Child("affinityName")),
			clusterAffinity(&term.ClusterAffinity, path),
			forbiddenIf(len(term.OverflowAffinities) > 0 && !dividesByCapacity(spec.ReplicaScheduling), overflowPath,
				"is only for replicas that are divided by AvailableReplicas, or Aggregated"),
			each(term.OverflowAffinities, maxTerms, overflowPath, overflowAffinity),
		)
	})
}

func overflowAffinity(overflow *policy.OverflowAffinity, path *field.Path) field.ErrorList {
	return slices.Concat(affinityName(overflow.AffinityName, path.Child("affinityName")), clusterAffinity(&overflow.ClusterAffinity, path))
}

func affinityName(name string, path *field.Path) field.ErrorList {
	if len(name) > maxAffinityNameLength {
		return field.ErrorList{field.TooLong(path, name, maxAffinityNameLength)}
	}
	return labelKey(name, path)
}

// toleration is less strict than a Pod's validation, since Karmada accepts, for example, a value together with Exists.
func toleration(tolerated *corev1.Toleration, path *field.Path) field.ErrorList {
	errs := slices.Concat(
		oneOf(tolerated.Operator, path.Child("operator"), corev1.TolerationOpEqual, corev1.TolerationOpExists),
		unsetOrOneOf(tolerated.Effect, path.Child("effect"), corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute),
	)
	if tolerated.Key != "" {
		errs = append(errs, labelKey(tolerated.Key, path.Child("key"))...)
	}
	return errs
}

func spreadConstraints(constraints []policy.SpreadConstraint, path *field.Path) field.ErrorList {
	fields, labels := sets.New[policy.SpreadField](), sets.New[string]()
	errs := each(constraints, maxTerms, path, func(constraint *policy.SpreadConstraint, path *field.Path) field.ErrorList {
		if label := constraint.SpreadByLabel; label != "" {
			labelPath := path.Child("spreadByLabel")
			return slices.Concat(
				forbiddenIf(constraint.SpreadByField != "", labelPath, "cannot go with spreadByField"),
				labelKey(label, labelPath),
				unique(label, labels, labelPath),
				groupBounds(constraint, path),
			)
		}
		fieldPath := path.Child("spreadByField")
		return slices.Concat(
			oneOf(constraint.SpreadByField, fieldPath, policy.SpreadByCluster, policy.SpreadByRegion, policy.SpreadByZone, policy.SpreadByProvider),
			unique(constraint.SpreadByField, fields, fieldPath),
			groupBounds(constraint, path),
		)
	})
	if len(fields) > 0 && !fields.Has(policy.SpreadByCluster) {
		errs = append(errs, field.Required(path, "a constraint by region, zone or provider needs one with spreadByField: cluster too"))
	}
	return errs
}

func groupBounds(constraint *policy.SpreadConstraint, path *field.Path) field.ErrorList {
	errs := slices.Concat(atLeast(constraint.MinGroups, 0, path.Child("minGroups")), atLeast(constraint.MaxGroups, 0, path.Child("maxGroups")))
	if constraint.MaxGroups > 0 && constraint.MaxGroups < constraint.MinGroups {
		errs = append(errs, field.Invalid(path.Child("maxGroups"), constraint.MaxGroups, "must be at least minGroups, or 0 for no limit"))
	}
	return errs
}

func replicaScheduling(scheduling *policy.ReplicaScheduling, path *field.Path) field.ErrorList {
	if scheduling == nil {
		return nil
	}
	errs := slices.Concat(
		oneOf(scheduling.ReplicaSchedulingType, path.Child("replicaSchedulingType"), policy.Divided, policy.Duplicated),
		unsetOrOneOf(scheduling.ReplicaDivisionPreference, path.Child("replicaDivisionPreference"), policy.Weighted, policy.Aggregated),
	)
	if weights := scheduling.WeightPreference; weights != nil {
		errs = slices.Concat(errs,
			unsetOrOneOf(weights.DynamicWeight, path.Child("weightPreference", "dynamicWeight"), policy.AvailableReplicas),
			each(weights.StaticWeightList, maxClusters, path.Child("weightPreference", "staticWeightList"), staticWeight),
		)
	}
	return errs
}

func staticWeight(weight *policy.StaticWeight, path *field.Path) field.ErrorList {
	return slices.Concat(clusterAffinity(&weight.TargetCluster, path.Child("targetCluster")), atLeast(weight.Weight, 1, path.Child("weight")))
}

func divided(scheduling *policy.ReplicaScheduling) bool {
	return scheduling != nil && scheduling.ReplicaSchedulingType == policy.Divided
}

func dividesByCapacity(scheduling *policy.ReplicaScheduling) bool {
	return divided(scheduling) && (scheduling.ReplicaDivisionPreference == policy.Aggregated ||
		scheduling.WeightPreference != nil && scheduling.WeightPreference.DynamicWeight != "")
}

func workloadAffinity(spec *policy.WorkloadAffinity, path *field.Path) field.ErrorList {
	if spec == nil {
		return nil
	}
	together, apart := path.Child("affinity", "groupByLabelKey"), path.Child("antiAffinity", "groupByLabelKey")
	var errs field.ErrorList
	if spec.Affinity != nil {
		errs = labelKey(spec.Affinity.GroupByLabelKey, together)
	}
	if spec.AntiAffinity != nil {
		errs = slices.Concat(errs,
			labelKey(spec.AntiAffinity.GroupByLabelKey, apart),
			forbiddenIf(spec.Affinity != nil && *spec.Affinity == *spec.AntiAffinity, apart, "must differ from that of affinity"),
		)
	}
	return errs
}
