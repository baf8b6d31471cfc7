package policy_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/test/internal/await"
)

type change struct {
	Action, Cluster, Kind, Namespace, Name, Message string
	Replicas                                        int
}

func (c change) ref() string { return c.Kind + "/" + c.Name }

// changes returns what skein plan --live foresees in the test's namespace.
func (r *rig) changes(documents ...string) (changes []change) {
	r.Helper()
	var stdout, stderr bytes.Buffer
	cmd := controller.Command("plan", "--live", "-o", "json", "-n", r.namespace, "-f", "-")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(r.expand(strings.Join(documents, "\n---\n"))), &stdout, &stderr
	err := cmd.Run() // It also tells of the other tests' failures.
	var printed struct{ Changes []change }
	require.NoError(r, json.Unmarshal(stdout.Bytes(), &printed), "%v: %s", err, &stderr)
	for _, c := range printed.Changes {
		if c.Namespace == r.namespace {
			changes = append(changes, c)
		}
	}
	return changes
}

func TestTheHubDoesWhatSkeinPlanLiveForesaw(t *testing.T) {
	r := newRig(t) // The plan reads the whole hub, and fails if another test removes a kind meanwhile.
	const service = "apiVersion: v1\nkind: Service\nmetadata: {name: a}\nspec: {ports: [{port: 80}]}"
	workload := strings.Replace(mounting(2), "name: main,", "name: main, envFrom: [{configMapRef: {name: settings}}],", 1)
	templates := []string{claim, configMap("settings", "1"), configMap("other", "1"), workload, service}
	policies := func(workloads, others string) []string {
		return []string{
			propagation("p", "propagateDeps: true, "+only(workloads), "Deployment", "Service"),
			strings.Replace(propagation("q", only(others), "ConfigMap"), "kind: ConfigMap", "kind: ConfigMap, name: other", 1),
		}
	}
	r.hub.apply(append(templates, policies("$east", "$east, $west, $north")...)...)
	for _, name := range []string{"a.deployment.apps", "a.service"} {
		r.awaitStates(name, "east Placed Applied")
	}
	for _, name := range []string{"data.persistentvolumeclaim", "settings.configmap"} {
		r.awaitStates(name, "east Dependency Applied")
	}
	r.awaitStates("other.configmap", "east Placed Applied", "west Placed Applied", "north Placed Applied")
	r.east.report(2)
	r.hub.await("Placement/a.deployment.apps", condition("Healthy", "status"), "True")

	// The unchanged files are part of the edit, and lack the hub's defaults.
	edit := append(append(templates, policies("$west", "$east, $west")...),
		override("{targetCluster: {clusterNames: [$east]}, overriders: {labelsOverrider: [{operator: add, value: {side: east}}]}}"))
	edit[len(edit)-1] = strings.Replace(edit[len(edit)-1], "spec: {", "spec: {resourceSelectors: [{apiVersion: v1, kind: ConfigMap, name: other}], ", 1)
	planned := map[string]string{}
	for _, c := range r.changes(edit...) {
		planned[strings.TrimSuffix(c.Cluster, "-"+r.namespace)+" "+c.ref()] = c.Action
	}
	require.Equal(t, map[string]string{
		"east Deployment/a": "move", "east Service/a": "move", "east ConfigMap/settings": "move", "east PersistentVolumeClaim/data": "hold",
		"west Deployment/a": "create", "west Service/a": "create", "west ConfigMap/settings": "create", "west PersistentVolumeClaim/data": "create",
		"east ConfigMap/other": "update", "north ConfigMap/other": "delete",
	}, planned)

	refs := []string{"Deployment/a", "Service/a", "ConfigMap/settings", "ConfigMap/other", "PersistentVolumeClaim/data"}
	before, claimUID := r.versions(refs...), r.east.uids("PersistentVolumeClaim/data")
	r.hub.apply(edit...)
	r.awaitStates("a.deployment.apps", "east Evicted Held", "west Placed Applied")
	r.east.uids("Deployment/a", "Service/a", "ConfigMap/settings")
	r.west.report(2)
	await.That(t, func(c *assert.CollectT) {
		for _, member := range r.members() {
			for _, ref := range refs {
				at := member.Name + " " + ref
				was, is := before[at], member.field(c, ref, ".metadata.resourceVersion")
				switch planned[at] {
				case "create":
					assert.True(c, was == absent && is != absent, at)
				case "update":
					assert.True(c, was != absent && is != absent && is != was, at)
				case "move", "delete":
					assert.True(c, was != absent && is == absent, at)
				case "hold":
					assert.Equal(c, "true", member.field(c, ref, retainedMark), at)
				default:
					assert.Equal(c, was, is, at)
				}
			}
		}
	})
	assert.Equal(t, claimUID, r.east.uids("PersistentVolumeClaim/data"))
	await.That(t, func(c *assert.CollectT) { // The Placements follow the members.
		for _, name := range []string{"a.deployment.apps", "a.service", "settings.configmap", "other.configmap", "data.persistentvolumeclaim"} {
			assert.Equal(c, "True", r.hub.field(c, "Placement/"+name, condition("Applied", "status")), name)
		}
	})
	assert.Empty(t, r.changes(edit...))

	// The plan and the hub refuse a wrong type in the same words.
	wrong := strings.Replace(override(`{overriders: {plaintext: [{operator: replace, path: /spec/replicas, value: "3"}]}}`),
		"{name: o}\nspec: {", "{name: wrong}\nspec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}], ", 1)
	held := r.changes(wrong)
	require.Len(t, held, 1)
	assert.Equal(t, fmt.Sprint("hold ", r.west.name, " Deployment/a"), fmt.Sprint(held[0].Action, " ", held[0].Cluster, " ", held[0].ref()))
	assert.Contains(t, held[0].Message, "replace /spec/replicas: must be a whole number")
	r.hub.apply(wrong)
	r.awaitStates("a.deployment.apps", "west Placed OverrideFailed")
	r.hub.has("Placement/a.deployment.apps", ".status.clusters[0].message", held[0].Message)
}

func TestSkeinPlanLiveKeepsWhatAServerSideApplyKeeps(t *testing.T) {
	r := newRig(t)
	const service = "apiVersion: v1\nkind: Service\nmetadata: {name: a}\nspec: {type: NodePort, ports: [{port: 80}]}"
	const container = "resources: {}, ports: [{containerPort: 80}], env: [{name: A, value: a}, {name: B, value: b}]"
	workload := strings.Replace(deployment("a", 1, container), "  replicas: 1\n", "", 1)
	r.hub.apply(workload, service)
	patch := func(ref, manager string, kind types.PatchType, text string) {
		require.NoError(t, r.hub.Client().Patch(t.Context(), r.hub.named(ref), client.RawPatch(kind, []byte(text)), client.FieldOwner(manager)))
	}
	patch("Deployment/a", "kubectl", types.StrategicMergePatchType, `{"spec": {"replicas": 10, "template": {"metadata": {"annotations": {"restartedAt": "now"}},
		"spec": {"containers": [{"name": "main", "env": [{"name": "C", "value": "c"}], "resources": {"limits": {"cpu": "1"}}}]}}}}`)
	patch("Deployment/a", "operator", types.ApplyPatchType, `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a", "labels": {"by": "operator"}}}`)
	r.hub.apply(propagation("p", only("$east"), "Deployment", "Service"))
	r.awaitStates("a.deployment.apps", "east Placed Applied")
	r.awaitStates("a.service", "east Placed Applied")
	r.east.await("Deployment/a", replicas, "10")
	r.east.await("Deployment/a", ".metadata.labels.by", "operator")

	assert.Empty(t, r.changes(workload, service))
	planned := r.changes(strings.Replace(workload, ", {name: B, value: b}", "", 1))
	require.Len(t, planned, 1)
	assert.Equal(t, "update", planned[0].Action)
	assert.Equal(t, 10, planned[0].Replicas)
}

// awaitNextSecond returns once the hub's server gives a write a later time than all before it.
func (r *rig) awaitNextSecond() {
	r.Helper()
	now := func(t require.TestingT) metav1.Time {
		trial := r.read(configMap("clock", "1"))[0]
		trial.SetNamespace(r.namespace)
		require.NoError(t, r.hub.Client().Create(r.Context(), trial, client.DryRunAll))
		return trial.GetCreationTimestamp()
	}
	start := now(r)
	await.That(r, func(c *assert.CollectT) { assert.True(c, now(c).After(start.Time)) })
}

func TestALazyPolicyKnowsTheOrderOfEditsAfterARestart(t *testing.T) {
	r := newRig(t)
	lazyOn := func(cluster string) string {
		return propagation("p", "activationPreference: Lazy, "+only(cluster), "ConfigMap")
	}
	r.hub.apply(lazyOn("$east"), configMap("earlier", "1"), configMap("later", "1"))
	r.awaitStates("earlier.configmap", "east Placed Applied")
	r.awaitStates("later.configmap", "east Placed Applied")
	r.restart(os.Kill, func() {
		r.awaitNextSecond()
		r.hub.apply(configMap("earlier", "2"), configMap("old", "1"))
		r.awaitNextSecond()
		r.hub.apply(lazyOn("$west"), configMap("new", "1"))
		r.awaitNextSecond()
		r.hub.apply(configMap("later", "2"))
	})
	r.awaitAll("ConfigMap/later", value, absent, "2", absent)
	r.awaitAll("ConfigMap/new", value, absent, "1", absent)
	r.hub.await("Placement/old.configmap", condition("Scheduled", "reason"), "AwaitingEdit")
	r.hub.awaitPart("Placement/earlier.configmap", ".status.notes", "is lazy")
	r.awaitAll("ConfigMap/earlier", value, "2", absent, absent)

	// Once the Placement says that it waits, even an edit that records no time is known to be later.
	r.hub.await("Placement/earlier.configmap", ".status.basis.awaitedPolicy", r.hub.field(t, "PropagationPolicy/p", uid)+"/2")
	r.hub.patch("ConfigMap/earlier", `{"data":null}`)
	r.awaitAll("ConfigMap/earlier", value, absent, "", absent)
}
