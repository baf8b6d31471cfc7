package input

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/contrib/internal/objectset"
	"github.com/skein/skein/contrib/sets"
)

// Snapshot is the objects of some kinds at one moment. No later event changes it, and nothing that
// is done to its sets or to the copies that they hand out reaches the cache or another snapshot.
type Snapshot struct {
	name   string
	groups objectset.Groups
	// taken is groups before anyone edited them.
	taken                    objectset.Groups
	clusters, missing, stale []string
	// registrations are by cluster. Nobody may change them.
	registrations map[string]registration
	// registered returns the clusters of this moment. It is nil for a snapshot that was made by hand.
	registered func() []string
	// unknown is what a misspelt name or a gap in a list may have hidden, as UnreadClusters gives it.
	unknown []string
	// unserved has, for each of the groups, the clusters that lack its kind. It is nil for a snapshot that was made by hand.
	unserved [][]string
}

// View is what every snapshot offers, whatever its kinds. Generated snapshots embed it.
// Their mocks implement it, so it never gains a method: what is new goes on [Snapshot].
type View interface {
	// ClusterNames returns the clusters that were registered, sorted, the missing and the stale among them.
	ClusterNames() []string
	// MissingClusters returns the clusters of which some kind has not been read. That the snapshot
	// lacks one of their objects means nothing.
	MissingClusters() []string
	// StaleClusters returns the clusters that were read, but cannot be followed now or are leaving. The snapshot has
	// their last known objects. The cluster of multicluster.Single is never among them, since nothing probes it.
	StaleClusters() []string
	// UnreadClusters returns the missing clusters, and those that have joined since the snapshot was taken. Pruning goes by this.
	// It also has "*" if the watcher may be missing clusters, and "cluster/namespace" where
	// a cluster's cache is confined to a namespace that has been found on no cluster, or that the cluster has never let it list.
	// An object that has never been readable, as when it does not decode, gives "cluster/namespace/name".
	UnreadClusters() []string
	// ForEachObject calls handle with a copy of each object, as sets hand them out.
	ForEachObject(handle func(cluster string, gvk schema.GroupVersionKind, obj client.Object))
	// MarshalJSON gives the snapshot as it was taken, without the values of Secrets.
	MarshalJSON() ([]byte, error)
	// Generic returns the snapshot behind a generated one.
	Generic() *Snapshot
}

// NewSnapshot returns an empty snapshot, for a test to fill through [Get].
func NewSnapshot(name string, kinds ...sets.Kind) *Snapshot {
	groups := objectset.NewGroups(kinds)
	return &Snapshot{name: name, groups: groups, taken: groups}
}

// Get returns the objects of type T. It panics if that is not one of the snapshot's kinds.
func Get[T client.Object](s *Snapshot) *sets.Set[T] {
	return (*sets.Set[T])(objectset.SetOf[T](s.groups))
}

// NotServed returns the sorted clusters that are known not to serve the kind of T.
func NotServed[T client.Object](s *Snapshot) []string {
	if n := s.groups.Index(objectset.KindOf[T](schema.GroupVersion{})); n >= 0 && s.unserved != nil {
		return slices.Clone(s.unserved[n])
	}
	return nil
}

// Clusters describes the fleet of a snapshot that is made by hand.
type Clusters struct {
	Current, Missing, Stale []string
	// Labels are by cluster.
	Labels map[string]map[string]string
}

// WithClusters returns s, with the same sets, as a snapshot of the given clusters.
func (s *Snapshot) WithClusters(clusters Clusters) *Snapshot {
	sorted := func(names ...[]string) []string {
		return slices.Compact(slices.Sorted(slices.Values(slices.Concat(names...))))
	}
	changed := *s
	changed.registered, changed.unknown, changed.unserved = nil, nil, nil
	changed.missing, changed.stale = sorted(clusters.Missing), sorted(clusters.Stale)
	changed.clusters = sorted(clusters.Current, clusters.Missing, clusters.Stale)
	changed.registrations = make(map[string]registration, len(clusters.Labels))
	for cluster, given := range clusters.Labels {
		changed.registrations[cluster] = registration{labels: maps.Clone(given)}
	}
	return &changed
}

// ClusterNames implements [View].
func (s *Snapshot) ClusterNames() []string { return slices.Clone(s.clusters) }

// ClusterLabels returns a copy of the labels that a cluster had when the snapshot was taken, or nil for one that it lacks.
// They are those of multicluster.ClusterStatus.
func (s *Snapshot) ClusterLabels(cluster string) labels.Set {
	if _, found := slices.BinarySearch(s.clusters, cluster); !found {
		return nil
	}
	return maps.Clone(s.registrations[cluster].labels)
}

// MissingClusters implements [View].
func (s *Snapshot) MissingClusters() []string { return slices.Clone(s.missing) }

// StaleClusters implements [View].
func (s *Snapshot) StaleClusters() []string { return slices.Clone(s.stale) }

// UnreadClusters implements [View].
func (s *Snapshot) UnreadClusters() []string {
	unread := s.MissingClusters()
	if s.registered != nil {
		for _, cluster := range s.registered() {
			if _, known := slices.BinarySearch(s.clusters, cluster); !known {
				unread = append(unread, cluster)
			}
		}
	}
	unread = append(unread, s.unknown...)
	slices.Sort(unread)
	return unread
}

// Generic implements [View].
func (s *Snapshot) Generic() *Snapshot { return s }

// ForEachObject implements [View].
func (s *Snapshot) ForEachObject(handle func(cluster string, gvk schema.GroupVersionKind, obj client.Object)) {
	for _, group := range s.groups {
		for e := range group.Set.All() {
			handle(e.Cluster, group.Kind.GroupVersionKind(), group.Set.Lend(e))
		}
	}
}

// MarshalJSON implements [View].
func (s *Snapshot) MarshalJSON() ([]byte, error) {
	return objectset.Marshal(objectset.Dump{Name: s.name, Missing: s.missing, Stale: s.stale}, s.taken)
}

// Clone returns a snapshot with the edits made so far, and none of the later ones.
func (s *Snapshot) Clone() *Snapshot {
	clone := *s
	clone.groups = s.groups.Map((*objectset.Set).Clone)
	return &clone
}
