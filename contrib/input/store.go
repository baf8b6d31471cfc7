package input

import (
	"context"
	"reflect"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/contrib/internal/objectset"
	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/kube/origin"
)

// store holds a source's objects, and under the same lock how well each cluster is known.
type store struct {
	mu       sync.Mutex
	groups   objectset.Groups
	clusters map[string][]reading // by kind
	// found has the namespaces that caches are confined to, and whether any cluster has shown each.
	found map[string]bool
}

// reading is one kind on one cluster.
type reading struct {
	standing
	// early holds the first list until it is whole, so that no snapshot has a part of it.
	early map[client.ObjectKey]client.Object
	// namespaces are those that it is confined to.
	namespaces []string
}

type standing struct {
	loaded   bool // its objects are in the store
	read     bool // and are from the server that the name now stands for
	current  bool // and nothing has failed since, though the watch may be about to be renewed
	refused  bool // waiting will not get it read
	unserved bool
	// everUnserved outlasts an outage, in which unserved is not known.
	everUnserved bool
}

// reading needs s.mu.
func (s *store) reading(cluster string, kind int) *reading {
	if s.clusters[cluster] == nil {
		s.clusters[cluster] = make([]reading, len(s.groups))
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
	switch r, set := s.reading(cluster, kind), s.groups[kind].Set; {
	case r.loaded && obj == nil:
		set.Delete(objectset.ID{Cluster: cluster, Namespace: key.Namespace, Name: key.Name})
	case r.loaded:
		set.Share(obj)
	case obj == nil:
		delete(r.early, key)
	case r.early == nil:
		r.early = map[client.ObjectKey]client.Object{key: obj}
	default:
		r.early[key] = obj
	}
}

// setState reports whether a snapshot would show a difference.
func (s *store) setState(cluster string, kind int, state controller.State) (changed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.reading(cluster, kind)
	old, unserved := r.standing, meta.IsNoMatchError(state.Err)
	r.standing = standing{
		loaded: old.loaded || state.Synced, read: state.Synced, current: state.Synced && state.Err == nil,
		refused:  unserved || apierrors.IsForbidden(state.Err),
		unserved: unserved, everUnserved: old.everUnserved || unserved,
	}
	r.namespaces = nil
	for name, found := range state.Namespaces {
		r.namespaces, s.found[name] = append(r.namespaces, name), s.found[name] || found
	}
	if r.loaded {
		for _, obj := range r.early {
			s.groups[kind].Set.Share(obj)
		}
		r.early = nil
	}
	return r.standing != old
}

// drop forgets one kind of a cluster that was removed.
func (s *store) drop(cluster string, kind int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	set := s.groups[kind].Set
	for e := range set.In(cluster) {
		set.Delete(e.ID)
	}
	*s.reading(cluster, kind) = reading{}
	if !slices.ContainsFunc(s.clusters[cluster], func(r reading) bool { return r.standing != standing{} || r.early != nil }) {
		delete(s.clusters, cluster)
	}
}

func (s *store) standing(cluster string, kind int) standing {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.standingLocked(cluster, kind)
}

func (s *store) standingLocked(cluster string, kind int) standing {
	if readings := s.clusters[cluster]; readings != nil {
		return readings[kind].standing
	}
	return standing{}
}

// fork fills in snap, whose clusters are the registered ones. It adds those that are still on their way out.
func (s *store) fork(snap *Snapshot, options []KindOptions) {
	s.mu.Lock()
	defer s.mu.Unlock()
	snap.groups = s.groups.Map((*objectset.Set).Fork)
	registered := snap.clusters
	for cluster := range s.clusters {
		if _, found := slices.BinarySearch(registered, cluster); !found {
			snap.clusters = append(snap.clusters, cluster)
		}
	}
	slices.Sort(snap.clusters)

	for _, cluster := range snap.clusters {
		var missing, stale bool
		for kind, option := range options {
			is := s.standingLocked(cluster, kind)
			missing = missing || !is.read && (!option.Optional || !is.everUnserved)
			stale = stale || !is.current && (!option.Optional || !is.unserved)
		}
		if missing {
			snap.missing = append(snap.missing, cluster)
			continue
		}
		if stale {
			snap.stale = append(snap.stale, cluster)
		}
		snap.unfound = append(snap.unfound, s.unfoundLocked(cluster)...)
	}
}

// unfoundLocked returns the namespaces of a cluster's cache that may be misspelt, each after the cluster's name.
func (s *store) unfoundLocked(cluster string) (unfound []string) {
	for _, r := range s.clusters[cluster] {
		for _, name := range r.namespaces {
			if !s.found[name] {
				unfound = append(unfound, cluster+"/"+name)
			}
		}
	}
	slices.Sort(unfound)
	return slices.Compact(unfound)
}

// mirror is the controller.Worker that copies one kind of one cluster into the store. It never has work to queue.
type mirror struct {
	store   *store
	cluster string
	kind    int
	// deep is set for a type that holds a protobuf message by value, which may not be copied bit for bit while it is shared.
	deep bool
}

func (m mirror) Observe(change controller.Change) bool {
	var obj client.Object
	if change.Type != controller.Delete {
		obj = m.tagged(change.Object.Pin())
	}
	m.store.put(m.cluster, m.kind, change.Key(), obj)
	return false
}

// tagged returns cached with its kind and cluster filled in. All but its top level is the cache's memory.
func (m mirror) tagged(cached client.Object) (obj client.Object) {
	if m.deep {
		obj = content.Copy(cached)
	} else {
		obj = content.Empty(cached)
		content.Overwrite(obj, cached)
	}
	obj.GetObjectKind().SetGroupVersionKind(m.store.groups[m.kind].Kind.GroupVersionKind())
	origin.Set(obj, m.cluster)
	return obj
}

func (mirror) Process(context.Context, manager.Manager, client.ObjectKey) (workqueue.Outcome, error) {
	return workqueue.Outcome{}, nil
}

func (mirror) Unfinished() []client.ObjectKey { return nil }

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
