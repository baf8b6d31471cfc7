package rows_test

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"

	"github.com/skein/skein/test/internal/databases"
)

const times = `mapping: {creationTimestamp: created}, queries: {list: {sql: "SELECT * FROM times"}}`

// uidOf returns the UID of an order in acme whose creation time the database sends as that text.
func uidOf(name, created string) string {
	space := uuid.NewSHA1(uuid.NameSpaceDNS, []byte("crisp.kubecrisp.io"))
	return uuid.NewSHA1(space, []byte("store.example.com/Order/acme/"+name+"/"+created)).String()
}

// It is not parallel, since it changes the server that the tests share.
func TestMySQLOutsideUTCGivesTheRightInstantsAndTheSameUIDs(t *testing.T) {
	r := fixtureOver(t, servers.New(t, databases.MySQL))
	r.db.SetServerTimeZone(t, "+09:00")
	r.sql("CREATE TABLE times (tenant TEXT, id TEXT, created TIMESTAMP NULL, due TIMESTAMP NULL, plain DATETIME, day DATE, word TEXT, stamped DATETIME)")
	for _, test := range []struct{ options, created, plain, hours string }{
		{"", "2026-03-04T21:00:00Z", "2026-03-04 22:00:00", "9"},
		{"?parseTime=true", "2026-03-04T21:00:00Z", "2026-03-04 22:00:00", "9"},
		{"?time_zone=%27-05:00%27", "2026-03-04T07:00:00Z", "2026-03-04 08:00:00", "-5"},
		{"?loc=UTC", "2026-03-04T21:00:00Z", "2026-03-04 13:00:00", "9"},
		{"?loc=Asia%2FTokyo", "2026-03-04T21:00:00Z", "2026-03-04 22:00:00", "9"},
		{"?loc=Asia%2FTokyo&parseTime=true", "2026-03-04T12:00:00Z", "2026-03-04 22:00:00", "9"},
	} {
		t.Log(test.options)
		r.dsns["db"] = r.db.DSN + test.options
		r.sql("DELETE FROM times")
		r.serve(bare, unwatched, times, fields("due:timestamp", "plain:timestamp", "day:timestamp"), `queries: {
			create: {sql: "INSERT INTO times VALUES (:namespace, :name, FROM_UNIXTIME(1772625600), :due, :plain, :day, '', NOW())"},
			update: {sql: "UPDATE times SET due = :due, plain = :plain, day = :day WHERE tenant = :namespace AND id = :name"}}`)
		r.post(acme, order("name: a", "spec: {due: '2026-03-04T13:00:00Z', plain: '2026-03-04T13:00:00Z', day: '2026-03-04T00:00:00Z'}")).is(201).
			has("spec: {due: '2026-03-04T13:00:00Z', plain: '2026-03-04T13:00:00Z'}").
			has("metadata: {creationTimestamp: '2026-03-04T12:00:00Z', uid: " + uidOf("a", test.created) + "}")
		r.patch(acme+"/a", "spec: {due: '2026-03-04T14:00:00Z'}").is(200).has("spec: {due: '2026-03-04T14:00:00Z'}")
		assert.Equal(t, []string{"1772632800 " + test.plain + " 2026-03-04"}, r.column("SELECT CONCAT_WS(' ', UNIX_TIMESTAMP(due), plain, day) FROM times"))
		assert.Equal(t, []string{test.hours}, r.column("SELECT ROUND(TIMESTAMPDIFF(MINUTE, UTC_TIMESTAMP(), stamped) / 60) FROM times"), "NOW() is the session's")
	}
}

func TestTimesWithoutAZoneFollowDaylightSaving(t *testing.T) {
	onEach(t, func(t *testing.T, r *fixture) {
		if r.db.Driver == databases.MySQL {
			r.db.AddTimeZone(t, "Berlin", 3600, map[int64]int{1774746000: 7200, 1792890000: 3600})
		}
		r.dsns["db"] += r.dialect("&timezone=Europe/Berlin", "?time_zone=%27Berlin%27", "")
		r.sql("CREATE TABLE times (tenant TEXT, id TEXT, created " + r.dialect("TIMESTAMP", "DATETIME", "") + ")")
		r.serve(bare, unwatched, times)
		for name, test := range map[string]struct{ stored, instant string }{
			"winter":  {"2026-03-29T01:59:59", "2026-03-29T00:59:59Z"},
			"skipped": {"2026-03-29T02:30:00", "2026-03-29T01:30:00Z"},
			"summer":  {"2026-03-29T03:00:00", "2026-03-29T01:00:00Z"},
			"twice":   {"2026-10-25T02:30:00", "2026-10-25T00:30:00Z"},
			"autumn":  {"2026-10-25T03:00:00", "2026-10-25T02:00:00Z"},
		} {
			r.sql("INSERT INTO times VALUES ('acme', '" + name + "', '" + test.stored + "')")
			r.get(acme + "/" + name).has("metadata: {creationTimestamp: '" + test.instant + "', uid: " + uidOf(name, test.stored+"Z") + "}")
		}
	}, networked...)
}
