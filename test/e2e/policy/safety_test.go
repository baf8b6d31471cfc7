package policy_test

import (
	"encoding/base64"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/test/internal/await"
)

// byName narrows a policy for Deployments to the one that has its own name.
func byName(name, spec string) string {
	return strings.Replace(propagation(name, spec, "Deployment"), "kind: Deployment", "kind: Deployment, name: "+name, 1)
}

func namespacePolicy(spec string) string {
	return "apiVersion: policy.karmada.io/v1alpha1\nkind: ClusterPropagationPolicy\nmetadata: {name: $ns}\nspec: {resourceSelectors: [{apiVersion: v1, kind: Namespace, name: $ns}], " + spec + "}"
}

// refuse has the cluster deny the requests for which a CEL expression holds, from when probe fails until the result is called.
func (p place) refuse(group, resource, expression string, probe func() error) (allow func()) {
	return p.refuseSaying("'refused'", group, resource, expression, probe)
}

// refuseSaying also takes a CEL expression for the message.
func (p place) refuseSaying(message, group, resource, expression string, probe func() error) (allow func()) {
	binding := func(action string) string {
		return "apiVersion: admissionregistration.k8s.io/v1\nkind: ValidatingAdmissionPolicyBinding\nmetadata: {name: $ns}\nspec: {policyName: $ns, validationActions: [" + action + "]}"
	}
	p.apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $ns}
spec:
  matchConstraints: {resourceRules: [{apiGroups: ["`+group+`"], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [`+resource+`]}]}
  validations: [{expression: "!(`+expression+`)", messageExpression: "`+message+`"}]`, binding("Deny"))
	await.That(p.r, func(c *assert.CollectT) { assert.ErrorContains(c, probe(), "ValidatingAdmissionPolicy") })
	return func() { p.apply(binding("Audit")) }
}

func TestADecisionThatCannotBeStoredReachesNoMemberAndHurriesNoEviction(t *testing.T) {
	r := newParallelRig(t)
	r.hub.apply(propagation("p", weighted, "Deployment"), deployment("a", 3, ""))
	r.awaitAll("Deployment/a", replicas, "1", "2", absent)
	r.east.report(1)
	r.west.report(2)
	r.hub.await("Placement/a.deployment.apps", condition("Healthy", "status"), "True")
	allow := r.hub.refuse("placement.skein.dev", "placements", "request.namespace == '$ns'", func() error {
		return r.hub.Client().Patch(t.Context(), r.hub.named("Placement/a.deployment.apps"), client.RawPatch(types.MergePatchType, []byte("{}")), client.DryRunAll)
	})

	r.hub.patch("KubernetesCluster/$west", `{"spec":{"taints":[{"key":"repair","effect":"NoExecute"}]}}`)
	controller.Log.Await(t, r.expand(`(?s)(writing its Placement $ns/.*){2}`))
	r.east.has("Deployment/a", replicas, "1")
	allow()
	r.awaitStates("a.deployment.apps", "east Placed Applied", "west Evicted Held")
	r.awaitAll("Deployment/a", replicas, "3", "2", absent)
}

func TestAClusterThatLeavesAndReturnsKeepsWhatNobodyElseWasGiven(t *testing.T) {
	r := newParallelRig(t)
	r.hub.apply(propagation("p", only("$east, $west"), "ConfigMap"), configMap("cordoned", "1"), propagation("gone", only("$west"), "Deployment"), deployment("orphan", 1, ""))
	r.awaitStates("orphan.deployment.apps", "west Placed Applied")
	r.awaitStates("cordoned.configmap", "east Placed Applied", "west Placed Applied")
	r.hub.delete("PropagationPolicy/gone")
	r.hub.patch("KubernetesCluster/$west", `{"spec":{"taints":[{"key":"full","effect":"NoSchedule"}]}}`)
	before := r.west.field(t, "ConfigMap/cordoned", uid) + r.west.field(t, "Deployment/orphan", uid)

	r.west.leave()
	r.awaitStates("orphan.deployment.apps", "west Removing Unreachable")
	r.awaitStates("cordoned.configmap", "east Placed Applied", "west Removing Unreachable")
	r.west.join()
	r.awaitStates("orphan.deployment.apps", "west Placed Held")
	r.awaitStates("cordoned.configmap", "east Placed Applied", "west Placed Applied")
	assert.Equal(t, before, r.west.field(t, "ConfigMap/cordoned", uid)+r.west.field(t, "Deployment/orphan", uid))
}

func TestLabelsThatAreLostWithARecordRemoveNothing(t *testing.T) {
	r := newParallelRig(t)
	r.hub.apply(propagation("p", "placement: {$ours}", "ConfigMap"), configMap("a", "1"))
	r.awaitAll("ConfigMap/a", value, "1", "1", "1")
	before := r.west.field(t, "ConfigMap/a", uid)
	r.hub.delete("KubernetesCluster/$west")
	r.hub.await("KubernetesCluster/$west", condition("Surveyed", "status"), "True")
	r.hub.patch("KubernetesCluster/$north", `{"metadata":{"labels":null}}`)
	r.awaitStates("a.configmap", "east Placed Applied", "west Placed Waiting")

	r.hub.patch("KubernetesCluster/$west", `{"metadata":{"labels":{"test":"$ns"}}}`)
	r.awaitStates("a.configmap", "east Placed Applied", "west Placed Applied")
	r.west.has("ConfigMap/a", uid, before)
}

func TestARefusalOfASecretQuotesNoValue(t *testing.T) {
	r := newParallelRig(t)
	const pin = "918273645"
	encoded := base64.StdEncoding.EncodeToString([]byte(pin))
	secret := "apiVersion: v1\nkind: Secret\nmetadata: {name: a, namespace: $ns}\ndata: {pin: " + encoded + "}"
	create := func() error { return r.east.Client().Create(t.Context(), r.read(secret)[0], client.DryRunAll) }
	r.east.apply(namespace("$ns"))
	r.east.refuseSaying("'weak pin ' + string(object.data.pin)", "", "secrets", "request.namespace == '$ns'", create)
	require.ErrorContains(t, create(), encoded, "the server's answer must quote the value")
	quotesNoValue := func() {
		t.Helper()
		assert.NotRegexp(t, pin+"|"+encoded, controller.Log.String()+r.hub.field(t, "Placement/a.secret", ".status"))
	}

	r.hub.apply(propagation("p", only("$east"), "Secret"), secret)
	r.awaitStates("a.secret", "east Placed Failed")
	controller.Log.Await(t, r.east.name+".*may quote the Secret")
	quotesNoValue()

	// The hub itself refuses a value that is no string.
	r.hub.apply(override("{overriders: {plaintext: [{path: /stringData, operator: add, value: {pin: " + pin + "}}]}}"))
	r.awaitStates("a.secret", "east Placed OverrideFailed")
	quotesNoValue()
}

func TestAPreservedCopyKeepsItsDependencyAndItsNamespace(t *testing.T) {
	r := newParallelRig(t)
	const uses = "envFrom: [{configMapRef: {name: shared}}]"
	r.hub.apply(namespacePolicy(only("$east, $west")), configMap("shared", "1"), deployment("a", 1, uses), deployment("b", 1, uses),
		byName("a", "propagateDeps: true, preserveResourcesOnDeletion: true, "+only("$east")), byName("b", "propagateDeps: true, "+only("$west")))
	r.awaitStates("a.deployment.apps", "east Placed Applied")
	r.awaitStates("b.deployment.apps", "west Placed Applied")
	r.hub.delete("Deployment/a")
	r.awaitStates("shared.configmap", "west Dependency Applied")
	r.east.has("ConfigMap/shared", value, "1")

	r.hub.delete("Deployment/b", "Namespace/$ns")
	r.west.await("Namespace/$ns", ".status.phase", "Terminating")
	r.east.await("Namespace/$ns", hubMark, "")
	r.east.has("Namespace/$ns", ".status.phase", "Active")
}

func TestANamespaceThatIsATemplateArrivesFirst(t *testing.T) {
	r := newParallelRig(t)
	r.hub.patch("Namespace/$ns", `{"metadata":{"labels":{"inject":"true"}}}`)
	r.east.refuse("", "namespaces", "object.metadata.name == '$ns' && !('inject' in object.metadata.labels)", func() error {
		return r.east.Client().Create(t.Context(), r.east.named("Namespace/$ns"), client.DryRunAll)
	})
	r.east.Hang()
	r.hub.apply(namespacePolicy(only("$east")))
	await.That(t, func(c *assert.CollectT) {
		key := client.ObjectKey{Namespace: servers.Namespace, Name: r.namespace + ".namespace"}
		assert.NoError(c, r.hub.Client().Get(t.Context(), key, r.hub.named("Placement")))
	})
	r.hub.apply(propagation("p", only("$east"), "ConfigMap"), configMap("a", "1"))
	r.hub.await("Placement/a.configmap", ".status.clusters[0].message", "it waits for its Namespace")
	r.east.Heal()
	r.east.await("ConfigMap/a", value, "1")
	assert.NotRegexp(t, r.east.name+".*ValidatingAdmissionPolicy", controller.Log.String())
}

func TestAFieldOfAnObjectThatWasTakenOverGoesWithTheTemplates(t *testing.T) {
	r := newParallelRig(t)
	const old = "env: [{name: OLD, value: x}]"
	r.east.apply(namespace("$ns"), deployment("a", 1, old))
	r.hub.apply(propagation("p", "conflictResolution: Overwrite, "+only("$east"), "Deployment"), deployment("a", 1, old))
	r.awaitStates("a.deployment.apps", "east Placed Applied")
	r.hub.apply(deployment("a", 1, ""))
	r.east.await("Deployment/a", ".spec.template.spec.containers[0].env", "")
}

func TestKindsThatHaveGoneHoldNoPlacementUp(t *testing.T) {
	r := newRig(t)
	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "gadgets.test.skein.dev"}}
	uninstall := func(p place) {
		require.NoError(t, p.Client().Delete(t.Context(), crd))
		await.That(t, func(c *assert.CollectT) {
			assert.Error(c, p.Client().Get(t.Context(), client.ObjectKeyFromObject(crd), crd.DeepCopy()))
		})
	}
	for _, p := range []place{r.hub, r.west, r.north} {
		require.NoError(t, p.InstallCRDs(fleettest.CRDs{Paths: []string{"../../internal/fixture/crds/test.skein.dev_gadgets.yaml"}}))
	}
	r.restart(os.Kill, func() {
		r.hub.apply(propagation("p", only("$west, $north"), "Gadget"), "apiVersion: test.skein.dev/v1\nkind: Gadget\nmetadata: {name: a}")
	})
	r.awaitStates("a.gadget.test.skein.dev", "west Placed Applied", "north Placed Applied")

	r.restart(os.Kill, func() {
		uninstall(r.west)
		r.north.Cut()
	})
	r.awaitStates("a.gadget.test.skein.dev", "west Placed Failed", "north Placed Unreachable")
	r.hub.delete("Gadget/a")
	r.awaitStates("a.gadget.test.skein.dev", "north Removing Waiting")

	r.restart(os.Kill, func() {
		uninstall(r.hub)
		r.north.Heal()
	})
	r.hub.await("Placement/a.gadget.test.skein.dev", uid, absent)
	r.north.has("Gadget/a", uid, absent)
}
