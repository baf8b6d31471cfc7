package object

import (
	"iter"

	"k8s.io/utils/third_party/forked/golang/btree"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// degree is high, since a scan takes most of its time to reach the next node.
const degree = 128

// Tree orders objects by namespace and name, each with a value. It keeps no copy of their keys, and so takes a quarter of a map's memory.
// It needs a lock, but a clone of it can be read without one.
type Tree[V any] struct{ entries *btree.BTree[Entry[V]] }

// Entry is an object in a Tree. Its zero value stands for none.
type Entry[V any] struct {
	Value V // An empty struct takes no room here, but would as the last field.
	*Stored
}

// NewTree returns an empty tree.
func NewTree[V any]() Tree[V] {
	return Tree[V]{btree.New(degree, func(a, b Entry[V]) bool {
		if a.Key.Namespace != b.Key.Namespace {
			return a.Key.Namespace < b.Key.Namespace
		}
		return a.Key.Name < b.Key.Name
	})}
}

func at[V any](key client.ObjectKey) Entry[V] { return Entry[V]{Stored: &Stored{Key: key}} }

// Clone takes constant time.
func (t Tree[V]) Clone() Tree[V] { return Tree[V]{t.entries.Clone()} }

// Get returns the entry under key.
func (t Tree[V]) Get(key client.ObjectKey) Entry[V] {
	found, _ := t.entries.Get(at[V](key))
	return found
}

// Put returns the object that obj replaces, or nil.
func (t Tree[V]) Put(obj *Stored, value V) (old *Stored) {
	replaced, _ := t.entries.ReplaceOrInsert(Entry[V]{value, obj})
	return replaced.Stored
}

// Remove returns the object that was under key, or nil.
func (t Tree[V]) Remove(key client.ObjectKey) (old *Stored) {
	removed, _ := t.entries.Delete(at[V](key))
	return removed.Stored
}

// All is several times as fast as a walk from a key, which compares keys in every node.
func (t Tree[V]) All(yield func(Entry[V]) bool) { t.entries.Ascend(yield) }

// Objects is All without the values.
func (t Tree[V]) Objects(yield func(*Stored) bool) {
	t.entries.Ascend(func(e Entry[V]) bool { return yield(e.Stored) })
}

// Within yields a namespace's entries, or all, that come after a key.
func (t Tree[V]) Within(namespace string, after client.ObjectKey) iter.Seq[Entry[V]] {
	// No name has a zero byte, so that gives the least key after it.
	first := client.ObjectKey{Namespace: after.Namespace, Name: after.Name + "\x00"}
	switch {
	case namespace == "" && after == client.ObjectKey{}:
		return t.All
	case namespace == "":
		return func(yield func(Entry[V]) bool) { t.entries.AscendGreaterOrEqual(at[V](first), yield) }
	}
	if first.Namespace < namespace {
		first = client.ObjectKey{Namespace: namespace}
	}
	return func(yield func(Entry[V]) bool) {
		t.entries.AscendRange(at[V](first), at[V](client.ObjectKey{Namespace: namespace + "\x00"}), yield)
	}
}
