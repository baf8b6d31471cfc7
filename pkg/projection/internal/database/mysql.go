package database

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/skein/skein/pkg/projection/internal/rowmap"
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
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return target{}, malformed
	}
	parsed := target{connector: connector, password: config.Passwd, bindsWallClock: true}
	parsed.plaintext = config.Net != "unix" && (config.TLS == nil || config.AllowFallbackToPlaintext)
	if options := dsn[strings.LastIndexByte(dsn, '/')+1:]; strings.Contains(options, "?loc=") || strings.Contains(options, "&loc=") {
		parsed.namedZone = func(instant time.Time) time.Duration {
			_, seconds := instant.In(config.Loc).Zone()
			return time.Duration(seconds) * time.Second
		}
	}
	return parsed, nil
}

func (mySQL) zoneName() string {
	return "IF(@@session.time_zone = 'SYSTEM', @@system_time_zone, @@session.time_zone)"
}

func (mySQL) zoneOffset(unix string) string {
	return "(TIMESTAMPDIFF(SECOND, '1970-01-01 00:00:00', FROM_UNIXTIME(" + unix + ")) - CAST(" + unix + " AS SIGNED))"
}

func (mySQL) columnZones(columnType string, session, named rowmap.Zone) (metadata, fields rowmap.Zone) {
	switch {
	case columnType == "DATETIME" && named != nil:
		return named, named
	case columnType == "DATETIME", columnType == "TIMESTAMP":
		return session, session
	default:
		return nil, nil
	}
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
