package policy_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/app/policy/heartbeat"
	"github.com/skein/skein/test/internal/await"
)

// status runs skein status on the test's namespace and clusters, and returns all that it prints, with single spaces.
func (r *rig) status(wantExit int, args string) string {
	r.Helper()
	cmd := controller.Command(strings.Fields(r.expand("status -n $ns --clusters $east,$west,$north " + args))...)
	printed, err := cmd.CombinedOutput()
	require.Equal(r, wantExit, cmd.ProcessState.ExitCode(), "%v: %s", err, printed)
	r.Logf("skein status %s\n%s", args, printed)
	var lines strings.Builder
	for line := range strings.Lines(string(printed)) {
		lines.WriteString(strings.Join(strings.Fields(line), " ") + "\n")
	}
	return lines.String()
}

func (r *rig) shows(printed string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		assert.Contains(r, printed, r.expand(part))
	}
}

func (r *rig) awaitEventText(kind, reason, part string) {
	r.Helper()
	await.That(r, func(c *assert.CollectT) {
		var events corev1.EventList
		require.NoError(c, r.hub.Client().List(r.Context(), &events, client.InNamespace(r.namespace), client.MatchingFields{"involvedObject.kind": kind, "reason": reason}))
		assert.True(c, slices.ContainsFunc(events.Items, func(event corev1.Event) bool { return strings.Contains(event.Message, part) }), events.Items)
	})
}

// The members run no controllers, so the test writes what the Deployment controller and the kubelet would.
func TestOneCommandFindsEachOfFiveBreakages(t *testing.T) {
	r := newParallelRig(t)
	const a, b, reasons = "Placement/a.deployment.apps", "Placement/b.deployment.apps", ".status.clusters[*].healthReason"
	r.hub.apply(propagation("p", "propagateDeps: true, "+only("$east, $west"), "Deployment"), configMap("menu", "1"), deployment("a", 1, "envFrom: [{configMapRef: {name: menu}}]"))
	r.awaitStates("a.deployment.apps", "east Placed Applied", "west Placed Applied")
	r.east.report(1)
	r.west.report(1)
	r.hub.await("PropagationPolicy/p", condition("Healthy", "status"), "True")
	r.awaitStates("menu.configmap", "east Dependency Applied", "west Dependency Applied")
	r.hub.has(a, ".status.ready", "2/2")
	r.shows(r.status(0, "deploy/a"), "Rule: clusterAffinity (clusterNames $east, $west), with all replicas on each\n",
		"$east 1 1 Applied Healthy it fits the rule\n", "$north - - LeftOut - it is not in clusterNames\n")

	// A bad image on east, where the old Pod still serves.
	r.east.apply(`{apiVersion: v1, kind: Pod, metadata: {name: a-new, labels: {app: shop}}, spec: {containers: [{name: main, image: "shop:typo"}]}}`)
	r.east.patch("Pod/a-new", `{"status":{"containerStatuses":[{"name":"main","image":"shop:typo","state":{"waiting":{"reason":"ImagePullBackOff","message":"not found"}}}]}}`)
	r.east.patch("Deployment/a", `{"status":{"replicas":2}}`)
	// A full quota on west, whose message tries to clear the screen.
	r.west.patch("Deployment/a", `{"status":{"replicas":0,"updatedReplicas":0,"readyReplicas":0,"availableReplicas":0,
		"conditions":[{"type":"ReplicaFailure","status":"True","reason":"FailedCreate","message":"exceeded quota: compute\u001b[2J\n"}]}}`)
	// A missing ConfigMap.
	r.hub.apply(deployment("b", 1, "envFrom: [{configMapRef: {name: prices}}, {configMapRef: {name: extras, optional: true}}]"))
	r.hub.await(a, reasons, "ImagePullBackOff QuotaExceeded")
	r.hub.has(a, ".status.clusters[?(@.countsAsHealthy==true)].name", "$east")
	r.hub.await(b, reasons, "MissingDependency MissingDependency")
	r.hub.has(b, ".status.missingDependencies[*].name", "prices")
	r.awaitEventText("Deployment", "MissingDependency", "ConfigMap prices")
	// A lost permission on west.
	require.NoError(t, r.west.Restrict(t.Context(), rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get", "list", "watch"}}))
	r.hub.apply(configMap("menu", "2"))
	r.awaitStates("menu.configmap", "east Dependency Applied", "west Dependency Forbidden")

	const (
		badImage  = "$ns deployment/a $east 1/1 ImagePullBackOff Pod a-new, container main: cannot pull shop:typo: not found\n"
		fullQuota = "$ns deployment/a $west 0/1 QuotaExceeded exceeded quota: compute [2J\n"
		missing   = "$ns deployment/b $east, $west 0/2 MissingDependency the cluster lacks the ConfigMap prices, and so does the hub; create it on the hub\n"
		forbidden = "$ns configmap/menu $west - Forbidden skein's account needs to "
	)
	r.shows(r.status(2, ""), badImage, fullQuota, missing, forbidden)
	r.shows(r.status(2, "deployment a"), badImage, fullQuota, forbidden, "$west 1 0 Applied QuotaExceeded it fits the rule\n")
	r.hub.await("PropagationPolicy/p", ".status['claimed','applied']", "2 2")
	r.hub.awaitPart("PropagationPolicy/p", condition("Healthy", "message"), "Deployment $ns/a: $east: ImagePullBackOff")

	// A cut member.
	r.east.Cut()
	r.awaitStates("a.deployment.apps", "east Placed Unreachable", "west Placed Applied")
	r.hub.await("KubernetesCluster/$east", condition("Ready", "reason"), "Unreachable")
	r.hub.await("PropagationPolicy/p", ".status['claimed','applied']", "2 0")
	r.hub.await("PropagationPolicy/p", condition("Satisfied", "reason"), "Unreachable")
	r.shows(r.status(3, "pp/p"), "2 matched, 2 claimed, 0 applied\n", "$east 1 - Unreachable Unknown", "- kubernetescluster/$east $east - Unreachable ", fullQuota, "cannot be read: $east\n")
	var answer struct{ MissingClusters []string }
	require.NoError(t, json.NewDecoder(strings.NewReader(r.status(3, "-o json"))).Decode(&answer))
	assert.Equal(t, []string{r.east.name}, answer.MissingClusters)

	r.shows(r.status(1, "deplomyent/a"), `the hub has no kind "deplomyent"; did you mean deployment?`)
	r.shows(r.status(1, "cm/mneu"), `the hub has no ConfigMap "mneu" in namespace $ns; did you mean menu?`)
}

func TestStatusTellsOfAControllerThatHasStopped(t *testing.T) {
	r := newRig(t)
	r.hub.apply(propagation("p", only("$east"), "ConfigMap"), configMap("a", "1"))
	r.awaitStates("a.configmap", "east Placed Applied")
	r.hub.await("PropagationPolicy/p", condition("Healthy", "status"), "True")
	r.shows(r.status(0, ""), "No problems (")

	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: servers.Namespace, Name: heartbeat.Name}}
	const longAgo = "2020-01-01T00:00:00"
	expire := func() {
		require.NoError(t, r.hub.Client().Patch(t.Context(), lease, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"renewTime":"`+longAgo+`.000000Z"}}`))))
	}
	awaitRenewal := func() {
		await.That(t, func(c *assert.CollectT) {
			require.NoError(c, r.hub.Client().Get(t.Context(), client.ObjectKeyFromObject(lease), lease))
			assert.Greater(c, lease.Spec.RenewTime.Year(), 2020)
		})
	}
	expire()
	awaitRenewal()

	// The next renewal is some seconds away, so none is in flight.
	r.restart(os.Interrupt, func() {
		expire()
		r.shows(r.status(3, ""), "lease/skein-policy - - ControllerStopped the policy controller has not renewed its Lease since "+longAgo)
	})
	awaitRenewal()
}

func TestAnEventTellsOfAnAutoscalerThatIsUndone(t *testing.T) {
	r := newParallelRig(t)
	r.hub.apply(propagation("p", only("$east"), "Deployment"), deployment("a", 2, ""))
	r.awaitStates("a.deployment.apps", "east Placed Applied")
	for n := range 3 {
		r.east.patch("Deployment/a", fmt.Sprintf(`{"spec":{"replicas":%d}}`, 5+n))
		r.east.await("Deployment/a", replicas, "2")
	}
	r.awaitEventText("Deployment", "ScalingReverted", "resourcetemplate.karmada.io/retain-replicas=true")
	r.hub.await("Placement/a.deployment.apps", ".status.clusters[0].scalingReverted", "true")

	r.hub.patch("Deployment/a", `{"metadata":{"labels":{"resourcetemplate.karmada.io/retain-replicas":"true"}}}`)
	r.hub.await("Placement/a.deployment.apps", ".status.clusters[0]['state','scalingReverted']", "Applied")
}

func TestTheRemedyForAStatefulSetsAutoscalerKeepsItsReplicas(t *testing.T) {
	r := newParallelRig(t)
	const a = "StatefulSet/a"
	r.hub.apply(propagation("p", only("$east"), "StatefulSet"), strings.Replace(deployment("a", 5, ""), "kind: Deployment", "kind: StatefulSet", 1))
	r.awaitStates("a.statefulset.apps", "east Placed Applied")
	for n := range 3 {
		r.east.patch(a, fmt.Sprintf(`{"spec":{"replicas":%d}}`, 6+n))
		r.east.await(a, replicas, "5")
	}
	r.awaitEventText("StatefulSet", "ScalingReverted", "remove /spec/replicas with an OverridePolicy")

	// skein wrote last, so it alone owns the field. The label shows when the override has arrived.
	r.hub.apply(override("{overriders: {plaintext: [{path: /spec/replicas, operator: remove}], labelsOverrider: [{operator: add, value: {scaled: here}}]}}"))
	r.east.await(a, ".metadata.labels.scaled", "here")
	r.east.has(a, replicas, "5")

	r.east.patch(a, `{"spec":{"replicas":8}}`)
	r.hub.patch(a, `{"metadata":{"labels":{"edited":"yes"}}}`)
	r.east.await(a, ".metadata.labels.edited", "yes")
	r.east.has(a, replicas, "8")
}

func TestADependencyThatIsDeletedUnderARunningWorkloadIsNamed(t *testing.T) {
	r := newParallelRig(t)
	const a = "Placement/a.deployment.apps"
	r.west.apply(namespace("$ns"), configMap("menu", "west's own"))
	r.hub.apply(propagation("p", "propagateDeps: true, "+only("$east, $west"), "Deployment"), configMap("menu", "1"), deployment("a", 1, "envFrom: [{configMapRef: {name: menu}}]"))
	r.awaitStates("a.deployment.apps", "east Placed Applied", "west Placed Applied")
	r.east.report(1)
	r.west.report(1)
	r.hub.await(a, condition("Healthy", "status"), "True")

	r.hub.delete("ConfigMap/menu")
	r.hub.await(a, condition("Healthy", "message"), "$east: MissingDependency: the cluster lacks the ConfigMap menu, and so does the hub; create it on the hub")
	r.hub.apply(configMap("menu", "2"))
	r.hub.await(a, condition("Healthy", "status"), "True")
	r.hub.has(a, ".status.missingDependencies", "")
}
