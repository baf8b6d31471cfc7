package database

import (
	"context"
	"database/sql"
	"strings"
	"time"

	"github.com/skein/skein/pkg/projection/internal/rowmap"
	"github.com/skein/skein/pkg/projection/internal/sqltext"
)

// UseColumnsOf sets the query from whose result the client learns the types of time columns. Call it before any statement.
func (c *Client) UseColumnsOf(statement sqltext.Statement, values Values) {
	c.list, c.listValues = statement, values
}

// zonesOf returns the time zones of a result's columns, or nil for a database without time zones.
func (c *Client) zonesOf(statement sqltext.Statement, rows *sql.Rows) (*rowmap.Zones, error) {
	connector := c.pool.zones
	if connector == nil {
		return nil, nil
	}
	columns, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	zones, isList := &rowmap.Zones{Metadata: map[string]rowmap.Zone{}, Fields: map[string]rowmap.Zone{}}, statement.SQL == c.list.SQL
	for _, column := range columns {
		metadata, fields := connector.dialect.columnZones(column.DatabaseTypeName(), connector.known.Load().zone, c.pool.namedZone)
		if metadata != nil || isList {
			zones.Metadata[column.Name()], zones.Fields[column.Name()] = metadata, fields
		}
	}
	if isList {
		c.listZones.Store(zones)
	}
	return zones, nil
}

// bindInstant returns a client's time in the zone that its column is read in. A DATE or a text column has none.
func (s Session) bindInstant(ctx context.Context, name string, instant time.Time) (any, error) {
	c := s.client
	if !c.pool.bindsWallClock || instant.IsZero() {
		return instant, nil
	}
	if c.listZones.Load() == nil {
		if err := s.query(ctx, c.list, c.listValues, func(rowmap.Row) bool { return false }); err != nil {
			return nil, err
		}
	}
	byColumn := c.listZones.Load().Fields
	zone, isColumn := byColumn[name]
	if !isColumn {
		zone, isColumn = byColumn[strings.TrimSuffix(name, "_not")]
	}
	if !isColumn {
		_, zone = c.pool.zones.dialect.columnZones("DATETIME", c.pool.zones.known.Load().zone, c.pool.namedZone)
	}
	if zone == nil {
		return instant, nil
	}
	return zone.WallClock(instant).Format("2006-01-02 15:04:05.999999999"), nil
}
