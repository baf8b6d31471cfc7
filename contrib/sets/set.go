// Package sets holds objects of one kind, keyed by cluster, namespace and name.
//
// An object names its cluster as package ezkube describes. Its key is taken when it is inserted.
//
// A snapshot's sets share their objects with the cache. [Set.All] and [Set.In] yield those, which is
// free, and they must not be changed. Every other method hands out a copy that belongs to the
// snapshot: it is made at first use, and is the same one from then on.
package sets

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	k8ssets "k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/contrib/ezkube"
	"github.com/skein/skein/contrib/internal/objectset"
	"github.com/skein/skein/internal/kube/kind"
)

// ErrNotFound is wrapped by the error of [Set.Find].
var ErrNotFound = errors.New("not in the set")

// Kind is one of the kinds of a snapshot. Make one with [KindOf].
type Kind objectset.Kind

// KindOf returns the kind of T, a pointer to a struct that is named after the kind.
func KindOf[T client.Object](version schema.GroupVersion) Kind {
	return Kind(objectset.KindOf[T](version))
}

// GroupVersionKind returns the name that servers know the kind by.
func (k Kind) GroupVersionKind() schema.GroupVersionKind { return objectset.Kind(k).GroupVersionKind() }

// String returns a name such as "apps/v1 Deployment".
func (k Kind) String() string { return objectset.Kind(k).String() }

// Key returns "name.namespace.cluster". A dot in the cluster's name is written as "_", so that no two objects have one key.
func Key(id ezkube.ResourceId) string { return key(idOf(id)) }

func key(id objectset.ID) string {
	return id.Name + "." + id.Namespace + "." + strings.ReplaceAll(id.Cluster, ".", "_")
}

func idOf(id ezkube.ResourceId) objectset.ID {
	if kind.IsNil(id) {
		return objectset.ID{}
	}
	return objectset.IDOf(id)
}

// Set is safe for concurrent use, and its methods may be called while ranging over it.
// The zero value is empty. So is nil, which cannot be inserted into.
type Set[T client.Object] objectset.Set

// New returns a set of the objects themselves, not of copies.
func New[T client.Object](objects ...T) *Set[T] {
	s := &Set[T]{}
	s.Insert(objects...)
	return s
}

// FromItems returns a set of pointers into items, the field of a Kubernetes list.
func FromItems[E any, T interface {
	*E
	client.Object
}](items []E) *Set[T] {
	s := &Set[T]{}
	for n := range items {
		s.Insert(&items[n])
	}
	return s
}

func (s *Set[T]) inner() *objectset.Set { return (*objectset.Set)(s) }

func (*Set[T]) typed(obj client.Object) T {
	return obj.(T) //nolint:forcetypeassert // Only a T is ever inserted.
}

func (s *Set[T]) lend(e *objectset.Entry) T { return s.typed(s.inner().Lend(e)) }

// Insert adds objects, each in place of any with the same key. It passes over nil.
func (s *Set[T]) Insert(objects ...T) {
	for _, obj := range objects {
		if !kind.IsNil(obj) {
			s.inner().Insert(obj)
		}
	}
}

// Delete removes the object of id, if there is one.
func (s *Set[T]) Delete(id ezkube.ResourceId) { s.inner().Delete(idOf(id)) }

// Length returns the number of objects.
func (s *Set[T]) Length() int { return s.inner().Len() }

// Has reports whether there is an object of id.
func (s *Set[T]) Has(id ezkube.ResourceId) bool { return s.inner().Get(idOf(id)) != nil }

// Find returns the object of id, or [ErrNotFound]. An id that names no cluster finds the hub's objects only.
func (s *Set[T]) Find(id ezkube.ResourceId) (obj T, err error) {
	if e := s.inner().Get(idOf(id)); e != nil {
		return s.lend(e), nil
	}
	return obj, fmt.Errorf("%v %s is %w", reflect.TypeFor[T](), Key(id), ErrNotFound)
}

// All yields the objects for reading only, in order of cluster, namespace and name. It copies nothing.
func (s *Set[T]) All() iter.Seq[T] { return s.objects(s.inner().All()) }

// In is [Set.All] for one cluster. It takes no longer for what the other clusters hold.
func (s *Set[T]) In(cluster string) iter.Seq[T] { return s.objects(s.inner().In(cluster)) }

func (s *Set[T]) objects(entries iter.Seq[*objectset.Entry]) iter.Seq[T] {
	return func(yield func(T) bool) {
		entries(func(e *objectset.Entry) bool { return yield(s.typed(e.Object)) })
	}
}

// List returns the objects in order of [Key], but for those for which a filter returns true.
// A filter must not change what it is shown.
func (s *Set[T]) List(exclude ...func(T) bool) []T {
	type keyed struct {
		key string
		obj T
	}
	var all []keyed
	for id, obj := range s.without(exclude) {
		all = append(all, keyed{key(id), obj})
	}
	slices.SortFunc(all, func(a, b keyed) int { return cmp.Compare(a.key, b.key) })
	list := make([]T, len(all))
	for n := range all {
		list[n] = all[n].obj
	}
	return list
}

// UnsortedList is [Set.List] in the order of [Set.All], which is faster.
func (s *Set[T]) UnsortedList(exclude ...func(T) bool) []T {
	var list []T
	for _, obj := range s.without(exclude) {
		list = append(list, obj)
	}
	return list
}

func (s *Set[T]) without(exclude []func(T) bool) iter.Seq2[objectset.ID, T] {
	return func(yield func(objectset.ID, T) bool) {
		for e := range s.inner().All() {
			excluded := slices.ContainsFunc(exclude, func(filter func(T) bool) bool { return filter(s.typed(e.Object)) })
			if !excluded && !yield(e.ID, s.lend(e)) {
				return
			}
		}
	}
}

// Map returns the objects by [Key].
func (s *Set[T]) Map() map[string]T {
	byKey := map[string]T{}
	for id, obj := range s.without(nil) {
		byKey[key(id)] = obj
	}
	return byKey
}

// Keys returns the [Key] of each object.
func (s *Set[T]) Keys() k8ssets.Set[string] {
	keys := k8ssets.New[string]()
	for e := range s.inner().All() {
		keys.Insert(key(e.ID))
	}
	return keys
}
