package search_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	search "github.com/skein/skein/api/search/v1alpha1"
)

func deletedFrom(t require.TestingT, index string) int {
	return controller.Total(t, `skein_search_documents_total\{index="`+index+`",result="deleted"`)
}

func TestSlowAMistakenEditDropsNothing(t *testing.T) {
	r := newFixture(t)
	const index, path = "kubernetes-limitrange", "/api/v1/namespaces/$ns/limitranges"
	const both = "targetCluster: {clusterNames: [$east, $west]}"
	selected, plain := kinds("v1 LimitRange $ns"), r.plainStore()
	r.east.apply(object("LimitRange", "a"))
	r.west.apply(object("LimitRange", "b"))
	reg := r.register("limits", both, selected, plain).ready()
	r.awaitIndexed(index, "east/a", "west/b")

	for _, edit := range []struct{ target, kinds, want string }{
		{"targetCluster: {clusterNames: [$east, wset]}", selected, `False NothingMatched: spec.targetCluster.clusterNames.*wset`},
		{"targetCluster: {labelSelector: {matchLabels: {tset: $ns}}}", selected, `False NoClusters: .*spec.targetCluster`},
		{both, kinds("v1 LimitRange $ns-typo"), `False NothingMatched: spec.resourceSelectors\[0\].namespace.*-typo`},
		{both, kinds("v1 LimitRnage $ns"), `False UnknownKind: .*spec.resourceSelectors\[0\].*LimitRnage`},
		{"targetCluster: {labelSelector: {matchLabels: {'no key': a}}}", selected, "False Invalid"},
	} {
		reg.edit(edit.target, edit.kinds, plain)
		reg.await(search.ConditionReady, edit.want)
		r.awaitFound(path, "east/a", "west/b")
	}
	reg.awaitEvent("wset")
	assert.Zero(t, deletedFrom(t, index))

	t.Log("the last valid form holds across a restart, and is still followed")
	r.restartHub(os.Interrupt, func() { r.west.apply(object("LimitRange", "c")) })
	r.awaitFound(path, "east/a", "west/b", "west/c")
	r.awaitIndexed(index, "east/a", "west/b", "west/c")

	t.Log("an edit that is right takes effect")
	r.east.apply(namespace("$ns-b"), "{apiVersion: v1, kind: LimitRange, metadata: {namespace: $ns-b, name: d}}")
	reg.edit("targetCluster: {clusterNames: [$east, $west], exclude: [$west]}", kinds("v1 LimitRange $ns-b"), plain)
	reg.ready()
	r.awaitIndexed(index, "east/d")

	t.Log("also for a namespace that is empty")
	r.east.apply(namespace("$ns-empty"))
	reg.edit("targetCluster: {clusterNames: [$east, $west], exclude: [$west]}", kinds("v1 LimitRange $ns-empty"), plain)
	reg.ready()
	r.awaitIndexed(index)

	t.Log("a misspelt exclusion still excludes")
	reg.edit("targetCluster: {clusterNames: [$east, $west], exclude: [wset]}", kinds("v1 LimitRange $ns-empty"), plain)
	assert.EqualValues(t, 1, reg.await(search.ConditionReady, "False NothingMatched: spec.targetCluster.exclude.*wset").Status.Clusters)
}

func TestSlowAHubWithoutItsClustersPurgesNothing(t *testing.T) {
	r := newFixture(t)
	const index = "kubernetes-podtemplate"
	template := func(name string) string {
		return "{apiVersion: v1, kind: PodTemplate, metadata: {namespace: $ns, name: " + name + "}, template: {spec: {containers: [{name: main, image: app}]}}}"
	}
	spec := []string{"$ours", kinds("v1 PodTemplate $ns"), r.plainStore()}
	r.east.apply(template("a"))
	r.west.apply(template("b"))
	reg := r.register("templates", spec...).ready()
	r.awaitIndexed(index, "east/a", "west/b")

	t.Log("the hub finds no Secret, as with a misspelt --cluster-namespace")
	r.restartHub(os.Interrupt, func() {
		r.east.leave()
		r.west.leave()
	})
	reg.await(search.ConditionSynced, "False NoClusters: .*--cluster-namespace")
	reg.await(search.ConditionBackendReady, "True")
	assert.Len(t, r.documents(t, index), 2)

	t.Log("a restore brings back the registry and one cluster before the other")
	r.restartHub(os.Interrupt, func() {
		lost, err := reg.get()
		require.NoError(t, err)
		lost.Finalizers = nil
		require.NoError(t, r.hub.Client().Update(t.Context(), lost))
		reg.delete()
		reg.edit(spec...)
		r.east.label("")
		r.east.register(nil)
	})
	reg.ready()
	assert.Len(t, r.documents(t, index), 2)

	t.Log("a cluster that leaves it loses its documents at once")
	r.west.join()
	r.west.apply(template("c"))
	r.awaitIndexed(index, "east/a", "west/b", "west/c")
	assert.Zero(t, deletedFrom(t, index))
	r.west.leave()
	r.awaitIndexed(index, "east/a")
}

func TestSlowIndexingEndsWithTheSecret(t *testing.T) {
	r := newParallelFixture(t)
	const index = "kubernetes-role"
	role := func(name string) string {
		return fmt.Sprintf("{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: $ns, name: %s}}", name)
	}
	r.east.apply(role("a"))
	reg := r.register("roles", "$ours", kinds("rbac.authorization.k8s.io/v1 Role $ns"), r.plainStore()).ready()

	r.hub.delete(secret("anonymous", ""))
	reg.await(search.ConditionBackendReady, "False SecretMissing")
	r.east.apply(role("b"))
	r.awaitFound("/apis/rbac.authorization.k8s.io/v1/namespaces/$ns/roles", "east/a", "east/b")
	r.east.delete(role("b"))
	r.awaitFound("/apis/rbac.authorization.k8s.io/v1/namespaces/$ns/roles", "east/a")

	r.plainStore()
	r.east.apply(role("c"))
	r.awaitIndexed(index, "east/a", "east/c")
	assert.Equal(t, 2, controller.Total(t, `skein_search_documents_total\{index="`+index+`",result="written"`), "b was never written")
}
