package policy_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skein/skein/internal/app/policy/heartbeat"
	"github.com/skein/skein/test/internal/await"
)

const (
	writes    = `rest_client_requests_total\{[^}]*method="(POST|PUT|PATCH|DELETE)"`
	decisions = `skein_loop_runs_total\{[^}]*loop="placements",`
)

// versions returns the resource versions of the objects, on the hub and on each member.
func (r *rig) versions(refs ...string) map[string]string {
	found := map[string]string{}
	for _, p := range append(r.members(), r.hub) {
		for _, ref := range refs {
			found[p.Name+" "+ref] = p.field(r, ref, ".metadata.resourceVersion")
		}
	}
	return found
}

// flush returns once the controller has got through what came before: it follows a new template from end to end.
func (r *rig) flush(name string) {
	r.Helper()
	r.hub.apply(configMap(name, "1"))
	r.awaitStates(name+".configmap", "east Placed Applied", "west Placed Applied", "north Placed Applied")
}

func TestARestartWithNothingChangedWritesNothing(t *testing.T) {
	r := newRig(t)
	r.hub.apply(configMap("settings", "1"), deployment("a", 3, "envFrom: [{configMapRef: {name: settings}}]"),
		"apiVersion: v1\nkind: Service\nmetadata: {name: a}\nspec: {ports: [{port: 80}]}",
		override("{overriders: {labelsOverrider: [{operator: add, value: {a: b}}]}}"),
		propagation("p", "propagateDeps: true, "+weighted, "Deployment", "Service"), propagation("maps", "placement: {$ours}", "ConfigMap"))
	r.awaitStates("a.deployment.apps", "east Placed Applied", "west Placed Applied")
	r.east.report(1)
	r.west.report(2)
	r.hub.await("Deployment/a", ".status.availableReplicas", "3")
	r.flush("before")
	r.hub.await("PropagationPolicy/maps", ".status.applied", "2")
	r.hub.await("PropagationPolicy/p", ".status.applied", "2")
	r.hub.await("PropagationPolicy/p", condition("Healthy", "status"), "True")
	refs := []string{"Deployment/a", "Service/a", "ConfigMap/settings", "Placement/a.deployment.apps", "Placement/a.service", "Placement/settings.configmap", "PropagationPolicy/p"}
	before := r.versions(refs...)

	r.restart(os.Interrupt, func() {})
	r.flush("after")
	r.hub.await("PropagationPolicy/maps", ".status.applied", "3")
	assert.Equal(t, before, r.versions(refs...))
	for _, member := range r.members() {
		// An apply that changes nothing would leave the version as it is.
		pattern := fmt.Sprintf(`rest_client_requests_total\{[^}]*host=%q,method="(POST|PUT|PATCH|DELETE)"`, member.ProxyConfig().Host[len("https://"):])
		assert.Equal(t, 1, controller.Total(t, pattern), "%s gets the new template alone", member.Name)
	}
}

func TestAChangeToOneTemplateRecomputesOnlyThatOne(t *testing.T) {
	r := newRig(t)
	const count = 60
	r.hub.apply(propagation("p", "placement: {$ours}", "ConfigMap"))
	for n := range count {
		r.hub.apply(configMap(fmt.Sprint("map-", n), "1"))
	}
	for n := range count {
		r.hub.await(fmt.Sprintf("Placement/map-%d.configmap", n), condition("Applied", "status"), "True")
	}
	r.flush("last") // The echoes of the others' writes are through by then.
	r.hub.await("PropagationPolicy/p", ".status.applied", fmt.Sprint(count+1))
	began, decided, written := time.Now(), controller.Total(t, decisions), controller.Total(t, writes)
	r.hub.apply(configMap("map-0", "2"))
	r.awaitAll("ConfigMap/map-0", value, "2", "2", "2")
	r.awaitStates("map-0.configmap", "east Placed Applied", "west Placed Applied", "north Placed Applied")
	assert.InDelta(t, 10, controller.Total(t, decisions)-decided, 9)
	await.That(t, func(c *assert.CollectT) {
		assert.GreaterOrEqual(c, controller.Total(c, writes)-written, 5, "three copies, and the Placement before and after")
	})
	written = controller.Total(t, writes) - written
	renewals := 1 + int(time.Since(began)/heartbeat.Interval)
	assert.LessOrEqual(t, written, 7+renewals)
}

func TestWhatHappensDuringARestartIsCaughtUpWithAndNothingElseIsRemoved(t *testing.T) {
	r := newRig(t)
	r.hub.apply(propagation("p", "placement: {$ours}", "ConfigMap"), propagation("secrets", only("$east"), "Secret"), propagation("lazy", "activationPreference: Lazy, "+only("$east"), "Deployment"),
		configMap("kept", "1"), configMap("edited", "1")+"\nbinaryData: {dropped: eA==}", configMap("drifted", "1"), configMap("gone", "1"),
		"apiVersion: v1\nkind: Secret\nmetadata: {name: last}", deployment("a", 1, ""))
	r.flush("before")
	r.east.await("Secret/last", ".metadata.name", "last")
	r.east.await("Deployment/a", replicas, "1")
	kept := r.west.field(t, "ConfigMap/kept", uid)

	r.restart(os.Kill, func() {
		r.hub.apply(configMap("edited", "1"), propagation("lazy", "activationPreference: Lazy, "+only("$west"), "Deployment"))
		r.hub.delete("ConfigMap/gone", "Secret/last", "PropagationPolicy/secrets")
		r.east.patch("ConfigMap/drifted", `{"data":{"value":"drifted"}}`)
		r.west.Cut()
	})
	r.east.await("ConfigMap/edited", ".binaryData", "")
	r.east.await("ConfigMap/drifted", value, "1")
	r.east.await("Secret/last", uid, absent)
	r.awaitAll("ConfigMap/gone", value, absent, "1", absent)
	r.hub.awaitPart("Placement/a.deployment.apps", ".status.notes", "is lazy")
	r.awaitStates("kept.configmap", "east Placed Applied", "west Placed Unreachable", "north Placed Applied")
	r.west.Heal()
	r.west.await("ConfigMap/gone", value, absent)
	r.west.await("ConfigMap/edited", ".binaryData", "")
	r.west.has("ConfigMap/kept", uid, kept)
	r.awaitAll("Deployment/a", replicas, "1", absent, absent)
}

func TestAnOutageOfTheHubRemovesNothingAndRepairsGoOn(t *testing.T) {
	r := newRig(t)
	r.hub.apply(propagation("p", "placement: {$ours}", "ConfigMap"), configMap("gone", "1"))
	r.flush("kept")
	kept := r.west.field(t, "ConfigMap/kept", uid)
	servers.Hub.Cut()
	defer servers.Hub.Heal()
	r.hub.delete("ConfigMap/gone")
	r.east.delete("ConfigMap/kept")
	r.east.await("ConfigMap/kept", value, "1")
	servers.Hub.Heal()
	r.awaitAll("ConfigMap/gone", value, absent, absent, absent)
	r.west.has("ConfigMap/kept", uid, kept)
}

func TestEveryNamespaceIsCopiedOnlyOnRequestAndOnlySkeinsOwnAreDeleted(t *testing.T) {
	r := newRig(t)
	r.west.apply(namespace("$ns-x"))
	r.hub.apply(namespace("$ns-x"), namespace("$ns-skipped"), propagation("p", only("$east"), "ConfigMap"), configMap("a", "1"))
	r.hub.patch("Namespace/$ns-skipped", `{"metadata":{"labels":{"namespace.karmada.io/skip-auto-propagation":"true"}}}`)
	r.hub.patch("Namespace/$ns-x", `{"metadata":{"annotations":{"work.karmada.io/conflict-resolution":"overwrite"}}}`)
	r.hub.patch("Namespace/$ns", `{"metadata":{"labels":{"team":"shop"}}}`)
	r.east.await("ConfigMap/a", value, "1")
	r.east.has("Namespace/$ns-x", uid, absent)

	r.restart(os.Kill, func() {}, "--propagate-namespaces")
	defer r.restart(os.Kill, func() {})
	r.awaitAll("Namespace/$ns", ".metadata.labels.team", "shop", "shop", "shop")
	await.That(t, func(c *assert.CollectT) {
		for _, member := range r.members() {
			require.Regexp(c, "^[0-9a-f-]{36}$", member.field(c, "Namespace/$ns-x", hubMark))
		}
	})
	planned, err := controller.Command("plan", "--live", "--explain").CombinedOutput() // It also tells of the other tests' failures.
	assert.Regexp(t, r.expand(`(?m)^Namespace $ns: Scheduled`), string(planned), "the plan knows the hub's flag: %v", err)
	r.hub.delete("Namespace/$ns-x")
	r.west.await("Namespace/$ns-x", hubMark, "")
	r.awaitAll("Namespace/$ns-x", ".status.phase", "Terminating", "Active", "Terminating")
	r.east.has("Namespace/$ns-skipped", uid, absent)
}
