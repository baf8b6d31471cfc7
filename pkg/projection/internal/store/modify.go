package store

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein/skein/pkg/projection/internal/plan"
	"github.com/skein/skein/pkg/projection/internal/rowmap"
)

// attempts bounds the retries of a request whose row changed between its read and its write, or whose generated name was taken.
const attempts = 8

// modify calls attempt with the stored object, or with nil if there is none, under the object's lock in this process. If another writer
// changes the row meanwhile, it tries again, and attempt checks any precondition against the new state.
func (s *Store) modify(ctx context.Context, key rowmap.Key, attempt func(old *rowmap.Stored) (*unstructured.Unstructured, error)) (*unstructured.Unstructured, error) {
	unlock, err := s.locks.lock(ctx, key)
	if err != nil {
		_, err = s.explain(verbUpdate, key.Name, err)
		return nil, err
	}
	defer unlock()

	var previous *rowmap.Stored
	var missed unmatched
	for range attempts {
		old, err := s.current(ctx, key)
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
		if old != nil && previous != nil && s.plan.Mapper.Content(old.Row) == s.plan.Mapper.Content(previous.Row) {
			return nil, s.neverMatches(key.Name, missed)
		}
		result, err := attempt(old)
		if !errors.As(err, &missed) {
			return result, err
		}
		previous = old
	}
	return nil, s.conflict(key.Name, "the row keeps changing; try again")
}

func (s *Store) neverMatches(name string, missed unmatched) error {
	if missed.query.Binds(plan.ResourceVersion) {
		return s.conflict(name, "%w, though the row has not changed; check how it compares :resourceVersion", missed)
	}
	return s.notFound(name)
}
