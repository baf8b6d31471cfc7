package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/skein/skein/pkg/projection/internal/database"
	"github.com/skein/skein/pkg/projection/internal/feed"
	"github.com/skein/skein/pkg/projection/internal/plan"
	"github.com/skein/skein/pkg/projection/internal/rowmap"
)

// stream runs a read within its timeout.
func stream(ctx context.Context, session database.Session, q *plan.Query, request plan.Request, each func(rowmap.Row) error) error {
	values, err := q.Bind(request)
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, q.Timeout)
		defer cancel()
		err = session.Query(ctx, q.Last(), values, each)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", q.Field, err)
	}
	return nil
}

// collect returns the first rows of a read, and fails if they are over its limit of bytes.
func collect(ctx context.Context, session database.Session, q *plan.Query, request plan.Request, most int) (rows []rowmap.Row, err error) {
	var bytes int64
	err = stream(ctx, session, q, request, func(row rowmap.Row) error {
		if bytes += row.Size(); bytes > q.MaxBytes {
			return errOverBytes(q)
		}
		if rows = append(rows, row); len(rows) == most {
			return database.ErrEnough
		}
		return nil
	})
	return rows, err
}

var errTooLarge = errors.New("the result is too large")

func errOverBytes(q *plan.Query) error {
	return fmt.Errorf("%w: maxBytes is %d", errTooLarge, q.MaxBytes)
}

// CheckColumns fails only if the list's first row lacks a mapped column, which preparing the SQL does not show.
func (s *Store) CheckColumns(ctx context.Context) error {
	err := stream(ctx, s.db.Session(), s.plan.List, plan.Request{Values: database.Values{plan.Limit: int64(1)}}, func(row rowmap.Row) error {
		return cmp.Or(s.plan.Mapper.CheckColumns(row), database.ErrEnough)
	})
	if errors.Is(err, rowmap.ErrNoColumn) {
		return err
	}
	return nil
}

// source adapts the store for its feed. Polls run one at a time, and do not count towards the concurrency limit.
type source struct{ *Store }

// Scan uses one statement rather than pages, since a row that moved between pages would look deleted.
func (s source) Scan(ctx context.Context, q *plan.Query, since any, each func(rowmap.Row) error) error {
	request := plan.Request{Values: database.Values{plan.Since: since, plan.Limit: int64(feed.MaxRows + 1)}}
	return stream(ctx, s.db.Session(), q, request, each)
}

func (s source) Lookup(ctx context.Context, key rowmap.Key) (rowmap.Row, bool, error) {
	return s.find(ctx, s.db.Session(), s.callerlessGet(), plan.Request{Key: key})
}

func (s source) LooksUpDirectly() bool {
	return s.callerlessGet() != s.plan.List || s.plan.List.Binds(plan.Name)
}

func (s source) callerlessGet() *plan.Query {
	if s.plan.Get == nil || s.plan.Get.DependsOnCaller() {
		return s.plan.List
	}
	return s.plan.Get
}

func (s source) Listen(ctx context.Context, channel string, listening, notified func()) error {
	return s.db.Listen(ctx, channel, listening, notified)
}
