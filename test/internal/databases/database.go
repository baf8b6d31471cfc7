package databases

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skein/skein/internal/testenv"
)

// Database is an empty database with a user of its own, or an SQLite file.
type Database struct {
	// DB is a pool for the test itself. One Exec may hold several statements.
	*sql.DB
	// Driver is Postgres, MySQL or SQLite. SQLite has no Password.
	Driver, DSN, Password string

	name   string
	server *server
}

// New returns a database whose pool is closed when the test ends.
func (s *Servers) New(t testing.TB, driver string) *Database {
	t.Helper()
	d, err := s.Create(t.Context(), driver)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, d.Close()) })
	return d
}

// Create is New for a program that is not a test. The caller closes the pool.
func (s *Servers) Create(ctx context.Context, driver string) (_ *Database, err error) {
	d := &Database{Driver: driver, name: fmt.Sprint("test", s.created.Add(1)), server: s.running[driver]}
	if driver == SQLite {
		d.DSN = "file:" + filepath.Join(s.files, d.name+".db") + "?_pragma=foreign_keys(1)"
		if !s.durable {
			d.DSN += "&_pragma=synchronous(0)"
		}
		d.DB, err = sql.Open("sqlite", d.DSN+"&_pragma=busy_timeout(30000)&_txlock=immediate")
		return d, err
	}
	if d.server == nil {
		return nil, fmt.Errorf("no server was started for %q", driver)
	}
	d.Password = rand.Text()
	for _, format := range d.server.create {
		if _, err := d.server.admin.ExecContext(ctx, fmt.Sprintf(format, d.name, d.Password)); err != nil {
			return nil, fmt.Errorf("creating a database in %s: %w", driver, err)
		}
	}
	d.DSN = d.DSNWith(d.Password)
	d.DB, err = sql.Open(d.server.sqlDriver, d.DSN+d.server.scripts)
	return d, err
}

// Run requires statements to succeed.
func (d *Database) Run(t testing.TB, statements string, args ...any) {
	t.Helper()
	_, err := d.ExecContext(t.Context(), statements, args...)
	require.NoError(t, err, statements)
}

// DSNWith returns the DSN with another password. It is not for SQLite.
func (d *Database) DSNWith(password string) string {
	return d.server.dsn(d.name, password, d.server.address, d.name)
}

// SetPassword refuses new connections with the old password, those of d's own pool too. It is not for SQLite.
func (d *Database) SetPassword(t testing.TB, password string) {
	t.Helper()
	_, err := d.server.admin.ExecContext(t.Context(), fmt.Sprintf(d.server.setPassword, d.name, password))
	require.NoError(t, err)
	d.Password, d.DSN = password, d.DSNWith(password)
}

// Proxy returns a DSN that leads through a network which the test can cut or hang. It is not for SQLite.
func (d *Database) Proxy(t testing.TB) (dsn string, network *testenv.Proxy) {
	t.Helper()
	network, err := testenv.StartProxy(t.Context(), d.server.address)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, network.Close()) })
	return d.server.dsn(d.name, d.Password, network.Addr(), d.name), network
}

// SetServerTimeZone changes the zone of every new session of a MySQL server until the test ends.
func (d *Database) SetServerTimeZone(t testing.TB, zone string) {
	t.Helper()
	set := func(zone string) {
		_, err := d.server.admin.ExecContext(context.WithoutCancel(t.Context()), "SET GLOBAL time_zone = ?", zone)
		require.NoError(t, err)
	}
	set(zone)
	t.Cleanup(func() { set("+00:00") })
}

// AddTimeZone gives a MySQL server a named zone, since it comes with none. changes has the offset in seconds from each Unix time on.
func (d *Database) AddTimeZone(t testing.TB, name string, offset int, changes map[int64]int) {
	t.Helper()
	exec := func(statement string, arguments ...any) int64 {
		result, err := d.server.admin.ExecContext(t.Context(), statement, arguments...)
		require.NoError(t, err)
		id, err := result.LastInsertId()
		require.NoError(t, err)
		return id
	}
	const addType = "INSERT INTO mysql.time_zone_transition_type (Time_zone_id, Transition_type_id, `Offset`) VALUES (?, ?, ?)"
	zone, types := exec("INSERT INTO mysql.time_zone (Use_leap_seconds) VALUES ('N')"), 0
	exec("REPLACE INTO mysql.time_zone_name VALUES (?, ?)", name, zone)
	exec(addType, zone, types, offset)
	for from, seconds := range changes {
		types++
		exec(addType, zone, types, seconds)
		exec("INSERT INTO mysql.time_zone_transition VALUES (?, ?, ?)", zone, from, types)
	}
}
