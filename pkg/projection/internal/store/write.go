package store

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/warning"

	"github.com/skein/skein/pkg/projection/internal/database"
	"github.com/skein/skein/pkg/projection/internal/plan"
	"github.com/skein/skein/pkg/projection/internal/rowmap"
)

// errNoMatch undoes a write's transaction.
var errNoMatch = errors.New("no row matched")

// unmatched is the error of a write that found no row, or not the one that had been read.
type unmatched struct{ query *plan.Query }

func (e unmatched) Error() string { return e.query.Field.String() + " matched no row" }

// write is one query with its values.
type write struct {
	verb   verb
	query  *plan.Query
	values database.Values
	obj    *unstructured.Unstructured
	// old is nil for a create.
	old *rowmap.Stored
	// changes is false if the row would stay as it is.
	changes bool
}

func (w write) key() rowmap.Key {
	return rowmap.Key{Namespace: w.obj.GetNamespace(), Name: w.obj.GetName()}
}

// prepare binds an object, and warns of what will not be kept.
func (s *Store) prepare(ctx context.Context, v verb, q *plan.Query, obj *unstructured.Unstructured, old *rowmap.Stored) (write, error) {
	w := write{verb: v, query: q, obj: obj, old: old}
	change, errs := s.plan.Mapper.Bind(obj, old)
	if len(obj.GetFinalizers()) > 0 && s.plan.Spec.Mapping.Finalizers == "" {
		// Dropping a finalizer silently would deny its controller the clean-up that it relies on.
		errs = append(errs, field.Forbidden(field.NewPath("metadata", "finalizers"), "the projection has no column for them"))
	}
	if len(errs) > 0 {
		return w, s.invalid(obj.GetName(), errs...)
	}
	request := requestFor(ctx, w.key(), change.Values)
	if request.Object = obj.Object; old != nil {
		request.Values[plan.ResourceVersion] = s.plan.Mapper.Version(old.Row)
	}
	var err error
	if w.values, err = q.Bind(request); err != nil {
		return w, s.invalid(obj.GetName(), field.Invalid(field.NewPath("row"), field.OmitValueType{}, err.Error()))
	}
	w.changes = change.Changed || slices.ContainsFunc(q.FieldPaths(), func(path []string) bool {
		return !reflect.DeepEqual(rowmap.At(obj.Object, path), rowmap.At(old.Object.Object, path))
	})
	if v != verbDelete {
		warn(ctx, change.Warnings, s.newlyUnstored(w))
	}
	return w, nil
}

// newlyUnstored returns the paths that the write will not store, except defaults that the stored object has too.
func (s *Store) newlyUnstored(w write) []string {
	paths := s.plan.Mapper.Unstored(w.obj, w.query.FieldPaths())
	if w.old == nil {
		return paths
	}
	defaults := s.plan.Mapper.Unstored(w.old.Object, nil)
	return slices.DeleteFunc(paths, func(path string) bool {
		steps := plan.Steps(path)
		return slices.Contains(defaults, path) && reflect.DeepEqual(rowmap.At(w.obj.Object, steps), rowmap.At(w.old.Object.Object, steps))
	})
}

func warn(ctx context.Context, warnings, unstored []string) {
	if len(unstored) > 0 {
		const maxNamed = 10
		warnings = append(warnings, "no column stores "+strings.Join(unstored[:min(len(unstored), maxNamed)], ", "))
	}
	for _, each := range warnings {
		warning.AddWarning(ctx, "", each)
	}
}

// commit returns the object as the write has left it.
func (s *Store) commit(ctx context.Context, w write) (*unstructured.Unstructured, error) {
	matched := true
	result, err := run(ctx, s, w.verb, w.obj.GetName(), func() (*unstructured.Unstructured, error) {
		returned, err := s.execute(ctx, w)
		s.written(w.key()) // Even a write that timed out may have been made.
		if matched = !errors.Is(err, errNoMatch); !matched {
			err = s.conflict(w.obj.GetName(), "%w", err)
		}
		if err != nil {
			return nil, err
		}
		return s.result(ctx, w, returned), nil
	})
	if !matched {
		return nil, unmatched{w.query}
	}
	return result, err
}

func (s *Store) written(key rowmap.Key) {
	s.cache.drop(key.Namespace)
	if s.feed != nil {
		s.feed.Written(key)
	}
}

// result returns the written object. It never fails, since the write has been made, and a client that got an error would repeat it.
func (s *Store) result(ctx context.Context, w write, row rowmap.Row) *unstructured.Unstructured {
	if w.query == s.plan.Delete {
		return w.obj
	}
	var err error
	if !s.plan.Mapper.Complete(row) {
		row, err = s.row(ctx, s.db.Session(), w.key())
	}
	var stored *rowmap.Stored
	if err == nil {
		stored, err = s.stored(row)
	}
	if err != nil {
		warning.AddWarning(ctx, "", fmt.Sprintf("the row was written, but cannot be read back: %v", err))
		return w.obj
	}
	if w.old != nil && s.plan.Versioned() && stored.Object.GetResourceVersion() == rowmap.Text(s.plan.Mapper.Version(w.old.Row)) {
		warning.AddWarning(ctx, "", fmt.Sprintf("%s left the version as it was, so watches miss this change and another update can undo it", w.query.Field))
	}
	return stored.Object
}
