package database

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"strings"
	"time"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/skein/skein/pkg/projection/internal/rowmap"
	"github.com/skein/skein/pkg/projection/internal/sqltext"
)

type sqLite struct{}

func (sqLite) Syntax() sqltext.Syntax { return sqltext.SQLite }
func (sqLite) keepsPrepared() bool    { return false }

// guardedIsolation is the only level that SQLite has, and it is serializable.
func (sqLite) guardedIsolation() sql.IsolationLevel { return sql.LevelDefault }

func (sqLite) check(ctx context.Context, conn *sql.Conn, statement string) error {
	return checkByPreparing(ctx, conn, statement)
}

func (sqLite) parse(dsn string) (target, error) {
	malformed := errors.New("it is not of the form file:/path/to/data.db?_pragma=foreign_keys(1)")
	path, query, _ := strings.Cut(dsn, "?")
	options, err := url.ParseQuery(query)
	if err != nil {
		return target{}, malformed
	}
	if !strings.Contains(strings.ToLower(query), "timeout") {
		options.Add("_pragma", "busy_timeout(5000)")
	}
	// A transaction that reads first would otherwise fail at once, without waiting, if another one has written since.
	if !options.Has("_txlock") {
		options.Set("_txlock", "immediate")
	}
	// A mistyped path must not leave an empty database behind, and only a URI has a mode.
	if !strings.HasPrefix(path, "file:") {
		path = "file:" + url.PathEscape(path)
	}
	if !options.Has("mode") {
		options.Set("mode", "rw")
	}
	connector, err := sqlite.NewConnector(path + "?" + options.Encode())
	if err != nil {
		return target{}, malformed
	}
	return target{connector: connector}, nil
}

func (sqLite) arguments(values []any, _ bool) []any {
	for n, value := range values {
		if instant, ok := value.(time.Time); ok {
			values[n] = rowmap.Text(instant)
		}
	}
	return values
}

func (sqLite) classify(err error) Outcome {
	failure, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return Failed
	}
	switch failure.Code() {
	case codes.SQLITE_CONSTRAINT_UNIQUE, codes.SQLITE_CONSTRAINT_PRIMARYKEY, codes.SQLITE_CONSTRAINT_ROWID:
		return Duplicate
	case codes.SQLITE_CONSTRAINT_FOREIGNKEY:
		return Referenced
	}
	const primaryCode = 0xff
	switch failure.Code() & primaryCode {
	case codes.SQLITE_CONSTRAINT, codes.SQLITE_MISMATCH:
		return BadValue
	case codes.SQLITE_BUSY, codes.SQLITE_LOCKED:
		return Contended
	case codes.SQLITE_CANTOPEN, codes.SQLITE_IOERR:
		return Unreachable
	default:
		return Failed
	}
}
