package store

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein/skein/pkg/projection/internal/database"
	"github.com/skein/skein/pkg/projection/internal/feed"
	"github.com/skein/skein/pkg/projection/internal/plan"
	"github.com/skein/skein/pkg/projection/internal/rowmap"
)

// upsert creates an object with SQL that may change a conflicting row, for example to restore one that was marked deleted. It tries a plain
// INSERT first, so that all objects are compared before and after only if there is a conflict.
func (s *Store) upsert(ctx context.Context, w write) (returned rowmap.Row, err error) {
	plain := w
	plain.query = w.query.WithoutUpserts()
	err = s.db.Transact(ctx, database.Atomic, func(session database.Session) (err error) {
		returned, err = s.runVerified(ctx, session, plain)
		return err
	})
	if !database.Is(err, database.Duplicate) {
		return returned, err
	}
	err = s.db.Transact(ctx, database.Guarded, func(session database.Session) error {
		before, err := s.keys(ctx, session)
		if err != nil {
			return err
		}
		if returned, err = s.runVerified(ctx, session, w); err != nil {
			return err
		}
		after, err := s.keys(ctx, session)
		// If the list does not show every namespace, only the SQL can tell.
		if err == nil && (!after.IsSuperset(before) || !after.Has(w.key()) && s.mayMoveRow(w.query)) {
			err = fmt.Errorf("%s: %w", w.query.Field, errRolledBack("took over the row of another object"))
		}
		return err
	})
	return returned, err
}

func (s *Store) mayMoveRow(q *plan.Query) bool {
	identity := append([]string{s.plan.Spec.Mapping.Namespace}, s.plan.Mapper.NameColumns()...)
	return slices.ContainsFunc(q.Statements, func(statement plan.Statement) bool { return slices.ContainsFunc(identity, statement.Overwrites) })
}

// keys returns the names that a list of all namespaces shows.
func (s *Store) keys(ctx context.Context, session database.Session) (sets.Set[rowmap.Key], error) {
	keys := sets.New[rowmap.Key]()
	request := requestFor(ctx, rowmap.Key{}, database.Values{plan.Limit: int64(feed.MaxRows + 1)})
	err := stream(ctx, session, s.plan.List, request, func(row rowmap.Row) error {
		if key, err := s.plan.Mapper.Key(row); err == nil {
			keys.Insert(key)
		}
		if len(keys) > feed.MaxRows {
			return fmt.Errorf("an upsert that collides cannot be checked in more than %d rows", feed.MaxRows)
		}
		return nil
	})
	return keys, err
}
