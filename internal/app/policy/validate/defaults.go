package validate

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	policy "github.com/skein/skein/api/policy/v1alpha1"
)

const (
	defaultTolerationSeconds  int32 = 300
	defaultGracePeriodSeconds int32 = 600
)

func defaultPropagation(spec *policy.PropagationSpec) {
	spec.Preemption = cmp.Or(spec.Preemption, policy.PreemptNever)
	spec.ConflictResolution = cmp.Or(spec.ConflictResolution, policy.ConflictAbort)
	spec.SchedulerName = cmp.Or(spec.SchedulerName, policy.DefaultScheduler)
	spec.PropagateDeps = spec.PropagateDeps || slices.ContainsFunc(spec.ResourceSelectors, selectsServiceImports)
	defaultPlacement(&spec.Placement)
	if spec.Failover != nil {
		defaultFailover(spec.Failover)
	}
}

func selectsServiceImports(selector policy.ResourceSelector) bool {
	return selector.APIVersion == "multicluster.x-k8s.io/v1alpha1" && selector.Kind == "ServiceImport"
}

func defaultPlacement(placement *policy.Placement) {
	for n := range placement.ClusterTolerations {
		toleration := &placement.ClusterTolerations[n]
		toleration.Operator = cmp.Or(toleration.Operator, corev1.TolerationOpEqual)
	}
	for n := range placement.SpreadConstraints {
		constraint := &placement.SpreadConstraints[n]
		constraint.MinGroups = cmp.Or(constraint.MinGroups, 1)
		if constraint.SpreadByLabel == "" {
			constraint.SpreadByField = cmp.Or(constraint.SpreadByField, policy.SpreadByCluster)
		}
	}
	if scheduling := placement.ReplicaScheduling; scheduling != nil {
		scheduling.ReplicaSchedulingType = cmp.Or(scheduling.ReplicaSchedulingType, policy.Divided)
		if scheduling.ReplicaSchedulingType == policy.Divided {
			scheduling.ReplicaDivisionPreference = cmp.Or(scheduling.ReplicaDivisionPreference, policy.Weighted)
		}
	}
}

func defaultFailover(failover *policy.Failover) {
	if application := failover.Application; application != nil {
		application.PurgeMode = currentPurgeMode(application.PurgeMode)
		if application.PurgeMode == policy.PurgeGracefully && application.GracePeriodSeconds == nil {
			application.GracePeriodSeconds = new(defaultGracePeriodSeconds)
		}
		if conditions := application.DecisionConditions; conditions != nil && conditions.TolerationSeconds == nil {
			conditions.TolerationSeconds = new(defaultTolerationSeconds)
		}
	}
	if cluster := failover.Cluster; cluster != nil {
		cluster.PurgeMode = currentPurgeMode(cluster.PurgeMode)
	}
}

func currentPurgeMode(mode policy.PurgeMode) policy.PurgeMode {
	switch mode {
	case "", policy.PurgeGraciously:
		return policy.PurgeGracefully
	case policy.PurgeImmediately:
		return policy.PurgeDirectly
	default:
		return mode
	}
}
