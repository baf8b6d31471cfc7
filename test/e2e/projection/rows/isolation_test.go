package rows_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skein/skein/pkg/projection"
	"github.com/skein/skein/test/internal/databases"
)

// dump returns every order with all that these tests write.
func (r *fixture) dump() []string {
	return r.column("SELECT CONCAT(tenant, '/', id, ' ', version, ' ', total, ' ', COALESCE(CONCAT('', deleted), '')) FROM orders ORDER BY tenant, id")
}

func writesWhere(condition string) string {
	return strings.ReplaceAll(`queries: {
		update: {sql: "UPDATE orders SET version = next_version(), total = :total WHERE $condition"},
		markDeleted: {sql: "UPDATE orders SET version = next_version(), deleted = CURRENT_TIMESTAMP WHERE $condition"},
		delete: {sql: "DELETE FROM orders WHERE $condition"}}`, "$condition", condition)
}

func TestAWriteChangesNoOtherObject(t *testing.T) {
	onEach(t, func(t *testing.T, r *fixture) {
		r.insert("a", "held", "globex/a", "globex/held")
		r.change("held", `finalizers = '["example.com/hold"]'`)
		r.sql("UPDATE orders SET customer = 'bob' WHERE tenant = 'globex'")
		before := r.dump()
		for _, condition := range []string{
			"id = :name",
			"tenant = :namespace",
			"tenant = :namespace OR id = :name",
			"(tenant = :namespace OR id = :name) AND total > 0",
			"tenant != :namespace AND id = :name",
			"id = :name AND customer = 'bob'", // One row matches, and it is another's.
		} {
			r.serve(unwatched, writesWhere(condition))
			r.patch(acme+"/a", "spec: {total: 2}").is(500).says("rolled back.*:namespace")
			r.delete(acme + "/a").is(500).says("rolled back")
			r.delete(acme + "/held").is(500).says("rolled back")
			assert.Equal(t, before, r.dump(), condition)
		}

		r.serve(unwatched, `queries: {
			update: {sql: "UPDATE orders SET version = next_version(), tenant = COALESCE(tenant, :namespace), total = :total WHERE id = :name"},
			delete: {sql: null, statements: ["DELETE FROM orders WHERE id = :name", "INSERT INTO tombstones (tenant, id) VALUES (:namespace, :name)"]}}`)
		r.patch(acme+"/a", "spec: {total: 2}").is(500).says("rolled back")
		r.delete(acme + "/a").is(500).says("rolled back")
		assert.Equal(t, before, r.dump())

		t.Log("where names are unique, SQL without the namespace works")
		r.insert("unique")
		r.serve(unwatched, writesWhere("id = :name"))
		r.patch(acme+"/unique", "spec: {total: 2}").is(200).has("spec: {total: 2}")
		r.delete(acme + "/unique").is(200)
		assert.Equal(t, before, r.dump())
	})
}

func TestACreateOverwritesNoRow(t *testing.T) {
	onEach(t, func(t *testing.T, r *fixture) {
		r.insert("a", "globex/b")
		r.sql("CREATE UNIQUE INDEX names ON orders (id)")
		before := r.dump()
		r.serve(unwatched, `queries: {create: {sql: "INSERT INTO orders (tenant, id, version, total) VALUES (:namespace, :name, next_version(), :total) `+
			r.dialect("ON CONFLICT (id) DO", "ON DUPLICATE KEY", "ON CONFLICT (id) DO")+" UPDATE "+r.dialect("SET", "", "SET")+` total = 9"}}`)
		r.post(acme, order("name: a", "spec: {total: 2}")).is(409).has("reason: AlreadyExists")
		r.post(acme, order("name: b", "spec: {total: 2}")).is(500).says("rolled back")
		assert.Equal(t, before, r.dump())
		r.post(acme, order("name: c", "spec: {total: 2}")).is(201)

		r.serve(unwatched, `queries: {create: {sql: "INSERT INTO orders (tenant, id, version) VALUES ('globex', :name, next_version())"}}`)
		r.post(acme, order("name: d", "")).is(500).says("rolled back")
		r.stores("id = 'd'")
	})
}

func TestAnUpsertTakesOverNoRow(t *testing.T) {
	onEach(t, func(t *testing.T, r *fixture) {
		r.insert("globex/b", "globex/c", "gone")
		r.change("gone", "shipped = 1")
		r.sql("UPDATE orders SET customer = id; CREATE UNIQUE INDEX names ON orders (id); CREATE UNIQUE INDEX customers ON orders (customer)")
		const into = " INTO orders (tenant, id, version, customer) VALUES (:namespace, :name, next_version(), :customer) "
		upsert := func(key, assignments string) string {
			standard := "ON CONFLICT (" + key + ") DO UPDATE SET "
			return "INSERT" + into + r.dialect(standard, "ON DUPLICATE KEY UPDATE ", standard) + assignments
		}
		serve := func(create, namespaces string) {
			r.serve(unwatched, `queries: {get: null, create: {sql: "`+create+`"}, list: {sql: "SELECT * FROM orders WHERE shipped IS NULL AND (`+namespaces+`)"}}`)
		}
		for _, namespaces := range []string{"tenant = :namespace OR :namespace IS NULL", "tenant = :namespace"} {
			before := r.dump()
			moving := upsert("id", "tenant = :namespace")
			for create, name := range map[string]string{
				moving: "b",
				upsert("customer", "tenant = :namespace, id = :name"):                                    "c2",
				r.dialect(moving+" RETURNING *", "REPLACE"+into, "INSERT OR REPLACE"+into+"RETURNING *"): "b",
			} {
				serve(create, namespaces)
				r.post(acme, order("name: "+name, "spec: {customer: "+name[:1]+"}")).is(500).says("took over.*rolled back")
				assert.Equal(t, before, r.dump(), create)
				r.post(acme, order("name: free", "")).is(201)
				r.remove("free")
			}

			t.Log("it may restore the object's own row")
			serve(upsert("id", "shipped = NULL"), namespaces)
			r.post(acme, order("name: gone", "")).is(201)
			r.change("gone", "shipped = 1")
		}
	})
}

func TestAWriteThatCannotBeCheckedNeedsTheNamespace(t *testing.T) {
	r := newFixture(t, databases.SQLite)
	const own = `"DELETE FROM orders WHERE tenant = :namespace AND id = :name"`
	validate := func(query string) error {
		_, err := projection.Validate(t.Context(), new(r.projection("queries: {delete: {sql: null, "+query+"}}")))
		return err
	}
	assert.ErrorContains(t, validate(`statements: ["DELETE FROM tombstones WHERE id = :name", `+own+`]`), "spec.queries.delete.statements[0]")
	assert.ErrorContains(t, validate(`statements: ["SELECT delete_order(:name)"]`), ":namespace")
	assert.NoError(t, validate(`statements: ["SELECT delete_order(:tenant, :id)"]`))

	t.Log("an object may have many rows")
	r.insert("a")
	r.sql("INSERT INTO tombstones (tenant, id) VALUES ('acme', 'a'), ('acme', 'a'), ('globex', 'a')")
	r.serve(`queries: {delete: {sql: null, statements: [` + own + `, "DELETE FROM tombstones WHERE tenant = :tenant AND id = :id"]}}`)
	r.delete(acme + "/a").is(200)
	assert.Equal(t, []string{"globex"}, r.column("SELECT tenant FROM tombstones"))
}
