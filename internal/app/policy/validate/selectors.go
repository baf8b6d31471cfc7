package validate

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	policy "github.com/skein/skein/api/policy/v1alpha1"
)

func resourceSelectors(selectors []policy.ResourceSelector, namespace string, path *field.Path) field.ErrorList {
	return each(selectors, maxItems, path, func(selector *policy.ResourceSelector, path *field.Path) field.ErrorList {
		return slices.Concat(
			apiVersion(selector.APIVersion, path.Child("apiVersion")),
			kind(selector.Kind, path.Child("kind")),
			selectedNamespace(selector.Namespace, namespace, path.Child("namespace")),
			labelSelector(selector.LabelSelector, path.Child("labelSelector")),
		)
	})
}

func apiVersion(value string, path *field.Path) field.ErrorList {
	if value == "" {
		return required(value, path)
	}
	parsed, err := schema.ParseGroupVersion(value)
	if err != nil || parsed.String() != value || len(validation.IsDNS1035Label(parsed.Version)) > 0 ||
		parsed.Group != "" && len(validation.IsDNS1123Subdomain(parsed.Group)) > 0 {
		return invalid(path, value, "must be a version or a group and version, in lower case, such as v1 or apps/v1")
	}
	return nil
}

func kind(value string, path *field.Path) field.ErrorList {
	if value != "" && len(validation.IsDNS1035Label(strings.ToLower(value))) > 0 {
		return invalid(path, value, "must be one kind, such as Deployment")
	}
	return required(value, path)
}

func selectedNamespace(selected, own string, path *field.Path) field.ErrorList {
	switch {
	case selected == "":
		return nil
	case own != "" && selected != own:
		return invalid(path, selected, fmt.Sprintf("must be the policy's own namespace, %q, or left out", own))
	default:
		return invalid(path, selected, validation.IsDNS1123Label(selected)...)
	}
}

func labelSelector(selector *metav1.LabelSelector, path *field.Path) field.ErrorList {
	return sorted(metav1validation.ValidateLabelSelector(selector, metav1validation.LabelSelectorValidationOptions{}, path))
}

func clusterAffinity(affinity *policy.ClusterAffinity, path *field.Path) field.ErrorList {
	if affinity == nil {
		return nil
	}
	errs := slices.Concat(
		labelSelector(affinity.LabelSelector, path.Child("labelSelector")),
		atMost(affinity.ClusterNames, maxClusters, path.Child("clusterNames")),
		atMost(affinity.ExcludeClusters, maxClusters, path.Child("exclude")),
	)
	if fields := affinity.FieldSelector; fields != nil {
		errs = append(errs, each(fields.MatchExpressions, maxItems, path.Child("fieldSelector", "matchExpressions"), fieldRequirement)...)
	}
	return errs
}

func fieldRequirement(requirement *corev1.NodeSelectorRequirement, path *field.Path) field.ErrorList {
	return slices.Concat(
		oneOf(policy.SpreadField(requirement.Key), path.Child("key"), policy.SpreadByProvider, policy.SpreadByRegion, policy.SpreadByZone),
		oneOf(requirement.Operator, path.Child("operator"), corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn),
	)
}
