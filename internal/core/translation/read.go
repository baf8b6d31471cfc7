package translation

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein/skein/internal/core/object"
)

// Named reads the objects of one name, on one cluster or on AllClusters.
func (in *Input) Named(r *Run, cluster string, name Key) []Found {
	r.lock(in.t)
	defer r.t.mu.Unlock()
	r.subscribe(queryID{in.byName, cluster, name})
	return in.named(r, cluster, name)
}

func (in *Input) named(r *Run, cluster string, name Key) []Found {
	found := in.find(cluster, name)
	// Where the object was found, nothing of that name can be hidden.
	in.noteGaps(r, cluster, name.Namespace, false, func(each string) bool { return in.get(each, name).Stored == nil })
	return in.noteFound(r, found)
}

// find keeps its result in the query, if some key has made that. Otherwise each run would search every cluster's tree again.
func (in *Input) find(cluster string, name Key) (found []Found) {
	var q *query
	if cluster == AllClusters {
		q = in.t.queries[queryID{in.byName, cluster, name}]
	}
	if q != nil && q.found != nil {
		return q.found
	}
	for _, each := range in.clustersOf(cluster) {
		if obj := in.get(each, name).Stored; obj != nil {
			found = append(found, Found{each, obj})
		}
	}
	if q != nil {
		q.found = found
	}
	return found
}

// List reads the objects that match a selector, in one namespace or in all.
func (in *Input) List(r *Run, cluster, namespace string, selector labels.Selector) (found []Found) {
	if _, selectable := selector.Requirements(); !selectable {
		return nil // Its text is empty, like that of the selector of everything.
	}
	text := selector.String()
	r.lock(in.t)
	r.subscribeSelector(queryID{in.bySelector, cluster, Key{Namespace: namespace, Name: text}}, selector.DeepCopySelector())
	in.noteGaps(r, cluster, cmp.Or(namespace, anyNamespace), false, nil)
	clusters, trees := slices.Clone(in.clustersOf(cluster)), map[string]object.Tree[*indexed]{}
	for _, each := range clusters {
		if objects, has := in.objects[each]; has {
			trees[each] = objects.Clone()
		}
	}
	r.t.mu.Unlock()

	for _, each := range clusters {
		if objects, has := trees[each]; has {
			for e := range objects.Within(namespace, Key{}) {
				if selector.Empty() || selector.Matches(e.Labels()) {
					found = append(found, Found{each, e.Stored})
				}
			}
		}
	}
	return in.noteFound(r, found)
}

// List reads the objects that have a key.
func (x *Index) List(r *Run, cluster string, key Key) []Found {
	if x.input == nil {
		panic(errForeign)
	}
	r.lock(x.input.t)
	defer r.t.mu.Unlock()
	r.subscribe(queryID{x.table, cluster, key})
	return x.list(r, cluster, key)
}

func (x *Index) list(r *Run, cluster string, key Key) (found []Found) {
	for _, each := range x.objects[key] {
		if cluster == AllClusters || cluster == each.Cluster {
			found = append(found, each)
		}
	}
	x.input.noteGaps(r, cluster, anyNamespace, true, nil)
	return x.input.noteFound(r, found)
}

func (in *Input) clustersOf(cluster string) []string {
	if cluster == AllClusters {
		return in.clusters
	}
	return []string{cluster}
}

// noteGaps records the gaps that a read meets, on the clusters that matter, or on all if that is nil.
func (in *Input) noteGaps(r *Run, cluster, namespace string, byIndex bool, matters func(cluster string) bool) {
	note := func(each string, g *gap) {
		u := unread{g, in.kind.GVK.Kind, each, namespace, byIndex}
		if g != nil && (u.hasInvalid(namespace) || g.covers(namespace)) && (matters == nil || matters(each)) {
			r.unread = append(r.unread, u)
		}
	}
	if cluster != AllClusters {
		note(cluster, in.gaps[cluster])
		return
	}
	for each, g := range in.gaps {
		note(each, g)
	}
}

func (in *Input) noteFound(r *Run, found []Found) []Found {
	overwrites := in.output != nil && in.output.overwrite
	if overwrites && r.found == nil {
		r.found = sets.New[ref]()
	}
	for _, each := range found {
		if r.sources.add(each.Cluster, each.Key.Namespace); overwrites {
			r.found.Insert(ref{in.output, each.Cluster, each.Key})
		}
	}
	return found
}

// Cluster is a registered cluster. Nobody may change its labels.
type Cluster struct {
	Name   string
	Labels labels.Set
}

// Clusters reads the list of clusters, which is sorted.
func (r *Run) Clusters() []Cluster {
	t := r.t
	r.lock(t)
	defer t.mu.Unlock()
	r.subscribe(queryID{t.registry, AllClusters, Key{}})
	clusters := make([]Cluster, len(t.names))
	for n, name := range t.names {
		clusters[n] = Cluster{name, t.members[name].labels}
		r.sources.addCluster(name)
	}
	return clusters
}

// Keys is where a translation's keys come from: the names of an input's objects, or an index.
type Keys struct {
	input *Input
	index *Index
}

// Keys returns the objects' names.
func (in *Input) Keys() Keys { return Keys{input: in} }

// Keys returns the keys that some object has.
func (x *Index) Keys() Keys { return Keys{x.input, x} }

// has is a read that needs no subscription, since a key is queued whenever it gains or loses an object.
func (k Keys) has(r *Run, key Key) bool {
	if k.index != nil {
		return len(k.index.list(r, AllClusters, key)) > 0
	}
	return len(k.input.named(r, AllClusters, key)) > 0
}

func (k Keys) each(visit func(Key)) {
	if k.index != nil {
		for key := range k.index.objects {
			visit(key)
		}
		return
	}
	for _, objects := range k.input.objects {
		for obj := range objects.Objects {
			visit(obj.Key)
		}
	}
}
