package catalog

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/object"
)

// Kind holds one kind's objects from all clusters.
type Kind struct {
	GVK     schema.GroupVersionKind
	changed func(cluster string)
	labelHasher

	// mu is held for single changes and for cloning trees, and never during a query.
	mu        sync.Mutex
	resource  metav1.APIResource
	described bool
	scope     Scope // nil unless the kind is selected
	clusters  []string
	byCluster map[string]*clusterData
	journal   journal
	feeds     map[*Feed]struct{}
}

// clusterData is one cluster's objects of a kind, and their sources.
type clusterData struct {
	objects tree
	labels  labelCounts
	sources map[string]*Source // by namespace
}

func newKind(gvk schema.GroupVersionKind, changed func(cluster string)) *Kind {
	return &Kind{
		GVK: gvk, changed: changed, labelHasher: newLabelHasher(),
		byCluster: map[string]*clusterData{}, feeds: map[*Feed]struct{}{},
		// Versions start from the clock, so that one from a member or from an earlier process is never mistaken for one of these.
		journal: journal{version: uint64(time.Now().UnixNano())},
	}
}

// Resource returns the kind's names and scope, which are a guess until it is described.
func (k *Kind) Resource() (resource metav1.APIResource, described bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.described {
		return k.resource, true
	}
	plural, singular := meta.UnsafeGuessKindToResource(k.GVK)
	return metav1.APIResource{Name: plural.Resource, SingularName: singular.Resource, Kind: k.GVK.Kind, Namespaced: true}, false
}

// Describe records the kind's entry from a server's discovery. The first one is kept for as long as the kind is selected.
func (k *Kind) Describe(resource metav1.APIResource) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.described {
		k.resource, k.described = resource, true
	}
}

// HasObjectsIn reports whether any cluster has an object of the kind in a namespace.
func (k *Kind) HasObjectsIn(namespace string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, s := range k.byCluster {
		for range s.objects.Within(namespace, client.ObjectKey{}) {
			return true
		}
	}
	return false
}

func (k *Kind) selected() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.scope != nil
}

func (k *Kind) rescope(scope Scope) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if (scope == nil) == (k.scope == nil) && maps.EqualFunc(scope, k.scope, slices.Equal) {
		return
	}
	for cluster, namespaces := range k.scope {
		if !slices.Equal(namespaces, scope[cluster]) {
			k.narrow(cluster, scope[cluster])
		}
	}
	for cluster, namespaces := range scope {
		k.widen(cluster, namespaces)
	}
	k.scope, k.clusters = scope, slices.Sorted(maps.Keys(scope))
	if scope == nil {
		k.journal.recent, k.described = nil, false
	}
	k.notifyFeeds()
}

// record updates the label counts and publishes a change. It must be called after each change to a cluster's objects.
func (k *Kind) record(change Change, followed bool) {
	labels := k.byCluster[change.Cluster].labels
	k.count(labels, change.New, 1)
	k.count(labels, change.Old, -1)
	k.publish(change, followed)
}

func (k *Kind) narrow(cluster string, kept Namespaces) {
	s := k.byCluster[cluster]
	for obj := range s.objects.Clone().All {
		if !kept.Overlaps(obj.Key.Namespace) {
			s.objects.Remove(obj.Key)
			k.record(Change{Cluster: cluster, Old: obj.Stored}, false)
		}
	}
	if len(kept) == 0 {
		delete(k.byCluster, cluster)
	}
}

// widen gives the cluster a source for each of the namespaces, and no other.
func (k *Kind) widen(cluster string, namespaces Namespaces) {
	s := k.byCluster[cluster]
	if s == nil {
		s = &clusterData{objects: object.NewTree[bloomFilter](), labels: labelCounts{}}
		k.byCluster[cluster] = s
	}
	sources := make(map[string]*Source, len(namespaces))
	for _, namespace := range namespaces {
		if sources[namespace] = s.sources[namespace]; sources[namespace] == nil {
			sources[namespace] = k.newSource(cluster, namespace, covering(s.sources, namespace))
		}
	}
	s.sources = sources
}

// covering returns the value for the namespace, or else for all of them.
func covering[V any](byNamespace map[string]V, namespace string) V {
	if value, found := byNamespace[namespace]; found {
		return value
	}
	return byNamespace[metav1.NamespaceAll]
}
