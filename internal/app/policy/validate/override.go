package validate

import (
	"slices"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	policy "github.com/skein/skein/api/policy/v1alpha1"
)

// Override checks spec, which has no defaults to fill in. The namespace is "" for a ClusterOverridePolicy.
// The top-level targetCluster and overriders are checked as a rule is, and stay where they are.
func Override(spec *policy.OverrideSpec, namespace string) field.ErrorList {
	path := field.NewPath("spec")
	hasRules := len(spec.OverrideRules) > 0
	return slices.Concat(
		resourceSelectors(spec.ResourceSelectors, namespace, path.Child("resourceSelectors")),
		forbiddenIf(hasRules && spec.TargetCluster != nil, path.Child("targetCluster"), "cannot go with overrideRules: move it into a rule"),
		forbiddenIf(hasRules && countOverriders(&spec.Overriders) > 0, path.Child("overriders"), "cannot go with overrideRules: move it into a rule"),
		overrideRule(&policy.OverrideRule{TargetCluster: spec.TargetCluster, Overriders: spec.Overriders}, path),
		each(spec.OverrideRules, maxItems, path.Child("overrideRules"), overrideRule),
	)
}

func countOverriders(o *policy.Overriders) int {
	return len(o.ImageOverrider) + len(o.CommandOverrider) + len(o.ArgsOverrider) +
		len(o.LabelsOverrider) + len(o.AnnotationsOverrider) + len(o.FieldOverrider) + len(o.Plaintext)
}

func overrideRule(rule *policy.OverrideRule, rulePath *field.Path) field.ErrorList {
	overriders, path := &rule.Overriders, rulePath.Child("overriders")
	return slices.Concat(
		clusterAffinity(rule.TargetCluster, rulePath.Child("targetCluster")),
		each(overriders.ImageOverrider, maxItems, path.Child("imageOverrider"), imageOverrider),
		each(overriders.CommandOverrider, maxItems, path.Child("commandOverrider"), commandArgsOverrider),
		each(overriders.ArgsOverrider, maxItems, path.Child("argsOverrider"), commandArgsOverrider),
		each(overriders.LabelsOverrider, maxItems, path.Child("labelsOverrider"), mapOverrider(metav1validation.ValidateLabels)),
		each(overriders.AnnotationsOverrider, maxItems, path.Child("annotationsOverrider"), mapOverrider(apivalidation.ValidateAnnotations)),
		each(overriders.FieldOverrider, maxTerms, path.Child("fieldOverrider"), fieldOverrider),
		each(overriders.Plaintext, maxItems, path.Child("plaintext"), plaintextOverrider),
	)
}

func operator(value policy.Operator, overriderPath *field.Path) field.ErrorList {
	return oneOf(value, overriderPath.Child("operator"), policy.OperatorAdd, policy.OperatorRemove, policy.OperatorReplace)
}

func imageOverrider(overrider *policy.ImageOverrider, path *field.Path) field.ErrorList {
	errs := slices.Concat(
		oneOf(overrider.Component, path.Child("component"), policy.Registry, policy.Repository, policy.Tag),
		operator(overrider.Operator, path),
	)
	if overrider.Predicate != nil {
		errs = append(errs, objectPointer(overrider.Predicate.Path, path.Child("predicate", "path"))...)
	}
	return errs
}

func commandArgsOverrider(overrider *policy.CommandArgsOverrider, path *field.Path) field.ErrorList {
	return slices.Concat(
		required(overrider.ContainerName, path.Child("containerName")),
		oneOf(overrider.Operator, path.Child("operator"), policy.OperatorAdd, policy.OperatorRemove),
	)
}

func mapOverrider(check func(map[string]string, *field.Path) field.ErrorList) func(*policy.LabelAnnotationOverrider, *field.Path) field.ErrorList {
	return func(overrider *policy.LabelAnnotationOverrider, path *field.Path) field.ErrorList {
		used := overrider.Value
		if overrider.Operator == policy.OperatorRemove {
			// Removal ignores the values, so any will do.
			used = make(map[string]string, len(overrider.Value))
			for key := range overrider.Value {
				used[key] = ""
			}
		}
		return slices.Concat(operator(overrider.Operator, path), sorted(check(used, path.Child("value"))))
	}
}

func fieldOverrider(overrider *policy.FieldOverrider, path *field.Path) field.ErrorList {
	errs := slices.Concat(
		objectPointer(overrider.FieldPath, path.Child("fieldPath")),
		forbiddenIf(len(overrider.JSON) > 0 && len(overrider.YAML) > 0, path.Child("yaml"), "cannot go with json"),
		each(overrider.JSON, maxItems, path.Child("json"), fieldPatch),
		each(overrider.YAML, maxItems, path.Child("yaml"), fieldPatch),
	)
	if len(overrider.JSON)+len(overrider.YAML) == 0 {
		errs = append(errs, field.Required(path, "give one of json and yaml"))
	}
	return errs
}

func fieldPatch(patch *policy.FieldPatch, path *field.Path) field.ErrorList {
	errs := slices.Concat(
		pointer(patch.SubPath, path.Child("subPath")),
		operator(patch.Operator, path),
		forbiddenIf(patch.Operator == policy.OperatorRemove && patch.Value != nil, path.Child("value"), "cannot go with remove"),
	)
	if patch.Value == nil && (patch.Operator == policy.OperatorAdd || patch.Operator == policy.OperatorReplace) {
		errs = append(errs, field.Required(path.Child("value"), "add and replace need a value"))
	}
	return errs
}

func plaintextOverrider(overrider *policy.PlaintextOverrider, path *field.Path) field.ErrorList {
	return slices.Concat(objectPointer(overrider.Path, path.Child("path")), operator(overrider.Operator, path))
}
