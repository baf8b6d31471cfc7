package validate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	policy "github.com/skein/skein/api/policy/v1alpha1"
)

const maxQuotaNameLength = 63

// Quota checks quota, which has no defaults to fill in.
func Quota(quota *policy.FederatedResourceQuota) field.ErrorList {
	var errs field.ErrorList
	if len(quota.Name) > maxQuotaNameLength {
		errs = append(errs, field.TooLong(field.NewPath("metadata", "name"), quota.Name, maxQuotaNameLength))
	}
	path := field.NewPath("spec")
	return slices.Concat(errs, resourceList(quota.Spec.Overall, path.Child("overall")), assignments(&quota.Spec, path))
}

func assignments(spec *policy.FederatedResourceQuotaSpec, specPath *field.Path) field.ErrorList {
	clusters, assigned := sets.New[string](), corev1.ResourceList{}
	errs := each(spec.StaticAssignments, maxClusters, specPath.Child("staticAssignments"), func(assignment *policy.StaticAssignment, path *field.Path) field.ErrorList {
		errs := slices.Concat(
			required(assignment.ClusterName, path.Child("clusterName")),
			unique(assignment.ClusterName, clusters, path.Child("clusterName")),
			resourceList(assignment.Hard, path.Child("hard")),
		)
		for _, name := range slices.Sorted(maps.Keys(assignment.Hard)) {
			_, limited := spec.Overall[name]
			errs = append(errs, forbiddenIf(!limited, path.Child("hard").Key(string(name)), "must be in spec.overall too")...)
			sum := assigned[name]
			sum.Add(assignment.Hard[name])
			assigned[name] = sum
		}
		return errs
	})
	for _, name := range slices.Sorted(maps.Keys(assigned)) {
		sum := assigned[name]
		if overall, limited := spec.Overall[name]; limited && sum.Cmp(overall) > 0 {
			errs = append(errs, field.Invalid(specPath.Child("overall").Key(string(name)), overall.String(),
				fmt.Sprintf("is less than the sum of the static assignments, %s", &sum)))
		}
	}
	return errs
}

func resourceList(list corev1.ResourceList, path *field.Path) field.ErrorList {
	if list == nil {
		return field.ErrorList{field.Required(path, "")}
	}
	if len(list) > maxItems {
		return field.ErrorList{field.TooMany(path, len(list), maxItems)}
	}
	var errs field.ErrorList
	for _, name := range slices.Sorted(maps.Keys(list)) {
		path := path.Key(string(name))
		errs = slices.Concat(errs, resourceName(name, path), quantity(name, list[name], path))
	}
	return errs
}

func resourceName(name corev1.ResourceName, path *field.Path) field.ErrorList {
	if problems := validation.IsQualifiedName(string(name)); len(problems) > 0 {
		return invalid(path, string(name), problems...)
	}
	if !strings.Contains(string(name), "/") && !isCompute(name) && !isObjectCount(name) {
		return invalid(path, string(name), "must be a resource of a ResourceQuota, such as cpu, limits.memory, pods or count/jobs.batch")
	}
	return nil
}

func quantity(name corev1.ResourceName, amount resource.Quantity, path *field.Path) field.ErrorList {
	switch {
	case amount.Sign() < 0:
		return invalid(path, amount.String(), "must be at least 0")
	case (isObjectCount(name) || isExtended(name)) && amount.MilliValue()%1000 != 0:
		return invalid(path, amount.String(), "must be a whole number")
	default:
		return nil
	}
}

func isCompute(name corev1.ResourceName) bool {
	switch name {
	case corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage,
		corev1.ResourceRequestsCPU, corev1.ResourceRequestsMemory, corev1.ResourceRequestsEphemeralStorage, corev1.ResourceRequestsStorage,
		corev1.ResourceLimitsCPU, corev1.ResourceLimitsMemory, corev1.ResourceLimitsEphemeralStorage:
		return true
	default:
		return strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) || strings.HasPrefix(string(name), corev1.ResourceRequestsHugePagesPrefix)
	}
}

func isObjectCount(name corev1.ResourceName) bool {
	return slices.Contains([]corev1.ResourceName{
		corev1.ResourcePods, corev1.ResourceQuotas, corev1.ResourceReplicationControllers,
		corev1.ResourceSecrets, corev1.ResourceConfigMaps, corev1.ResourcePersistentVolumeClaims,
		corev1.ResourceServices, corev1.ResourceServicesNodePorts, corev1.ResourceServicesLoadBalancers,
	}, name)
}

// isExtended holds for count/jobs.batch as well as example.com/gpu, as it does in Kubernetes.
func isExtended(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix) &&
		!strings.HasPrefix(string(name), corev1.DefaultResourceRequestsPrefix)
}
