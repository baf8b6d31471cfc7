package sets

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/contrib/internal/objectset"
	"github.com/skein/skein/internal/kube/content"
)

// Clone returns a set of deep copies.
func (s *Set[T]) Clone() *Set[T] { return (*Set[T])(s.inner().Clone()) }

// ShallowCopy returns a set of the same objects.
func (s *Set[T]) ShallowCopy() *Set[T] { return s.Difference(nil) }

// Filter returns the objects for which keep returns true. keep must not change what it is shown.
func (s *Set[T]) Filter(keep func(T) bool) *Set[T] {
	return s.where(func(e *objectset.Entry) bool { return keep(s.typed(e.Object)) })
}

// Equal reports whether the sets have the same keys. It does not compare the objects; [Set.Delta] does.
func (s *Set[T]) Equal(other *Set[T]) bool {
	for e := range s.inner().All() {
		if other.inner().Get(e.ID) == nil {
			return false
		}
	}
	return s.Length() == other.Length()
}

// Union returns the objects of both sets. Where both have a key, it has other's object.
func (s *Set[T]) Union(other *Set[T]) *Set[T] {
	union := s.Difference(other)
	union.Insert(other.UnsortedList()...)
	return union
}

// Intersection returns the objects of s whose keys other has too.
func (s *Set[T]) Intersection(other *Set[T]) *Set[T] {
	return s.where(func(e *objectset.Entry) bool { return other.inner().Get(e.ID) != nil })
}

// Difference returns the objects of s whose keys other lacks.
func (s *Set[T]) Difference(other *Set[T]) *Set[T] {
	return s.where(func(e *objectset.Entry) bool { return other.inner().Get(e.ID) == nil })
}

// Delta is what turns one set into another.
type Delta[T client.Object] struct {
	// Inserted are the objects that are new or changed.
	Inserted *Set[T]
	// Removed are the objects that are gone.
	Removed *Set[T]
}

// Delta returns what turns s into next. An object has changed if its labels, its annotations or
// any field but the metadata and the status have.
func (s *Set[T]) Delta(next *Set[T]) Delta[T] {
	return Delta[T]{
		Removed: s.Difference(next),
		Inserted: next.where(func(e *objectset.Entry) bool {
			old := s.inner().Get(e.ID)
			return old == nil || old.Object != e.Object && !content.Equal(old.Object, e.Object)
		}),
	}
}

func (s *Set[T]) where(keep func(*objectset.Entry) bool) *Set[T] {
	kept := &Set[T]{}
	for e := range s.inner().All() {
		if keep(e) {
			kept.Insert(s.lend(e))
		}
	}
	return kept
}
