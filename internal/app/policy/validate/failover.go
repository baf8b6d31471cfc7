package validate

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	policy "github.com/skein/skein/api/policy/v1alpha1"
)

func failover(spec *policy.PropagationSpec, specPath *field.Path) field.ErrorList {
	if spec.Failover == nil {
		return nil
	}
	var errs field.ErrorList
	if application := spec.Failover.Application; application != nil {
		errs = applicationFailover(application, specPath.Child("failover", "application"))
		if !spec.PropagateDeps {
			errs = append(errs, field.Invalid(specPath.Child("propagateDeps"), false, "must be true for failover.application"))
		}
	}
	if cluster := spec.Failover.Cluster; cluster != nil {
		path := specPath.Child("failover", "cluster")
		errs = slices.Concat(errs,
			oneOf(cluster.PurgeMode, path.Child("purgeMode"), policy.PurgeGracefully, policy.PurgeDirectly),
			statePreservation(cluster.StatePreservation, path.Child("statePreservation")),
		)
	}
	return errs
}

func applicationFailover(application *policy.ApplicationFailover, path *field.Path) field.ErrorList {
	return slices.Concat(
		decisionConditions(application.DecisionConditions, path.Child("decisionConditions")),
		oneOf(application.PurgeMode, path.Child("purgeMode"), policy.PurgeGracefully, policy.PurgeDirectly, policy.PurgeNever),
		gracePeriod(application, path.Child("gracePeriodSeconds")),
		statePreservation(application.StatePreservation, path.Child("statePreservation")),
	)
}

func decisionConditions(conditions *policy.DecisionConditions, path *field.Path) field.ErrorList {
	if conditions == nil {
		return field.ErrorList{field.Required(path, "write {} for the default")}
	}
	return atLeast(*conditions.TolerationSeconds, 0, path.Child("tolerationSeconds"))
}

func gracePeriod(application *policy.ApplicationFailover, path *field.Path) field.ErrorList {
	if application.PurgeMode == policy.PurgeGracefully {
		return atLeast(*application.GracePeriodSeconds, 1, path)
	}
	return forbiddenIf(application.GracePeriodSeconds != nil, path, "is only for purgeMode Gracefully")
}

func statePreservation(preservation *policy.StatePreservation, path *field.Path) field.ErrorList {
	if preservation == nil {
		return nil
	}
	if preservation.Rules == nil {
		return field.ErrorList{field.Required(path.Child("rules"), "")}
	}
	return each(preservation.Rules, maxItems, path.Child("rules"), func(rule *policy.StatePreservationRule, path *field.Path) field.ErrorList {
		return slices.Concat(labelKey(rule.AliasLabelName, path.Child("aliasLabelName")), required(rule.JSONPath, path.Child("jsonPath")))
	})
}
