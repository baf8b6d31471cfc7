package search_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/test/internal/await"
)

const deployments = "/apis/apps/v1/namespaces/$ns/deployments"

// memberObjects returns what the members have, as "cluster/name UID image".
func (r *fixture) memberObjects(members ...testCluster) (objects []string) {
	for _, member := range members {
		var list appsv1.DeploymentList
		require.NoError(r, member.Client().List(r.Context(), &list, client.InNamespace(r.namespace)))
		for _, d := range list.Items {
			objects = append(objects, fmt.Sprint(member.joined(), "/", d.Name, " ", d.UID, " ", d.Spec.Template.Spec.Containers[0].Image))
		}
	}
	require.NotEmpty(r, objects)
	return objects
}

func (r *fixture) awaitSearchHas(want []string) {
	r.Helper()
	await.That(r, func(c *assert.CollectT) {
		page, err := r.get(c, r.hub.Config(), deployments)
		require.NoError(c, err)
		var found []string
		for _, obj := range objectsOf(c, page) {
			d, err := content.As(&appsv1.Deployment{}, obj.Object)
			require.NoError(c, err)
			found = append(found, fmt.Sprint(d.Annotations[search.ClusterAnnotation], "/", d.Name, " ", d.UID, " ", d.Spec.Template.Spec.Containers[0].Image))
		}
		assert.ElementsMatch(c, want, found, "search")
	})
}

func (r *fixture) awaitIndexHas(want []string) {
	r.Helper()
	await.That(r, func(c *assert.CollectT) {
		var found []string
		for _, document := range r.documents(c, "kubernetes-deployment") {
			_, image, _ := strings.Cut(fmt.Sprint(document.Source["spec"]), `"image":"`)
			image, _, _ = strings.Cut(image, `"`)
			found = append(found, fmt.Sprint(nameOf(document), " ", strings.Split(document.ID, "_")[1], " ", image))
		}
		assert.ElementsMatch(c, want, found, "the index")
	})
}

func (r *fixture) agree(members ...testCluster) {
	r.Helper()
	r.awaitSearchHas(r.memberObjects(members...))
	r.awaitIndexHas(r.memberObjects(members...))
}

func (r *fixture) restartHub(signal os.Signal, meanwhile func()) {
	require.NoError(r, controller.Stop(signal))
	defer func() { require.NoError(r, controller.Start()) }()
	meanwhile()
}

// churn creates, changes, replaces and deletes an object in each member.
func (r *fixture) churn(round int) {
	image := fmt.Sprint("app:", round)
	for _, member := range []testCluster{r.east, r.west} {
		member.delete(deployment(fmt.Sprint("new-", round-1), "", ""), deployment("replaced", "", ""))
		member.apply(deployment(fmt.Sprint("new-", round), image, ""), deployment("changed", image, ""), deployment("replaced", "same:1", ""), deployment("steady", "same:1", ""))
	}
}

func TestSlowSearchTheIndexAndTheMembersAgree(t *testing.T) {
	r := newFixture(t)
	selected, indexed := kinds("apps/v1 Deployment $ns"), r.plainStore()
	const written = `skein_search_documents_total\{index="kubernetes-deployment"`

	t.Log("objects that were there before, and changes")
	r.churn(1)
	reg := r.register("all", "$ours", selected, indexed)
	r.agree(r.east, r.west)
	r.churn(2)
	r.agree(r.east, r.west)

	t.Log("the registry is retargeted, and then a cluster's labels change")
	r.west.label("prod")
	reg.edit("targetCluster: {labelSelector: {matchLabels: {test: $ns, env: prod}}}", selected, indexed)
	r.agree(r.west)
	r.east.label("prod")
	r.agree(r.east, r.west)

	t.Log("OpenSearch is down, which the cache does not wait for")
	require.NoError(t, backend.Stop())
	defer func() { require.NoError(t, backend.Ensure(t.Context())) }()
	r.churn(3)
	r.awaitSearchHas(r.memberObjects(r.east, r.west))
	reg.await(search.ConditionBackendReady, "False Unreachable")
	reg.await(search.ConditionSynced, "True")
	require.NoError(t, backend.Ensure(t.Context()))
	r.agree(r.east, r.west)
	reg.ready()
	assert.Positive(t, controller.Total(t, `skein_search_index_failures_total\{index="kubernetes-deployment"`))
	assert.Positive(t, controller.Total(t, `skein_search_requests_total\{code="200"`))

	t.Log("a restart with nothing changed writes nothing")
	r.restartHub(os.Interrupt, func() {})
	r.east.apply(deployment("after-the-restart", "app:1", ""))
	r.west.apply(deployment("after-the-restart", "app:1", ""))
	r.agree(r.east, r.west)
	reg.ready()
	assert.Equal(t, 2, controller.Total(t, written))

	t.Log("the hub is killed, and a member is down when it is back: that deletes nothing")
	before := r.memberObjects(r.west)
	r.restartHub(os.Kill, func() {
		r.churn(4)
		r.west.Cut()
	})
	reg.await(search.ConditionSynced, "False Unreachable: .*cluster west is missing")
	reg.await(search.ConditionBackendReady, "True")
	r.awaitSearchHas(r.memberObjects(r.east))
	r.awaitIndexHas(append(before, r.memberObjects(r.east)...))
	r.west.Heal()
	r.agree(r.east, r.west)

	t.Log("the index is deleted")
	askBackend[struct{}](t, http.MethodDelete, "/kubernetes-deployment", "")
	r.churn(5)
	r.agree(r.east, r.west)

	t.Log("a cluster leaves while the hub is down")
	r.restartHub(os.Interrupt, r.east.leave)
	r.agree(r.west)

	t.Log("the kind is deselected while the hub is down")
	r.west.apply(configMap("$ns", "settings"))
	r.restartHub(os.Interrupt, func() { reg.edit("$ours", kinds("v1 ConfigMap $ns"), indexed) })
	r.awaitIndexed("kubernetes-deployment")
	r.awaitIndexed("kubernetes-configmap", "west/settings")
	r.awaitRefusal(deployments, "no ResourceRegistry caches deployments")

	t.Log("the registry is deleted while the hub is down")
	r.restartHub(os.Interrupt, reg.beginDeletion)
	reg.delete()
	assert.Empty(t, r.documents(t, "kubernetes-configmap"))
}

func TestSlowOnlyAKindThatIsGoneLosesItsDocumentsAtARestart(t *testing.T) {
	r := newFixture(t)
	crd := func(served bool) string {
		return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: swans.$ns.dev}, spec: {
			group: $ns.dev, scope: Cluster, names: {kind: Swan, plural: swans},
			versions: [{name: v1, served: %t, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`, served)
	}
	r.east.apply(crd(true))
	r.west.apply(crd(true))
	reg := r.register("swans", "$ours", kinds("$ns.dev/v1 Swan"), r.plainStore())
	await.That(t, func(c *assert.CollectT) {
		for _, member := range []testCluster{r.east, r.west} {
			assert.NoError(c, client.IgnoreAlreadyExists(member.Client().Create(t.Context(), r.read("{apiVersion: $ns.dev/v1, kind: Swan, metadata: {name: mute}}"))))
		}
	})
	r.awaitIndexed("kubernetes-swan", "east/mute", "west/mute")

	r.restartHub(os.Interrupt, func() {
		r.east.apply(crd(false))
		r.west.delete(crd(true))
	})
	reg.await(search.ConditionSynced, "False UnknownKind")
	reg.await(search.ConditionBackendReady, "True")
	r.awaitIndexed("kubernetes-swan", "east/mute")
}

func TestSlowALostNamespaceKeepsItsDocumentsAndHoldsUpNoOther(t *testing.T) {
	r := newUnjoinedFixture(t)
	r.east.label("")
	r.east.register(nil, "$ns", "$ns-lost")
	r.east.apply(namespace("$ns-lost"), configMap("$ns", "deleted"), configMap("$ns-lost", "hidden"),
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: $ns, name: read}, rules: [{apiGroups: [''], resources: [configmaps], verbs: [list, watch]}]}",
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: $ns, name: read},
			roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: read}, subjects: [{kind: Group, name: "system:serviceaccounts"}]}`)
	reg := r.register("limited", "$ours", kinds("v1 ConfigMap"), r.plainStore())
	r.awaitIndexed("kubernetes-configmap", "east/deleted", "east/hidden")

	r.restartHub(os.Interrupt, func() {
		require.NoError(t, r.east.Restrict(t.Context(), rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"nodes", "pods"}, Verbs: []string{"list"}}))
		r.east.delete(configMap("$ns", "deleted"), configMap("$ns-lost", "hidden"))
		r.east.apply(configMap("$ns", "created"))
	})
	reg.await(search.ConditionSynced, "False Forbidden")
	r.east.awaitState("Degraded", "Forbidden")
	r.awaitIndexed("kubernetes-configmap", "east/created", "east/hidden")

	require.NoError(t, r.east.Unrestrict(t.Context()))
	r.awaitIndexed("kubernetes-configmap", "east/created")
	r.east.awaitState("Ready", "Connected")
}
