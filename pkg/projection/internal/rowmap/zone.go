package rowmap

import "time"

// Instant is a time that a client gave. Unlike one that a row gave, it may have to be bound in a column's zone.
type Instant time.Time

// Zone returns a time zone's offset from UTC at an instant.
type Zone func(time.Time) time.Duration

// WallClock returns what the zone's clocks show at an instant, as a time in UTC.
func (z Zone) WallClock(instant time.Time) time.Time { return instant.UTC().Add(z(instant)) }

// instant converts a wall-clock time in the zone to an instant. For a time that occurs twice, it returns the first.
func (z Zone) instant(t time.Time) time.Time {
	const day = 24 * time.Hour
	_, offset := t.Zone()
	shown := t.UTC().Add(time.Duration(offset) * time.Second)
	early, late := shown.Add(-z(shown.Add(-day))), shown.Add(-z(shown.Add(day)))
	if !z.WallClock(early).Equal(shown) && z.WallClock(late).Equal(shown) {
		return late
	}
	return early
}

// Zones has the zones of the columns whose times come without one. Any other such time is in UTC.
type Zones struct {
	// Metadata applies to a column that is read as the creation or deletion time, and Fields to one that is read as a field.
	Metadata, Fields map[string]Zone
}

// In returns the row with its zones. Its values stay as the database sent them, so versions, keys and UIDs do not depend on a zone.
func (r Row) In(zones *Zones) Row {
	r.zones = zones
	return r
}

func (r Row) metadataTime(column string, sent time.Time) time.Time {
	if r.zones == nil || r.zones.Metadata[column] == nil || sent.IsZero() {
		return sent
	}
	return r.zones.Metadata[column].instant(sent)
}

// fieldTime returns a value that is not a time as it is, for Read to refuse.
func (r Row) fieldTime(column string) any {
	value := r.Value(column)
	if r.zones == nil || r.zones.Fields[column] == nil {
		return value
	}
	if sent, err := Time(value); err == nil && !sent.IsZero() {
		return r.zones.Fields[column].instant(sent)
	}
	return value
}
