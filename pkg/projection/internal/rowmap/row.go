// Package rowmap turns rows into objects, and objects into the values of columns. It does no I/O.
package rowmap

import (
	"math"
	"strconv"
)

// Columns are the positions of a result's columns. Its rows share them.
type Columns map[string]int

// NewColumns gives a name that appears twice its last position.
func NewColumns(names []string) Columns {
	columns := make(Columns, len(names))
	for n, name := range names {
		columns[name] = n
	}
	return columns
}

// Row is one row of a result, and is never changed. Its values are nil, string, int64, float64, bool or time.Time.
type Row struct {
	columns Columns
	values  []any
	zones   *Zones
}

// Row normalises a driver's values in place, and keeps the slice.
func (c Columns) Row(values []any) Row {
	for n, value := range values {
		switch typed := value.(type) {
		case []byte:
			values[n] = string(typed)
		case float32:
			// Convert through the shortest text, so that 0.1 stays 0.1.
			if widened, err := strconv.ParseFloat(strconv.FormatFloat(float64(typed), 'g', -1, 32), 64); err == nil {
				values[n] = widened
			}
		case uint64:
			if values[n] = strconv.FormatUint(typed, 10); typed <= math.MaxInt64 {
				values[n] = int64(typed)
			}
		}
	}
	return Row{columns: c, values: values}
}

// Lookup returns the value of a column, and whether the result has it.
func (r Row) Lookup(column string) (any, bool) {
	n, ok := r.columns[column]
	if !ok {
		return nil, false
	}
	return r.values[n], true
}

// Value is nil for a column that the result lacks.
func (r Row) Value(column string) any {
	value, _ := r.Lookup(column)
	return value
}

// Only returns the value of a row that has one column.
func (r Row) Only() (any, bool) {
	if len(r.values) != 1 {
		return nil, false
	}
	return r.values[0], true
}

// Size is about the number of bytes that the database sent.
func (r Row) Size() (bytes int64) {
	const scalar = 8
	for _, value := range r.values {
		text, _ := value.(string)
		bytes += max(int64(len(text)), scalar)
	}
	return bytes
}
