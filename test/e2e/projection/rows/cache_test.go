package rows_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skein/skein/test/internal/databases"
)

func TestAWriteBypassesTheCacheAndDropsItsNamespace(t *testing.T) {
	r := newFixture(t, databases.SQLite).serve(unwatched, byKey("id"), "cacheTTL: 1h")
	r.insert("a", "globex/b")
	r.get(acme).lists("a")
	r.get(globex).lists("globex/b")
	r.get(everywhere).lists("a", "globex/b")
	r.get(acme + "/a").is(200)
	r.insert("c", "globex/d")
	r.change("a", "customer = 'bob'")

	r.get(acme).lists("a")
	r.get(acme + "/a").has("spec: {customer: ann}")
	r.get(acme + "?fieldSelector=spec.customer=ann").lists("a") // The SQL is not told of it, so it picks from the same rows.
	r.get(acme+"?limit=2").lists("a", "c")
	assert.EqualValues(t, 3, r.metric("cache_reads_total", "result=hit"))

	r.patch(acme+"/a", "spec: {total: 2}").is(200).has("spec: {customer: bob}")
	r.get(acme + "/a").has("spec: {customer: bob, total: 2}")
	r.get(acme).lists("a", "c")
	r.get(everywhere).lists("a", "c", "globex/b", "globex/d")
	r.get(globex).lists("globex/b")
}

func TestTheCacheKeepsCallersApartAndExpires(t *testing.T) {
	r := newFixture(t, databases.SQLite)
	r.insert("a")
	r.serve(unwatched, `cacheTTL: 1h, queries: {get: null, list: {sql: "SELECT * FROM orders WHERE customer = :user"}}`)
	r.with("User", "ann").get(acme).lists("a")
	r.with("User", "ann").get(acme + "/a").is(200)
	r.with("User", "bob").get(acme).lists()
	r.with("User", "bob").get(acme + "/a").is(404)

	r.serve(unwatched, "cacheTTL: 50ms").get(acme).lists("a")
	r.remove("a")
	r.eventually(func(c client) { c.get(acme).lists() })
}

func TestACachedListIsSafeToWatchFrom(t *testing.T) {
	r := newFixture(t, databases.SQLite).serve("cacheTTL: 1h")
	r.get(acme).lists()
	r.insert("a")
	r.watch(from(r.get(acme).lists().version())).sees("ADDED a")
	r.get(acme).lists("a")
}
