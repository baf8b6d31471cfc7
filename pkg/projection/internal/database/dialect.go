// Package database runs statements on PostgreSQL, MySQL and SQLite. What differs between them is behind Dialect.
package database

import (
	"context"
	"database/sql"
	"database/sql/driver"

	"github.com/skein/skein/api/projection/v1alpha1"
	"github.com/skein/skein/pkg/projection/internal/rowmap"
	"github.com/skein/skein/pkg/projection/internal/sqltext"
)

// Dialect is all that skein knows of one kind of database. To add one, implement it and name it in DialectOf.
type Dialect interface {
	Syntax() sqltext.Syntax

	// parse must not quote the DSN in its error.
	parse(dsn string) (target, error)
	// arguments converts values for the driver. Each is nil, string, int64, float64, bool or time.Time.
	arguments(values []any, prepared bool) []any
	// keepsPrepared reports whether the driver itself reuses prepared statements.
	keepsPrepared() bool
	// check has the database parse and plan a statement, without running it.
	check(ctx context.Context, conn *sql.Conn, statement string) error
	// guardedIsolation keeps a row that a transaction has read from changing before it writes.
	guardedIsolation() sql.IsolationLevel
	classify(err error) Outcome
}

// listener is a Dialect whose database can say when something has changed.
type listener interface {
	listen(ctx context.Context, dsn, channel string, listening, notified func()) error
}

// target is a parsed DSN.
type target struct {
	connector driver.Connector
	password  string
	// plaintext means that traffic may cross a network without TLS.
	plaintext bool
	// namedZone is the zone that the DSN gives to times that have none, if it does.
	namedZone rowmap.Zone
	// bindsWallClock means that the database takes a time without its zone.
	bindsWallClock bool
}

// DialectOf returns nil for an unknown driver.
func DialectOf(name v1alpha1.Driver) Dialect {
	switch name {
	case v1alpha1.DriverPostgres:
		return notifyingPostgres{}
	case v1alpha1.DriverCockroach:
		return postgres{}
	case v1alpha1.DriverMySQL:
		return mySQL{}
	case v1alpha1.DriverSQLite:
		return sqLite{}
	default:
		return nil
	}
}

// CanListen reports whether Client.Listen works with a dialect.
func CanListen(dialect Dialect) bool {
	_, ok := dialect.(listener)
	return ok
}

func checkByPreparing(ctx context.Context, conn *sql.Conn, statement string) error {
	prepared, err := conn.PrepareContext(ctx, statement)
	if err != nil {
		return err
	}
	return prepared.Close()
}
