package rows_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skein/skein/internal/testenv"
	"github.com/skein/skein/test/internal/databases"
)

const (
	since       = `query: {sql: "SELECT * FROM orders WHERE version > :since OR :since IS NULL ORDER BY version"}`
	incremental = "watch: {" + since + ", fullResyncInterval: 100ms}"
	tombstones  = "watch: {" + since + `, fullResyncInterval: 0s, deletedQuery: {sql: "SELECT * FROM tombstones WHERE version > :since OR :since IS NULL"}}`
)

// inEachMode runs a test on every database with every way to poll.
func inEachMode(t *testing.T, test func(t *testing.T, r *fixture, mode string)) {
	t.Parallel()
	for name, mode := range map[string]string{"full": "", "incremental": incremental, "tombstones": tombstones, "unversioned": unversioned} {
		for _, driver := range databases.Drivers {
			t.Run(name+"/"+driver, func(t *testing.T) { test(t, newFixture(t, driver), mode) })
		}
	}
}

func TestAWatchFollowsSQLAndResumes(t *testing.T) {
	inEachMode(t, func(_ *testing.T, r *fixture, mode string) {
		empty := r.serve(mode).get(acme).lists().version()
		r.insert("a", "globex/b")
		all, ours, gold := r.watch(everywhere+"?"), r.watch(from(empty)), r.watch(acme+"?resourceVersion=0&labelSelector=tier=gold")
		all.sees("ADDED a", "ADDED globex/b")
		ours.sees("ADDED a")

		r.change("a", "tier = 'gold'")
		all.sees("MODIFIED a").has("kind: Order, metadata: {labels: {tier: gold}}")
		gold.sees("ADDED a")
		r.change("a", "tier = 'iron'")
		changed := all.sees("MODIFIED a").version()
		gold.sees("DELETED a")
		r.remove("a")
		deleted := all.sees("DELETED a").has("metadata: {namespace: acme}").version()
		r.insert("c")
		all.sees("ADDED c")

		ours.sees("MODIFIED a", "MODIFIED a", "DELETED a", "ADDED c")
		r.watch(from(changed)).sees("DELETED a", "ADDED c")
		r.watch(from(deleted)).sees("ADDED c")
		r.watch(acme + "?fieldSelector=metadata.name=c,spec.customer=ann").sees("ADDED c")
		r.cannotResume("9000000000000000000")
	})
}

func TestTheServersOwnWritesNeedNoTimer(t *testing.T) {
	onEach(t, func(_ *testing.T, r *fixture) {
		for _, mode := range []string{"", incremental, tombstones} {
			r.serve(mode, rarePolls, "watch: {fullResyncInterval: "+map[bool]string{true: "null", false: "1h"}[mode == ""]+"}")
			events := r.watch(from(r.get(acme).version()))
			r.post(acme, order("name: a", "")).is(201)
			events.sees("ADDED a")
			version := r.patch(acme+"/a", "spec: {total: 2}").is(200).version()
			events.sees("MODIFIED a").has("metadata: {resourceVersion: '" + version + "'}")
			r.delete(acme + "/a").is(200)
			events.sees("DELETED a")
		}
	})
}

func TestAWatchFromAListMissesNothingAndRepeatsNothing(t *testing.T) {
	onEach(t, func(_ *testing.T, r *fixture) {
		r.insert("a", "b", "c")
		listed := r.serve().get(acme).version()
		r.remove("a")
		r.change("b", "total = 2")
		events := r.watch(from(listed))
		events.sees("DELETED a", "MODIFIED b")

		r.sql("UPDATE orders SET version = next_version(), created = '2026-01-01 00:00:00' WHERE id = 'c'")
		events.sees("DELETED c", "ADDED c") // It has another UID.
	})
}

func TestInitialEventsAndBookmarks(t *testing.T) {
	const initial = acme + "?sendInitialEvents=true&resourceVersionMatch=NotOlderThan"
	r := newFixture(t, databases.SQLite).serve("watch: {bookmarkInterval: 20ms}")
	r.insert("a", "b")
	asked, plain := r.watch(initial+bookmarks), r.watch(acme+"?")
	asked.sees("ADDED a", "ADDED b")
	end := asked.next().has("kind: Order, metadata: {annotations: {k8s.io/initial-events-end: 'true'}}")
	asked.until(bookmark).lacks("metadata.annotations")

	r.remove("b")
	asked.sees("DELETED b")
	covered := asked.until(bookmark).version()
	r.insert("c")
	plain.sees("ADDED a", "ADDED b", "DELETED b", "ADDED c")
	r.watch(from(end.version())).sees("DELETED b", "ADDED c")
	r.watch(from(covered)).sees("ADDED c")
	r.watch(initial+bookmarks+"&resourceVersion="+end.version()).sees("ADDED a", "ADDED c")
	r.watch(acme + "?timeoutSeconds=1").ends()
}

func TestHistoryIsBounded(t *testing.T) {
	r := newFixture(t, databases.SQLite).serve("watch: {historySize: 2}")
	events := r.watch(acme + "?")
	var versions []string
	for i := range 5 {
		r.insert(fmt.Sprint("a", i))
		versions = append(versions, events.sees(fmt.Sprint("ADDED a", i)).version())
	}
	r.watch(from(versions[3])).sees("ADDED a4")
	r.cannotResume(versions[0])
	r.cannotResume("nonsense")
}

func TestARestartNeverHidesADeletion(t *testing.T) {
	inEachMode(t, func(_ *testing.T, r *fixture, mode string) {
		r.insert("a", "b", "c")
		listed := r.serve(mode).get(acme).version()
		before := r.watch(from(listed))
		r.start()
		before.ends()
		if mode == unversioned {
			r.cannotResume(listed)
			return
		}
		unchanged := r.watch(from(listed))
		r.change("b", "total = 2")
		unchanged.sees("MODIFIED b")
		seen := unchanged.until(bookmark).version()

		r.stop()
		r.remove("a")
		r.start()
		r.cannotResume(seen)
	})
}

// The list shows a state that no poll ever sees.
func TestARowThatMatchedOnlyForAListLeavesItsWatch(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]string{
		"deleted": "DELETE FROM orders", "relabelled": "UPDATE orders SET version = next_version(), tier = 'iron'", "at a lower version": "UPDATE orders SET version = 0, tier = 'iron'",
	} {
		t.Run(name, func(t *testing.T) {
			r := newFixture(t, databases.Postgres)
			r.insert("a")
			r.serve(rarePolls, "watch: {notify: {channel: orders}}").watch(acme + "?").sees("ADDED a")
			r.awaitMetric(1, "watch_listener_connected")
			r.change("a", "tier = 'gold'")
			listed := r.get(acme + "?labelSelector=tier=gold").lists("a").version()
			r.sql(end + "; NOTIFY orders")
			r.watch(from(listed) + "&labelSelector=tier=gold").until("DELETED a")
		})
	}
}

func TestTheResyncFindsALateCommit(t *testing.T) {
	onEach(t, func(t *testing.T, r *fixture) {
		events := r.serve(incremental).watch(acme + "?")
		late := r.begin("INSERT INTO orders (tenant, id, version) VALUES ('acme', 'late', next_version())")
		r.insert("prompt")
		passed := events.sees("ADDED prompt").version()
		require.NoError(t, late.Commit())
		events.sees("ADDED late")
		r.awaitMetric(1, "watch_missed_events_total")
		r.watch(from(passed)).sees("ADDED late")
	}, networked...)
}

func TestVersionsMayBeTimes(t *testing.T) {
	onEach(t, func(_ *testing.T, r *fixture) {
		r.sql("CREATE TABLE stamped (tenant TEXT, id TEXT, moment " + r.dialect("TIMESTAMPTZ", "DATETIME(6)", "TEXT") + ")")
		r.serve(bare, `mapping: {resourceVersion: moment}, queries: {list: {sql: "SELECT * FROM stamped"}},
			watch: {fullResyncInterval: 1h, query: {sql: "SELECT * FROM stamped WHERE moment > :since OR :since IS NULL ORDER BY moment"}}`)
		events := r.watch(from(r.get(acme).version()))
		for i, second := range []string{"00", "00.5", "00.55", "01"} {
			r.sql(fmt.Sprintf("INSERT INTO stamped VALUES ('acme', 'a%d', '2026-03-04 12:00:%s')", i, second))
			events.sees(fmt.Sprint("ADDED a", i))
		}
	})
}

func TestAWatchedTableMayExceedMaxRows(t *testing.T) {
	onEach(t, func(_ *testing.T, r *fixture) {
		r.insert("a", "b", "c", "d", "e")
		for _, mode := range []string{"", `watch: {fullResyncInterval: 100ms,
			query: {sql: "SELECT * FROM orders WHERE version > :since OR :since IS NULL ORDER BY version LIMIT :limit", maxRows: 2}}`} {
			events := r.serve(byKey("id"), "queries: {list: {maxRows: 2}}", mode).watch(acme + "?")
			events.sees("ADDED a", "ADDED b", "ADDED c", "ADDED d", "ADDED e")
			r.sql("UPDATE orders SET version = next_version()")
			events.sees("MODIFIED a", "MODIFIED b", "MODIFIED c", "MODIFIED d", "MODIFIED e")
			r.remove("e")
			events.sees("DELETED e")
			r.insert("e")
		}
	})
}

func TestNotifyWakesThePollerAndReconnects(t *testing.T) {
	r := newFixture(t, databases.Postgres)
	network := r.behindProxy()
	events := r.serve(rarePolls, "watch: {notify: {channel: Orders}}").watch(acme + "?")
	r.awaitMetric(1, "watch_listener_connected")
	r.insert("a")
	r.sql(`NOTIFY "Orders"`)
	events.sees("ADDED a")

	network.Set(testenv.Cut)
	r.awaitMetric(0, "watch_listener_connected")
	r.insert("unannounced")
	network.Set(testenv.Open)
	events.sees("ADDED unannounced")
	r.remove("a")
	r.sql(`NOTIFY "Orders"`)
	events.sees("DELETED a")
	assert.Positive(t, r.metric("watch_listener_reconnects_total"))
	assert.Positive(t, r.metric("watch_notifications_total"))
}

func TestWatchMetrics(t *testing.T) {
	r := newFixture(t, databases.SQLite).serve(incremental)
	events := r.watch(acme + "?")
	r.awaitMetric(1, "watch_watchers")
	r.insert("a")
	events.sees("ADDED a")
	r.awaitMetric(1, "watch_events_total")
	r.awaitMore("watch_polls_total", "mode=incremental")
	r.awaitMore("watch_polls_total", "mode=full")
	r.awaitMore("watch_poll_duration_seconds")

	r.sql("ALTER TABLE orders RENAME TO away")
	r.awaitMetric(1, "watch_resync_failing")
	r.sql("ALTER TABLE away RENAME TO orders")
	r.awaitMetric(0, "watch_resync_failing")
	events.close()
	r.awaitMetric(0, "watch_watchers")
}
