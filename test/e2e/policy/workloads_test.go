package policy_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const weighted = `placement: {$ours, replicaScheduling: {weightPreference: {staticWeightList: [
  {targetCluster: {clusterNames: [$east]}, weight: 1}, {targetCluster: {clusterNames: [$west]}, weight: 2}]}}}`

// oneCluster puts a template on east, and on north when east fails.
const oneCluster = "$ours, spreadConstraints: [{maxGroups: 1}]"

func TestReplicasAreDividedAndTheirStatusGathered(t *testing.T) {
	r := newParallelRig(t)
	r.hub.apply(propagation("p", weighted, "Deployment"), deployment("a", 9, ""))
	r.awaitAll("Deployment/a", replicas, "3", "6", absent)
	r.hub.await("Placement/a.deployment.apps", ".status.summary", "$east:3, $west:6")
	r.east.report(3)
	r.west.report(4)
	r.hub.await("Deployment/a", ".status['observedGeneration','replicas','availableReplicas']", "1 9 7")
	r.hub.await("Placement/a.deployment.apps", condition("Healthy", "message"), "$west: NotReady: some of its replicas are not available")
	r.west.report(6)
	r.hub.await("Placement/a.deployment.apps", condition("Healthy", "status"), "True")

	r.hub.apply(deployment("a", 0, ""))
	r.awaitAll("Deployment/a", replicas, "0", "0", absent)
	r.hub.has("Deployment/a", ".status.observedGeneration", "1")
	r.east.report(0)
	r.west.report(0)
	r.hub.await("Deployment/a", ".status['observedGeneration','replicas']", "2")
}

func TestW11AHubThatRunsTheTemplateKeepsItsStatus(t *testing.T) {
	r := newParallelRig(t)
	r.hub.apply(deployment("a", 2, ""))
	status := client.RawPatch(types.MergePatchType, []byte(`{"status":{"replicas":7}}`))
	require.NoError(t, r.hub.Client().Status().Patch(t.Context(), r.hub.named("Deployment/a"), status, client.FieldOwner("kube-controller-manager")))
	r.hub.apply(propagation("p", only("$east"), "Deployment"))
	r.east.await("Deployment/a", replicas, "2")
	r.east.report(2)
	r.hub.await("Placement/a.deployment.apps", condition("Healthy", "status"), "True")
	r.hub.awaitPart("Placement/a.deployment.apps", ".status.notes", "also runs on the hub: kube-controller-manager")
	r.hub.has("Deployment/a", ".status.replicas", "7")
}

func TestAMembersAutoscalerKeepsTheReplicasThatItIsGiven(t *testing.T) {
	r := newParallelRig(t)
	r.hub.apply(deployment("a", 2, ""))
	r.hub.patch("Deployment/a", `{"metadata":{"labels":{"resourcetemplate.karmada.io/retain-replicas":"true"}}}`)
	r.hub.apply(propagation("p", only("$east"), "Deployment"))
	r.east.await("Deployment/a", replicas, "2")
	r.east.patch("Deployment/a", `{"spec":{"replicas":5}}`)
	r.hub.patch("Deployment/a", `{"spec":{"minReadySeconds":3}}`)
	r.east.await("Deployment/a", ".spec['replicas','minReadySeconds']", "5 3")
}

func TestAnOutageRemovesNothingAndDelaysNoOtherCluster(t *testing.T) {
	r := newParallelRig(t)
	r.hub.apply(propagation("p", weighted, "Deployment", "ConfigMap"), deployment("a", 3, ""), configMap("gone", "1"))
	r.awaitAll("Deployment/a", replicas, "1", "2", absent)
	r.awaitAll("ConfigMap/gone", value, "1", "1", "1")
	before := r.west.field(t, "Deployment/a", uid)

	r.west.Cut()
	r.awaitStates("a.deployment.apps", "east Placed Applied", "west Placed Unreachable")
	r.hub.await("KubernetesCluster/$west", condition("Ready", "status"), "Unknown")
	r.hub.apply(deployment("a", 6, ""))
	r.hub.delete("ConfigMap/gone")
	r.awaitAll("Deployment/a", replicas, "2", "2", absent)
	r.awaitStates("gone.configmap", "west Removing Waiting")

	r.west.Heal()
	r.awaitAll("Deployment/a", replicas, "2", "4", absent)
	r.west.has("Deployment/a", uid, before)
	r.west.await("ConfigMap/gone", value, absent)
	r.hub.await("Placement/gone.configmap", uid, absent)
}

func TestW5ANoExecuteTaintEvictsGracefullyAndW4NothingMovesBackUnasked(t *testing.T) {
	r := newParallelRig(t)
	r.hub.apply(propagation("p", "placement: {"+oneCluster+"}", "Deployment"), deployment("a", 2, ""))
	r.awaitAll("Deployment/a", replicas, "2", absent, absent)
	r.hub.patch("KubernetesCluster/$east", `{"spec":{"taints":[{"key":"repair","effect":"NoExecute"}]}}`)
	r.awaitStates("a.deployment.apps", "east Evicted Held", "north Placed Applied")
	r.awaitEvent("Deployment", "Evicted")
	r.east.has("Deployment/a", replicas, "2")
	r.north.report(2)
	r.awaitAll("Deployment/a", replicas, absent, absent, "2")

	r.hub.patch("KubernetesCluster/$east", `{"spec":{"taints":null}}`)
	r.awaitStates("a.deployment.apps", "north Placed Applied")
	r.hub.patch("Deployment/a", `{"metadata":{"annotations":{"skein.dev/reschedule":"1"}}}`)
	r.awaitStates("a.deployment.apps", "east Placed Applied", "north Evicted Held")
	r.east.report(2)
	r.awaitAll("Deployment/a", replicas, "2", absent, absent)
}

func TestW5AnOutageEvictsWhenItsTolerationHasRunOut(t *testing.T) {
	r := newParallelRig(t)
	tolerating := "clusterTolerations: [{key: cluster.karmada.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 1}]"
	r.hub.apply(propagation("p", "placement: {"+oneCluster+", "+tolerating+"}", "Deployment"), deployment("a", 2, ""))
	r.awaitAll("Deployment/a", replicas, "2", absent, absent)
	r.east.Cut()
	r.north.await("Deployment/a", replicas, "2")
	r.north.report(2)
	r.awaitStates("a.deployment.apps", "east Removing Waiting", "north Placed Applied")
	r.east.Heal()
	r.awaitAll("Deployment/a", replicas, absent, absent, "2")
}

func TestAnApplicationThatStaysUnhealthyFailsOver(t *testing.T) {
	for mode, want := range map[string][]string{
		"Immediately": {"east Avoided", "north Placed Applied"},
		"Never":       {"east Evicted Held", "north Placed Applied"},
	} {
		t.Run(mode, func(t *testing.T) {
			r := newParallelRig(t)
			failover := func(seconds string) string {
				return propagation("p", "propagateDeps: true, failover: {application: {decisionConditions: {tolerationSeconds: "+seconds+"}, purgeMode: "+mode+"}}, "+
					"placement: {clusterAffinity: {clusterNames: [$east, $north]}, spreadConstraints: [{maxGroups: 1}]}", "Deployment")
			}
			r.hub.apply(failover("600"), deployment("a", 2, ""))
			r.east.await("Deployment/a", replicas, "2")
			r.east.report(1)
			r.hub.awaitPart("Placement/a.deployment.apps", ".status.clusters[0].unhealthySince", "T")
			r.east.report(2)
			r.hub.await("Placement/a.deployment.apps", ".status.clusters[0]['healthy','unhealthySince']", "true")

			r.hub.apply(failover("5"))
			r.east.report(0)
			r.north.await("Deployment/a", replicas, "2")
			if r.north.report(2); mode == "Immediately" {
				r.east.has("Deployment/a", replicas, absent)
			}
			r.hub.await("Placement/a.deployment.apps", condition("Healthy", "status"), "True")
			r.awaitStates("a.deployment.apps", want...)
			if mode == "Never" {
				r.east.delete("Deployment/a")
				r.awaitStates("a.deployment.apps", "east Avoided", "north Placed Applied")
			}
		})
	}
}

func TestAClusterThatLeavesGivesUpItsReplicasAndIsCleanedIfItReturns(t *testing.T) {
	r := newParallelRig(t)
	r.hub.apply(propagation("p", weighted, "Deployment"), deployment("a", 3, ""))
	r.awaitAll("Deployment/a", replicas, "1", "2", absent)
	r.west.leave()
	r.awaitStates("a.deployment.apps", "east Placed Applied", "west Removing Unreachable")
	r.awaitAll("Deployment/a", replicas, "3", "2", absent)
	r.west.join()
	r.awaitAll("Deployment/a", replicas, "3", absent, absent)
}

func TestW12QuotasAreAssignedSummedAndEnforced(t *testing.T) {
	r := newParallelRig(t)
	const half = "resources: {requests: {cpu: 500m}}"
	r.hub.apply(quota("overall: {requests.cpu: 3, limits.memory: 1Gi}, staticAssignments: [{clusterName: $east, hard: {requests.cpu: 1}}, {clusterName: $west, hard: {requests.cpu: 2}}]"))
	r.awaitAll("ResourceQuota/q", `.spec.hard.requests\.cpu`, "1", "2", absent)
	r.east.patch("ResourceQuota/q", `{"status":{"used":{"requests.cpu":"500m"}}}`)
	r.west.patch("ResourceQuota/q", `{"status":{"used":{"requests.cpu":"1"}}}`)
	r.hub.await("FederatedResourceQuota/q", `.status.overallUsed.requests\.cpu`, "1500m")
	r.hub.await("FederatedResourceQuota/q", `.status.aggregatedStatus[*].hard.requests\.cpu`, "1 2")
	r.hub.awaitPart("FederatedResourceQuota/q", condition("Effective", "message"), "limits.memory")

	r.hub.apply(propagation("p", weighted, "Deployment"), deployment("a", 6, half))
	r.hub.await("FederatedResourceQuota/q", `.status.placed.requests\.cpu`, "3")
	r.hub.apply(deployment("b", 3, half))
	r.hub.await("FederatedResourceQuota/q", condition("Satisfied", "reason"), "QuotaExceeded")
	r.awaitEvent("Deployment", "QuotaExceeded")
	r.hub.apply(deployment("a", 9, half))
	r.awaitStates("a.deployment.apps", "east Placed Held", "west Placed Held")
	r.awaitAll("Deployment/a", replicas, "2", "4", absent)
	r.awaitAll("Deployment/b", replicas, absent, absent, absent)
	r.hub.apply(deployment("a", 3, half))
	r.awaitAll("Deployment/b", replicas, "1", "2", absent)

	r.hub.apply(quota("overall: {requests.cpu: 3}, staticAssignments: [{clusterName: $west, hard: {requests.cpu: 3}}]"))
	r.awaitAll("ResourceQuota/q", `.spec.hard.requests\.cpu`, absent, "3", absent)
	r.hub.delete("FederatedResourceQuota/q")
	r.west.await("ResourceQuota/q", uid, absent)
	r.hub.await("Placement/q.resourcequota", uid, absent)
}
