package policy_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/skein/skein/pkg/fleettest"
)

func TestCopiesFollowTheirTemplateAndTheirPolicy(t *testing.T) {
	r := newParallelRig(t)
	r.hub.apply(propagation("p", only("$east, $west"), "ConfigMap"), configMap("a", "1")+"\nbinaryData: {dropped: eA==}")
	r.awaitAll("ConfigMap/a", value, "1", "1", absent)
	r.awaitStates("a.configmap", "east Placed Applied", "west Placed Applied")
	r.hub.await("Placement/a.configmap", ".status.rejected[?(@.reason=='it is not in clusterNames')].reason", "it is not in clusterNames")
	r.hub.await("PropagationPolicy/p", ".status.applied", "1")
	r.north.has("Namespace/$ns", uid, absent)

	r.hub.apply(configMap("a", "2"))
	r.awaitAll("ConfigMap/a", value, "2", "2", absent)
	r.east.has("ConfigMap/a", ".binaryData", "")

	r.east.patch("ConfigMap/a", `{"metadata":{"labels":{"own":"kept"}},"data":{"value":"drifted"}}`)
	r.west.delete("ConfigMap/a")
	r.awaitAll("ConfigMap/a", value, "2", "2", absent)
	r.east.has("ConfigMap/a", ".metadata.labels.own", "kept")

	r.hub.apply(propagation("p", only("$west, $north"), "ConfigMap"))
	r.awaitAll("ConfigMap/a", value, absent, "2", "2")
	r.hub.delete("ConfigMap/a")
	r.awaitAll("ConfigMap/a", value, absent, absent, absent)
	r.hub.await("Placement/a.configmap", uid, absent)
	r.hub.await("PropagationPolicy/p", condition("Matched", "reason"), "NoTemplate")
	r.east.has("Namespace/$ns", ".status.phase", "Active")
}

func TestW2CopiesOutliveTheirPolicyFrozen(t *testing.T) {
	r := newParallelRig(t)
	r.hub.apply(override("{overriders: {plaintext: [{path: /data/value, operator: replace, value: overridden}]}}"))
	r.hub.await("OverridePolicy/o", condition("Valid", "status"), "True")
	r.hub.apply(propagation("p", only("$east"), "ConfigMap"), configMap("a", "bare"))
	r.east.await("ConfigMap/a", value, "overridden")
	version := r.east.field(t, "ConfigMap/a", ".metadata.resourceVersion")
	r.hub.delete("OverridePolicy/o", "PropagationPolicy/p")
	r.hub.await("Placement/a.configmap", condition("Scheduled", "reason"), "Orphaned")
	r.hub.apply(configMap("a", "edited"))
	r.hub.delete("Placement/a.configmap")
	r.awaitStates("a.configmap", "east Placed Held")
	r.east.has("ConfigMap/a", ".metadata.resourceVersion", version)

	r.hub.delete("ConfigMap/a")
	r.east.await("ConfigMap/a", value, absent)
	r.hub.await("Placement/a.configmap", uid, absent)
}

func TestAnObjectThatSkeinDidNotMakeIsLeftAloneUnlessThePolicyOverwrites(t *testing.T) {
	r := newParallelRig(t)
	r.east.apply(namespace("$ns"), configMap("a", "east's"), configMap("b", "east's"))
	r.west.apply(namespace("$ns"), configMap("a", "another hub's"))
	r.west.patch("ConfigMap/a", `{"metadata":{"labels":{"skein.dev/hub":"other"}}}`)
	r.hub.apply(propagation("p", "placement: {$ours}", "ConfigMap"), configMap("a", "1"), configMap("b", "1"))
	r.awaitStates("a.configmap", "east Placed Conflict", "west Placed Conflict", "north Placed Applied")
	r.awaitStates("b.configmap", "east Placed Conflict", "west Placed Applied", "north Placed Applied")
	r.hub.await("PropagationPolicy/p", condition("Satisfied", "reason"), "Conflict")
	r.awaitEvent("ConfigMap", "Conflict")
	r.awaitAll("ConfigMap/a", value, "east's", "another hub's", "1")

	r.hub.delete("ConfigMap/b")
	r.hub.await("Placement/b.configmap", uid, absent)
	r.awaitAll("ConfigMap/b", value, "east's", absent, absent)

	r.hub.apply(propagation("p", "conflictResolution: Overwrite, placement: {$ours}", "ConfigMap"))
	r.awaitAll("ConfigMap/a", value, "1", "1", "1")
	r.hub.await("PropagationPolicy/p", condition("Satisfied", "status"), "True")
}

func TestAHubThatIsAlsoAMemberKeepsItsTemplate(t *testing.T) {
	r := newParallelRig(t)
	r.hub.join()
	r.hub.apply(propagation("p", "conflictResolution: Overwrite, "+only(r.hub.name), "ConfigMap"), configMap("a", "1"))
	r.awaitStates("a.configmap", "hub Placed Conflict")
	r.hub.apply(propagation("p", only("$east"), "ConfigMap"))
	r.awaitStates("a.configmap", "east Placed Applied")
	r.hub.has("ConfigMap/a", hubMark, "")
}

func TestPreservedCopiesOnlyLoseTheirMarks(t *testing.T) {
	r := newParallelRig(t)
	r.hub.apply(propagation("p", "preserveResourcesOnDeletion: true, "+only("$east, $west"), "ConfigMap"), configMap("a", "1"))
	r.awaitStates("a.configmap", "east Placed Applied", "west Placed Applied")
	r.hub.apply(propagation("p", "preserveResourcesOnDeletion: true, "+only("$east"), "ConfigMap"))
	r.west.await("ConfigMap/a", hubMark, "")
	r.hub.delete("PropagationPolicy/p", "ConfigMap/a")
	r.hub.await("Placement/a.configmap", uid, absent)
	r.awaitAll("ConfigMap/a", value, "1", "1", absent)
	r.east.has("ConfigMap/a", ".metadata['labels','annotations']", "")
}

func TestSuspensionStopsWritesButNotDeletion(t *testing.T) {
	r := newParallelRig(t)
	suspended := func(suspension string) string {
		return propagation("p", suspension+only("$east, $west"), "ConfigMap")
	}
	r.hub.apply(suspended(""), configMap("a", "1"), configMap("b", "1"))
	r.awaitAll("ConfigMap/b", value, "1", "1", absent)
	r.hub.apply(suspended("suspension: {dispatchingOnClusters: {clusterNames: [$west]}}, "))
	r.awaitStates("a.configmap", "east Placed Applied", "west Placed Suspended")
	r.west.patch("ConfigMap/a", `{"data":{"value":"drifted"}}`)
	r.hub.apply(configMap("a", "2"))
	r.hub.delete("ConfigMap/b")
	r.awaitAll("ConfigMap/b", value, absent, absent, absent)
	r.awaitAll("ConfigMap/a", value, "2", "drifted", absent)
	r.hub.apply(suspended(""))
	r.awaitAll("ConfigMap/a", value, "2", "2", absent)
}

func TestALazyPolicyWaitsForTheTemplatesNextEdit(t *testing.T) {
	r := newParallelRig(t)
	r.hub.apply(configMap("old", "1"))
	r.awaitNextSecond()
	r.hub.apply(propagation("p", "activationPreference: Lazy, "+only("$east"), "ConfigMap"), configMap("new", "1"))
	r.east.await("ConfigMap/new", value, "1")
	r.hub.await("Placement/old.configmap", condition("Scheduled", "reason"), "AwaitingEdit")
	r.east.has("ConfigMap/old", value, absent)

	r.hub.apply(propagation("p", "activationPreference: Lazy, "+only("$west"), "ConfigMap"))
	r.hub.awaitPart("Placement/new.configmap", ".status.notes", "is lazy")
	r.hub.apply(configMap("old", "2"))
	r.awaitAll("ConfigMap/old", value, absent, "2", absent)
	r.awaitAll("ConfigMap/new", value, "1", absent, absent)
}

func TestAClaimSticksUntilItIsPreempted(t *testing.T) {
	r := newParallelRig(t)
	r.hub.apply(propagation("first", only("$east"), "ConfigMap"), configMap("a", "1"))
	r.awaitAll("ConfigMap/a", value, "1", absent, absent)
	r.hub.apply(propagation("better", "priority: 5, "+only("$west"), "ConfigMap"))
	r.hub.await("PropagationPolicy/better", ".status['matched','applied']", "1 0")
	r.hub.patch("PropagationPolicy/better", `{"spec":{"preemption":"Always","resourceSelectors":[{"apiVersion":"v1","kind":"ConfigMap","name":"a"}]}}`)
	r.awaitAll("ConfigMap/a", value, absent, "1", absent)
	r.hub.await("PropagationPolicy/first", ".status['matched','applied']", "1 0")
	r.hub.delete("PropagationPolicy/better")
	r.awaitAll("ConfigMap/a", value, "1", absent, absent)
}

func TestAFailedOrInvalidOverrideKeepsTheLastGoodCopy(t *testing.T) {
	r := newParallelRig(t)
	patching := func(path string) string {
		return override("{targetCluster: {clusterNames: [$west]}, overriders: {plaintext: [{path: " + path + ", operator: replace, value: west}]}}")
	}
	r.hub.apply(patching("/data/value"), propagation("p", only("$east, $west"), "ConfigMap"), configMap("a", "1"))
	r.awaitAll("ConfigMap/a", value, "1", "west", absent)
	r.hub.await("OverridePolicy/o", ".status['matched','applied']", "1 1")

	r.hub.apply(patching("/data/missing/deeper"))
	r.awaitStates("a.configmap", "east Placed Applied", "west Placed OverrideFailed")
	r.hub.apply(configMap("a", "2"))
	r.awaitAll("ConfigMap/a", value, "2", "west", absent)
	r.hub.awaitPart("OverridePolicy/o", condition("Satisfied", "message"), "ConfigMap $ns/a: $west: OverridePolicy $ns/o: overrideRules[0]: plaintext[0]")
	r.awaitEvent("PropagationPolicy", "OverrideFailed")

	r.hub.apply(override(`{overriders: {labelsOverrider: [{operator: add, value: {"not a key": x}}]}}`))
	r.hub.await("OverridePolicy/o", condition("Valid", "status"), "False")
	r.hub.apply(configMap("a", "3"))
	r.east.await("ConfigMap/a", value, "3")
	r.awaitStates("a.configmap", "east Placed Applied", "west Placed OverrideFailed")
	r.west.has("ConfigMap/a", value, "west")
	r.hub.delete("OverridePolicy/o")
	r.awaitAll("ConfigMap/a", value, "3", "3", absent)
}

func TestW1APolicySaysWhyItHasNoEffect(t *testing.T) {
	r := newParallelRig(t)
	r.hub.apply(configMap("a", "1"),
		propagation("invalid", `placement: {clusterAffinity: {labelSelector: {matchLabels: {"not a key": x}}}}`, "ConfigMap"),
		propagation("typo", "association: true, "+only("$east"), "Deployments"),
		propagation("unmet", "priority: -1, "+only("nowhere"), "ConfigMap"))
	r.hub.awaitPart("PropagationPolicy/invalid", condition("Valid", "message"), "spec.placement.clusterAffinity.labelSelector")
	r.hub.await("PropagationPolicy/typo", condition("Matched", "message"), "the hub does not serve v1 Deployments")
	r.hub.awaitPart("PropagationPolicy/typo", condition("Effective", "message"), "spec.association")
	r.hub.await("PropagationPolicy/unmet", condition("Satisfied", "reason"), "NoClusterFit")
	r.awaitEvent("PropagationPolicy", "NoClusterFit")
	r.awaitEvent("PropagationPolicy", "Invalid")
}

func TestW6ATypoInAnAffinityRemovesNothing(t *testing.T) {
	r := newParallelRig(t)
	r.hub.apply(propagation("p", only("$east"), "ConfigMap"), configMap("a", "1"))
	r.east.await("ConfigMap/a", value, "1")
	r.hub.apply(propagation("p", only("typo"), "ConfigMap"))
	r.hub.await("Placement/a.configmap", condition("Scheduled", "reason"), "NoClusterFit")
	r.hub.apply(configMap("a", "2"))
	r.east.await("ConfigMap/a", value, "2")
}

func TestAMemberThatForbidsShowsTheMissingPermission(t *testing.T) {
	r := newParallelRig(t)
	reading := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"get", "list", "watch"}}
	require.NoError(t, r.east.Restrict(t.Context(), reading))
	require.NoError(t, r.west.Restrict(t.Context()))
	r.hub.apply(propagation("p", "placement: {$ours}", "ConfigMap"), configMap("a", "1"))
	r.awaitStates("a.configmap", "east Placed Forbidden", "west Placed Forbidden", "north Placed Applied")
	r.hub.awaitPart("Placement/a.configmap", ".status.clusters[?(@.name=='$east')].message", "needs to create and patch ConfigMap in namespace $ns")
	r.hub.awaitPart("Placement/a.configmap", ".status.clusters[?(@.name=='$west')].message", "needs to list and watch ConfigMap")
	r.hub.await("PropagationPolicy/p", condition("Satisfied", "reason"), "Forbidden")
	require.NoError(t, r.east.Unrestrict(t.Context()))
	require.NoError(t, r.west.Unrestrict(t.Context()))
	r.awaitStates("a.configmap", "east Placed Applied", "west Placed Applied", "north Placed Applied")
}

func TestDependenciesComeFirstAndGoWithTheirLastReferrer(t *testing.T) {
	r := newParallelRig(t)
	notSecrets := rbacv1.PolicyRule{APIGroups: []string{"", "apps"}, Resources: []string{"namespaces", "configmaps", "deployments"}, Verbs: []string{"*"}}
	require.NoError(t, r.west.Restrict(t.Context(), notSecrets))
	uses := "envFrom: [{configMapRef: {name: shared}}, {configMapRef: {name: late}}, {secretRef: {name: password}}]"
	r.hub.apply(configMap("shared", "1"), configMap("unused", "1"), "apiVersion: v1\nkind: Secret\nmetadata: {name: password}\nstringData: {value: hunter2}",
		deployment("a", 1, uses), deployment("b", 1, "envFrom: [{configMapRef: {name: shared}}]"),
		propagation("p", "propagateDeps: true, "+only("$east, $west"), "Deployment"))
	r.awaitStates("a.deployment.apps", "east Placed Applied", "west Placed Waiting")
	r.hub.awaitPart("Placement/a.deployment.apps", condition("Applied", "message"), "it waits for the Secret password: skein's account needs to list and watch Secret")
	r.west.has("Deployment/a", uid, absent)
	require.NoError(t, r.west.Unrestrict(t.Context()))
	r.awaitStates("a.deployment.apps", "east Placed Applied", "west Placed Applied")
	r.awaitStates("shared.configmap", "east Dependency Applied", "west Dependency Applied")

	r.hub.apply(configMap("late", "1"), configMap("shared", "2"))
	r.awaitAll("ConfigMap/late", value, "1", "1", absent)
	r.awaitAll("ConfigMap/shared", value, "2", "2", absent)
	r.hub.delete("Deployment/a")
	r.awaitAll("Secret/password", value, absent, absent, absent)
	r.east.has("ConfigMap/shared", value, "2")
	r.east.has("ConfigMap/unused", value, absent)
	r.hub.delete("Deployment/b")
	r.awaitAll("ConfigMap/shared", value, absent, absent, absent)
	r.hub.await("Placement/shared.configmap", uid, absent)
}

func TestATemplateThatIsReplacedGetsNewCopies(t *testing.T) {
	r := newParallelRig(t)
	divided := job("a", "parallelism: 3, completions: 9,")
	r.hub.apply(propagation("p", "placement: {$ours, replicaScheduling: {}}", "Job"), divided)
	r.awaitAll("Job/a", ".spec['parallelism','completions']", "1 3", "1 3", "1 3")
	r.hub.delete("Job/a")
	r.hub.apply(strings.Replace(divided, "first", "second", 1))
	r.awaitAll("Job/a", image, "second", "second", "second")
}

func TestCustomAndClusterScopedKinds(t *testing.T) {
	r := newParallelRig(t)
	require.NoError(t, r.hub.InstallCRDs(fleettest.CRDs{Paths: []string{"../../internal/fixture/crds/test.skein.dev_gadgets.yaml"}}))
	r.hub.apply(propagation("p", only("$east"), "Gadget", "ClusterRole"), "apiVersion: test.skein.dev/v1\nkind: Gadget\nmetadata: {name: a}\nsize: 3",
		"apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: $ns}", `
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata: {name: $ns}
spec:
  resourceSelectors:
  - {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, name: gadgets.test.skein.dev}
  `+only("$east"))
	t.Cleanup(func() {
		assert.NoError(t, r.hub.Client().Delete(context.Background(), r.hub.named("ClusterPropagationPolicy/$ns")))
	})
	r.east.await("Gadget/a", ".size", "3")
	r.hub.await("PropagationPolicy/p", ".status.matched", "1")
	r.east.has("ClusterRole/$ns", uid, absent)

	r.hub.patch("ClusterPropagationPolicy/$ns", `{"spec":{"resourceSelectors":[{"apiVersion":"rbac.authorization.k8s.io/v1","kind":"ClusterRole","name":"$ns"}]}}`)
	r.east.await("ClusterRole/$ns", ".metadata.name", "$ns")

	// Whoever may write Placements in a namespace reaches nothing outside it.
	r.hub.apply(`
apiVersion: placement.skein.dev/v1alpha1
kind: Placement
metadata: {name: $ns.clusterrole.rbac.authorization.k8s.io}
spec: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: $ns}
status: {clusters: [{name: $east, role: Removing}]}`)
	before := r.east.field(t, "ClusterRole/$ns", uid)
	r.hub.await("Placement/$ns.clusterrole.rbac.authorization.k8s.io", uid, absent)
	r.east.has("ClusterRole/$ns", uid, before)
	r.hub.delete("ClusterRole/$ns")
	r.east.await("ClusterRole/$ns", uid, absent)
}
