package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skein/skein/pkg/projection/internal/database"
	"github.com/skein/skein/pkg/projection/internal/feed"
	"github.com/skein/skein/pkg/projection/internal/plan"
	"github.com/skein/skein/pkg/projection/internal/rowmap"
)

// Get implements rest.Getter.
func (s *Store) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	request := requestFor(ctx, keyOf(ctx, name), nil)
	found, err := s.cache.read(ctx, request, "get "+name, []*plan.Query{s.getQuery()}, func() (page, error) {
		return run(ctx, s, verbGet, name, func() (page, error) {
			row, err := s.row(ctx, s.db.Session(), request.Key)
			return page{rows: []rowmap.Row{row}}, err
		})
	})
	if err != nil {
		return nil, err
	}
	stored, err := s.stored(found.rows[0])
	if err != nil {
		_, err = s.explain(verbGet, name, err)
		return nil, err
	}
	return stored.Object, nil
}

func (s *Store) getQuery() *plan.Query { return cmp.Or(s.plan.Get, s.plan.List) }

// current reads an object from the database, bypassing the cache, as a write must.
func (s *Store) current(ctx context.Context, key rowmap.Key) (*rowmap.Stored, error) {
	return run(ctx, s, verbGet, key.Name, func() (*rowmap.Stored, error) {
		row, err := s.row(ctx, s.db.Session(), key)
		if err != nil {
			return nil, err
		}
		return s.stored(row)
	})
}

func (s *Store) stored(row rowmap.Row) (*rowmap.Stored, error) {
	obj, err := s.plan.Mapper.Object(row)
	if err != nil {
		s.series.Unmappable.Inc()
		return nil, err
	}
	return &rowmap.Stored{Row: row, Object: obj}, nil
}

func (s *Store) row(ctx context.Context, session database.Session, key rowmap.Key) (rowmap.Row, error) {
	row, found, err := s.find(ctx, session, s.getQuery(), requestFor(ctx, key, nil))
	if err == nil && !found {
		err = s.notFound(key.Name)
	}
	return row, err
}

// find checks the name and the namespace of what the SQL returns. It searches a list as it arrives, so maxRows does not apply.
func (s *Store) find(ctx context.Context, session database.Session, q *plan.Query, request plan.Request) (match rowmap.Row, found bool, err error) {
	if request.Values, err = s.plan.Mapper.SplitName(request.Key.Name); err != nil {
		return match, false, nil //nolint:nilerr // No row has a name that does not split.
	}
	searching, read, candidates := q == s.plan.List, 0, 0
	if searching {
		request.Values[plan.Limit] = int64(feed.MaxRows + 1)
	}
	err = stream(ctx, session, q, request, func(row rowmap.Row) error {
		key, err := s.plan.Mapper.Key(row)
		switch read++; {
		case read > feed.MaxRows:
			return fmt.Errorf("a name is not searched for in more than %d rows; add a get query", feed.MaxRows)
		case err != nil && !searching, errors.Is(err, rowmap.ErrNoColumn):
			return err
		case err != nil, key.Namespace != request.Key.Namespace, searching && key != request.Key:
			return nil //nolint:nilerr // A list's row that has no name is not the one that is looked for.
		case row.Size() > q.MaxBytes:
			return errOverBytes(q)
		}
		if candidates++; candidates > 1 {
			return errors.New("several rows are returned for one name")
		}
		match, found = row, key == request.Key
		return nil
	})
	if database.Is(err, database.BadParameter) {
		return match, false, nil // For example, the name is a word and the column holds numbers.
	}
	return match, found && err == nil, err
}
