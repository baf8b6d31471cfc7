package policy_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/pkg/fleettest"
)

// lose takes objects off the hub, finalizers or not, and returns what a backup tool would create in their place.
func (r *rig) lose(refs ...string) map[string]*unstructured.Unstructured {
	backup := map[string]*unstructured.Unstructured{}
	for _, ref := range refs {
		obj := r.hub.named(ref)
		require.NoError(r, r.hub.Client().Get(r.Context(), client.ObjectKeyFromObject(obj), obj))
		r.hub.patch(ref, `{"metadata":{"finalizers":null}}`)
		r.hub.delete(ref)
		obj.SetUID("")
		obj.SetResourceVersion("")
		backup[ref] = obj
	}
	return backup
}

func TestARestoreInAnyOrderRemovesAndRevertsNothing(t *testing.T) {
	r := newRig(t)
	r.hub.apply(override("{overriders: {labelsOverrider: [{operator: add, value: {a: b}}]}}"), configMap("settings", "1"),
		propagation("p", "propagateDeps: true, "+only("$east"), "Deployment"), deployment("a", 1, "envFrom: [{configMapRef: {name: settings}}]"), deployment("dropped", 1, ""))
	r.awaitStates("a.deployment.apps", "east Placed Applied")
	r.awaitStates("dropped.deployment.apps", "east Placed Applied")
	r.awaitStates("settings.configmap", "east Dependency Applied")
	r.east.await("Deployment/a", ".metadata.labels.a", "b") // The override may be seen after the template.
	before := r.east.uids("Deployment/a", "ConfigMap/settings")

	var backup map[string]*unstructured.Unstructured
	bringBack := func(refs ...string) {
		for _, ref := range refs {
			require.NoError(t, r.hub.Client().Create(t.Context(), backup[ref]))
		}
	}
	r.restart(os.Kill, func() {
		backup = r.lose("Placement/a.deployment.apps", "Placement/dropped.deployment.apps", "Placement/settings.configmap",
			"Deployment/a", "Deployment/dropped", "ConfigMap/settings", "PropagationPolicy/p", "OverridePolicy/o")
		bringBack("Placement/dropped.deployment.apps", "Placement/settings.configmap", "ConfigMap/settings")
	})
	awaited := func(name, what string) { r.hub.awaitPart("Placement/"+name, condition("Scheduled", "message"), what) }
	awaited("dropped.deployment.apps", "until its template is back")
	bringBack("Placement/a.deployment.apps")
	awaited("a.deployment.apps", "until its template is back")
	r.restart(os.Kill, func() { bringBack("Deployment/a", "PropagationPolicy/p") })
	awaited("a.deployment.apps", "until OverridePolicy $ns/o is back")
	r.east.has("Deployment/a", ".metadata.labels.a", "b")
	bringBack("OverridePolicy/o")
	r.awaitStates("a.deployment.apps", "east Placed Applied")
	r.awaitStates("settings.configmap", "east Dependency Applied")
	assert.Equal(t, before, r.east.uids("Deployment/a", "ConfigMap/settings"))

	r.east.has("Deployment/dropped", replicas, "1")
	r.hub.delete("Placement/dropped.deployment.apps")
	r.east.await("Deployment/dropped", uid, absent)
	r.hub.await("Placement/dropped.deployment.apps", uid, absent)
}

// It is not parallel, since a restore affects every fork of the server.
func TestARestoreUnderARunningControllerRemovesNothing(t *testing.T) {
	for name, restore := range map[string]fleettest.RestoreOptions{"plain": {}, "bumped": {BumpRevision: true}, "no-outage": {NoOutage: true}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.hub.apply(propagation("p", only("$east"), "ConfigMap"), configMap("old", "1"), deployment("a", 1, ""))
			r.awaitStates("old.configmap", "east Placed Applied")
			backup, err := r.hub.Backup(t.Context())
			require.NoError(t, err)
			r.hub.apply(propagation("p", only("$east, $west"), "ConfigMap"), configMap("new", "1"), propagation("q", only("$east"), "Deployment"))
			r.awaitStates("old.configmap", "east Placed Applied", "west Placed Applied")
			r.awaitStates("new.configmap", "east Placed Applied", "west Placed Applied")
			r.awaitStates("a.deployment.apps", "east Placed Applied")
			copies := func() []string {
				return append(r.east.uids("ConfigMap/old", "ConfigMap/new", "Deployment/a"), r.west.uids("ConfigMap/old", "ConfigMap/new")...)
			}
			before := copies()

			require.NoError(t, r.hub.Restore(t.Context(), backup, restore))
			// Once this has arrived, the controller has seen the restored templates and policies.
			r.hub.apply(configMap("later", "1"), propagation("later", only("$north"), "Service"), "apiVersion: v1\nkind: Service\nmetadata: {name: a}\nspec: {ports: [{port: 80}]}")
			r.awaitStates("later.configmap", "east Placed Applied")
			r.awaitStates("a.service", "north Placed Applied")
			r.awaitStates("old.configmap", "east Placed Applied")
			r.hub.await("Placement/new.configmap", uid, absent)
			assert.Equal(t, before, copies())

			r.hub.delete("ConfigMap/later")
			r.east.await("ConfigMap/later", value, absent)
		})
	}
}

func TestAClustersRecordOutlastsARestoreAheadOfItsSecret(t *testing.T) {
	r := newParallelRig(t)
	r.hub.apply("apiVersion: multicluster.skein.dev/v1alpha1\nkind: KubernetesCluster\n" +
		"metadata: {name: $ns, labels: {env: prod}, annotations: {skein.dev/secret: " + servers.Namespace + "/$ns}}")
	r.hub.await("KubernetesCluster/$ns", ".status.state", "Unregistered")
}
