package translation

import (
	"cmp"
	"context"
	"slices"

	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/core/object"
)

// Input is a kind that runs read.
type Input struct {
	view
	byName, bySelector *table
	indexes            []*Index
	// output is set if some objects of the kind are the translation's own, which the input leaves out.
	output *Output

	objects map[string]object.Tree[*indexed]
	// clusters are the keys of objects, sorted.
	clusters []string
	gaps     map[string]*gap
	// unindexed has the objects at which an index function has panicked, by cluster.
	unindexed map[string]failuresByNamespace
}

type failuresByNamespace map[string]map[Key]*failure

// Found is an object that a read has found.
type Found struct {
	Cluster string
	*object.Stored
}

// Watch adds an input.
func (t *Translation) Watch(kindOf KindFunc, opts ViewOptions) *Input {
	in := &Input{view: view{ViewOptions: opts}, objects: map[string]object.Tree[*indexed]{}, gaps: map[string]*gap{}, unindexed: map[string]failuresByNamespace{}}
	t.declare(func() error {
		err := in.join(t, kindOf)
		in.byName, in.bySelector = &table{in.kind.GVK.Kind}, &table{in.kind.GVK.Kind + " list"}
		t.inputs = append(t.inputs, in)
		return err
	})
	return in
}

func (in *Input) follow(ctx context.Context) error {
	t := in.t
	in.output = t.outputOf(in.kind.GVK)
	config := controller.Config{Name: t.name + "/" + in.kind.GVK.Kind, FindNamespaces: true, Prepare: in.prepare}
	deleted := func(cluster string, change controller.Change) {
		t.mu.Lock()
		defer t.unlock()
		in.delete(cluster, change.Key())
	}
	return in.watch(ctx, config, deleted, func(cluster string, _ viewState) { t.refreshGaps(cluster) }, in.removeCluster)
}

// prepare does what needs no lock, which includes users' index functions.
func (in *Input) prepare(cluster string, change controller.Change) func() {
	t, obj := in.t, change.Object
	var own bool
	if in.output != nil {
		_, own = t.marked(obj.Labels())
	}
	if own && change.Type == controller.Create {
		return func() {}
	}
	var keys *indexed
	var err error
	if !own {
		keys, err = in.index(cluster, obj)
	}
	return func() {
		t.mu.Lock()
		defer t.unlock()
		if own {
			in.delete(cluster, obj.Key)
			return
		}
		t.foundNamespace(obj.Key.Namespace)
		old := in.on(cluster).Get(obj.Key)
		if in.setUnindexed(cluster, obj.Key, err); err != nil {
			keys = old.Value
		}
		in.on(cluster).Put(obj, keys)
		in.changed(cluster, old, object.Entry[*indexed]{Value: keys, Stored: obj}, !unchanged(change))
	}
}

func (in *Input) on(cluster string) object.Tree[*indexed] {
	if position, has := slices.BinarySearch(in.clusters, cluster); !has {
		in.clusters, in.objects[cluster] = slices.Insert(in.clusters, position, cluster), object.NewTree[*indexed]()
	}
	return in.objects[cluster]
}

func (in *Input) get(cluster string, name Key) object.Entry[*indexed] {
	if objects, has := in.objects[cluster]; has {
		return objects.Get(name)
	}
	return object.Entry[*indexed]{}
}

func (in *Input) delete(cluster string, name Key) {
	if old := in.get(cluster, name); old.Stored != nil {
		in.objects[cluster].Remove(name)
		in.setUnindexed(cluster, name, nil)
		in.changed(cluster, old, object.Entry[*indexed]{}, true)
	}
}

func (in *Input) removeCluster(cluster string) {
	if objects, has := in.objects[cluster]; has {
		for old := range objects.All {
			in.changed(cluster, old, object.Entry[*indexed]{}, true)
		}
	}
	delete(in.objects, cluster)
	delete(in.unindexed, cluster)
	in.clusters = slices.DeleteFunc(in.clusters, func(other string) bool { return other == cluster })
	// If it is back already, its outputs may have been confirmed by the objects that have now gone.
	for _, out := range in.t.outputs {
		if target := out.targets[cluster]; target != nil {
			for o := range target.all {
				o.set(confirmed, false)
			}
		}
	}
	in.t.refreshGaps(cluster)
}

// changed brings the indexes up to date. If the content differs, it queues the keys that have read either state. One of those may be none.
func (in *Input) changed(cluster string, old, now object.Entry[*indexed], differs bool) {
	t := in.t
	reindex(t, cluster, old, now)
	if q := t.queries[queryID{in.byName, AllClusters, cmp.Or(now.Stored, old.Stored).Key}]; q != nil {
		q.found = nil
	}
	if !differs {
		return
	}
	for _, e := range [...]object.Entry[*indexed]{old, now} {
		if e.Stored == nil {
			continue
		}
		if t.keys == in.Keys() && (old.Stored == nil || now.Stored == nil) {
			t.enqueue(e.Key)
		}
		t.notify(in.byName, cluster, e.Key)
		t.notifySelectors(in.bySelector, cluster, e.Key.Namespace, e.Labels)
		for _, k := range e.Value.all() {
			t.notify(k.index.table, cluster, k.key)
		}
	}
}
