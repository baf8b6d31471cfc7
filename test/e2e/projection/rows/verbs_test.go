package rows_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein/skein/test/internal/databases"
)

func TestTheDynamicClientTakesARowThroughItsLifecycle(t *testing.T) {
	onEach(t, func(t *testing.T, r *fixture) {
		ctx, orders := t.Context(), r.serve().orders().Namespace("acme")
		var draft unstructured.Unstructured
		require.NoError(t, draft.UnmarshalJSON(toJSON(t, order("name: a", "spec: {customer: ann, total: 5}"))))
		created, err := orders.Create(ctx, &draft, metav1.CreateOptions{})
		require.NoError(t, err)
		r.stores("tenant = 'acme' AND customer = 'ann' AND total = 5 AND version = "+created.GetResourceVersion(), "a")
		_, err = orders.Create(ctx, &draft, metav1.CreateOptions{})
		assert.True(t, apierrors.IsAlreadyExists(err), err)

		created.Object["spec"] = map[string]any{"total": int64(6)}
		updated, err := orders.Update(ctx, created, metav1.UpdateOptions{})
		require.NoError(t, err)
		r.stores("customer IS NULL AND total = 6 AND version = "+updated.GetResourceVersion(), "a")
		assert.Equal(t, created.GetUID(), updated.GetUID())
		_, err = orders.Update(ctx, created, metav1.UpdateOptions{})
		assert.True(t, apierrors.IsConflict(err), err)

		list, err := orders.List(ctx, metav1.ListOptions{})
		require.NoError(t, err)
		assert.Equal(t, []unstructured.Unstructured{*updated}, list.Items)
		require.NoError(t, orders.Delete(ctx, "a", metav1.DeleteOptions{}))
		_, err = orders.Get(ctx, "a", metav1.GetOptions{})
		assert.True(t, apierrors.IsNotFound(err), err)
	})
}

func TestReadsNeverCrossNamespaces(t *testing.T) {
	onEach(t, func(_ *testing.T, r *fixture) {
		r.insert("a", "twin", "globex/b", "globex/twin")
		r.serve(`queries: {list: {sql: "SELECT * FROM orders"}, get: {sql: "SELECT * FROM orders WHERE id = :name"}}`)
		r.get(everywhere).lists("a", "twin", "globex/b", "globex/twin").has("apiVersion: store.example.com/v1, kind: OrderList").warns("^$")
		r.get(acme).lists("a", "twin").warns("namespace")
		r.get(acme + "/b").is(404).has("reason: NotFound, details: {name: b, group: store.example.com, kind: orders}")
		r.patch(acme+"/b", "spec: {total: 2}").is(404)
		r.delete(acme + "/b").is(404)
		r.delete(acme).lists("a", "twin")
		r.stores("tenant = 'globex' AND total = 1", "b", "twin")
	})
}

func TestGetFallsBackOnTheListAndRefusesSeveralRows(t *testing.T) {
	onEach(t, func(_ *testing.T, r *fixture) {
		r.insert("a", "twin", "globex/b")
		r.serve(`queries: {get: null, list: {sql: "SELECT * FROM orders UNION ALL SELECT * FROM orders WHERE id = 'twin'"}}`)
		r.get(acme + "/a").is(200).has("kind: Order, metadata: {namespace: acme, name: a}, spec: {customer: ann, total: 1}")
		r.get(acme + "/b").is(404)
		r.get(acme + "/twin").is(500)
	})
}

func TestListVersions(t *testing.T) {
	r := newFixture(t, databases.SQLite).serve()
	r.insert("a")
	version := r.get(acme).lists("a").version()
	r.get(acme + "?resourceVersion=0").lists("a")
	r.get(acme + "?resourceVersionMatch=NotOlderThan&resourceVersion=" + version).lists("a")
	r.get(acme + "?resourceVersionMatch=Exact&resourceVersion=" + version).is(410)

	r.insert("globex/b")
	r.serve(unwatched)
	assert.Equal(t, r.get(acme+"/a").version(), r.get(acme).version(), "the highest among the rows returned")
}

func TestCreate(t *testing.T) {
	onEach(t, func(t *testing.T, r *fixture) {
		r.serve()
		for body, code := range map[string]int{
			order("", ""): 400,
			order("name: a, resourceVersion: '1'", ""):    400,
			order("name: a, namespace: globex", ""):       400,
			"{apiVersion: v1, kind: Pod}":                 400,
			order("name: Not_A_Name", ""):                 422,
			order("name: a, labels: {tier: 'no no'}", ""): 422,
			order("name: a", "spec: {total: -1}"):         422,
			order("name: a", "spec: {total: many}"):       422,
		} {
			assert.Equal(t, code, r.post(acme, body).code, body)
		}
		r.stores("TRUE")

		created := r.post(acme, order("generateName: a-, uid: mine, creationTimestamp: '2001-01-01T00:00:00Z'", "status: {shipped: 2}")).is(201)
		assert.Regexp(t, `^a-\w{5}$`, created.text("metadata.name"))
		assert.NotEqual(t, "mine", created.text("metadata.uid"))
		assert.Greater(t, created.text("metadata.creationTimestamp"), "2020")
		r.stores("shipped = 2", created.text("metadata.name"))
	})
}

func TestUpdate(t *testing.T) {
	onEach(t, func(t *testing.T, r *fixture) {
		r.insert("a")
		stale := r.serve().get(acme + "/a").version()
		r.put(acme+"/absent", order("name: absent", "")).is(404)
		r.put(acme+"/a", order("name: b", "")).is(400)
		r.put(acme+"/a", order("name: a, uid: other", "")).is(422)
		r.put(acme+"/a", order("name: a", "spec: {total: -1}")).is(422)
		assert.Equal(t, stale, r.put(acme+"/a", order("name: a", "spec: {customer: ann, total: 1}")).is(200).version(), "nothing changed")

		r.put(acme+"/a", order("name: a", "spec: {total: 2}")).is(200).has("spec: {total: 2}").lacks("spec.customer")
		r.put(acme+"/a", order("name: a, resourceVersion: '"+stale+"'", "spec: {total: 3}")).is(409).has("reason: Conflict")
		r.stores("total = 2", "a")

		r.serve(unversioned).put(acme+"/a", order("name: a, resourceVersion: '"+stale+"'", "spec: {total: 3}")).is(200)
		r.get(acme + "/a").has("spec: {total: 3}").lacks("metadata.resourceVersion")
	})
}

func TestAWriteThatMatchesNoRow(t *testing.T) {
	onEach(t, func(_ *testing.T, r *fixture) {
		r.insert("a")
		r.serve(`queries: {update: {sql: "UPDATE orders SET total = :total WHERE version = :resourceVersion AND FALSE"},
			delete: {sql: "DELETE FROM orders WHERE version = :resourceVersion AND FALSE"}}`)
		read := "resourceVersion: '" + r.get(acme+"/a").version() + "'"
		r.put(acme+"/a", order("name: a, "+read, "spec: {total: 2}")).is(409)
		r.deleteWith(acme+"/a", "preconditions: {"+read+"}").is(409)

		r.serve(`queries: {update: {sql: "UPDATE orders SET total = :total WHERE id = :name AND :customer <> 'nobody'"}}`)
		r.patch(acme+"/a", "spec: {customer: nobody}").is(404)
		r.patch(acme+"/a", "spec: {customer: bob}").is(200) // It matches, and changes nothing: MySQL tells the two apart only if asked.
	})
}

func TestPatchAndApply(t *testing.T) {
	onEach(t, func(_ *testing.T, r *fixture) {
		const a = acme + "/a?fieldManager=test"
		r.serve().with("User", "editor").apply(a, order("name: a", "")).is(403)
		stale := r.apply(a, order("name: a", "spec: {customer: ann}")).is(201).version()
		r.apply(acme+"/a?fieldManager=other", order("name: a", "spec: {total: 2}")).is(200).has("spec: {customer: ann, total: 2}")
		r.apply(a, order("name: a", "spec: {total: 3}")).is(200).has("spec: {total: 3}")
		r.patch(a, "spec: {customer: null}").is(200).lacks("spec.customer")
		r.write(http.MethodPatch, a, "json-patch+json", "[{op: test, path: /spec/total, value: 3}, {op: replace, path: /spec/total, value: 4}]").is(200)

		r.write(http.MethodPatch, a, "json-patch+json", "[{op: test, path: /spec/total, value: 3}]").is(422)
		r.write(http.MethodPatch, a, "strategic-merge-patch+json", "{spec: {total: 5}}").is(415)
		r.patch(a, "metadata: {resourceVersion: '"+stale+"'}, spec: {total: 5}").is(409)
		r.patch(a, "spec: {total: -1}").is(422)
		r.patch(acme+"/absent", "spec: {total: 5}").is(404)
		r.stores("customer IS NULL AND total = 4", "a")
	})
}

func TestDelete(t *testing.T) {
	onEach(t, func(_ *testing.T, r *fixture) {
		r.insert("a", "b")
		a := r.serve().get(acme + "/a")
		r.deleteWith(acme+"/a", "preconditions: {uid: other}").is(409)
		r.deleteWith(acme+"/a", "preconditions: {resourceVersion: '0'}").is(409)
		r.deleteWith(acme+"/a", "preconditions: {uid: "+a.text("metadata.uid")+", resourceVersion: '"+a.version()+"'}").
			is(200).has("kind: Order, metadata: {name: a}, spec: {total: 1}")
		r.delete(acme + "/a").is(404)

		r.serve(`queries: {get: null, list: {sql: "SELECT * FROM orders WHERE note IS NULL"}, delete: {sql: "UPDATE orders SET note = 'gone' WHERE id = :name"}}`)
		r.delete(acme + "/b").is(200)
		r.get(acme + "/b").is(404)
		r.stores("note = 'gone'", "b")
	})
}

func TestDeleteCollection(t *testing.T) {
	onEach(t, func(_ *testing.T, r *fixture) {
		r.insert("a", "b", "c", "d", "kept", "globex/other")
		r.change("a", "tier = 'gold'")
		r.change("kept", `finalizers = '["example.com/hold"]'`)
		r.serve("dataSource: {maxConcurrentQueries: 1}")
		r.delete(acme + "?labelSelector=tier=gold").lists("a")
		r.delete(acme + "?fieldSelector=metadata.name=b").lists("b")
		r.delete(acme).lists("c", "d", "kept")
		r.stores("TRUE", "kept", "other")
		r.stores("deleted IS NOT NULL", "kept")
	})
}

func TestDryRunValidatesAndWritesNothing(t *testing.T) {
	r := newFixture(t, databases.SQLite).serve()
	r.insert("a", "held")
	r.change("held", `finalizers = '["example.com/hold"]'`)
	before := r.column("SELECT version FROM orders ORDER BY id")
	r.post(acme+"?dryRun=All", order("name: b", "spec: {total: 2}")).is(201).has("spec: {total: 2}")
	r.post(acme+"?dryRun=All", order("name: b", "spec: {total: -1}")).is(422)
	r.apply(acme+"/b?dryRun=All&fieldManager=test", order("name: b", "")).is(201)
	r.put(acme+"/a?dryRun=All", order("name: a", "spec: {total: 2}")).is(200).has("spec: {total: 2}")
	r.patch(acme+"/a?dryRun=All", "spec: {total: 2}").is(200).has("spec: {total: 2}")
	r.delete(acme + "/a?dryRun=All").is(200)
	r.deleteWith(acme+"/a", "dryRun: [All], propagationPolicy: Foreground").is(200)
	r.delete(acme+"?dryRun=All").lists("a", "held")
	assert.Equal(t, before, r.column("SELECT version FROM orders ORDER BY id"))
}

func TestAWriteAnswersFromItsReturningRow(t *testing.T) {
	onEach(t, func(_ *testing.T, r *fixture) {
		const returning = " RETURNING tenant, id, version, created, deleted, 'returned' AS customer, total, shipped, tier, labels, note, annotations, finalizers, owners"
		r.serve(`queries: {
			create: {sql: "INSERT INTO orders (tenant, id, version) VALUES (:namespace, :name, next_version())` + returning + `"},
			update: {sql: "UPDATE orders SET total = :total WHERE id = :name AND total IS NULL` + returning + `"}}`)
		r.post(acme, order("name: a", "")).is(201).has("spec: {customer: returned}")
		r.patch(acme+"/a", "spec: {total: 2}").is(200).has("spec: {customer: returned, total: 2}")
		r.patch(acme+"/a", "spec: {total: 3}").is(404)
		r.stores("total = 2", "a")
	}, databases.Postgres, databases.SQLite)
}

func TestAnApplyThatCreatesIgnoresItsVersion(t *testing.T) {
	onEach(t, func(_ *testing.T, r *fixture) {
		const a = acme + "/a?fieldManager=test"
		r.serve().apply(a, order("name: a, resourceVersion: '999'", "spec: {total: 1}")).is(201)
		r.apply(a, order("name: a, resourceVersion: '999'", "spec: {total: 2}")).is(409)
		r.stores("total = 1", "a")
	})
}
