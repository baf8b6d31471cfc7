package database

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/skein/skein/pkg/projection/internal/sqltext"
)

type mySQL struct{}

func (mySQL) Syntax() sqltext.Syntax               { return sqltext.MySQL }
func (mySQL) keepsPrepared() bool                  { return false }
func (mySQL) guardedIsolation() sql.IsolationLevel { return sql.LevelSerializable }

// arguments leaves times to the driver, since MySQL refuses RFC 3339's "Z".
func (mySQL) arguments(values []any, _ bool) []any { return values }

func (mySQL) check(ctx context.Context, conn *sql.Conn, statement string) error {
	return checkByPreparing(ctx, conn, statement)
}

func (mySQL) parse(dsn string) (target, error) {
	malformed := errors.New("it is not of the form user:password@tcp(host:3306)/database?tls=true")
	config, err := mysql.ParseDSN(dsn)
	if err != nil {
		return target{}, malformed
	}
	// Otherwise an update that changes nothing would look like one that matched no row.
	config.ClientFoundRows = config.ClientFoundRows || !strings.Contains(dsn, "clientFoundRows=")
	// A DSN may neither have values written into the SQL nor let the database read this machine's files.
	config.InterpolateParams, config.AllowAllFiles = false, false
	config.Logger = &mysql.NopLogger{} // It repeats the errors that it returns.
	if err := agreeOnTimeZone(config); err != nil {
		return target{}, malformed
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return target{}, malformed
	}
	return target{connector, config.Passwd, config.Net != "unix" && (config.TLS == nil || config.AllowFallbackToPlaintext)}, nil
}

// agreeOnTimeZone has the session and the driver use one zone, since MySQL sends and takes times without it.
// That is UTC, unless the DSN's loc names the server's own.
func agreeOnTimeZone(config *mysql.Config) error {
	for _, month := range []time.Month{time.January, time.July} {
		if _, offset := time.Date(time.Now().Year(), month, 1, 0, 0, 0, 0, config.Loc).Zone(); offset != 0 {
			config.ParseTime = true // The driver applies loc only to the times that it parses.
			return nil
		}
	}
	return config.Apply(mysql.AddParam("time_zone", "'+00:00'"))
}

func (mySQL) classify(err error) Outcome {
	failure, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		if errors.Is(err, mysql.ErrInvalidConn) {
			return Unreachable
		}
		return Failed
	}
	switch failure.Number {
	case 1062, 1586:
		return Duplicate
	case 1216, 1217, 1451, 1452:
		return Referenced
	case 1205, 1213:
		return Contended
	case 3024:
		return TimedOut
	case 1044, 1045, 1049, 1698:
		return Refused
	case 1048, 1264, 1265, 1292, 1366, 1406, 3140, 3819:
		return BadValue
	case 1040, 1053, 1927, 4031:
		return Unreachable
	default:
		return Failed
	}
}
