package input

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/contrib/internal/objectset"
	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/kube/origin"
)

// store holds a source's objects, and under the same lock how well each cluster is known.
type store struct {
	mu       sync.Mutex
	groups   objectset.Groups
	clusters map[string][]clusterKind // by kind
	// found has the namespaces that caches are confined to, and whether any cluster has shown each.
	found map[string]bool
	// registrations are by cluster. While shared is set, a snapshot has the same map.
	registrations map[string]registration
	shared        bool
}

// clusterKind is one kind on one cluster.
type clusterKind struct {
	controller.Sync
	// firstList holds the first list until it is whole, so that no snapshot has a part of it.
	firstList map[client.ObjectKey]client.Object
	// namespaces are those that it is confined to.
	namespaces []string
	// gaps are the namespaces that the cluster refuses to list, and an object that cannot be read.
	gaps []string
}

// clusterKind needs s.mu.
func (s *store) clusterKind(cluster string, kind int) *clusterKind {
	if s.clusters[cluster] == nil {
		s.clusters[cluster] = make([]clusterKind, len(s.groups))
	}
	return &s.clusters[cluster][kind]
}

// put stores obj under key, or deletes what is there if obj is nil.
func (s *store) put(cluster string, kind int, key client.ObjectKey, obj client.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, named := s.found[key.Namespace]; named && obj != nil {
		s.found[key.Namespace] = true
	}
	switch r, set := s.clusterKind(cluster, kind), s.groups[kind].Set; {
	case r.Loaded && obj == nil:
		set.Delete(objectset.ID{Cluster: cluster, Namespace: key.Namespace, Name: key.Name})
	case r.Loaded:
		set.Share(obj)
	case obj == nil:
		delete(r.firstList, key)
	case r.firstList == nil:
		r.firstList = map[client.ObjectKey]client.Object{key: obj}
	default:
		r.firstList[key] = obj
	}
}

// setState reports whether a snapshot would show a difference.
func (s *store) setState(cluster string, kind int, state controller.State) (changed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.clusterKind(cluster, kind)
	old := r.Sync
	r.Sync = old.Next(state)
	hadGaps := len(r.gaps) > 0
	r.namespaces, r.gaps = nil, slices.Clone(state.Unlisted)
	if state.NeverRead != nil {
		r.gaps = append(r.gaps, strings.TrimPrefix(state.NeverRead.String(), "/"))
	}
	for name, found := range state.Namespaces {
		r.namespaces, s.found[name] = append(r.namespaces, name), s.found[name] || found
	}
	if r.Loaded {
		for _, obj := range r.firstList {
			s.groups[kind].Set.Share(obj)
		}
		r.firstList = nil
	}
	return r.Sync != old || hadGaps != (len(r.gaps) > 0)
}

// drop forgets one kind of a cluster that was removed.
func (s *store) drop(cluster string, kind int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	set := s.groups[kind].Set
	for e := range set.In(cluster) {
		set.Delete(e.ID)
	}
	*s.clusterKind(cluster, kind) = clusterKind{}
	if !slices.ContainsFunc(s.clusters[cluster], func(r clusterKind) bool { return r.Sync != controller.Sync{} || r.firstList != nil }) {
		delete(s.clusters, cluster)
	}
}

func (s *store) syncState(cluster string, kind int) controller.Sync {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.syncStateLocked(cluster, kind)
}

// settled reports whether waiting for the cluster's kinds would gain nothing.
func (s *store) settled(cluster string) bool {
	for kind := range s.groups {
		if !s.syncState(cluster, kind).Settled() {
			return false
		}
	}
	return true
}

func (s *store) syncStateLocked(cluster string, kind int) controller.Sync {
	if kinds := s.clusters[cluster]; kinds != nil {
		return kinds[kind].Sync
	}
	return controller.Sync{}
}

// fork fills in snap, whose clusters are the registered ones. It adds those that are still on their way out.
func (s *store) fork(snap *Snapshot, fleet *cluster.Fleet, options []KindOptions) {
	s.mu.Lock()
	defer s.mu.Unlock()
	snap.groups = s.groups.Map((*objectset.Set).Fork)
	snap.unserved = make([][]string, len(options))
	registered := snap.clusters
	for cluster := range s.clusters {
		if _, found := slices.BinarySearch(registered, cluster); !found {
			snap.clusters = append(snap.clusters, cluster)
		}
	}
	slices.Sort(snap.clusters)

	for _, cluster := range snap.clusters {
		r, known := s.registrations[cluster]
		if !known { // It has only just joined.
			s.readStatusLocked(fleet, cluster)
		}
		missing, stale := false, r.leaving
		for kind, option := range options {
			is := s.syncStateLocked(cluster, kind)
			missing = missing || is.Missing(r.leaving, option.Optional)
			stale = stale || !is.Current && (!option.Optional || !is.Unserved)
			if is.Lacks {
				snap.unserved[kind] = append(snap.unserved[kind], cluster)
			}
		}
		if missing {
			snap.missing = append(snap.missing, cluster)
			continue
		}
		if stale {
			snap.stale = append(snap.stale, cluster)
		}
		snap.unknown = append(snap.unknown, s.unknownLocked(cluster)...)
	}
	snap.registrations, s.shared = s.registrations, true
}

// unknownLocked returns a cluster's gaps, and the namespaces of its cache that may be misspelt, each after the cluster's name.
func (s *store) unknownLocked(cluster string) (unknown []string) {
	for _, r := range s.clusters[cluster] {
		for _, gap := range r.gaps {
			unknown = append(unknown, cluster+"/"+gap)
		}
		for _, name := range r.namespaces {
			if !s.found[name] {
				unknown = append(unknown, cluster+"/"+name)
			}
		}
	}
	slices.Sort(unknown)
	return slices.Compact(unknown)
}

// writer copies the changes of one kind into the store.
type writer struct {
	store *store
	kind  int
	// deep is set for a type that holds a protobuf message by value, which may not be copied bit for bit while it is shared.
	deep bool
}

func (w writer) changed(cluster string, change controller.Change) {
	var obj client.Object
	if change.Type != controller.Delete {
		obj = w.tagged(cluster, change.Object.Pin())
	}
	w.store.put(cluster, w.kind, change.Key(), obj)
}

// tagged returns cached with its kind and cluster filled in. All but its top level is the cache's memory.
func (w writer) tagged(cluster string, cached client.Object) (obj client.Object) {
	if w.deep {
		obj = content.Copy(cached)
	} else {
		obj = content.Empty(cached)
		content.Overwrite(obj, cached)
	}
	obj.GetObjectKind().SetGroupVersionKind(w.store.groups[w.kind].Kind.GroupVersionKind())
	origin.Set(obj, cluster)
	return obj
}

func holdsMessage(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	for field := range t.Fields() {
		if holdsMessage(field.Type) {
			return true
		}
	}
	_, isMessage := reflect.PointerTo(t).MethodByName("ProtoReflect")
	return isMessage
}
