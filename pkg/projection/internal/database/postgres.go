package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/skein/skein/pkg/projection/internal/rowmap"
	"github.com/skein/skein/pkg/projection/internal/sqltext"
)

const (
	preparedPerConnection = 256
	// listenerPingInterval is how long a listener waits for a notification before it checks its connection.
	listenerPingInterval = 30 * time.Second
)

type postgres struct{}

func (postgres) Syntax() sqltext.Syntax               { return sqltext.PostgreSQL }
func (postgres) keepsPrepared() bool                  { return true }
func (postgres) guardedIsolation() sql.IsolationLevel { return sql.LevelRepeatableRead }

func (postgres) parse(dsn string) (target, error) {
	config, err := pgx.ParseConfig(dsn)
	if err != nil {
		return target{}, errors.New("it is not of the form postgres://user:password@host:5432/database?sslmode=verify-full, or a file that it names cannot be read")
	}
	config.StatementCacheCapacity = preparedPerConnection
	withoutTLS := config.TLSConfig == nil || slices.ContainsFunc(config.Fallbacks, func(f *pgconn.FallbackConfig) bool { return f.TLSConfig == nil })
	return target{connector: stdlib.GetConnector(*config), password: config.Password, plaintext: withoutTLS && !strings.HasPrefix(config.Host, "/")}, nil
}

// arguments sends every value as text, which the server converts to the parameter's type.
func (postgres) arguments(values []any, prepared bool) []any {
	// The mode is always given, since a DSN could choose the one that writes values into the SQL.
	arguments := []any{pgx.QueryExecModeExec}
	if prepared {
		arguments[0] = pgx.QueryExecModeCacheStatement
	}
	for _, value := range values {
		if value != nil {
			value = rowmap.Text(value)
		}
		arguments = append(arguments, value)
	}
	return arguments
}

// check uses the unnamed statement, which works behind a pooler.
func (postgres) check(ctx context.Context, conn *sql.Conn, statement string) error {
	return conn.Raw(func(driverConn any) error {
		wrapped, ok := driverConn.(*stdlib.Conn)
		if !ok {
			return fmt.Errorf("the connection is a %T", driverConn)
		}
		_, err := wrapped.Conn().PgConn().Prepare(ctx, "", statement, nil)
		return err
	})
}

func (postgres) classify(err error) Outcome {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		if errors.Is(err, pgconn.ErrConnClosed) {
			return Unreachable
		}
		return Failed
	}
	switch code := failure.Code; {
	case code == "23505":
		return Duplicate
	case code == "23503", code == "23001", code == "23P01":
		return Referenced
	case code == "40001", code == "40P01", code == "55P03":
		return Contended
	case code == "57014":
		return TimedOut
	case strings.HasPrefix(code, "28"), code == "3D000":
		return Refused
	case strings.HasPrefix(code, "22") && strings.Contains(failure.Where, "$"):
		return BadParameter
	case strings.HasPrefix(code, "22"), strings.HasPrefix(code, "23"):
		return BadValue
	case strings.HasPrefix(code, "08") && code != "08P01", strings.HasPrefix(code, "57P"), code == "53300":
		return Unreachable
	default:
		return Failed
	}
}

// notifyingPostgres is PostgreSQL itself. CockroachDB speaks its protocol, but has no LISTEN.
type notifyingPostgres struct{ postgres }

func (notifyingPostgres) zoneName() string { return "current_setting('TimeZone')" }

func (notifyingPostgres) zoneOffset(unix string) string {
	return "EXTRACT(TIMEZONE FROM to_timestamp(" + unix + "))::bigint"
}

// columnZones picks the zone in which a timestamp without time zone was written: the session's for metadata, which now() sets, and UTC for
// fields, which clients set.
func (notifyingPostgres) columnZones(columnType string, session, _ rowmap.Zone) (metadata, fields rowmap.Zone) { //nolint:unparam // It implements the dialect.
	if columnType == "TIMESTAMP" {
		return session, nil
	}
	return nil, nil
}

func (notifyingPostgres) listen(ctx context.Context, dsn, channel string, listening, notified func()) (err error) {
	connecting, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := pgx.Connect(connecting, dsn)
	if err != nil {
		return connectError{err}
	}
	defer func() { err = errors.Join(err, conn.Close(ctx)) }()
	if _, err := conn.Exec(connecting, "LISTEN "+pgx.Identifier{channel}.Sanitize()); err != nil {
		return err
	}
	listening()
	for {
		err := within(ctx, listenerPingInterval, func(ctx context.Context) error {
			_, err := conn.WaitForNotification(ctx)
			return err
		})
		if err == nil {
			notified()
		} else if pgconn.Timeout(err) && ctx.Err() == nil {
			err = within(ctx, connectTimeout, conn.Ping)
		}
		if err != nil {
			return err
		}
	}
}
