package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/test/internal/await"
)

func customKind(kind, subresources string) string {
	return fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]ss.test.skein.dev}
spec:
  group: test.skein.dev
  scope: Namespaced
  names: {kind: %[2]s, plural: %[1]ss}
  versions: [{name: v1, served: true, storage: true, subresources: {%[3]s}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`,
		strings.ToLower(kind), kind, subresources)
}

func TestCustomWorkloadsAreDividedCountedAndJudged(t *testing.T) {
	r := newParallelRig(t)
	r.hub.apply(customKind("Pool", "status: {}, scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}"), customKind("Note", ""))
	definitions := "apiVersion: policy.karmada.io/v1alpha1\nkind: ClusterPropagationPolicy\nmetadata: {name: $ns}\nspec: {resourceSelectors: [" +
		"{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, name: pools.test.skein.dev}, " +
		"{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, name: notes.test.skein.dev}], %s}"
	r.hub.apply(fmt.Sprintf(definitions, only("$east, $west")))
	for _, member := range []place{r.east, r.west} {
		r.hub.awaitPart("KubernetesCluster/"+member.name, ".status.apiEnablements", "pools")
		r.hub.awaitPart("KubernetesCluster/"+member.name, ".status.apiEnablements", "notes")
	}
	r.hub.apply(quota("overall: {cpu: 9}"), configMap("settings", "1"), "apiVersion: test.skein.dev/v1\nkind: Note\nmetadata: {name: a}\nspec: {replicas: 9}", `
apiVersion: test.skein.dev/v1
kind: Pool
metadata: {name: a}
spec: {size: 9, pods: {spec: {containers: [{name: main, envFrom: [{configMapRef: {name: settings}}], resources: {requests: {cpu: 1}}}]}}}`,
		propagation("p", "propagateDeps: true, "+weighted, "Pool", "Note"))
	r.awaitAll("Pool/a", ".spec.size", "3", "6", absent)
	r.awaitAll("ConfigMap/settings", value, "1", "1", absent)
	r.hub.await("FederatedResourceQuota/q", ".status.placed.cpu", "9")
	r.hub.awaitPart("PropagationPolicy/p", condition("Effective", "message"), "the replicas of a Note.test.skein.dev cannot be found")

	r.east.patch("Pool/a", `{"status":{"conditions":[{"type":"Ready","status":"True"}]}}`)
	r.west.patch("Pool/a", `{"status":{"conditions":[{"type":"Ready","status":"False"}]}}`)
	r.hub.await("Placement/a.pool.test.skein.dev", condition("Healthy", "message"), "$west: NotReady: its condition Ready is False")

	r.hub.apply(fmt.Sprintf(definitions, only("$west")))
	r.east.await("CustomResourceDefinition/pools.test.skein.dev", retainedMark, "true")
	r.east.has("Pool/a", ".spec.size", "3")
}

func TestWhatTheHubFillsInDoesNotTravel(t *testing.T) {
	r := newRig(t)
	r.hub.apply("apiVersion: storage.k8s.io/v1\nkind: StorageClass\nmetadata: {name: $ns, annotations: {storageclass.kubernetes.io/is-default-class: 'true'}}\nprovisioner: example.com/disk")
	defer r.hub.delete("StorageClass/$ns")
	await.That(t, func(c *assert.CollectT) {
		trial := r.read(claim)[0]
		trial.SetNamespace(r.namespace)
		require.NoError(c, r.hub.Client().Create(t.Context(), trial, client.DryRunAll))
		class, _, _ := unstructured.NestedString(trial.Object, "spec", "storageClassName")
		assert.Equal(c, r.namespace, class)
	})
	named := func(name, spec string) string {
		return strings.NewReplacer("name: data", "name: "+name, "spec: {", "spec: {"+spec).Replace(claim)
	}
	const toFast = "overriders: {plaintext: [{path: /spec/storageClassName, operator: replace, value: fast}]}"
	r.hub.apply(claim, named("chosen", "storageClassName: $ns, "), named("overridden", ""),
		"apiVersion: policy.karmada.io/v1alpha1\nkind: OverridePolicy\nmetadata: {name: o}\nspec: {resourceSelectors: [{apiVersion: v1, kind: PersistentVolumeClaim, name: overridden}], "+toFast+"}",
		"apiVersion: v1\nkind: Service\nmetadata: {name: a}\nspec: {type: NodePort, ports: [{name: any, port: 80}, {name: fixed, port: 81, nodePort: 30081}]}")
	r.hub.has("PersistentVolumeClaim/data", ".spec.storageClassName", "$ns")
	r.hub.apply(propagation("p", "dependentOverrides: [o], "+only("$east"), "PersistentVolumeClaim", "Service"))
	r.east.await("PersistentVolumeClaim/data", ".spec.storageClassName", "")
	r.east.await("PersistentVolumeClaim/chosen", ".spec.storageClassName", "$ns")
	r.east.await("PersistentVolumeClaim/overridden", ".spec.storageClassName", "fast")

	r.east.await("Service/a", ".spec.ports[1].nodePort", "30081")
	applied := r.east.field(t, "Service/a", `.metadata.managedFields[?(@.manager=="skein-policy")].fieldsV1`)
	assert.NotContains(t, applied, "ipFamil")
	assert.Equal(t, 1, strings.Count(applied, "f:nodePort"), applied)
}
