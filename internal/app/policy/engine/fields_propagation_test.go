package engine_test

func propagationCases(propagation, override maker) fieldCases {
	const both, onlyA, onlyB = "web: a=4 b=4", "web: a=4", "web: b=4"
	const application = withDeps + ", " + oneCluster + ", failover: {application: "
	fails := func(more ...step) []step {
		return append([]step{settle, unhealthy("a"), starting("b"), settle, after(60)}, more...)
	}
	tainted := set(cluster("b", "taints: [{key: k, value: v, effect: NoExecute}]"))
	toleration := func(fields, hit, miss string) fieldCase {
		return differs(tolerates("{"+fields+"}"), hit, both, miss, onlyA).given(tainted)
	}
	otherPolicy := set(propagation("o", byName, on("b")))
	association := differs("association: $", "false", both, "true", both)
	association.inert, association.ineffective = true, true

	all := fieldCases{
		"metadata.name":   differs(byName, "j", "web by j: a=4 b=4", "z", "web by o: b=4").inMetadata("name: $").given(otherPolicy),
		"metadata.labels": noEffect("", "labels: {k: $}", both),
		"metadata.annotations": differs(oneCluster, "note", "web: b=4", "skein.dev/reschedule", "web: a=4 b=4/Evicted").
			inMetadata("annotations: {$: now}").given(set(propagation("p", on("b"))), settle),

		"spec.activationPreference":        differs("activationPreference: $", "null", both, "Lazy", "web AwaitingEdit:"),
		"spec.association":                 association,
		"spec.conflictResolution":          differs("conflictResolution: $", "Abort", both, "Overwrite", "web overwrites: a=4 b=4"),
		"spec.dependentOverrides":          differs("dependentOverrides: [$]", "o", "web: a=4{by=o} b=4{by=o}", "x", "web MissingOverride:").given(set(override("o", labels("o")))),
		"spec.preemption":                  differs(byName+", priority: 1, preemption: $", "Never", "web by o: b=4", "Always", both).given(otherPolicy, settle),
		"spec.preserveResourcesOnDeletion": differs("preserveResourcesOnDeletion: $", "false", "web TemplateGone: a/Delete b/Delete", "true", "web TemplateGone: a/Release b/Release", settle, remove(web(0))),
		"spec.priority":                    differs("priority: $", "0", "web by o: b=4", "1", both).given(otherPolicy),
		"spec.propagateDeps":               differs("propagateDeps: $", "false", both, "true", both+"; conf Dependency: a b").given(set(conf())),
		"spec.schedulerName":               differs("schedulerName: $", "default-scheduler", both, "mine", "web OtherScheduler:"),

		"spec.suspension.dispatching":                        differs("suspension: {dispatching: $}", "false", both, "true", "web: a=4/Suspended b=4/Suspended"),
		"spec.suspension.dispatchingOnClusters.clusterNames": differs("suspension: {dispatchingOnClusters: {clusterNames: [$]}}", "a", "web: a=4/Suspended b=4", "b", "web: a=4 b=4/Suspended"),

		"spec.placement.clusterAffinities.affinityName": differs("placement: {clusterAffinities: [{affinityName: first, clusterNames: [a]}, {affinityName: $, clusterNames: [b]}]}",
			"used", "web @used: b=4", "renamed", "web @first: a=4 b=4/Evicted").
			given(set(propagation("p", "placement: {clusterAffinities: [{affinityName: used, clusterNames: [b]}]}")), settle),
	}
	all.nest("spec.failover.application", application+"{%}}", fieldCases{
		"decisionConditions.tolerationSeconds": differs("decisionConditions: {tolerationSeconds: $}", "61", onlyA, "60", "web: a=4/Evicted b=4", fails()...),
		"gracePeriodSeconds":                   differs("decisionConditions: {tolerationSeconds: 60}, gracePeriodSeconds: $", "31", "web: a=4/Evicted b=4", "30", "web: a/Delete b=4", fails(settle, after(30))...),
		"purgeMode":                            differs("decisionConditions: {tolerationSeconds: 60}, purgeMode: $", "Never", "web: a=4/Evicted b=4", "Directly", "web: a/Delete b=4/Waiting", fails()...),
	})
	all.nest("spec.placement.clusterTolerations", "%", fieldCases{
		"key":               toleration("key: $, value: v", "k", "x"),
		"value":             toleration("key: k, value: $", "v", "x"),
		"operator":          toleration("key: k, operator: $", "Exists", "Equal"),
		"effect":            toleration("key: k, value: v, effect: $", "NoExecute", "NoSchedule"),
		"tolerationSeconds": differs(tolerates("{key: k, value: v, tolerationSeconds: $}"), "61", both, "60", "web: a=4 b/Delete", settle, after(60)).given(tainted),
	})
	all.nest("spec.placement.replicaScheduling", "placement: {replicaScheduling: {%}}", fieldCases{
		"replicaSchedulingType":                    differs("replicaSchedulingType: $", "Duplicated", both, "Divided", "web: a=2 b=2"),
		"replicaDivisionPreference":                differs("replicaDivisionPreference: $", "Weighted", "web: a=2 b=2", "Aggregated", onlyA),
		"weightPreference.dynamicWeight":           differs("weightPreference: {dynamicWeight: $}", "null", "web: a=2 b=2", "AvailableReplicas", "web: a=3 b=1"),
		"weightPreference.staticWeightList.weight": differs("weightPreference: {staticWeightList: [{targetCluster: {}, weight: 1}, {targetCluster: {clusterNames: [b]}, weight: $}]}", "1", "web: a=2 b=2", "3", "web: a=1 b=3"),
	})
	all.nest("spec.placement.spreadConstraints", spread("%"), fieldCases{
		"maxGroups":     differs("{maxGroups: $}", "2", both, "1", onlyA),
		"minGroups":     differs("{minGroups: $}", "2", both, "3", "web Unschedulable:"),
		"spreadByField": differs("{}, {spreadByField: $, minGroups: 2}", "region", both, "zone", "web NoClusterFit:"),
		"spreadByLabel": differs("{spreadByLabel: $, maxGroups: 1}", "tier", onlyA, "rank", onlyB),
	})
	all.nest("spec.placement.clusterAffinity", "placement: {clusterAffinity: {%}}", affinityCases(onlyA, onlyB))
	all.nest("spec.placement.clusterAffinities", "placement: {clusterAffinities: [{affinityName: t, %}]}", affinityCases("web @t: a=4", "web @t: b=4"))
	all.nest("spec.placement.replicaScheduling.weightPreference.staticWeightList.targetCluster", weights("{weight: 1, targetCluster: {%}}"), affinityCases(onlyA, onlyB))
	all.nest("spec.resourceSelectors", "resourceSelectors: [{%}]", selectorCases(propagation("p"), both, ""))
	if namespaced(propagation("p")) {
		all["metadata.namespace"] = differs("", "shop", both, "bank", "").inMetadata("namespace: $")
	}
	return all
}
