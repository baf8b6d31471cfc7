package policy_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

const (
	drain        = `{"spec":{"taints":[{"key":"repair","effect":"NoExecute"}]}}`
	retainedMark = `.metadata.labels.skein\.dev/retained`
)

func TestAnEditMovesAWorkloadGracefullyAndLeavesItsData(t *testing.T) {
	r := newParallelRig(t)
	on := func(cluster string) string {
		return propagation("p", "propagateDeps: true, "+only(cluster), "Deployment")
	}
	r.hub.apply(on("$east"), claim, mounting(2))
	r.awaitStates("a.deployment.apps", "east Placed Applied")
	r.east.report(2)
	before := r.east.uids("PersistentVolumeClaim/data")

	r.hub.apply(on("$west"))
	r.awaitStates("a.deployment.apps", "east Evicted Held", "west Placed Applied")
	r.east.has("Deployment/a", replicas, "2")
	r.west.report(2)
	r.east.await("Deployment/a", uid, absent)
	r.awaitStates("data.persistentvolumeclaim", "east Retained Held", "west Dependency Applied")
	r.hub.await("Placement/data.persistentvolumeclaim", condition("Applied", "reason"), "Retained")
	r.awaitEvent("PersistentVolumeClaim", "Retained")
	r.east.await("PersistentVolumeClaim/data", retainedMark, "true")

	r.hub.apply(on("$east"))
	r.east.await("PersistentVolumeClaim/data", retainedMark, "")
	r.hub.delete("Deployment/a")
	r.awaitStates("data.persistentvolumeclaim", "east Retained Held", "west Retained Held")
	assert.Equal(t, before, r.east.uids("PersistentVolumeClaim/data"))
	r.east.has("PersistentVolumeClaim/data", deletedAt, "")

	// No controller runs to take the claims' finalizer off.
	r.hub.delete("PersistentVolumeClaim/data")
	r.east.awaitPart("PersistentVolumeClaim/data", deletedAt, "T")
	r.west.awaitPart("PersistentVolumeClaim/data", deletedAt, "T")
}

func TestADrainKeepsTheServiceAsLongAsItsWorkload(t *testing.T) {
	r := newParallelRig(t)
	r.hub.apply(propagation("p", weighted, "Deployment", "Service"), deployment("a", 3, ""), "apiVersion: v1\nkind: Service\nmetadata: {name: a}\nspec: {ports: [{port: 80}]}")
	r.awaitStates("a.service", "east Placed Applied", "west Placed Applied", "north Placed Applied")
	r.awaitStates("a.deployment.apps", "east Placed Applied", "west Placed Applied")
	r.east.report(1)
	r.west.report(2)
	r.hub.patch("KubernetesCluster/$east", drain)
	r.hub.patch("KubernetesCluster/$north", drain)
	r.awaitStates("a.service", "east Evicted Held", "west Placed Applied")
	r.east.has("Service/a", ".metadata.name", "a")
	r.west.await("Deployment/a", replicas, "3")
	r.west.report(3)
	r.east.await("Service/a", uid, absent)
	r.east.has("Deployment/a", uid, absent)
}

func TestADrainHandsAnAutoscalersReplicasOver(t *testing.T) {
	r := newParallelRig(t)
	r.hub.apply(deployment("a", 3, ""))
	r.hub.patch("Deployment/a", `{"metadata":{"labels":{"resourcetemplate.karmada.io/retain-replicas":"true"}}}`)
	r.hub.apply(propagation("p", weighted, "Deployment"))
	r.awaitAll("Deployment/a", replicas, "1", "2", absent)
	r.east.patch("Deployment/a", `{"spec":{"replicas":15}}`)
	r.hub.await("Placement/a.deployment.apps", ".status.summary", "$east:15, $west:2")
	r.east.report(15)
	r.west.report(2)

	r.hub.patch("KubernetesCluster/$east", drain)
	r.west.await("Deployment/a", replicas, "17")
	r.west.patch("Deployment/a", `{"spec":{"replicas":10}}`)
	r.west.report(10)
	r.hub.await("Placement/a.deployment.apps", condition("Healthy", "status"), "True")
	r.hub.await("Placement/a.deployment.apps", ".status.summary", "$west:10")
	r.awaitStates("a.deployment.apps", "east Evicted Held", "west Placed Applied")
	r.west.patch("Deployment/a", `{"spec":{"replicas":17}}`)
	r.west.report(17)
	r.east.await("Deployment/a", uid, absent)
}

func TestACopyOfADeletedTemplateGoesWhenItsClusterReturns(t *testing.T) {
	r := newParallelRig(t)
	r.hub.apply(propagation("p", only("$east, $west"), "ConfigMap"), configMap("a", "1"))
	r.awaitStates("a.configmap", "east Placed Applied", "west Placed Applied")
	r.west.leave()
	r.awaitStates("a.configmap", "east Placed Applied", "west Removing Unreachable")
	r.hub.delete("ConfigMap/a")
	r.hub.await("Placement/a.configmap", uid, absent)
	r.west.has("ConfigMap/a", value, "1")
	r.awaitTombstones(1)
	r.west.join()
	r.west.await("ConfigMap/a", uid, absent)
	r.awaitTombstones(0)
}
