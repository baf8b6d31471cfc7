package search_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"

	search "github.com/skein/skein/api/search/v1alpha1"
)

func TestOverlappingRegistriesShareWatchesAndDropWhatNoneSelects(t *testing.T) {
	r := newParallelFixture(t)
	r.east.apply(namespace("$ns-b"), configMap("$ns", "a"), configMap("$ns-b", "b"))
	r.west.apply(configMap("$ns", "a"))
	const ours = "/api/v1/configmaps?cluster=$east"

	both := r.register("both", "$ours", kinds("v1 ConfigMap $ns")).ready()
	regional := r.register("regional", "targetCluster: {clusterNames: [$east, $west], fieldSelector: {matchExpressions: [{key: region, operator: In, values: [east]}]}}",
		kinds("v1 ConfigMap $ns", "v1 ConfigMap $ns-b")).ready()
	r.awaitFound(ours+"&cluster=$west", "east/a", "east/b", "west/a")
	r.east.awaitConfigMaps(2)

	both.delete()
	r.west.awaitConfigMaps(0)
	r.awaitFound(ours, "east/a", "east/b")
	regional.edit("targetCluster: {clusterNames: [$east, $west], exclude: [$west]}", kinds("v1 ConfigMap $ns-b"))
	r.east.awaitConfigMaps(1)
	r.awaitFound(ours, "east/b")
	regional.delete()
	r.east.awaitConfigMaps(0)
	r.awaitRefusal(ours, "no ResourceRegistry caches configmaps")
}

func TestKindsAreResolvedOnEachMember(t *testing.T) {
	r := newParallelFixture(t)
	const crd = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: geese.$ns.dev}, spec: {
		group: $ns.dev, scope: Cluster, names: {kind: Goose, plural: geese, shortNames: [gs]},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`
	const goose = "{apiVersion: $ns.dev/v1, kind: Goose, metadata: {name: grey}, spec: {call: Honk}}"

	// The namespace has no meaning for a cluster-scoped kind, which only a member can tell.
	reg := r.register("geese", "$ours", kinds("$ns.dev/v1 Goose $ns"))
	reg.await(search.ConditionSynced, `False UnknownKind: no selected cluster serves \$ns.dev/v1 Goose`)
	r.east.apply(crd)
	assert.Equal(t, []string{r.west.joined()}, reg.await(search.ConditionReady, "True").Status.Kinds[0].NotServed)
	r.west.awaitState("Ready", "Connected")

	r.east.apply(goose)
	r.awaitFound("/apis/$ns.dev/v1/geese?text=honk", "east/grey")
	out, said := r.skein(0, "gs", "-n", "ignored")
	assert.Regexp(t, `^CLUSTER +NAME +AGE\neast +grey`, out)
	assert.Empty(t, said)
	r.awaitRefusal("/apis/$ns.dev/v1/namespaces/$ns/geese", "have no namespace")

	r.east.delete(crd)
	reg.await(search.ConditionSynced, "False UnknownKind")
	r.awaitFound("/apis/$ns.dev/v1/geese")
}

func TestSlowABadRegistryFailsAlone(t *testing.T) {
	t.Parallel()
	r := newUnjoinedFixture(t)
	r.east.join()
	require.NoError(t, r.east.Restrict(t.Context(), rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"nodes", "pods"}, Verbs: []string{"list"}}))
	r.east.apply(configMap("$ns", "a"),
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: $ns, name: read}, rules: [{apiGroups: [''], resources: [configmaps], verbs: [list, watch]}]}",
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: $ns, name: read},
			roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: read}, subjects: [{kind: Group, name: "system:serviceaccounts"}]}`)
	good := r.register("good", "$ours", kinds("v1 ConfigMap $ns"))

	selected := kinds("v1 ConfigMap $ns")
	for n, bad := range []struct{ spec, want string }{
		{"$ours, " + kinds("v1 ConfigMap $ns-closed"), `False Forbidden: v1 ConfigMap: namespace \$ns-closed of cluster east is missing.*grant list and watch`},
		{"$ours, " + kinds("v1 configmap"), "False UnknownKind: no selected cluster serves v1 configmap"},
		{"$ours, " + kinds("v1 Binding"), "False UnknownKind: .* with a watch"},
		{"$ours, " + kinds("a/b/c Thing"), `False Invalid: spec.resourceSelectors\[0\].apiVersion`},
		{"targetCluster: {labelSelector: {matchExpressions: [{key: a, operator: Like}]}}, " + selected, `False Invalid: spec.targetCluster.labelSelector.matchExpressions\[0\].operator`},
		{"targetCluster: {clusterNames: [nowhere]}, " + selected, "False NoClusters"},
		{"$ours, " + selected + ", " + store("absent", "https://user:hunter2@127.0.0.1:1"), `False Invalid: spec.backendStore.openSearch.addresses\[0\]: Invalid value: must have no user`},
		{"$ours, " + selected + ", " + store("absent", backend.URL), `False SecretMissing: the hub has no Secret \$ns/absent`},
	} {
		r.register(fmt.Sprint("bad-", n), bad.spec).await(search.ConditionReady, bad.want)
	}
	good.ready()
	r.east.apply(configMap("$ns", "b"))
	r.awaitFound("/api/v1/namespaces/$ns/configmaps", "east/a", "east/b")
}

func TestAForbiddenSelectorOfAllNamespacesStopsNoNarrowerOne(t *testing.T) {
	t.Parallel()
	r := newUnjoinedFixture(t)
	r.east.join()
	require.NoError(t, r.east.Restrict(t.Context(), rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"nodes", "pods"}, Verbs: []string{"list"}}))
	lease := func(namespace, name string) string {
		return "{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {namespace: " + namespace + ", name: " + name + ", labels: {test: $ns}}}"
	}
	const ours = "/apis/coordination.k8s.io/v1/leases?labelSelector=test%3D$ns"
	r.east.apply(namespace("$ns-b"), lease("$ns", "a"), lease("$ns-b", "other"),
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: $ns, name: read}, rules: [{apiGroups: ['*'], resources: [leases], verbs: [list, watch]}]}",
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: $ns, name: read},
			roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: read}, subjects: [{kind: Group, name: "system:serviceaccounts"}]}`)
	narrow := r.register("narrow", "$ours", kinds("coordination.k8s.io/v1 Lease $ns")).ready()
	wide := r.register("wide", "$ours", kinds("coordination.k8s.io/v1 Lease"))
	wide.await(search.ConditionSynced, "False Forbidden")
	r.east.apply(lease("$ns", "b"))
	r.awaitFound(ours, "east/a", "east/b")
	narrow.ready()
	wide.await(search.ConditionSynced, "False Forbidden: .* cluster east is missing")
	r.east.awaitState("Ready", "Connected")
	narrow.delete()
	r.east.awaitState("Degraded", "Forbidden")

	require.NoError(t, r.east.Unrestrict(t.Context()))
	wide.ready()
	r.awaitFound(ours, "east/a", "east/b", "east/other")
	r.east.awaitState("Ready", "Connected")
}

func TestAClusterHasItsSecretsLabels(t *testing.T) {
	t.Parallel()
	r := newUnjoinedFixture(t)
	reg := r.register("outside-prod", kinds("v1 ConfigMap $ns"),
		"targetCluster: {clusterNames: [$east, $west], labelSelector: {matchExpressions: [{key: stage, operator: NotIn, values: [prod]}]}}")
	r.east.apply(configMap("$ns", "a"))
	r.west.apply(configMap("$ns", "b"))
	r.east.register(map[string]string{"stage": "prod"})
	r.west.register(nil)
	r.awaitFound("/api/v1/namespaces/$ns/configmaps?cluster=$west", "west/b")
	assert.EqualValues(t, 1, reg.await(search.ConditionReady, "True").Status.Clusters)

	t.Log("its record's labels go over them")
	r.hub.apply("{apiVersion: multicluster.skein.dev/v1alpha1, kind: KubernetesCluster, metadata: {name: $east, labels: {stage: test}}}")
	r.awaitFound("/api/v1/namespaces/$ns/configmaps?cluster=$east", "east/a")
}
