package database

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"
	"strings"
	"sync/atomic"
	"time"

	"github.com/skein/skein/pkg/projection/internal/rowmap"
)

// zoned is a Dialect whose sessions have a time zone.
type zoned interface {
	Dialect
	// zoneName is an SQL expression that differs between zones.
	zoneName() string
	// zoneOffset is an SQL expression for the session's offset in seconds, at a Unix time.
	zoneOffset(unix string) string
	// columnZones returns the zones of a type of column, or nil for those that need none. named is the DSN's, if any.
	columnZones(columnType string, session, named rowmap.Zone) (metadata, fields rowmap.Zone)
}

// zoneConnector learns the zone of the sessions that it opens. It does not set one, which would change what NOW() writes.
type zoneConnector struct {
	driver.Connector
	dialect zoned
	known   atomic.Pointer[sessionZone]
}

type sessionZone struct {
	name string
	zone rowmap.Zone
}

func (c *zoneConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.learn(ctx, conn); err != nil {
		return nil, errors.Join(fmt.Errorf("reading the session's time zone: %w", err), conn.Close())
	}
	return conn, nil
}

func (c *zoneConnector) learn(ctx context.Context, conn driver.Conn) error {
	rows, err := c.query(ctx, conn, "SELECT "+c.dialect.zoneName()+" AS name, "+c.dialect.zoneOffset("0")+" AS seconds")
	if err != nil || len(rows) != 1 {
		return cmp.Or(err, errors.New("the database does not name it"))
	}
	name := rowmap.Text(rows[0].Value("name"))
	if known := c.known.Load(); known != nil && known.name == name {
		return nil
	}
	first, err := rowmap.Integer(rows[0].Value("seconds"))
	if err != nil {
		return fmt.Errorf("its offset %w", err)
	}
	var changes []transition
	if name != "UTC" && name != "Etc/UTC" && name != "+00:00" {
		if changes, err = c.transitions(ctx, conn); err != nil {
			return err
		}
	}
	c.known.Store(&sessionZone{name, func(instant time.Time) time.Duration {
		seconds := first
		if passed := sort.Search(len(changes), func(n int) bool { return changes[n].after >= instant.Unix() }); passed > 0 {
			seconds = changes[passed-1].offset
		}
		return time.Duration(seconds) * time.Second
	}})
	return nil
}

// transition is the offset of a zone after a Unix time.
type transition struct{ after, offset int64 }

// transitions asks the database when the session's offset changes, since a name such as MySQL's SYSTEM or CST does not give the rules. Each
// round splits the spans in which the offset changes into a hundred, down to a second.
func (c *zoneConnector) transitions(ctx context.Context, conn driver.Conn) ([]transition, error) {
	const firstSpan, year2100 = 100_000_000, 4_102_444_800
	var spans, digits []transition
	for start := int64(0); start < year2100; start += firstSpan {
		spans = append(spans, transition{after: start})
	}
	for digit := range int64(10) {
		digits = append(digits, transition{after: digit})
	}
	for step := firstSpan / 100; step > 0 && len(spans) > 0; step /= 100 {
		rows, err := c.query(ctx, conn, fmt.Sprintf(
			"SELECT t, %[1]s AS seconds FROM (SELECT s.n + (a.n * 10 + b.n) * %[3]d AS t FROM (%[4]s) s, (%[5]s) a, (%[5]s) b) times WHERE %[1]s <> %[2]s ORDER BY t",
			c.dialect.zoneOffset(fmt.Sprintf("(t + %d)", step)), c.dialect.zoneOffset("t"), step, selectEach(spans), selectEach(digits)))
		if err != nil {
			return nil, err
		}
		spans = nil
		for _, row := range rows {
			after, errAfter := rowmap.Integer(row.Value("t"))
			offset, errOffset := rowmap.Integer(row.Value("seconds"))
			if err := cmp.Or(errAfter, errOffset); err != nil {
				return nil, fmt.Errorf("its offset %w", err)
			}
			spans = append(spans, transition{after, offset})
		}
	}
	return spans, nil
}

func selectEach(spans []transition) string {
	selects := make([]string, len(spans))
	for n, span := range spans {
		selects[n] = fmt.Sprintf("SELECT %d AS n", span.after)
	}
	return strings.Join(selects, " UNION ALL ")
}

// query works on a connection that database/sql does not have yet.
func (c *zoneConnector) query(ctx context.Context, conn driver.Conn, text string) (all []rowmap.Row, err error) {
	queryer, ok := conn.(driver.QueryerContext)
	if !ok {
		return nil, fmt.Errorf("the connection is a %T", conn)
	}
	var options []driver.NamedValue
	for n, option := range c.dialect.arguments(nil, false) {
		options = append(options, driver.NamedValue{Ordinal: n + 1, Value: option})
	}
	rows, err := queryer.QueryContext(ctx, text, options)
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, rows.Close()) }()
	names := slices.Clone(rows.Columns())
	for cells := make([]driver.Value, len(names)); ; {
		if err := rows.Next(cells); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, err
		}
		values := make([]any, len(cells))
		for n, cell := range cells {
			values[n] = cell
		}
		all = append(all, rowmap.NewColumns(names).Row(values))
	}
}
