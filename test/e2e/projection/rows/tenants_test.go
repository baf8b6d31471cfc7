package rows_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skein/skein/test/internal/databases"
)

func TestSQLThatForgetsTheNamespaceShowsNothingOfAnother(t *testing.T) {
	r := newFixture(t, databases.SQLite)
	r.insert("a", "b", "globex/a", "globex/c")
	r.serve(unwatched, `cacheTTL: 1h, queries: {get: null, list: {sql: "SELECT * FROM orders WHERE id > :after OR :after IS NULL ORDER BY id, tenant LIMIT :limit"},
		update: {sql: "UPDATE orders SET version = next_version(), total = :total WHERE id = :name RETURNING *"}}`)

	r.get(globex).lists("globex/a", "globex/c")
	r.get(globex + "/page%20of%200").is(404)
	r.get(globex + "?limit=3").is(500).says("filter by :namespace")
	assert.NotContains(t, r.patch(acme+"/a", "spec: {total: 2}").is(500).says("another namespace").String(), "globex")
	r.stores("total = 2")
}

func TestCreateThatInsertsNothing(t *testing.T) {
	r := newFixture(t, databases.SQLite)
	r.insert("a")
	r.serve(`queries: {create: {sql: "INSERT INTO orders (tenant, id, version) SELECT :namespace, :name, 1 WHERE FALSE"}}`)
	r.post(acme, order("name: a", "")).is(409).has("reason: AlreadyExists")
	r.post(acme, order("name: b", "")).is(404).says("spec.queries.create matched no row")
}
