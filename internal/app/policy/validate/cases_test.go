package validate_test

import (
	"fmt"
	"strings"

	policy "github.com/skein/skein/api/policy/v1alpha1"
)

// example is a document, and what the validator and the CRD make of it.
type example struct {
	name, kind, spec string
	// objectName is "example" unless it is set.
	objectName string
	// path is the field that the validator refuses, or "" for a valid document.
	path string
	// crdRefuses is set if the server needs no validator to refuse it.
	crdRefuses bool
}

func (e example) onlyGoRefuses(path string) example { e.path = path; return e }
func (e example) bothRefuse(path string) example    { e.path, e.crdRefuses = path, true; return e }
func (e example) as(kind string) example            { e.kind = kind; return e }
func (e example) named(name string) example         { e.objectName = name; return e }

const (
	deployments = "{apiVersion: apps/v1, kind: Deployment}"
	aggregated  = "replicaScheduling: {replicaDivisionPreference: Aggregated}"
	overflow    = "clusterAffinities: [{affinityName: a, overflowAffinities: [{affinityName: b, clusterNames: [west]}]}]"
	preserved   = "statePreservation: {rules: [{aliasLabelName: example.com/job, jsonPath: '{.jobID}'}]}"
)

func selecting(name, selectors string, more ...string) example {
	return example{name: name, kind: policy.KindPropagationPolicy, spec: "resourceSelectors: [" + selectors + "], " + strings.Join(more, ", ")}
}
func propagating(name, spec string) example { return selecting(name, deployments, spec) }
func placing(name, spec string) example     { return propagating(name, "placement: {"+spec+"}") }
func spreading(name, items string) example  { return placing(name, "spreadConstraints: ["+items+"]") }
func dividing(name, spec string) example    { return placing(name, "replicaScheduling: {"+spec+"}") }
func failingOver(name, spec string) example {
	return propagating(name, "propagateDeps: true, failover: {application: {"+spec+"}}")
}
func overriding(name, spec string) example {
	return example{name: name, kind: policy.KindOverridePolicy, spec: spec}
}
func limiting(name, spec string) example {
	return example{name: name, kind: policy.KindFederatedResourceQuota, spec: spec}
}

// numbered repeats an item, with its index for each #.
func numbered(item string, count int) string {
	items := make([]string, count)
	for n := range items {
		items[n] = strings.ReplaceAll(item, "#", fmt.Sprint(n))
	}
	return strings.Join(items, ", ")
}

func propagationExamples() []example {
	const first, application = "spec.resourceSelectors[0]", "spec.failover.application"
	return []example{
		propagating("least", ""),
		propagating("empty strings", `preemption: "", conflictResolution: "", activationPreference: "", schedulerName: ""`),
		propagating("all options", "priority: -5, activationPreference: Lazy, conflictResolution: Overwrite, schedulerName: other, association: true,"+
			"dependentOverrides: [a], preserveResourcesOnDeletion: true, schedulePriority: {priorityClassSource: KubePriorityClass, priorityClassName: high}"),
		selecting("no selectors", "").bothRefuse("spec.resourceSelectors"),
		selecting("most selectors", numbered("{apiVersion: v1, kind: Secret, name: s#}", 1000), "preemption: Always"),
		selecting("too many selectors", numbered(deployments, 1001)).bothRefuse("spec.resourceSelectors"),
		selecting("no apiVersion", "{kind: Pod}").bothRefuse(first + ".apiVersion"),
		selecting("no kind", "{apiVersion: v1}").bothRefuse(first + ".kind"),
		selecting("two slashes", "{apiVersion: apps/v1/x, kind: Pod}").onlyGoRefuses(first + ".apiVersion"),
		selecting("no version", "{apiVersion: apps/, kind: Pod}").onlyGoRefuses(first + ".apiVersion"),
		selecting("capital group", "{apiVersion: Apps/v1, kind: Pod}").onlyGoRefuses(first + ".apiVersion"),
		selecting("wildcard kind", "{apiVersion: v1, kind: '*'}").onlyGoRefuses(first + ".kind"),
		selecting("own namespace", "{apiVersion: v1, kind: Pod, namespace: default}"),
		selecting("other namespace", "{apiVersion: v1, kind: Pod, namespace: shop}").onlyGoRefuses(first + ".namespace"),
		selecting("any namespace", "{apiVersion: v1, kind: Pod, namespace: shop}").as(policy.KindClusterPropagationPolicy),
		selecting("bad namespace", "{apiVersion: v1, kind: Pod, namespace: '*'}").as(policy.KindClusterPropagationPolicy).onlyGoRefuses(first + ".namespace"),
		selecting("In nothing", "{apiVersion: v1, kind: Pod, labelSelector: {matchExpressions: [{key: a, operator: In}]}}").
			onlyGoRefuses(first + ".labelSelector.matchExpressions[0].values"),
		propagating("preemption without a name", "preemption: Always").bothRefuse(first + ".name"),
		propagating("preemption", "preemption: always").bothRefuse("spec.preemption"),
		propagating("conflictResolution", "conflictResolution: Merge").as(policy.KindClusterPropagationPolicy).bothRefuse("spec.conflictResolution"),
		propagating("activationPreference", "activationPreference: Eager").bothRefuse("spec.activationPreference"),
		propagating("nameless override", `dependentOverrides: [""]`).bothRefuse("spec.dependentOverrides[0]"),
		propagating("suspend all", "suspension: {dispatching: true, dispatchingOnClusters: {clusterNames: []}}"),
		propagating("suspend some", "suspension: {dispatching: false, dispatchingOnClusters: {clusterNames: [east]}}"),
		propagating("suspend both", "suspension: {dispatching: true, dispatchingOnClusters: {clusterNames: [east]}}").
			bothRefuse("spec.suspension.dispatchingOnClusters.clusterNames"),
		propagating("priority source", "schedulePriority: {priorityClassSource: Pod, priorityClassName: a}").bothRefuse("spec.schedulePriority.priorityClassSource"),
		propagating("priority name", "schedulePriority: {priorityClassSource: KubePriorityClass}").bothRefuse("spec.schedulePriority.priorityClassName"),

		failingOver("failover defaults", "decisionConditions: {}"),
		failingOver("old graceful", "decisionConditions: {tolerationSeconds: 0}, purgeMode: Graciously, gracePeriodSeconds: 1"),
		failingOver("old direct", "decisionConditions: {}, purgeMode: Immediately, "+preserved),
		failingOver("no conditions", "").bothRefuse(application + ".decisionConditions"),
		failingOver("negative toleration", "decisionConditions: {tolerationSeconds: -1}").bothRefuse(application + ".decisionConditions.tolerationSeconds"),
		failingOver("purgeMode", "decisionConditions: {}, purgeMode: Soon").bothRefuse(application + ".purgeMode"),
		failingOver("no grace", "decisionConditions: {}, gracePeriodSeconds: 0").bothRefuse(application + ".gracePeriodSeconds"),
		failingOver("needless grace", "decisionConditions: {}, purgeMode: Never, gracePeriodSeconds: 5").bothRefuse(application + ".gracePeriodSeconds"),
		failingOver("no rules", "decisionConditions: {}, statePreservation: {}").bothRefuse(application + ".statePreservation.rules"),
		failingOver("no jsonPath", "decisionConditions: {}, statePreservation: {rules: [{aliasLabelName: a}]}").bothRefuse(application + ".statePreservation.rules[0].jsonPath"),
		propagating("failover without deps", "failover: {application: {decisionConditions: {}}}").bothRefuse("spec.propagateDeps"),
		selecting("forced deps", "{apiVersion: multicluster.x-k8s.io/v1alpha1, kind: ServiceImport}", "failover: {application: {decisionConditions: {}}}"),
		propagating("cluster failover", "failover: {cluster: {}}"),
		propagating("cluster never purged", "failover: {cluster: {purgeMode: Never}}").bothRefuse("spec.failover.cluster.purgeMode"),
	}
}

func placementExamples() []example {
	const (
		terms      = "spec.placement.clusterAffinities"
		fields     = "spec.placement.clusterAffinity.fieldSelector.matchExpressions[0]"
		toleration = "spec.placement.clusterTolerations[0]"
		spread     = "spec.placement.spreadConstraints"
		scheduling = "spec.placement.replicaScheduling"
	)
	longestLabel := strings.Repeat("a", 250) + "/" + strings.Repeat("b", 60) + "#"
	return []example{
		placing("affinity", "clusterAffinity: {exclude: [a], labelSelector: {}, fieldSelector: {matchExpressions: [{key: zone, operator: NotIn, values: [z]}]}}"),
		placing("field key", "clusterAffinity: {fieldSelector: {matchExpressions: [{key: cluster, operator: In}]}}").bothRefuse(fields + ".key"),
		placing("field operator", "clusterAffinity: {fieldSelector: {matchExpressions: [{key: zone, operator: Exists}]}}").bothRefuse(fields + ".operator"),
		placing("cluster label", "clusterAffinity: {labelSelector: {matchLabels: {a: 'b c'}}}").onlyGoRefuses("spec.placement.clusterAffinity.labelSelector.matchLabels"),
		placing("too many names", "clusterAffinity: {clusterNames: ["+numbered("c#", 10001)+"]}").bothRefuse("spec.placement.clusterAffinity.clusterNames"),
		placing("both forms", "clusterAffinity: {}, clusterAffinities: [{affinityName: a}]").bothRefuse(terms),
		placing("no terms", "clusterAffinity: {}, clusterAffinities: []"),
		placing("most terms", "clusterAffinities: ["+numbered("{affinityName: "+strings.Repeat("a", 30)+"#}", 100)+"]"),
		placing("too many terms", "clusterAffinities: ["+numbered("{affinityName: a#}", 101)+"]").bothRefuse(terms),
		placing("nameless term", "clusterAffinities: [{}]").bothRefuse(terms + "[0].affinityName"),
		placing("long term", "clusterAffinities: [{affinityName: "+strings.Repeat("a", 33)+"}]").bothRefuse(terms + "[0].affinityName"),
		placing("spaced term", "clusterAffinities: [{affinityName: a b}]").onlyGoRefuses(terms + "[0].affinityName"),
		placing("same term", "clusterAffinities: [{affinityName: a}, {affinityName: a}]").bothRefuse(terms + "[1].affinityName"),
		placing("overflow", overflow+", "+aggregated),
		placing("overflow when duplicated", overflow).onlyGoRefuses(terms + "[0].overflowAffinities"),
		placing("tolerations", "clusterTolerations: [{key: a, value: b}, {operator: Exists, effect: NoExecute, tolerationSeconds: 5}]"),
		placing("toleration operator", "clusterTolerations: [{key: a, operator: Gt}]").bothRefuse(toleration + ".operator"),
		placing("toleration effect", "clusterTolerations: [{key: a, effect: noexecute}]").bothRefuse(toleration + ".effect"),
		placing("toleration key", "clusterTolerations: [{key: a=b}]").onlyGoRefuses(toleration + ".key"),
		placing("workload groups", "workloadAffinity: {affinity: {groupByLabelKey: a}, antiAffinity: {groupByLabelKey: b}}"),
		placing("no group key", "workloadAffinity: {affinity: {}}").bothRefuse("spec.placement.workloadAffinity.affinity.groupByLabelKey"),
		placing("same group key", "workloadAffinity: {affinity: {groupByLabelKey: a}, antiAffinity: {groupByLabelKey: a}}").
			bothRefuse("spec.placement.workloadAffinity.antiAffinity.groupByLabelKey"),

		spreading("region and implied cluster", "{spreadByField: region, minGroups: 2, maxGroups: 2}, {}"),
		spreading("zero groups", "{minGroups: 0, maxGroups: 0}"),
		spreading("no upper bound", "{minGroups: 3}"),
		spreading("label alone", "{spreadByLabel: rack}"),
		spreading("most labels", numbered("{spreadByLabel: "+longestLabel+"}", 100)),
		spreading("region alone", "{spreadByField: region}").bothRefuse(spread),
		spreading("field and label", "{spreadByField: cluster, spreadByLabel: rack}").bothRefuse(spread + "[0].spreadByLabel"),
		spreading("unknown field", "{}, {spreadByField: rack}").bothRefuse(spread + "[1].spreadByField"),
		spreading("cluster twice", "{}, {spreadByField: cluster}").bothRefuse(spread + "[1].spreadByField"),
		spreading("zone twice", "{}, {spreadByField: zone}, {spreadByField: zone}").bothRefuse(spread + "[2].spreadByField"),
		spreading("label twice", "{spreadByLabel: a}, {spreadByLabel: a}").bothRefuse(spread + "[1].spreadByLabel"),
		spreading("bad label", "{spreadByLabel: a b}").onlyGoRefuses(spread + "[0].spreadByLabel"),
		spreading("negative least", "{minGroups: -1}").bothRefuse(spread + "[0].minGroups"),
		spreading("negative most", "{maxGroups: -1}").bothRefuse(spread + "[0].maxGroups"),
		spreading("crossed bounds", "{minGroups: 3, maxGroups: 2}").bothRefuse(spread + "[0].maxGroups"),

		dividing("division defaults", ""),
		dividing("weight for all", "weightPreference: {staticWeightList: [{targetCluster: {}, weight: 1}, {weight: 2}]}"),
		dividing("type", "replicaSchedulingType: Split").bothRefuse(scheduling + ".replicaSchedulingType"),
		dividing("preference", "replicaDivisionPreference: Even").bothRefuse(scheduling + ".replicaDivisionPreference"),
		dividing("dynamicWeight", "weightPreference: {dynamicWeight: CPU}").bothRefuse(scheduling + ".weightPreference.dynamicWeight"),
		dividing("zero weight", "weightPreference: {staticWeightList: [{weight: 0}]}").bothRefuse(scheduling + ".weightPreference.staticWeightList[0].weight"),
	}
}

func overrideExamples() []example {
	examples := []example{
		overriding("no rules", ""),
		overriding("empty rules", "overrideRules: [{overriders: {}}, {}], overriders: {plaintext: []}"),
		overriding("most rules", "overrideRules: ["+numbered("{overriders: {plaintext: [{path: /a#, operator: remove}]}}", 1000)+"]"),
		overriding("too many rules", "overrideRules: ["+numbered("{}", 1001)+"]").bothRefuse("spec.overrideRules"),
		overriding("rules and target", "overrideRules: [{}], targetCluster: {}").bothRefuse("spec.targetCluster"),
		overriding("rules and overriders", "overrideRules: [{}], overriders: {labelsOverrider: [{operator: add}]}").
			as(policy.KindClusterOverridePolicy).bothRefuse("spec.overriders"),
		overriding("other namespace", "resourceSelectors: [{apiVersion: v1, kind: Pod, namespace: shop}]").onlyGoRefuses("spec.resourceSelectors[0].namespace"),
		overriding("target", "targetCluster: {fieldSelector: {matchExpressions: [{key: a, operator: In}]}}").bothRefuse("spec.targetCluster.fieldSelector.matchExpressions[0].key"),
	}
	for _, overrider := range overriderExamples() {
		topLevel, inRule := overrider, overrider
		topLevel.spec, inRule.spec = "overriders: {"+overrider.spec+"}", "overrideRules: [{overriders: {"+overrider.spec+"}}]"
		inRule.name += " in a rule"
		if overrider.path != "" {
			topLevel.path, inRule.path = "spec.overriders."+overrider.path, "spec.overrideRules[0].overriders."+overrider.path
		}
		examples = append(examples, topLevel, inRule)
	}
	return examples
}

// overriderExamples have specs and paths that start inside overriders.
func overriderExamples() []example {
	patching := func(path string) example {
		return overriding("patch of "+path, "plaintext: [{operator: replace, value: 1, path: '"+path+"'}]")
	}
	inField := func(name, patches string) example {
		return overriding(name, "fieldOverrider: [{fieldPath: /data/a, "+patches+"}]")
	}
	return []example{
		overriding("image", "imageOverrider: [{component: Tag, operator: remove, predicate: {path: /spec/image}}]"),
		overriding("component", "imageOverrider: [{component: Digest, operator: add}]").bothRefuse("imageOverrider[0].component"),
		overriding("image operator", "imageOverrider: [{component: Tag}]").bothRefuse("imageOverrider[0].operator"),
		overriding("predicate", "imageOverrider: [{component: Tag, operator: add, predicate: {}}]").bothRefuse("imageOverrider[0].predicate.path"),
		overriding("image in the name", "imageOverrider: [{component: Tag, operator: add, predicate: {path: /metadata/name}}]").onlyGoRefuses("imageOverrider[0].predicate.path"),
		overriding("args", "argsOverrider: [{containerName: a, operator: remove, value: [-v]}]"),
		overriding("args replaced", "argsOverrider: [{containerName: a, operator: replace}]").bothRefuse("argsOverrider[0].operator"),
		overriding("no container", "commandOverrider: [{operator: add}]").bothRefuse("commandOverrider[0].containerName"),
		overriding("label value", "labelsOverrider: [{operator: add, value: {a: b c}}]").onlyGoRefuses("labelsOverrider[0].value"),
		overriding("ignored label value", "labelsOverrider: [{operator: remove, value: {a: b c}}]"),
		overriding("label operator", "labelsOverrider: [{operator: set}]").bothRefuse("labelsOverrider[0].operator"),
		overriding("annotation value", "annotationsOverrider: [{operator: add, value: {a: b c}}]"),
		overriding("annotation key", "annotationsOverrider: [{operator: remove, value: {a b: c}}]").onlyGoRefuses("annotationsOverrider[0].value"),
		inField("field", "yaml: [{subPath: /a, operator: add, value: {b: [1]}}, {subPath: /c, operator: remove}], json: []"),
		inField("no patches", "").bothRefuse("fieldOverrider[0]"),
		inField("two formats", "json: [{subPath: /a, operator: remove}], yaml: [{subPath: /a, operator: remove}]").bothRefuse("fieldOverrider[0].yaml"),
		inField("no subPath", "json: [{operator: remove}]").bothRefuse("fieldOverrider[0].json[0].subPath"),
		inField("no value", "json: [{subPath: /a, operator: replace}]").onlyGoRefuses("fieldOverrider[0].json[0].value"),
		inField("needless value", "yaml: [{subPath: /a, operator: remove, value: 1}]").onlyGoRefuses("fieldOverrider[0].yaml[0].value"),
		overriding("fieldPath", "fieldOverrider: [{fieldPath: data.a, json: [{subPath: /a, operator: remove}]}]").bothRefuse("fieldOverrider[0].fieldPath"),
		overriding("patch operator", "plaintext: [{path: /a, operator: move}]").bothRefuse("plaintext[0].operator"),
		patching("/metadata/labels/a~1b~0"),
		patching("/metadata/names"),
		patching("/spec/template/metadata/name"),
		patching("spec/replicas").bothRefuse("plaintext[0].path"),
		patching("/a~b").bothRefuse("plaintext[0].path"),
		patching("").bothRefuse("plaintext[0].path"),
		patching("/apiVersion").bothRefuse("plaintext[0].path"),
		patching("/kind").bothRefuse("plaintext[0].path"),
		patching("/metadata").bothRefuse("plaintext[0].path"),
		patching("/metadata/name").bothRefuse("plaintext[0].path"),
		patching("/metadata/namespace").bothRefuse("plaintext[0].path"),
	}
}

func quotaExamples() []example {
	assigning := func(name, items string) example {
		return limiting(name, "overall: {cpu: 2}, staticAssignments: ["+items+"]")
	}
	return []example{
		limiting("resources", "overall: {cpu: 500m, limits.memory: 1Gi, pods: 0, hugepages-2Mi: 4Mi, count/jobs.batch: 3, requests.example.com/gpu: 1}"),
		limiting("longest name", "overall: {}").named(strings.Repeat("a", 63)),
		limiting("long name", "overall: {}").named(strings.Repeat("a", 64)).bothRefuse("metadata.name"),
		limiting("no overall", "").bothRefuse("spec.overall"),
		limiting("unknown resource", "overall: {cpus: 1}").bothRefuse("spec.overall[cpus]"),
		limiting("malformed resource", "overall: {a/b/c: 1}").onlyGoRefuses("spec.overall[a/b/c]"),
		limiting("negative", "overall: {cpu: -1}").onlyGoRefuses("spec.overall[cpu]"),
		limiting("half a pod", "overall: {pods: 500m}").onlyGoRefuses("spec.overall[pods]"),
		assigning("all assigned", "{clusterName: a, hard: {cpu: 1500m}}, {clusterName: b, hard: {cpu: 500m}}"),
		assigning("too much assigned", "{clusterName: a, hard: {cpu: 1500m}}, {clusterName: b, hard: {cpu: 501m}}").onlyGoRefuses("spec.overall[cpu]"),
		assigning("not in overall", "{clusterName: a, hard: {memory: 1Gi}}").onlyGoRefuses("spec.staticAssignments[0].hard[memory]"),
		assigning("no hard", "{clusterName: a}").bothRefuse("spec.staticAssignments[0].hard"),
		assigning("no cluster", "{hard: {}}").bothRefuse("spec.staticAssignments[0].clusterName"),
		assigning("cluster twice", "{clusterName: a, hard: {}}, {clusterName: a, hard: {}}").bothRefuse("spec.staticAssignments[1].clusterName"),
	}
}
