// Package objectset holds objects by cluster, namespace and name, in sets that take constant time to fork.
// It is the untyped inside of package sets and of both kinds of snapshot.
package objectset

import (
	"cmp"
	"iter"
	"strings"
	"sync"

	"k8s.io/utils/third_party/forked/golang/btree"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/kube/origin"
)

// ID names an object among those of its kind.
type ID struct{ Cluster, Namespace, Name string }

// IDOf returns the ID of an object or a reference.
func IDOf(named origin.Named) ID {
	return ID{Cluster: origin.Of(named), Namespace: named.GetNamespace(), Name: named.GetName()}
}

// Key names the object within its cluster.
func (id ID) Key() client.ObjectKey { return client.ObjectKey{Namespace: id.Namespace, Name: id.Name} }

// Entry is an object in a set. It does not change.
type Entry struct {
	ID
	Object client.Object
	// Original, if not nil, belongs to a snapshot and must not be changed. Object is that, or a user's copy of it.
	Original client.Object
}

// Shared reports whether Object must not be changed.
func (e *Entry) Shared() bool { return e.Object == e.Original }

func before(a, b *Entry) bool {
	if a.Cluster != b.Cluster {
		return a.Cluster < b.Cluster
	}
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name)) < 0
}

// degree keeps the nodes small, since the first change after a fork copies those on its path.
const degree = 16

// Set is safe for concurrent use. The zero value is empty, and so is nil for reading.
type Set struct {
	mu   sync.Mutex
	tree *btree.BTree[*Entry]
}

// with runs use on the tree, under the lock.
func (s *Set) with(use func(tree *btree.BTree[*Entry])) {
	if s == nil {
		s = &Set{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tree == nil {
		s.tree = btree.New(degree, before)
	}
	use(s.tree)
}

// Fork returns a set with the same entries. Neither sees the other's later changes.
func (s *Set) Fork() *Set {
	fork := &Set{}
	s.with(func(tree *btree.BTree[*Entry]) { fork.tree = tree.Clone() })
	return fork
}

// Clone is Fork with copies of the objects that can be changed.
func (s *Set) Clone() *Set {
	clone := s.Fork()
	for e := range clone.All() {
		if !e.Shared() {
			clone.put(&Entry{ID: e.ID, Object: content.Copy(e.Object), Original: e.Original})
		}
	}
	return clone
}

// Insert adds obj, which stays its caller's to change.
func (s *Set) Insert(obj client.Object) { s.put(&Entry{ID: IDOf(obj), Object: obj}) }

// InsertIn is Insert under a cluster that obj may no longer name.
func (s *Set) InsertIn(cluster string, obj client.Object) {
	id := IDOf(obj)
	id.Cluster = cmp.Or(cluster, id.Cluster)
	s.put(&Entry{ID: id, Object: obj})
}

// Share adds obj, which nobody may change any more.
func (s *Set) Share(obj client.Object) { s.put(&Entry{ID: IDOf(obj), Object: obj, Original: obj}) }

func (s *Set) put(e *Entry) {
	if s == nil {
		panic("inserting into a nil set")
	}
	s.with(func(tree *btree.BTree[*Entry]) { tree.ReplaceOrInsert(e) })
}

// Delete removes the entry of id, if there is one.
func (s *Set) Delete(id ID) {
	s.with(func(tree *btree.BTree[*Entry]) { tree.Delete(&Entry{ID: id}) })
}

// Len returns the number of entries.
func (s *Set) Len() (n int) {
	s.with(func(tree *btree.BTree[*Entry]) { n = tree.Len() })
	return n
}

// Get returns the entry of id, or nil.
func (s *Set) Get(id ID) (e *Entry) {
	s.with(func(tree *btree.BTree[*Entry]) { e, _ = tree.Get(&Entry{ID: id}) })
	return e
}

// Lend returns e's object for a user to change. A shared one is copied the first time, and the set keeps the copy.
func (s *Set) Lend(e *Entry) client.Object {
	if !e.Shared() {
		return e.Object
	}
	lent := &Entry{ID: e.ID, Object: content.Copy(e.Object), Original: e.Original}
	s.with(func(tree *btree.BTree[*Entry]) {
		switch current, _ := tree.Get(e); {
		case current == e:
			tree.ReplaceOrInsert(lent)
		case current != nil && current.Original == e.Original && !current.Shared():
			lent = current
		}
	})
	return lent.Object
}

// Rebase says that e's object, which is lent, is from now on an edit of original.
func (s *Set) Rebase(e *Entry, original client.Object) {
	s.with(func(tree *btree.BTree[*Entry]) {
		if current, _ := tree.Get(e); current == e {
			tree.ReplaceOrInsert(&Entry{ID: e.ID, Object: e.Object, Original: original})
		}
	})
}

// All yields the entries of this moment, in order of ID. The set may be changed meanwhile.
func (s *Set) All() iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) { s.Fork().tree.Ascend(yield) }
}

// In is All for one cluster.
func (s *Set) In(cluster string) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		s.Fork().tree.AscendGreaterOrEqual(&Entry{ID: ID{Cluster: cluster}}, func(e *Entry) bool { return e.Cluster == cluster && yield(e) })
	}
}
