package rows_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/cbor/direct"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/openapi3"

	"github.com/skein/skein/test/internal/databases"
)

func (r *fixture) discovery() *discovery.DiscoveryClient {
	c, err := discovery.NewDiscoveryClientForConfigAndClient(r.config(), r.http)
	require.NoError(r.t, err)
	return c
}

func (r *fixture) offers(verbs ...string) {
	_, lists, err := r.discovery().ServerGroupsAndResources()
	require.NoError(r.t, err)
	require.Len(r.t, lists, 1)
	assert.ElementsMatch(r.t, verbs, lists[0].APIResources[0].Verbs)
}

func TestDiscoveryListsOnlyWhatWorks(t *testing.T) {
	r := newFixture(t, databases.SQLite)
	r.insert("a")
	r.serve("resource: {shortNames: [ord], categories: [store], subresources: {status: {}, scale: {specReplicasPath: .spec.total, statusReplicasPath: .status.shipped}}}")
	r.offers("get", "list", "watch", "create", "update", "patch", "delete", "deletecollection")
	r.get("/apis/store.example.com").has("kind: APIGroup, preferredVersion: {version: v1}")
	r.get(groupVersion).has(`resources: [{name: orders, singularName: order, kind: Order, namespaced: true, shortNames: [ord], categories: [store]},
		{name: orders/scale, group: autoscaling, version: v1, kind: Scale}, {name: orders/status, kind: Order}]`)
	for _, path := range []string{"/apis/other.example.com", "/apis/store.example.com/v2", groupVersion + "/others", everywhere + "/a", acme + "/a/other"} {
		r.get(path).is(404)
	}

	r.serve(readOnly, unwatched).offers("get", "list")
	for _, refused := range []reply{
		r.post(acme, order("name: b", "")), r.put(acme+"/a", order("name: a", "")), r.patch(acme+"/a", ""),
		r.delete(acme + "/a"), r.delete(acme), r.get(acme + "?watch=true"),
	} {
		refused.is(405)
	}
	r.serve(`queries: {create: null, list: {sql: "SELECT * FROM orders WHERE tenant = :namespace"}}`).offers("get", "list", "update", "patch", "delete", "deletecollection")
	r.apply(acme+"/b?fieldManager=test", order("name: b", "")).is(404)
}

func TestOpenAPIDescribesTheKind(t *testing.T) {
	r := newFixture(t, databases.SQLite).serve()
	document, err := openapi3.NewRoot(r.discovery().OpenAPIV3()).GVSpec(schema.GroupVersion{Group: "store.example.com", Version: "v1"})
	require.NoError(t, err)
	kind := document.Components.Schemas["com.example.store.v1.Order"]
	require.NotNil(t, kind)
	assert.Equal(t, "Who pays.", kind.Properties["spec"].Properties["customer"].Description)
	assert.Contains(t, kind.Extensions, "x-kubernetes-group-version-kind")
	assert.Contains(t, document.Paths.Paths, groupVersion+"/namespaces/{namespace}/orders/{name}")

	_, err = r.discovery().OpenAPISchema()
	require.NoError(t, err)
	assert.NotContains(t, r.get("/openapi/v2").is(200).String(), "Who pays.")
}

func TestTablesAndMetadata(t *testing.T) {
	r := newFixture(t, databases.SQLite)
	r.insert("a", "b")
	as := func(kind string) client { return r.with("Accept", "application/json;g=meta.k8s.io;v=v1;as="+kind) }
	r.serve()
	as("Table").get(acme + "/a").has("kind: Table, columnDefinitions: [{name: Name}, {name: Age}]")
	as("PartialObjectMetadata").get(acme + "/a").has("kind: PartialObjectMetadata, metadata: {name: a}").lacks("spec")
	as("PartialObjectMetadataList").get(acme).lists("a", "b").has("kind: PartialObjectMetadataList")

	r.serve(byKey("id"), "resource: {additionalPrinterColumns: [{name: Total, type: integer, jsonPath: .spec.total}, {name: Shipped, type: integer, jsonPath: .status.shipped}]}")
	page := as("Table").get(acme + "?limit=1").has("columnDefinitions: [{name: Name}, {name: Total}, {name: Shipped}], rows: [{cells: [a, 1, null], object: {metadata: {name: a}}}]")
	as("Table").get(acme + "?limit=1" + page.token()).has("rows: [{cells: [b, 1, null]}]")
}

func TestMediaTypes(t *testing.T) {
	const protobuf = "application/vnd.kubernetes.protobuf"
	r := newFixture(t, databases.SQLite).serve()
	created := r.with("Accept", "application/yaml").send(http.MethodPost, acme, "application/yaml", []byte(order("name: a", "spec: {total: 1}")))
	assert.Equal(t, "application/yaml", created.is(201).has("spec: {total: 1}").header.Get("Content-Type"))

	var object map[string]any
	require.NoError(t, direct.Unmarshal(r.with("Accept", "application/cbor").get(acme+"/a").is(200).body, &object))
	object["spec"] = map[string]any{"total": 2}
	body, err := direct.Marshal(object)
	require.NoError(t, err)
	r.send(http.MethodPut, acme+"/a", "application/cbor", body).is(200).has("spec: {total: 2}")

	r.with("Accept", protobuf).get(acme).is(406)
	r.send(http.MethodPost, acme, protobuf, []byte("k8s\x00")).is(415)
	r.send(http.MethodPost, acme, "application/json", []byte("{")).is(400)
	// The namespace controller's client, which prefers protobuf.
	names, err := metadata.NewForConfigOrDie(r.config()).Resource(ordersResource).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.Len(t, names.Items, 1)
	assert.Equal(t, "a", names.Items[0].Name)
	r.with("Accept", protobuf+",application/json").delete(acme).lists("a")
}
