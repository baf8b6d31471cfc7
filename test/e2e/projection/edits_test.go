package projection_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/internal/kube/apply"
	"github.com/skein/skein/internal/testenv"
	"github.com/skein/skein/test/internal/await"
)

const (
	held       = "False ServingPreviousConfiguration: .*"
	changeUIDs = "mapping: {creationTimestamp: null}"
)

func (r *fixture) firstUID() string {
	first, err := r.orders(r.admin).Get(r.Context(), "first", metav1.GetOptions{})
	require.NoError(r, err)
	return string(first.GetUID())
}

func TestAnEditThatWouldLoseTheObjectsIsHeld(t *testing.T) {
	r := newParallelFixture(t)
	r.sql("ALTER TABLE orders ADD uid text; INSERT INTO orders (tenant, id) VALUES ('$ns', 'second')")
	network := r.connectByProxy()
	p := r.serveOrders()
	uid, events := r.firstUID(), r.watch(r.orders(r.admin))
	for edit, cause := range map[string]string{
		"resource: {kind: Ordre}":         "group and kind",
		"resource: {group: typo.$group}":  "group and kind",
		changeUIDs:                        "first another UID",
		"mapping: {uid: id}":              "first another UID",
		"mapping: {name: customer}":       "none of the present objects",
		"mapping: {generation: customer}": "unmappable",
		`queries: {list: {sql: "SELECT * FROM orders WHERE customer = 'aba'"}}`:                  "queries.list.*none of the present objects",
		`queries: {get: {sql: "SELECT * FROM orders WHERE tenant = :name AND id = :namespace"}}`: "queries.get would not find first",
		`watch: {query: {sql: "SELECT * FROM orders WHERE version > :since ORDER BY version"}}`:  "watch.query.*none of the present objects",
	} {
		p.edit(edit).await("Ready", held+cause+".*kubectl replace --force")
		assert.Equal(t, uid, r.firstUID(), edit)
	}
	r.sql("UPDATE orders SET customer = 'bob' WHERE id = 'first'")
	assert.Equal(t, "MODIFIED first bob", await.Value(t, events))

	t.Log("an outage lets none through")
	network.Set(testenv.Cut)
	p.edit(changeUIDs).await("Ready", held+"cannot be compared")
	network.Set(testenv.Open)
	p.await("Ready", held+"another UID")

	t.Log("an edit that keeps the UIDs, or leaves out some rows, needs no step")
	r.sql("UPDATE orders SET uid = '" + uid + "' WHERE id = 'first'")
	p.edit("mapping: {uid: uid}", `queries: {list: {sql: "SELECT * FROM orders WHERE id = 'first'"}}`).await("Ready", "True Serving")
	assert.Equal(t, uid, r.firstUID())

	t.Log("a projection that is made anew is taken as it is")
	p.delete()
	r.serveOrders(changeUIDs)
	assert.NotEqual(t, uid, r.firstUID())
}

func TestAnEditOfUIDsIsHeldWhenTheRowsCannotBeListed(t *testing.T) {
	r := newParallelFixture(t)
	const perNamespace = "queries: {list: {sql: 'SELECT * FROM orders WHERE tenant = :namespace'}}"
	p := r.serveOrders(perNamespace)
	p.edit(perNamespace, changeUIDs).await("Ready", held+"other UIDs")
	p.edit(perNamespace, "resource: {kind: Ordre}").await("Ready", held+"group and kind")
}

// It is not parallel, since it restarts the server.
func TestTheLastValidSpecOutlastsARestart(t *testing.T) {
	invalid, unreadable, holding, borrowing := newFixture(t), newFixture(t), newFixture(t), newFixture(t)
	projections, uids := map[*fixture]projection{}, map[*fixture]string{}
	for r, edit := range map[*fixture]string{invalid: "queries: {get: {sql: SELEKT 1}}", unreadable: "cacheTTL: soon", holding: changeUIDs} {
		projections[r] = r.serveOrders().edit(edit).await("Ready", held)
	}
	lent := borrowing.applyWithCleanup(crd("crd.$group", "{type: object, x-kubernetes-preserve-unknown-fields: true}"))
	projections[borrowing] = borrowing.serveOrders("resource: {schema: null, schemaFrom: {name: orders.crd.$group}}")
	borrowing.delete(lent)
	projections[borrowing].await("Ready", held)
	for r := range projections {
		uids[r] = r.firstUID()
	}

	require.NoError(t, shared.stop())
	require.NoError(t, shared.start())
	for r, p := range projections {
		r.awaitAnswer(r.admin, ordersPath+"/first", "200 .*"+uids[r])
		p.await("Ready", held)
		stored := fmt.Sprint(p.Object["status"])
		assert.Contains(t, stored, "SELECT")
		assert.NotContains(t, stored, r.db.Password)
	}

	t.Log("the previous version follows its Secret")
	r := unreadable
	r.storeDSN(r.db.DSN + "&application_name=rotated")
	r.awaitRows(pools, "rotated")
	r.apply(secret(home, "", r.db.DSN))
	r.awaitAnswer(r.admin, ordersPath, "503")
	r.storeDSN(r.db.DSN)
	r.awaitAnswer(r.admin, ordersPath+"/first", "200 .*"+uids[r])
}

func TestAnApplyForAnAbsentObjectOnlyCreates(t *testing.T) {
	versioned, unversioned := newParallelFixture(t), newFixture(t)
	versioned.serveOrders()
	versioned.answers(ordersPath+"/first", `200 .*"resourceVersion":"1"`)
	unversioned.serveOrders("mapping: {resourceVersion: null}",
		"queries: {update: {sql: 'UPDATE orders SET customer = :customer WHERE tenant = :namespace AND id = :name'}}")
	applier := apply.ServerSide{Client: fleet.Hub.Client(), FieldManager: "test"}
	create := func(r *fixture, document string) error {
		_, err := applier.Apply(t.Context(), r.read(document), apply.Absent())
		return err
	}
	for _, r := range []*fixture{versioned, unversioned} {
		await.That(t, func(c *assert.CollectT) { assert.NoError(c, create(r, order("new", "customer: bob"))) })
		err := create(r, order("first", "customer: eve"))
		assert.True(t, apierrors.IsConflict(err), err)
		r.awaitRows("SELECT customer FROM orders", "ada", "bob")
	}
	const configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $ns, name: a}, data: {key: %s}}"
	require.NoError(t, create(versioned, fmt.Sprintf(configMap, "first")))
	err := create(versioned, fmt.Sprintf(configMap, "second"))
	assert.True(t, apierrors.IsConflict(err), err)
}
