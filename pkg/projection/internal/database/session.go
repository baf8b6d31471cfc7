package database

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"github.com/skein/skein/pkg/projection/internal/rowmap"
	"github.com/skein/skein/pkg/projection/internal/sqltext"
)

// Session runs statements, in a transaction or not.
type Session struct {
	client *Client
	tx     *sql.Tx
}

// Values has a value for each parameter's name: nil, string, int64, float64, bool, time.Time or rowmap.Instant. A missing one is NULL.
type Values map[string]any

// ErrEnough ends a query early, and is not returned.
var ErrEnough = errors.New("enough rows")

// Query calls each for every row as it arrives, and returns its error as it is.
func (s Session) Query(ctx context.Context, statement sqltext.Statement, values Values, each func(rowmap.Row) error) error {
	var stopped error
	err := s.query(ctx, statement, values, func(row rowmap.Row) bool {
		stopped = each(row)
		return stopped == nil
	})
	if errors.Is(stopped, ErrEnough) {
		stopped = nil
	}
	return cmp.Or(stopped, s.client.pool.recordResult(ctx, err))
}

func (s Session) query(ctx context.Context, statement sqltext.Statement, values Values, yield func(rowmap.Row) bool) (err error) {
	runner, err := s.runner(ctx, statement.SQL)
	if err != nil {
		return err
	}
	arguments, err := s.arguments(ctx, statement, values)
	if err != nil {
		return err
	}
	rows, err := runner.QueryContext(ctx, arguments...)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, rows.Close()) }()
	names, err := rows.Columns()
	if err != nil {
		return err
	}
	zones, err := s.client.zonesOf(statement, rows)
	if err != nil {
		return err
	}
	columns := rowmap.NewColumns(names)
	cells, into := make([]any, len(names)), make([]any, len(names))
	for n := range into {
		into[n] = &cells[n]
	}
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		if !yield(columns.Row(slices.Clone(cells)).In(zones)) {
			break
		}
	}
	return rows.Err()
}

// Exec returns the number of rows that a statement matched.
func (s Session) Exec(ctx context.Context, statement sqltext.Statement, values Values) (matched int64, err error) {
	defer func() { err = s.client.pool.recordResult(ctx, err) }()
	runner, err := s.runner(ctx, statement.SQL)
	if err != nil {
		return 0, err
	}
	arguments, err := s.arguments(ctx, statement, values)
	if err != nil {
		return 0, err
	}
	result, err := runner.ExecContext(ctx, arguments...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (s Session) arguments(ctx context.Context, statement sqltext.Statement, values Values) (ordered []any, err error) {
	ordered = make([]any, len(statement.Parameters))
	for n, name := range statement.Parameters {
		ordered[n] = values[name]
		if instant, ok := ordered[n].(rowmap.Instant); ok {
			if ordered[n], err = s.bindInstant(ctx, name, time.Time(instant)); err != nil {
				return nil, err
			}
		}
	}
	return s.client.pool.dialect.arguments(ordered, s.client.settings.Prepared), nil
}

// runner is a statement that lacks only its arguments.
type runner interface {
	QueryContext(ctx context.Context, arguments ...any) (*sql.Rows, error)
	ExecContext(ctx context.Context, arguments ...any) (sql.Result, error)
}

func (s Session) runner(ctx context.Context, text string) (runner, error) {
	c := s.client
	switch {
	case s.tx != nil:
		// Preparing a statement on the pool would need a second connection, which could deadlock while the transaction holds the first.
		if prepared := c.prepared.find(text); prepared != nil {
			return s.tx.StmtContext(ctx, prepared), nil
		}
		return unprepared{s.tx, text}, nil
	case c.settings.Prepared && !c.pool.dialect.keepsPrepared():
		return c.prepared.prepare(ctx, c.pool.db, text)
	default:
		return unprepared{c.pool.db, text}, nil
	}
}

type unprepared struct {
	on interface {
		QueryContext(ctx context.Context, text string, arguments ...any) (*sql.Rows, error)
		ExecContext(ctx context.Context, text string, arguments ...any) (sql.Result, error)
	}
	text string
}

func (u unprepared) QueryContext(ctx context.Context, arguments ...any) (*sql.Rows, error) {
	return u.on.QueryContext(ctx, u.text, arguments...)
}

func (u unprepared) ExecContext(ctx context.Context, arguments ...any) (sql.Result, error) {
	return u.on.ExecContext(ctx, u.text, arguments...)
}
