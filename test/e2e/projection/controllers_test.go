package projection_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein/skein/internal/testenv"
	"github.com/skein/skein/test/internal/controllermanager"
)

const (
	deleteWithNamespace = "namespaceDeletionPolicy: Delete"
	unpagedList         = `queries: {list: {sql: "SELECT * FROM orders WHERE tenant = :namespace OR :namespace IS NULL"}}`
	countOrders         = "SELECT count(*) FROM orders"
)

func (r *fixture) addOrders(count int) {
	r.sql(fmt.Sprintf("INSERT INTO orders (tenant, id) SELECT '$ns', 'order-' || n FROM generate_series(1, %d) AS n", count))
}

func (r *fixture) deleteNamespace() { r.delete(r.read(ownNamespace)) }

func (r *fixture) awaitNamespaceGone() {
	r.Helper()
	r.awaitGone(r.read(ownNamespace))
}

// configMapOf returns a new ConfigMap that an order owns.
func (r *fixture) configMapOf(name string) *unstructured.Unstructured {
	owner, err := r.orders(r.admin).Get(r.Context(), name, metav1.GetOptions{})
	require.NoError(r, err)
	return r.apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $ns, name: %[1]s,
		ownerReferences: [{apiVersion: $group/v1, kind: Order, name: %[1]s, uid: %[2]q}]}}`, name, owner.GetUID()))
}

// The controllers work on every group, and one that is down blocks them, so this test has the cluster to itself.
func TestClusterControllersDeleteOnlyTheRowsThatAskForIt(t *testing.T) {
	few, many, down, withdrawn, owned := newFixture(t), newFixture(t), newFixture(t), newFixture(t), newFixture(t)
	few.serveOrders()
	many.serveOrders(unpagedList, "watch: {disabled: true}")
	many.addOrders(5000)
	network := down.connectByProxy()
	down.serveOrders()
	network.Set(testenv.Cut)
	unserved := withdrawn.serveOrders()
	withdrawn.apply(secret(home, "", withdrawn.db.DSN))
	unserved.await("Ready", "False")

	paged, unpaged, waiting := newFixture(t), newFixture(t), newFixture(t)
	paged.serveOrders(deleteWithNamespace, "queries: {list: {maxRows: 10}}")
	unpaged.serveOrders(deleteWithNamespace, unpagedList, "queries: {list: {maxRows: 10}}")
	for _, r := range []*fixture{paged, unpaged} {
		r.addOrders(45)
		r.sql("INSERT INTO orders (tenant, id) VALUES ('other', 'first'), ('$ns', 'Unmappable')")
	}
	paged.sql(`UPDATE orders SET finalizers = '["example.com/hold"]' WHERE id LIKE 'order-1%'`)
	waitingNetwork := waiting.connectByProxy()
	waiting.serveOrders(deleteWithNamespace)

	ownedProjection := owned.serveOrders()
	owner := owned.apply("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $ns, name: owner}}")
	owned.sql(fmt.Sprintf(`INSERT INTO orders (tenant, id, owners)
		VALUES ('$ns', 'owned', '[{"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": %q}]')`, owner.GetUID()))
	owned.sql("INSERT INTO orders (tenant, id) VALUES ('$ns', 'second'), ('$ns', 'third')")
	kept, ofSecond, ofThird := owned.configMapOf("first"), owned.configMapOf("second"), owned.configMapOf("third")
	owned.kubectl().await("first", "get orders.$group")

	for _, r := range []*fixture{few, many, down, withdrawn, paged, unpaged} {
		r.deleteNamespace()
	}
	controllers := controllermanager.Start(t, fleet.Hub.Config(), "namespace-controller", "garbage-collector-controller")

	t.Log("by default the namespace finishes, and the rows stay")
	for r, rows := range map[*fixture]string{few: "1", many: "5001", down: "1", withdrawn: "1"} {
		r.awaitNamespaceGone()
		r.awaitRows(countOrders, rows)
	}
	network.Set(testenv.Open) // The garbage collector waits for every list.
	few.answers(ordersPath, "200 .*ada")
	few.kubectl().await("deleted", "delete orders.$group --all")
	few.awaitRows(countOrders, "0")

	t.Log("a projection that asks for it loses them, however many, after their finalizers")
	paged.awaitRows(countOrders+" WHERE deleted_at IS NOT NULL", "11")
	paged.awaitAnswer(paged.admin, "/api/v1/namespaces/$ns", "200 .*example.com/hold")
	paged.sql("DELETE FROM orders WHERE deleted_at IS NOT NULL")
	for _, r := range []*fixture{paged, unpaged} {
		r.awaitNamespaceGone()
		r.awaitRows("SELECT tenant || '/' || id FROM orders", "other/first", "$ns/Unmappable")
	}

	t.Log("and its namespace waits for the database")
	waitingNetwork.Set(testenv.Cut)
	waiting.deleteNamespace()
	waiting.awaitAnswer(waiting.admin, "/api/v1/namespaces/$ns", "200 .*ContentDeletionFailed")
	waitingNetwork.Set(testenv.Open)
	waiting.awaitNamespaceGone()
	waiting.awaitRows(countOrders, "0")

	t.Log("a row goes with its owner")
	owned.delete(owner)
	owned.awaitRows("SELECT id FROM orders", "first", "second", "third")

	t.Log("a row that has become unmappable keeps what it owns when the garbage collector lists again")
	owned.sql(`UPDATE orders SET labels = '{"a": "not a label"}' WHERE id = 'first'`)
	ownedProjection.edit(labelled("edited")).await("Ready", "True Serving")
	owned.sql("DELETE FROM orders WHERE id = 'second'")
	owned.awaitGone(ofSecond)
	owned.sql("DELETE FROM orders WHERE id = 'third'")
	owned.awaitGone(ofThird)
	require.NoError(t, owned.refresh(kept))
	controllers.Kill()
}
