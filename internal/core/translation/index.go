package translation

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/util/goroutine"
)

// Index finds an input's objects on all clusters by the keys that a function gives them.
type Index struct {
	// input is nil if the index was declared too late.
	input  *Input
	table  *table
	keysOf func(client.Object) []Key
	// objects are sorted by compareFound.
	objects map[Key][]Found
}

// Index adds an index.
func (in *Input) Index(keysOf func(client.Object) []Key) *Index {
	x := &Index{keysOf: keysOf, objects: map[Key][]Found{}}
	if in.t != nil {
		in.t.declare(func() error {
			x.input, in.indexes = in, append(in.indexes, x)
			x.table = &table{fmt.Sprintf("%s index %d", in.kind.GVK.Kind, len(in.indexes))}
			if keysOf == nil {
				return errors.New("the function of " + x.table.description + " is nil")
			}
			return nil
		})
	}
	return x
}

// indexed is where one object is in its input's indexes. It is nil for nowhere.
type indexed struct{ keys []indexKey }

type indexKey struct {
	index *Index
	key   Key
}

func (i *indexed) all() []indexKey {
	if i == nil {
		return nil
	}
	return i.keys
}

// index runs users' code.
func (in *Input) index(cluster string, obj *object.Stored) (*indexed, error) {
	var keys []indexKey
	for _, x := range in.indexes {
		var given []Key
		if err := goroutine.RecoverFunc(func() { given = x.keysOf(obj.Shared()) }); err != nil {
			in.t.log.Error("Index function failed; the object keeps its earlier keys",
				append(goroutine.LogFields(err), zap.String("cluster", cluster), zap.Stringer("kind", in.kind), zap.Stringer("object", obj.Key))...)
			return nil, fmt.Errorf("%s on %s: %w", x.table.description, transport.Describe(cluster), err)
		}
		for key := range sets.New(given...) {
			// The strings may be parts of the decoded object, which they would keep alive.
			keys = append(keys, indexKey{x, Key{Namespace: strings.Clone(key.Namespace), Name: strings.Clone(key.Name)}})
		}
	}
	if keys == nil {
		return nil, nil
	}
	return &indexed{keys}, nil
}

func (in *Input) setUnindexed(cluster string, name Key, err error) {
	failures := in.unindexed[cluster][name.Namespace]
	switch {
	case err == nil && failures[name] == nil:
		return
	case err == nil && len(failures) == 1:
		delete(in.unindexed[cluster], name.Namespace)
	case err == nil:
		delete(failures, name)
	case failures != nil:
		failures[name] = failures[name].next(err)
	default:
		if in.unindexed[cluster] == nil {
			in.unindexed[cluster] = failuresByNamespace{}
		}
		in.unindexed[cluster][name.Namespace] = map[Key]*failure{name: (*failure)(nil).next(err)}
	}
	in.t.refreshGaps(cluster)
}

// reindex replaces old by now, either of which may be none. It queues the keys of the translation that come or go by that.
func reindex(t *Translation, cluster string, old, now object.Entry[*indexed]) {
	for _, k := range now.Value.all() {
		found, objects := Found{cluster, now.Stored}, k.index.objects[k.key]
		if position, has := slices.BinarySearchFunc(objects, found, compareFound); has {
			objects[position] = found
		} else {
			k.set(t, slices.Insert(objects, position, found))
		}
	}
	for _, k := range old.Value.all() {
		objects := k.index.objects[k.key]
		if position, has := slices.BinarySearchFunc(objects, Found{cluster, old.Stored}, compareFound); has && !slices.Contains(now.Value.all(), k) {
			k.set(t, slices.Delete(objects, position, position+1))
		}
	}
}

func (k indexKey) set(t *Translation, objects []Found) {
	if k.index.objects[k.key] = objects; len(objects) == 0 {
		delete(k.index.objects, k.key)
	}
	if t.keys.index == k.index {
		t.enqueue(k.key)
	}
}

func compareFound(a, b Found) int {
	return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), compareKeys(a.Key, b.Key))
}

func compareKeys(a, b Key) int {
	if a.Namespace != b.Namespace {
		return strings.Compare(a.Namespace, b.Namespace)
	}
	return strings.Compare(a.Name, b.Name)
}
