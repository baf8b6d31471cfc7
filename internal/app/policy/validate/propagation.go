package validate

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	policy "github.com/skein/skein/api/policy/v1alpha1"
)

// Propagation fills in the defaults of spec, in place, and checks it. The namespace is "" for a ClusterPropagationPolicy.
func Propagation(spec *policy.PropagationSpec, namespace string) field.ErrorList {
	defaultPropagation(spec)
	path := field.NewPath("spec")
	return slices.Concat(
		propagationSelectors(spec, namespace, path.Child("resourceSelectors")),
		oneOf(spec.Preemption, path.Child("preemption"), policy.PreemptNever, policy.PreemptAlways),
		oneOf(spec.ConflictResolution, path.Child("conflictResolution"), policy.ConflictAbort, policy.ConflictOverwrite),
		unsetOrOneOf(spec.ActivationPreference, path.Child("activationPreference"), policy.LazyActivation),
		each(spec.DependentOverrides, maxItems, path.Child("dependentOverrides"), func(name *string, path *field.Path) field.ErrorList {
			return required(*name, path)
		}),
		placement(&spec.Placement, path.Child("placement")),
		failover(spec, path),
		suspension(spec.Suspension, path.Child("suspension")),
		schedulePriority(spec.SchedulePriority, path.Child("schedulePriority")),
	)
}

func propagationSelectors(spec *policy.PropagationSpec, namespace string, path *field.Path) field.ErrorList {
	if len(spec.ResourceSelectors) == 0 {
		return field.ErrorList{field.Required(path, "give at least one selector")}
	}
	errs := resourceSelectors(spec.ResourceSelectors, namespace, path)
	if spec.Preemption == policy.PreemptAlways {
		for n, selector := range spec.ResourceSelectors {
			if selector.Name == "" {
				errs = append(errs, field.Required(path.Index(n).Child("name"), "preemption Always needs a name in every selector"))
			}
		}
	}
	return errs
}

func suspension(suspended *policy.Suspension, path *field.Path) field.ErrorList {
	if suspended == nil || suspended.DispatchingOnClusters == nil {
		return nil
	}
	names, path := suspended.DispatchingOnClusters.ClusterNames, path.Child("dispatchingOnClusters", "clusterNames")
	return slices.Concat(
		forbiddenIf(suspended.Dispatching && len(names) > 0, path, "cannot go with dispatching: true, which suspends all clusters"),
		atMost(names, maxClusters, path),
	)
}

func schedulePriority(priority *policy.SchedulePriority, path *field.Path) field.ErrorList {
	if priority == nil {
		return nil
	}
	return slices.Concat(
		oneOf(priority.PriorityClassSource, path.Child("priorityClassSource"), "KubePriorityClass"),
		required(priority.PriorityClassName, path.Child("priorityClassName")),
	)
}
