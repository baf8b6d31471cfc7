package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skein/skein/pkg/projection/internal/database"
	"github.com/skein/skein/pkg/projection/internal/feed"
	"github.com/skein/skein/pkg/projection/internal/plan"
	"github.com/skein/skein/pkg/projection/internal/rowmap"
)

// maxIdentities bounds how many objects an edit is checked against.
const maxIdentities = 10_000

// Identities are the kind, names and UIDs by which owner references refer to objects.
type Identities struct {
	kind schema.GroupKind
	uids map[rowmap.Key]types.UID
	// uidColumn is set in the place of uids if the list needs a namespace or a caller.
	uidColumn *string
}

type garbageCollectorKey struct{}

// ForGarbageCollector makes a list or a watch include the name and UID of each unmappable row. The garbage collector treats an object that is
// missing from a new list as deleted, and deletes its dependents without checking again.
func ForGarbageCollector(ctx context.Context) context.Context {
	return context.WithValue(ctx, garbageCollectorKey{}, true)
}

// LossError says how an edit would break the owner references to existing objects.
type LossError struct{ message string }

func (e LossError) Error() string { return e.message }

func lossf(format string, args ...any) error { return LossError{fmt.Sprintf(format, args...)} }

// Identities returns those of the first objects in a list of all namespaces.
func (s *Store) Identities(ctx context.Context) (Identities, error) {
	found := Identities{kind: s.plan.Kind.GroupKind(), uids: map[rowmap.Key]types.UID{}}
	if s.plan.List.DependsOnCaller() || s.plan.List.Last().EmptyIfNull(plan.Namespace) {
		found.uidColumn = new(s.uidColumn())
		return found, nil
	}
	request := plan.Request{Values: database.Values{plan.Limit: int64(maxIdentities)}}
	err := stream(ctx, s.db.Session(), s.plan.List, request, func(row rowmap.Row) error {
		if obj, err := s.plan.Mapper.Object(row); err == nil {
			found.uids[rowmap.Key{Namespace: obj.GetNamespace(), Name: obj.GetName()}] = obj.GetUID()
		}
		if len(found.uids) == maxIdentities {
			return database.ErrEnough
		}
		return nil
	})
	return found, err
}

// uidColumn returns the column that UIDs are read or derived from, if any.
func (s *Store) uidColumn() string {
	return cmp.Or(s.plan.Spec.Mapping.UID, s.plan.Spec.Mapping.CreationTimestamp)
}

// CheckKeeps returns a LossError if the store would change the identities of the previous version's objects, or would show none of them.
// Leaving out only some is allowed, since a narrower WHERE is meant to do that.
func (s *Store) CheckKeeps(ctx context.Context, objects Identities) error {
	if len(objects.uids) == 0 && objects.uidColumn == nil {
		return nil
	}
	if kind := s.plan.Kind.GroupKind(); kind != objects.kind {
		return lossf("spec.resource: the group and kind would change from %s to %s", objects.kind, kind)
	}
	if objects.uidColumn != nil && *objects.uidColumn != s.uidColumn() {
		return lossf("spec.mapping.uid or creationTimestamp would give the objects other UIDs")
	}
	if objects.uidColumn != nil || s.plan.List.DependsOnCaller() {
		return nil
	}
	kept, err := s.firstKept(ctx, s.plan.List, "", objects)
	if kept == nil && err == nil && s.plan.Watch == nil && s.plan.Namespaced() {
		// A list that is not watched may require a namespace.
		first := slices.MinFunc(slices.Collect(maps.Keys(objects.uids)), func(a, b rowmap.Key) int { return strings.Compare(a.Namespace, b.Namespace) })
		kept, err = s.firstKept(ctx, s.plan.List, first.Namespace, objects)
	}
	switch {
	case err != nil:
		return err
	case kept == nil:
		return lossf("%s, with spec.mapping, would show none of the present objects", s.plan.List.Field)
	}
	if watch := s.plan.Watch; watch != nil && watch.Poll != s.plan.List {
		if polled, err := s.firstKept(ctx, watch.Poll, "", objects); err != nil {
			return err
		} else if polled == nil {
			return lossf("%s would find none of the present objects", watch.Poll.Field)
		}
	}
	return s.checkGets(ctx, *kept, objects)
}

// firstKept checks the identity of each known object that a query returns, and returns the key of the first, if any.
func (s *Store) firstKept(ctx context.Context, q *plan.Query, namespace string, objects Identities) (first *rowmap.Key, err error) {
	request := plan.Request{Key: rowmap.Key{Namespace: namespace}, Values: database.Values{plan.Limit: int64(feed.MaxRows)}}
	left := len(objects.uids)
	err = stream(ctx, s.db.Session(), q, request, func(row rowmap.Row) error {
		key, err := s.plan.Mapper.Key(row)
		if err != nil || objects.uids[key] == "" {
			return nil //nolint:nilerr // A row without a name is none of the objects.
		}
		if first == nil {
			first = &key
		}
		if err := s.checkRow(row, key, objects); err != nil {
			return err
		}
		if left--; left == 0 {
			return database.ErrEnough
		}
		return nil
	})
	return first, err
}

func (s *Store) checkRow(row rowmap.Row, key rowmap.Key, objects Identities) error {
	obj, err := s.plan.Mapper.Object(row)
	switch {
	case err != nil:
		return lossf("spec.mapping would make a present object unmappable (%s)", err.Error())
	case obj.GetUID() != objects.uids[key]:
		return lossf("spec.mapping.uid or creationTimestamp would give %s another UID", key.Name)
	default:
		return nil
	}
}

// checkGets tries the get query, by which the garbage collector looks for an owner.
func (s *Store) checkGets(ctx context.Context, key rowmap.Key, objects Identities) error {
	q := s.plan.Get
	if q == nil || q.DependsOnCaller() {
		return nil
	}
	row, found, err := s.find(ctx, s.db.Session(), q, plan.Request{Key: key})
	switch {
	case err != nil:
		return err
	case !found:
		return lossf("%s would not find %s, which the list shows", q.Field, key.Name)
	}
	if err := s.checkRow(row, key, objects); err != nil {
		return fmt.Errorf("%s: %w", q.Field, err)
	}
	return nil
}
