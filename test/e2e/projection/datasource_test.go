package projection_test

import (
	"crypto/rand"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skein/skein/internal/testenv"
	"github.com/skein/skein/test/internal/await"
)

// pools finds the open connections by the application_name in their DSN.
const pools = "SELECT DISTINCT application_name FROM pg_stat_activity WHERE datname = current_database() AND application_name <> ''"

func (r *fixture) storeDSN(dsn string) {
	r.Helper()
	r.apply(secret(home, optIn, dsn))
}

// connectByProxy returns the network between the server and the database.
func (r *fixture) connectByProxy() *testenv.Proxy {
	dsn, network := r.db.Proxy(r)
	r.storeDSN(dsn)
	return network
}

func TestMissingTableIsRetried(t *testing.T) {
	r := newParallelFixture(t)
	r.sql("ALTER TABLE orders RENAME TO later")
	p := r.project("orders").await("Ready", `False CompilationFailed: .*"orders" does not exist`)

	r.sql("ALTER TABLE later RENAME TO orders")
	p.await("Ready", "True Serving").awaitEvents("Warning CompilationFailed", "Normal Serving")
	r.awaitAnswer(r.admin, ordersPath, "200 .*ada")
}

func TestOutageGives503AndEndsByItself(t *testing.T) {
	r := newParallelFixture(t)
	network := r.connectByProxy()
	p := r.serveOrders()
	events := r.watch(r.orders(r.admin))

	network.Set(testenv.Cut)
	r.answers(ordersPath, "503")
	p.await("DataSourceConnected", "False Unreachable").await("Ready", "True Serving")
	late := r.project("invoices", as("invoices")).await("DataSourceConnected", "False Unreachable").await("Ready", "True Serving")
	p.keepsSecret(r.db.Password)
	r.sql("UPDATE orders SET customer = 'bob'")

	network.Set(testenv.Open)
	assert.Equal(t, "MODIFIED first bob", await.Value(t, events), "an outage neither ends a watch nor deletes its objects")
	r.awaitAnswer(r.admin, "/apis/$group/v1/invoices", "200 .*bob")
	p.await("DataSourceConnected", "True Connected")
	late.await("DataSourceConnected", "True Connected")
}

func TestRotatedPasswordTakesOverAndUnusedPoolsClose(t *testing.T) {
	r := newParallelFixture(t)
	// The test's one connection outlasts the password that opened it.
	r.db.SetMaxOpenConns(1)
	old, next := r.db.Password, rand.Text()
	r.storeDSN(r.db.DSN + "&application_name=old")
	orders, invoices := r.serveOrders(), r.project("invoices", as("invoices")).await("Ready", "True")
	r.awaitRows(pools, "old")

	// The Secret has the new password before the database does.
	r.storeDSN(r.db.DSNWith(next) + "&application_name=next")
	orders.await("Ready", "False ServingPreviousConfiguration: .*password").keepsSecret(next)
	r.answers(ordersPath, "200")
	r.db.SetPassword(t, next)
	orders.await("Ready", "True Serving").keepsSecret(old)
	r.answers(ordersPath, "200")
	r.awaitRows(pools, "next")

	orders.delete()
	r.awaitAnswer(r.admin, ordersPath, "404")
	r.answers("/apis/$group/v1/invoices", "200 .*ada")
	invoices.delete()
	r.awaitRows(pools)
}

func TestSecretMustAllowProjections(t *testing.T) {
	r := newParallelFixture(t)
	r.apply(secret("$ns", optIn, r.db.DSN), secret(home, "", r.db.DSN))
	p := r.project("orders", "dataSource: {secretRef: {namespace: $ns}}").await("Ready", "False CompilationFailed: .*secretRef.*namespace")
	p.edit("dataSource: {secretRef: {name: absent}}").await("Ready", "False CompilationFailed: .*secretRef.*absent")
	p.edit().await("Ready", "False CompilationFailed: .*crisp.kubecrisp.io/allow-projection")

	// pgx quotes a DSN that it cannot parse.
	r.storeDSN(r.db.DSN + "&connect_timeout=soon")
	p.await("Ready", "False CompilationFailed: .*DSN").keepsSecret(r.db.Password)
	p.edit("dataSource: {dsnKey: url}").await("Ready", "False CompilationFailed: .*url")

	r.storeDSN(r.db.DSN)
	p.edit().await("Ready", "True Serving")
}

func TestAccessEndsWithTheSecret(t *testing.T) {
	r := newParallelFixture(t)
	dsn := r.db.DSN + "&application_name=served"
	r.storeDSN(dsn)
	p := r.serveOrders()
	unlabel := func() { r.apply(secret(home, "", dsn)) }
	for _, test := range []struct {
		edit     string
		withdraw func()
		cause    string
	}{
		{"", unlabel, "allow-projection"},
		{"", func() { r.delete(r.read(secret(home, "", ""))) }, "not found"},
		{"", func() { r.storeDSN("") }, "DSN"},
		// The previous version serves in place of these, with the Secret that it had.
		{"cacheTTL: soon", unlabel, "allow-projection"},
		{"dataSource: {secretRef: {name: misspelt}}", unlabel, "allow-projection"},
	} {
		r.storeDSN(dsn)
		p.edit().await("Ready", "True Serving")
		r.awaitAnswer(r.admin, ordersPath, "200")
		events := r.watch(r.orders(shared.direct(r.admin)))
		if test.edit != "" {
			p.edit(test.edit).await("Ready", "False ServingPreviousConfiguration")
		}

		test.withdraw()
		p.await("Ready", "False CompilationFailed: .*"+test.cause)
		r.answers(ordersPath, "503")
		assert.NotContains(t, await.Value(t, events), "first", "the watch ends, and deletes nothing")
		r.awaitRows(pools)
	}
}
