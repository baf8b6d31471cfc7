package cache

import (
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/object"
)

// indexer holds an informer's objects. It takes a quarter of the memory of client-go's, which builds a key for each object and indexes
// its namespace. Any goroutine may read it, but only one at a time may write. Index functions run without its lock, so they delay no read.
type indexer struct {
	mu      sync.RWMutex
	objects map[string]map[string]*object.Stored // by namespace and name
	indexes map[string]index
}

type index struct {
	valuesOf func(*object.Stored) []string
	byValue  map[string]*bucket
	// byObject spares decoding an old state for its values, which its function might not even give a second time.
	byObject map[*object.Stored][]*bucket
}

// bucket has the objects with one value.
type bucket struct {
	value   string
	objects sets.Set[*object.Stored]
}

func newIndexer() *indexer {
	return &indexer{objects: map[string]map[string]*object.Stored{}, indexes: map[string]index{}}
}

// get returns nil if there is no such object.
func (s *indexer) get(key client.ObjectKey) *object.Stored {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.objects[key.Namespace][key.Name]
}

// list returns the objects of a namespace, or of all, in no order.
func (s *indexer) list(namespace string) []*object.Stored {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if namespace != metav1.NamespaceAll {
		return slices.Collect(maps.Values(s.objects[namespace]))
	}
	var all []*object.Stored
	for _, byName := range s.objects {
		all = slices.AppendSeq(slices.Grow(all, len(byName)), maps.Values(byName))
	}
	return all
}

func (s *indexer) size() (objects int) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, byName := range s.objects {
		objects += len(byName)
	}
	return objects
}

// inIndex reports whether obj, which need not be stored, has a value in an index that exists.
func (s *indexer) inIndex(obj *object.Stored, name, value string) bool {
	s.mu.RLock()
	ix := s.indexes[name]
	s.mu.RUnlock()
	return slices.Contains(ix.valuesOf(obj), value)
}

// byIndex returns the objects that have a value in an index, and whether that index exists.
func (s *indexer) byIndex(name, value string) (objects []*object.Stored, exists bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	ix, exists := s.indexes[name]
	if b := ix.byValue[value]; b != nil {
		objects = b.objects.UnsortedList()
	}
	return objects, exists
}

// addIndex does nothing and returns false if the name is taken.
func (s *indexer) addIndex(name string, valuesOf func(*object.Stored) []string) bool {
	if _, taken := s.indexes[name]; taken {
		return false
	}
	ix := index{valuesOf, map[string]*bucket{}, map[*object.Stored][]*bucket{}}
	for _, obj := range s.list(metav1.NamespaceAll) {
		ix.add(obj, valuesOf(obj))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.indexes[name] = ix
	return true
}

// set stores obj under key, or deletes the key if obj is nil.
func (s *indexer) set(key client.ObjectKey, obj *object.Stored) {
	old, values := s.get(key), s.valuesOf(obj)

	s.mu.Lock()
	defer s.mu.Unlock()
	for name, ix := range s.indexes {
		ix.remove(old)
		ix.add(obj, values[name])
	}
	switch byName := s.objects[key.Namespace]; {
	case obj == nil:
		if delete(byName, key.Name); len(byName) == 0 {
			delete(s.objects, key.Namespace)
		}
	case byName == nil:
		s.objects[key.Namespace] = map[string]*object.Stored{key.Name: obj}
	default:
		byName[key.Name] = obj
	}
}

// valuesOf returns the values of obj, which may be nil, in each index.
func (s *indexer) valuesOf(obj *object.Stored) map[string][]string {
	if obj == nil || len(s.indexes) == 0 {
		return nil
	}
	values := make(map[string][]string, len(s.indexes))
	for name, ix := range s.indexes {
		values[name] = ix.valuesOf(obj)
	}
	return values
}

func (ix index) add(obj *object.Stored, values []string) {
	for _, value := range values {
		b := ix.byValue[value]
		if b == nil {
			b = &bucket{value, sets.New[*object.Stored]()}
			ix.byValue[value] = b
		}
		b.objects.Insert(obj)
		ix.byObject[obj] = append(ix.byObject[obj], b)
	}
}

func (ix index) remove(obj *object.Stored) {
	for _, b := range ix.byObject[obj] {
		if b.objects.Delete(obj).Len() == 0 {
			delete(ix.byValue, b.value)
		}
	}
	delete(ix.byObject, obj)
}
