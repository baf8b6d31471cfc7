package policy_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/controllermanager"
)

const (
	karmadaMark = `.metadata.labels.karmada\.io/managed`
	asKarmada   = client.FieldOwner("karmada-controller-manager")
)

// createAsKarmada writes copies as Karmada does: by create, with its marks.
func (p place) createAsKarmada(documents ...string) {
	p.r.Helper()
	for _, obj := range p.r.read(documents...) {
		obj.SetNamespace(p.r.namespace)
		obj.SetLabels(labels.Merge(obj.GetLabels(), labels.Set{"karmada.io/managed": "true", "work.karmada.io/permanent-id": "w", "propagationpolicy.karmada.io/permanent-id": "p"}))
		obj.SetAnnotations(map[string]string{"resourcetemplate.karmada.io/uid": "u", "work.karmada.io/conflict-resolution": "abort", "propagationpolicy.karmada.io/name": "p"})
		require.NoError(p.r, p.Client().Create(p.r.Context(), obj, asKarmada))
	}
}

func (p place) patchAsKarmada(ref, patch string) {
	p.r.Helper()
	require.NoError(p.r, p.Client().Patch(p.r.Context(), p.named(ref), client.RawPatch(types.MergePatchType, []byte(patch)), asKarmada))
}

// specs returns the spec of each workload, Service and Pod on the members, by kind, name and UID.
func (r *rig) specs() map[string]any {
	all := map[string]any{}
	for _, member := range r.members() {
		replicaSets := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "apps/v1", "kind": "ReplicaSetList"}}
		require.NoError(r, member.Client().List(r.Context(), replicaSets, client.InNamespace(r.namespace)))
		for _, list := range []*unstructured.UnstructuredList{replicaSets, member.list("Deployment"), member.list("Job"), member.list("Service"), member.list("Pod")} {
			for _, obj := range list.Items {
				all[fmt.Sprint(obj.GetKind(), " ", obj.GetName(), " ", obj.GetUID())] = obj.Object["spec"]
			}
		}
	}
	return all
}

// awaitRollout waits until the member's controllers have seen the Deployment a as it is, and made its Pods.
func (p place) awaitRollout(pods string) {
	p.r.Helper()
	p.await("Deployment/a", ".status['observedGeneration','replicas']", p.field(p.r, "Deployment/a", ".metadata.generation")+" "+pods)
}

func TestSlowKarmadasCopiesAreAdoptedWithNoPodRestarted(t *testing.T) {
	const (
		own      = "envFrom: [{configMapRef: {name: conf}}], env: [{name: DEBUG, value: '1'}]"
		probe    = "livenessProbe: {tcpSocket: {port: 80}}"
		service  = "apiVersion: v1\nkind: Service\nmetadata: {name: a}\nspec: {type: NodePort, selector: {app: shop}, ports: [{port: 80}]}"
		pod      = "apiVersion: v1\nkind: Pod\nmetadata: {name: bare}\nspec: {priority: 0, containers: [{name: main, image: first}]}"
		repeated = "env: [{name: A, value: '1'}, {name: A, value: '2'}]"
	)
	twice := strings.ReplaceAll(deployment("twice", 1, repeated), "app: shop", "app: twice")
	r := newRig(t)
	controllermanager.Start(t, r.east.Config(), "deployment-controller", "replicaset-controller")
	for _, member := range r.members() {
		member.createAsKarmada(namespace("$ns"), configMap("conf", "1")+"\nbinaryData: {dropped: eA==}", service)
	}
	// No fresh division gives the odd replica to north, whose name sorts between the others.
	r.east.createAsKarmada(deployment("a", 1, own+", "+probe), "apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: q}\nspec: {hard: {secrets: '9'}}")
	r.north.createAsKarmada(deployment("a", 2, own), job("a", "parallelism: 1, completions: 1, selector: {},"))
	r.west.createAsKarmada(deployment("a", 1, own), job("a", "parallelism: 2, completions: 5, selector: {},"), pod, twice)
	r.west.patch("ConfigMap/conf", `{"metadata":{"labels":{"own":"kept"}}}`)
	r.west.apply(configMap("stranger", "west's"))
	r.east.awaitRollout("1")
	before := r.specs()
	require.Len(t, before, 12, "with east's ReplicaSet and its Pod")

	defer r.restart(os.Kill, func() {})
	r.restart(os.Kill, func() {
		template := r.read(twice)[0] // An apply refuses its repeated name.
		template.SetNamespace(r.namespace)
		require.NoError(t, r.hub.Client().Create(t.Context(), template))
		r.hub.apply(
			propagation("p", "propagateDeps: true, placement: {$ours, replicaScheduling: {}}", "Deployment", "Job", "Service", "Pod", "ConfigMap"),
			quota("overall: {secrets: 9}, staticAssignments: [{clusterName: $east, hard: {secrets: 9}}]"),
			deployment("a", 4, own), job("a", "parallelism: 3, completions: 6,"), service, pod, configMap("conf", "1")+"\nbinaryData: {dropped: eA==}", configMap("stranger", "1"))
		status := client.RawPatch(types.MergePatchType, []byte(`{"status":{"replicas":4}}`))
		require.NoError(t, r.hub.Client().Status().Patch(t.Context(), r.hub.named("Deployment/a"), status, asKarmada))
	}, "--adopt-karmada")

	// The override has not arrived, so east's copy would lose its probe.
	r.awaitStates("a.deployment.apps", "east Placed Conflict", "north Placed Applied", "west Placed Applied")
	r.hub.awaitPart("Placement/a.deployment.apps", condition("Applied", "message"), "would change its spec.template.spec.containers[0].livenessProbe")
	r.east.has("Deployment/a", karmadaMark, "true")
	assert.NotContains(t, r.east.field(t, "Deployment/a", ".metadata.managedFields[*].manager"), "skein")
	r.hub.apply(strings.Replace(override("{targetCluster: {clusterNames: [$east]}, overriders: {plaintext: "+
		"[{operator: add, path: /spec/template/spec/containers/0/livenessProbe, value: {tcpSocket: {port: 80}}}]}}"),
		"spec: {", "spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: a}], ", 1))
	for _, name := range []string{"a.deployment.apps", "a.service", "conf.configmap"} {
		r.awaitStates(name, "east Placed Applied", "north Placed Applied", "west Placed Applied")
	}
	r.awaitStates("a.job.batch", "north Placed Applied", "west Placed Applied")
	r.awaitStates("bare.pod", "west Placed Applied")
	r.awaitStates("twice.deployment.apps", "west Placed Applied")
	r.awaitStates("q.resourcequota", "east Placed Applied")
	r.awaitStates("stranger.configmap", "east Placed Applied", "north Placed Applied", "west Placed Conflict")
	r.east.awaitRollout("1")
	assert.Equal(t, before, r.specs())
	for _, ref := range []string{"Deployment/a", "Deployment/twice", "Job/a", "Pod/bare", "Service/a", "ConfigMap/conf"} {
		assert.NotContains(t, r.west.field(t, ref, ".metadata['labels','annotations']"), "karmada", ref)
	}
	r.hub.await("Deployment/a", ".status.replicas", "1") // Only east runs controllers.

	// A Karmada that still runs with Overwrite puts its label back, and its own content.
	r.west.patchAsKarmada("ConfigMap/conf", `{"metadata":{"labels":{"karmada.io/managed":"true"}}}`)
	r.west.await("ConfigMap/conf", karmadaMark, "")
	r.west.patchAsKarmada("ConfigMap/conf", `{"metadata":{"labels":{"karmada.io/managed":"true"}},"data":{"value":"Karmada's"}}`)
	r.hub.awaitPart("Placement/conf.configmap", condition("Applied", "message"), "stop Karmada")
	r.west.patch("ConfigMap/conf", `{"metadata":{"labels":{"karmada.io/managed":null}}}`)
	r.west.await("ConfigMap/conf", value, "1")

	r.hub.apply(configMap("conf", "2"), deployment("a", 4, "envFrom: [{configMapRef: {name: conf}}]"))
	r.hub.patch("Job/a", `{"metadata":{"labels":{"edited":"yes"}}}`)
	r.hub.delete("OverridePolicy/o")
	r.awaitAll("ConfigMap/conf", "['data','binaryData']", `{"value":"2"}`, `{"value":"2"}`, `{"value":"2"}`)
	r.west.has("ConfigMap/conf", ".metadata.labels.own", "kept")
	r.awaitAll("Deployment/a", ".spec.template.spec.containers[0]['env','livenessProbe']", "", "", "")
	r.awaitAll("Deployment/a", replicas, "1", "1", "2")
	r.west.await("Job/a", ".metadata.labels.edited", "yes")
	await.That(t, func(c *assert.CollectT) {
		assert.Len(c, r.east.list("Pod").Items, 2, "a real edit does start a rollout")
	})

	r.hub.delete("Deployment/a", "Job/a", "Service/a", "FederatedResourceQuota/q")
	for _, ref := range []string{"Deployment/a", "Job/a", "Service/a", "ResourceQuota/q"} {
		r.awaitAll(ref, uid, absent, absent, absent)
	}
}

func TestWithoutTheFlagOnlyOverwriteTakesKarmadasCopy(t *testing.T) {
	r := newParallelRig(t)
	r.east.createAsKarmada(namespace("$ns"), configMap("a", "Karmada's")+"\nbinaryData: {own: eA==}")
	r.hub.apply(propagation("p", only("$east"), "ConfigMap"), configMap("a", "1"))
	r.hub.awaitPart("Placement/a.configmap", condition("Applied", "message"), "--adopt-karmada")
	r.east.has("ConfigMap/a", value, "Karmada's")

	r.hub.apply(propagation("p", "conflictResolution: Overwrite, "+only("$east"), "ConfigMap"))
	r.east.await("ConfigMap/a", karmadaMark, "")
	r.east.has("ConfigMap/a", value, "1")
	r.east.has("ConfigMap/a", ".binaryData.own", "eA==")

	// v0.1.0 left the label on what it took over.
	r.hub.apply(configMap("b", "1"))
	r.awaitStates("b.configmap", "east Placed Applied")
	r.east.patchAsKarmada("ConfigMap/b", `{"metadata":{"labels":{"karmada.io/managed":"true"}},"data":{"own":"kept"}}`)
	r.east.await("ConfigMap/b", karmadaMark, "")
	r.east.has("ConfigMap/b", ".data.own", "kept")
}

func TestKarmadasFinalizerDoesNotHangThePolicysDeletion(t *testing.T) {
	r := newParallelRig(t)
	r.hub.apply(propagation("p", only("$east"), "ConfigMap"))
	r.hub.patch("PropagationPolicy/p", `{"metadata":{"finalizers":["karmada.io/propagation-policy-controller","example.com/other"]}}`)
	r.hub.delete("PropagationPolicy/p")
	r.hub.await("PropagationPolicy/p", ".metadata.finalizers", `["example.com/other"]`)
}
