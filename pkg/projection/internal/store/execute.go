package store

import (
	"context"
	"errors"
	"fmt"
	"math"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skein/skein/pkg/projection/internal/database"
	"github.com/skein/skein/pkg/projection/internal/plan"
	"github.com/skein/skein/pkg/projection/internal/rowmap"
)

// errRolledBack is the error for SQL that has changed something other than its object.
func errRolledBack(what string) error {
	return fmt.Errorf("it %s, and was rolled back; have it name the object by :namespace and :name", what)
}

// execute uses a transaction only if something may have to be undone.
func (s *Store) execute(ctx context.Context, w write) (returned rowmap.Row, err error) {
	ctx, cancel := context.WithTimeout(ctx, w.query.Timeout)
	defer cancel()
	all := func(session database.Session) (err error) {
		if w.query.Verified {
			returned, err = s.runVerified(ctx, session, w)
		} else {
			returned, err = s.runStatements(ctx, session, w)
		}
		return err
	}
	switch unguarded := s.plan.Versioned() && !w.query.Binds(plan.ResourceVersion); {
	case w.old != nil && (unguarded || w.query.Verified):
		err = s.db.Transact(ctx, database.Guarded, func(session database.Session) error {
			if unguarded {
				if err := s.guard(ctx, session, w); err != nil {
					return err
				}
			}
			return all(session)
		})
		if database.Is(err, database.Contended) && s.hasMoved(ctx, w) {
			err = errNoMatch
		}
	case w.query.Verified && w.query.Upserts():
		return s.upsert(ctx, w)
	case len(w.query.Statements) > 1, w.query.Verified:
		err = s.db.Transact(ctx, database.Atomic, all)
	default:
		err = all(s.db.Session())
	}
	return returned, err
}

// runVerified reads the object before and after the write. If the SQL matched a row but the object is unchanged, it wrote another object's
// row.
func (s *Store) runVerified(ctx context.Context, session database.Session, w write) (rowmap.Row, error) {
	content := func() (string, error) {
		row, found, err := s.find(ctx, session, s.getQuery(), requestFor(ctx, w.key(), nil))
		if !found {
			return "", err
		}
		return s.plan.Mapper.Content(row), nil
	}
	before, err := content()
	if err != nil {
		return rowmap.Row{}, err
	}
	if exists := before != ""; exists != (w.old != nil) {
		return rowmap.Row{}, errNoMatch
	}
	returned, err := s.runStatements(ctx, session, w)
	if err != nil {
		return returned, err
	}
	// The database may choose the name of a new row.
	if key, err := s.plan.Mapper.Key(returned); err == nil && (w.old == nil || key == w.key()) {
		return returned, nil
	}
	after, err := content()
	if err != nil || after != before {
		return returned, err
	}
	// An update may store none of what the client has changed.
	if w.verb == verbUpdate && w.query.Statements[0].ByName && len(w.query.Statements) == 1 {
		if unique, err := s.hasUniqueName(ctx, session, w.key()); unique || err != nil {
			return returned, err
		}
	}
	return returned, fmt.Errorf("%s: %w", w.query.Field, errRolledBack("wrote a row that is not the object's"))
}

// hasUniqueName reports whether a list of all namespaces shows the object, and no other of its name.
func (s *Store) hasUniqueName(ctx context.Context, session database.Session, own rowmap.Key) (bool, error) {
	var found []rowmap.Key
	request := requestFor(ctx, rowmap.Key{Name: own.Name}, database.Values{plan.Limit: int64(math.MaxInt32)})
	err := stream(ctx, session, s.plan.List, request, func(row rowmap.Row) error {
		if key, err := s.plan.Mapper.Key(row); err == nil && key.Name == own.Name {
			found = append(found, key)
		}
		return nil
	})
	return len(found) == 1 && found[0] == own, err
}

// guard checks the version inside the transaction, for SQL that does not. The in-process lock does not exclude other replicas or programs.
func (s *Store) guard(ctx context.Context, session database.Session, w write) error {
	row, err := s.row(ctx, session, w.key())
	if apierrors.IsNotFound(err) || err == nil && rowmap.Text(s.plan.Mapper.Version(row)) != rowmap.Text(s.plan.Mapper.Version(w.old.Row)) {
		return errNoMatch
	}
	return err
}

func (s *Store) hasMoved(ctx context.Context, w write) bool {
	return errors.Is(s.guard(ctx, s.db.Session(), w), errNoMatch)
}

// runStatements runs a write. Each statement that checks the version must match a row or, if there is no such statement, the last one must.
func (s *Store) runStatements(ctx context.Context, session database.Session, w write) (returned rowmap.Row, err error) {
	guarded := w.old != nil && w.query.Binds(plan.ResourceVersion)
	for n, statement := range w.query.Statements {
		var matched int64
		if statement.Returning {
			err = session.Query(ctx, statement.Statement, w.values, func(row rowmap.Row) error {
				if s.plan.Mapper.IsOutside(row, w.obj.GetNamespace()) {
					return errRolledBack("wrote a row of another namespace")
				}
				returned, matched = row, matched+1
				return nil
			})
		} else {
			matched, err = session.Exec(ctx, statement.Statement, w.values)
		}
		if err == nil && statement.OneRow && matched > 1 {
			err = errRolledBack("matched several rows")
		}
		if err != nil {
			return returned, fmt.Errorf("%s: %w", statement.Field, err)
		}
		decides := guarded && statement.Binds(plan.ResourceVersion) || !guarded && n == len(w.query.Statements)-1
		if decides && matched == 0 {
			return returned, errNoMatch
		}
	}
	return returned, nil
}
