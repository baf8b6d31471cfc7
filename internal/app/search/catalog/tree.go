package catalog

import (
	"iter"

	"k8s.io/utils/third_party/forked/golang/btree"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/object"
)

// degree is high, since a scan takes most of its time to reach the next node.
const degree = 128

type entry struct {
	*object.Stored
	labels bloomFilter
}

// tree orders objects by namespace and name. It needs a lock, but a clone of it can be read without one.
type tree struct{ entries *btree.BTree[entry] }

func newTree() tree {
	return tree{btree.New(degree, func(a, b entry) bool {
		if a.Key.Namespace != b.Key.Namespace {
			return a.Key.Namespace < b.Key.Namespace
		}
		return a.Key.Name < b.Key.Name
	})}
}

func at(key client.ObjectKey) entry { return entry{Stored: &object.Stored{Key: key}} }

// clone takes constant time.
func (t tree) clone() tree { return tree{t.entries.Clone()} }

func (t tree) put(e entry) (old *object.Stored) {
	replaced, _ := t.entries.ReplaceOrInsert(e)
	return replaced.Stored
}

func (t tree) remove(key client.ObjectKey) (old *object.Stored) {
	removed, _ := t.entries.Delete(at(key))
	return removed.Stored
}

// all is several times as fast as a walk from a key, which compares keys in every node.
func (t tree) all(yield func(entry) bool) { t.entries.Ascend(yield) }

// within yields a namespace's entries, or all, that come after a key.
func (t tree) within(namespace string, after client.ObjectKey) iter.Seq[entry] {
	// No name has a zero byte, so that gives the least key after it.
	first := client.ObjectKey{Namespace: after.Namespace, Name: after.Name + "\x00"}
	switch {
	case namespace == "" && after == client.ObjectKey{}:
		return t.all
	case namespace == "":
		return func(yield func(entry) bool) { t.entries.AscendGreaterOrEqual(at(first), yield) }
	}
	if first.Namespace < namespace {
		first = client.ObjectKey{Namespace: namespace}
	}
	return func(yield func(entry) bool) {
		t.entries.AscendRange(at(first), at(client.ObjectKey{Namespace: namespace + "\x00"}), yield)
	}
}
