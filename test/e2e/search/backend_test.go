package search_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/process"
)

// Tests that are parallel index different kinds, since registries that share an index also share its writer.
func object(kind, name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: %s, metadata: {namespace: $ns, name: %s}}", kind, name)
}

func TestSlowCredentialsAreFollowedAndNeverShown(t *testing.T) {
	r, guarded := newParallelFixture(t), newBackendProxy(t)
	guarded.requireAuth("skein", "first-password")
	login := func(values string) {
		r.hub.apply(secret("login", fmt.Sprintf("%s, ca.crt: %q", values, guarded.authority())))
	}
	r.east.apply(object("ServiceAccount", "a"))

	r.hub.apply(secret("login", "userName: skein, password: wrong-password"))
	reg := r.register("guarded", "$ours", kinds("v1 ServiceAccount $ns"), store("login", guarded.URL))
	reg.await(search.ConditionBackendReady, "False Untrusted: .*certificate signed by unknown authority")
	r.awaitFound("/api/v1/namespaces/$ns/serviceaccounts", "east/a")

	login("userName: skein, password: wrong-password")
	refused := reg.await(search.ConditionBackendReady, `False Unauthorized: OpenSearch answered 401 Unauthorized; check the username and password in Secret \$ns/login`)
	assert.Empty(t, refused.Finalizers, "nothing has been written")
	login(`userName: skein, password: "first-password\n"`)
	r.awaitIndexed("kubernetes-serviceaccount", "east/a")

	guarded.requireAuth("skein", "second-password")
	r.east.delete(object("ServiceAccount", "a"))
	r.west.apply(object("ServiceAccount", "b"))
	reg.await(search.ConditionBackendReady, "False Unauthorized")
	login("username: skein, password: second-password")
	r.awaitIndexed("kubernetes-serviceaccount", "west/b")
	reg.ready()

	status, err := json.Marshal(refused)
	require.NoError(t, err)
	assert.NotContains(t, string(status)+controller.Log.String(), "-password")

	t.Log("a registry that goes with its Secret is purged all the same")
	r.hub.delete(secret("login", ""))
	reg.await(search.ConditionBackendReady, "False SecretMissing")
	reg.delete()
	assert.Empty(t, r.documents(t, "kubernetes-serviceaccount"))
}

func TestSlowRegistriesShareAnOpenSearchUnderAnyAddress(t *testing.T) {
	r, other := newParallelFixture(t), newBackendProxy(t)
	const index = "kubernetes-resourcequota"
	selected, plain := kinds("v1 ResourceQuota $ns"), r.plainStore()
	r.hub.apply(secret("proxy", fmt.Sprintf("ca.crt: %q", other.authority())))
	r.east.apply(object("ResourceQuota", "a"))
	r.west.apply(object("ResourceQuota", "b"))

	r.register("memory", "$ours", selected).ready()
	one := r.register("one", "targetCluster: {clusterNames: [$east]}", selected, plain).ready()
	r.awaitIndexed(index, "east/a")
	both := r.register("both", "$ours", selected, store("proxy", other.URL)).ready()
	r.awaitIndexed(index, "east/a", "west/b")
	both.delete()
	assert.Len(t, r.documents(t, index), 1, "the purge is over before the registry goes, and spares what another wants")

	t.Log("an invalid edit, a dead node and another address for the same cluster cost no document")
	dead, err := process.FreeAddress(t.Context())
	require.NoError(t, err)
	one.edit("targetCluster: {labelSelector: {matchLabels: {'no key': a}}}", selected, plain)
	one.await(search.ConditionValid, "False")
	one.edit("targetCluster: {clusterNames: [$east]}", selected, store("proxy", "https://"+dead))
	one.await(search.ConditionBackendReady, "False Unreachable")
	one.edit("targetCluster: {clusterNames: [$east]}", selected, store("proxy", "https://"+dead, other.URL))
	assert.Len(t, one.await(search.ConditionReady, "True").Status.Indexed, 1)
	assert.Equal(t, 2, controller.Total(t, `skein_search_documents_total\{index="`+index+`",result="written"`))
	assert.Equal(t, 1, controller.Total(t, `skein_search_documents_total\{index="`+index+`",result="deleted"`))

	t.Log("a registry that gives up its backend purges it")
	one.edit("targetCluster: {clusterNames: [$east]}", selected)
	r.awaitIndexed(index)
	await.That(t, func(c *assert.CollectT) {
		found, err := one.get()
		require.NoError(c, err)
		assert.Empty(c, found.Finalizers)
	})
}

func TestSlowAHungOpenSearchHoldsUpNeitherTheCacheNorTheNextDeletion(t *testing.T) {
	r, hung := newParallelFixture(t), newBackendProxy(t)
	const index, path = "kubernetes-endpoints", "/api/v1/namespaces/$ns/endpoints"
	r.hub.apply(secret("proxy", fmt.Sprintf("ca.crt: %q", hung.authority())))
	r.east.apply(object("Endpoints", "a"))
	reg := r.register("hung", "$ours", kinds("v1 Endpoints $ns"), store("proxy", hung.URL))
	r.awaitIndexed(index, "east/a")

	released := make(chan struct{})
	hung.set(func(_ http.ResponseWriter, r *http.Request, _ []byte) bool {
		select {
		case <-released:
		case <-r.Context().Done():
		}
		return false
	})
	r.east.delete(object("Endpoints", "a"))
	r.west.apply(object("Endpoints", "b"))
	r.awaitFound(path, "west/b")
	reg.beginDeletion()
	r.awaitRefusal(path, "no ResourceRegistry caches")
	reg.await(search.ConditionReady, "False Purging: documents remain at https://.*remove the finalizer skein.dev/purge-index")

	close(released)
	reg.delete()
	assert.Empty(t, r.documents(t, index))
}

func TestSlowABadRegistryCostsAnotherNoDocumentAndHidesNoLeftover(t *testing.T) {
	r := newParallelFixture(t)
	const index = "kubernetes-replicationcontroller"
	controller := func(name string) string {
		return "{apiVersion: v1, kind: ReplicationController, metadata: {namespace: $ns, name: " + name +
			"}, spec: {template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: app}]}}}}"
	}
	selected, plain := kinds("v1 ReplicationController $ns"), r.plainStore()
	r.east.apply(controller("a"))
	r.west.apply(controller("b"))
	east := r.register("east", "targetCluster: {clusterNames: [$east]}", selected, plain).ready()
	west := r.register("west", "targetCluster: {clusterNames: [$west]}", selected, plain).ready()

	misspelt := r.register("misspelt", "$ours", kinds("v1 Replicationcontroller $ns"), plain)
	misspelt.await(search.ConditionSynced, "False UnknownKind")
	misspelt.await(search.ConditionBackendReady, "True")
	misspelt.delete()
	assert.Len(t, r.documents(t, index), 2)

	east.edit("targetCluster: {labelSelector: {matchLabels: {'no key': a}}}", selected, plain)
	east.await(search.ConditionValid, "False")
	west.delete()
	r.awaitIndexed(index, "east/a")
}
