package rows_test

import (
	"database/sql"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skein/skein/internal/testenv"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/databases"
)

// begin runs statements in a transaction that the test ends.
func (r *fixture) begin(statements string) *sql.Tx {
	tx, err := r.db.BeginTx(r.t.Context(), nil)
	require.NoError(r.t, err)
	_, err = tx.ExecContext(r.t.Context(), statements)
	require.NoError(r.t, err)
	return tx
}

// behindProxy makes the next controller reach the database through a proxy that the test controls.
func (r *fixture) behindProxy() (network *testenv.Proxy) {
	r.dsns["db"], network = r.db.Proxy(r.t)
	return network
}

func TestConstraintsGiveTheirStatusAndUndoTheTransaction(t *testing.T) {
	onEach(t, func(t *testing.T, r *fixture) {
		r.sql(`CREATE TABLE customers (name VARCHAR(20) PRIMARY KEY); INSERT INTO customers VALUES ('ann');
			CREATE TABLE invoices (customer VARCHAR(20) NOT NULL, total BIGINT UNIQUE CHECK (total < 100), FOREIGN KEY (customer) REFERENCES customers (name))`)
		r.serve(`queries: {create: {sql: null, statements: [
			"INSERT INTO orders (tenant, id, version) VALUES (:namespace, :name, next_version())",
			"INSERT INTO invoices VALUES (:customer, :total)",
			"UPDATE orders SET total = (SELECT COUNT(*) FROM invoices) WHERE id = :name"]},
			delete: {sql: null, statements: ["DELETE FROM orders WHERE id = :name", "DELETE FROM customers"]}}`)
		r.post(acme, order("name: a", "spec: {customer: ann, total: 7}")).is(201).has("spec: {total: 1}")
		r.post(acme, order("name: b", "spec: {customer: ann, total: 7}")).is(409).has("reason: AlreadyExists")
		r.post(acme, order("name: b", "spec: {customer: bob}")).is(409).has("reason: Conflict")
		r.post(acme, order("name: b", "spec: {total: 8}")).is(422).has("reason: Invalid")
		r.post(acme, order("name: b", "spec: {customer: ann, total: 100}")).is(422).has("reason: Invalid")
		r.delete(acme + "/a").is(409).has("reason: Conflict")
		r.stores("TRUE", "a")

		r.sql("DROP TABLE invoices")
		r.post(acme, order("name: b", "")).is(500)
		for result, count := range map[string]int{"success": 1, "conflict": 2, "invalid": 2, "error": 1} {
			assert.EqualValues(t, count, r.metric("query_duration_seconds", "verb=create", "result="+result), result)
		}
	})
}

func TestASerializationFailure(t *testing.T) {
	onEach(t, func(_ *testing.T, r *fixture) {
		r.insert("a")
		r.sql(r.dialect(
			"CREATE FUNCTION contend() RETURNS INT LANGUAGE plpgsql AS 'BEGIN RAISE serialization_failure; END'",
			"CREATE FUNCTION contend() RETURNS INT NO SQL BEGIN SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213; RETURN 0; END", ""))
		r.serve(unwatched, `queries: {list: {sql: "SELECT * FROM orders WHERE total = contend()"}, update: {sql: "UPDATE orders SET total = :total + contend()"}}`)
		r.get(acme).is(503).retryAfter("")
		r.put(acme+"/a", order("name: a", "spec: {total: 2}")).is(409)
	}, networked...)
}

func TestASlowQueryTimesOutAndIsNotToBeRepeated(t *testing.T) {
	onEach(t, func(t *testing.T, r *fixture) {
		r.insert("a")
		slow := r.dialect("pg_sleep(60) IS NULL", "SLEEP(60)", "(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT MAX(i) FROM n)")
		r.serve(unwatched, `dataSource: {maxOpenConns: 1}, queries: {list: {sql: "SELECT * FROM orders WHERE `+slow+`", timeout: 50ms}}`)
		r.get(acme).is(504).retryAfter("")
		assert.EqualValues(t, 1, r.metric("query_duration_seconds", "verb=list", "result=timeout"))
		r.get(acme + "/a").is(200)
	})
}

func TestAResultIsNeverTruncated(t *testing.T) {
	onEach(t, func(_ *testing.T, r *fixture) {
		r.insert("a", "b", "globex/c")
		r.serve("queries: {list: {maxRows: 2, maxBytes: 4Ki}}")
		r.get(acme).lists("a", "b")
		r.get(everywhere).is(500).says("maxRows")
		r.change("a", "note = '"+strings.Repeat("x", 5000)+"'")
		r.get(acme).is(500).says("maxBytes")
	})
}

func TestQueriesBeyondTheCapAreShed(t *testing.T) {
	r := newFixture(t, databases.Postgres).serve(unwatched, "dataSource: {maxConcurrentQueries: 1}")
	lock := r.begin("LOCK TABLE orders")
	replies := make(chan reply, 2)
	for _, path := range []string{acme, globex} {
		go func() { replies <- r.get(path) }()
	}
	await.Value(t, replies).is(429).retryAfter("1")
	require.NoError(t, lock.Rollback())
	await.Value(t, replies).is(200)
	assert.EqualValues(t, 1, r.metric("query_shed_total"))
}

func TestAnOutageGives503AndEndsByItself(t *testing.T) {
	onEach(t, func(t *testing.T, r *fixture) {
		network := r.behindProxy()
		network.Set(testenv.Cut)
		r.serve().get(acme).is(503).retryAfter("1")
		r.get(groupVersion).is(200)
		network.Set(testenv.Open)
		r.insert("a", "b")
		events := r.watch(acme + "?")
		events.sees("ADDED a", "ADDED b")

		for _, outage := range []testenv.ProxyMode{testenv.Cut, testenv.Reset} {
			network.Set(outage)
			for _, refused := range []reply{r.get(acme), r.get(acme + "/a"), r.post(acme, order("name: c", "")), r.patch(acme+"/a", ""), r.delete(acme + "/a")} {
				assert.NotContains(t, refused.is(503).retryAfter("1").String(), r.db.Password)
			}
		}
		r.awaitMore("watch_poll_errors_total")
		r.remove("b")
		network.Set(testenv.Open)
		r.get(acme).lists("a")
		events.sees("DELETED b")
	}, networked...)
}

func TestAHungDatabaseTimesOut(t *testing.T) {
	onEach(t, func(_ *testing.T, r *fixture) {
		network := r.behindProxy()
		r.serve(unwatched, "queries: {list: {timeout: 200ms}}")
		network.Set(testenv.Hung)
		r.get(acme).is(504).retryAfter("")
		network.Set(testenv.Open)
		r.eventually(func(c client) { c.get(acme).lists() })
	}, networked...)
}

func TestABadDSNIsNotEchoed(t *testing.T) {
	onEach(t, func(t *testing.T, r *fixture) {
		r.options.Static = append(r.options.Static, r.projection())
		// The fixture looks for the password in the logs.
		for _, dsn := range []string{r.db.DSNWith(r.db.Password + "x"), r.db.DSN + r.dialect("&sslmode=", "?tls=", "") + r.db.Password, r.db.Password} {
			r.dsns["db"] = dsn
			r.start()
			assert.NotContains(t, r.get(acme).is(503).String(), r.db.Password)
			if err := r.controller.AllServing(nil); err != nil {
				assert.NotContains(t, err.Error(), r.db.Password)
			}
		}
	}, networked...)
}
