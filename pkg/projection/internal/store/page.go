package store

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/skein/skein/pkg/projection/internal/database"
	"github.com/skein/skein/pkg/projection/internal/feed"
	"github.com/skein/skein/pkg/projection/internal/plan"
	"github.com/skein/skein/pkg/projection/internal/rowmap"
)

// page is what one read found. It may be shared through the cache, and is never changed.
type page struct {
	rows []rowmap.Row
	more bool
	// total is the count query's answer, if it ran.
	total *int64
	// version is the feed's position before the read, if it has one.
	version string
}

func (s *Store) pageable() bool { return s.plan.List.Keyset != "" || s.plan.List.Binds(plan.Offset) }

// readPage reads all that is left if size is 0.
func (s *Store) readPage(ctx context.Context, request plan.Request, size int) (found page, err error) {
	list := s.plan.List
	if size == 0 {
		return s.readRest(ctx, request)
	}
	if s.plan.Count == nil {
		return s.readWholeKeys(ctx, s.db.Session(), request, size)
	}
	ctx, cancel := context.WithTimeout(ctx, list.Timeout+s.plan.Count.Timeout)
	defer cancel()
	err = s.db.Transact(ctx, database.Snapshot, func(session database.Session) (err error) {
		if found, err = s.readWholeKeys(ctx, session, request, size); err == nil && found.more {
			found.total, err = s.count(ctx, session, request)
		}
		return err
	})
	return found, err
}

// readRest reads all remaining rows. It uses one statement if the result is within the query's limits. Otherwise it reads pages from one
// snapshot, so that no row is skipped.
func (s *Store) readRest(ctx context.Context, request plan.Request) (found page, err error) {
	list := s.plan.List
	request.Values[plan.Limit] = int64(list.MaxRows + 1)
	if found.rows, err = collect(ctx, s.db.Session(), list, request, list.MaxRows+1); len(found.rows) > list.MaxRows {
		err = fmt.Errorf("%s: %w: maxRows is %d; raise that, or page with :after or :offset", list.Field, errTooLarge, list.MaxRows)
	}
	if !errors.Is(err, errTooLarge) || !s.pageable() {
		return found, err
	}
	err = s.db.Transact(ctx, database.Snapshot, func(session database.Session) (err error) {
		found.rows, err = s.readPages(ctx, session, request)
		return err
	})
	return found, err
}

func (s *Store) readPages(ctx context.Context, session database.Session, request plan.Request) (rows []rowmap.Row, err error) {
	list := s.plan.List
	request.Values = maps.Clone(request.Values)
	skipped, _ := request.Values[plan.Offset].(int64)
	var bytes int64
	for size := list.MaxRows; ; {
		found, err := s.readWholeKeys(ctx, session, request, size)
		if errors.Is(err, errTooLarge) && size > 1 {
			size /= 2
			continue
		}
		if rows = append(rows, found.rows...); err != nil || !found.more {
			return rows, err
		}
		for _, row := range found.rows {
			bytes += row.Size()
		}
		if len(rows) > feed.MaxRows || bytes > feed.MaxBytes {
			return nil, fmt.Errorf("%s: the result has more than %d rows or %d GiB; list with a limit", list.Field, feed.MaxRows, feed.MaxBytes>>30)
		}
		if list.Keyset == "" {
			request.Values[plan.Offset] = skipped + int64(len(rows))
		} else if request.Values[plan.After], err = s.lastKey(found, request.Values[plan.After]); err != nil {
			return nil, err
		}
	}
}

// lastKey returns the key that the next page starts after.
func (s *Store) lastKey(found page, previous any) (any, error) {
	list := s.plan.List
	switch key := found.rows[len(found.rows)-1].Value(list.Keyset); {
	case key == nil:
		return nil, fmt.Errorf("%s: the keyset column %s is NULL, or missing from the result", list.Field, list.Keyset)
	case previous != nil && rowmap.Text(previous) == rowmap.Text(key):
		return nil, fmt.Errorf("%s: pages do not advance; order by %s, and return only the rows above :after", list.Field, list.Keyset)
	default:
		return key, nil
	}
}

// readWholeKeys reads a page that does not split rows with the same key, such as one name in several namespaces, since the next page would
// skip the rest. The page ends before such rows or, if it has nothing else, after them.
func (s *Store) readWholeKeys(ctx context.Context, session database.Session, request plan.Request, size int) (page, error) {
	const growth = 4
	list := s.plan.List
	for reach := size; ; reach = min(reach*growth, list.MaxRows) {
		request.Values[plan.Limit] = int64(reach + 1)
		rows, err := collect(ctx, session, list, request, reach+1)
		if err != nil || len(rows) <= size {
			return page{rows: rows}, err
		}
		if end := keyBoundary(rows, list.Keyset, size); end > 0 {
			return page{rows: rows[:end], more: true}, nil
		}
		if len(rows) <= reach {
			return page{rows: rows}, nil
		}
		if reach == list.MaxRows {
			return page{}, fmt.Errorf("%s: more rows than maxRows have one value in %s; page by a keysetColumn that is unique, and in the result", list.Field, list.Keyset)
		}
	}
}

// keyBoundary returns the last index up to size at which the key changes, or else the first one after size, or else 0.
func keyBoundary(rows []rowmap.Row, keyset string, size int) int {
	changesAt := func(n int) bool {
		key := rows[n-1].Value(keyset)
		return key == nil || rowmap.Text(key) != rowmap.Text(rows[n].Value(keyset))
	}
	for n := size; n > 0; n-- {
		if changesAt(n) {
			return n
		}
	}
	for n := size + 1; n < len(rows); n++ {
		if changesAt(n) {
			return n
		}
	}
	return 0
}

func (s *Store) count(ctx context.Context, session database.Session, request plan.Request) (*int64, error) {
	rows, err := collect(ctx, session, s.plan.Count, request, 2)
	if err != nil {
		return nil, err
	}
	if len(rows) == 1 {
		value, single := rows[0].Only()
		if total, err := rowmap.Integer(value); single && err == nil {
			return &total, nil
		}
	}
	return nil, fmt.Errorf("%s: must return one row, with one whole number", s.plan.Count.Field)
}

// next returns the token for the page after one.
func (s *Store) next(namespace string, from cursor, found page) (string, error) {
	list := s.plan.List
	to := cursor{Consumed: from.Consumed + int64(len(found.rows)), Version: from.Version}
	if list.Keyset == "" {
		return to.token()
	}
	last := found.rows[len(found.rows)-1]
	if namespace != "" && s.plan.Mapper.IsOutside(last, namespace) {
		return "", fmt.Errorf("%s: the continue token would show a key of another namespace; filter by :namespace", list.Field)
	}
	key, err := s.lastKey(found, from.key())
	if err != nil {
		return "", err
	}
	if err := to.setKey(key); err != nil {
		return "", fmt.Errorf("%s: the keyset column %s %w", list.Field, list.Keyset, err)
	}
	return to.token()
}
