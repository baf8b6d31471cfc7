package policy_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestAMisspeltClusterRemovesAndRevertsNothing(t *testing.T) {
	r := newRig(t)
	documents := func(east string) []string {
		return []string{
			propagation("p", "propagateDeps: true, "+strings.Replace(weighted, "$east", east, 1), "Deployment"),
			override("{targetCluster: {clusterNames: [" + east + "]}, overriders: {labelsOverrider: [{operator: add, value: {side: east}}]}}"),
			quota("overall: {pods: 99}, staticAssignments: [{clusterName: " + east + ", hard: {pods: 9}}]"),
		}
	}
	r.hub.apply(append(documents("$east"), claim, mounting(3))...)
	r.awaitAll("Deployment/a", replicas, "1", "2", absent)
	r.awaitStates("q.resourcequota", "east Placed Applied")
	r.east.await("Deployment/a", ".metadata.labels.side", "east") // The override may be seen after the template.
	refs := []string{"Deployment/a", "PersistentVolumeClaim/data", "ResourceQuota/q"}
	before := r.east.uids(refs...)

	r.hub.apply(documents("eats")...)
	for _, ref := range []string{"PropagationPolicy/p", "OverridePolicy/o", "FederatedResourceQuota/q"} {
		r.hub.awaitPart(ref, condition("Valid", "message"), `there is no cluster "eats"`)
		r.awaitEvent(strings.Split(ref, "/")[0], "UnknownCluster")
	}
	r.restart(os.Kill, func() { r.hub.apply(mounting(6)) })
	r.awaitAll("Deployment/a", replicas, "2", "4", absent)
	r.hub.await("Placement/a.deployment.apps", condition("Scheduled", "reason"), "UnknownCluster")
	r.awaitStates("q.resourcequota", "east Placed Applied")
	r.east.has("Deployment/a", ".metadata.labels.side", "east")
	assert.Equal(t, before, r.east.uids(refs...))

	r.hub.apply(documents("$east")...)
	r.hub.await("Placement/a.deployment.apps", condition("Scheduled", "status"), "True")
	r.hub.await("PropagationPolicy/p", condition("Valid", "status"), "True")
}

func TestAnInvalidQuotaKeepsItsLimitAcrossARestart(t *testing.T) {
	r := newRig(t)
	const half = "resources: {requests: {cpu: 500m}}"
	r.hub.apply(quota("overall: {cpu: 6}"), propagation("p", weighted, "Deployment"), deployment("a", 6, half))
	r.hub.await("FederatedResourceQuota/q", ".status.placed.cpu", "3")
	misspelt := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"overall":{"memroy":"3Gi"}}}`))
	assert.ErrorContains(t, r.hub.Client().Patch(t.Context(), r.hub.named("FederatedResourceQuota/q"), misspelt), "must be a resource of a ResourceQuota")

	r.hub.apply(quota("overall: {memory: 1Gi}, staticAssignments: [{clusterName: $east, hard: {memroy: 1Gi}}]"))
	r.hub.awaitPart("FederatedResourceQuota/q", condition("Valid", "message"), "memroy")
	r.restart(os.Kill, func() { r.hub.apply(deployment("a", 90, half)) })
	r.hub.await("Placement/a.deployment.apps", condition("Scheduled", "reason"), "QuotaExceeded")
	r.awaitAll("Deployment/a", replicas, "2", "4", absent)

	r.hub.apply(deployment("a", 6, half), quota("overall: {cpu: 1}"))
	r.hub.awaitPart("FederatedResourceQuota/q", condition("Satisfied", "message"), "3 of cpu are placed")
}

func TestAClusterHasItsSecretsLabelsFromTheStart(t *testing.T) {
	r := newParallelRig(t)
	r.west.leave()
	r.hub.await("KubernetesCluster/$west", ".status.state", "Unregistered")
	const notProd = "placement: {clusterAffinity: {labelSelector: {matchLabels: {test: $ns}, matchExpressions: [{key: env, operator: NotIn, values: [prod]}]}}}"
	r.hub.apply(propagation("p", notProd, "ConfigMap"), configMap("a", "1"))
	r.awaitStates("a.configmap", "east Placed Applied", "north Placed Applied")
	r.west.joinWith(map[string]string{"env": "prod"})
	r.hub.apply(propagation("secrets", only("$west"), "Secret"), "apiVersion: v1\nkind: Secret\nmetadata: {name: later}")
	r.awaitStates("later.secret", "west Placed Applied")
	r.west.has("ConfigMap/a", uid, absent)
	r.hub.await("KubernetesCluster/$west", ".status.secretLabels.env", "prod")

	r.hub.patch("KubernetesCluster/$west", `{"metadata":{"labels":{"env":"test"}}}`)
	r.west.await("ConfigMap/a", value, "1")
}
