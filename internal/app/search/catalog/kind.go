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
)

// Kind holds one kind's objects from all clusters.
type Kind struct {
	GVK     schema.GroupVersionKind
	changed func(cluster string)
	sketcher

	// mu is held for single changes and for forking trees, and never during a query.
	mu        sync.Mutex
	resource  metav1.APIResource
	described bool
	scope     Scope // nil unless the kind is selected
	clusters  []string
	shelves   map[string]*shelf
	journal   journal
	feeds     map[*Feed]struct{}
}

// shelf is one cluster's part of a kind.
type shelf struct {
	objects tree
	labels  census
	sources map[string]*Source // by namespace
}

func newKind(gvk schema.GroupVersionKind, changed func(cluster string)) *Kind {
	return &Kind{
		GVK: gvk, changed: changed, sketcher: newSketcher(),
		shelves: map[string]*shelf{}, feeds: map[*Feed]struct{}{},
		// Starting from the clock keeps a version from being taken for a member's, or for an earlier process's.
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

// Describe records what a server's discovery says of the kind. The first description stands for as long as the kind is selected.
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
	for _, s := range k.shelves {
		for range s.objects.within(namespace, client.ObjectKey{}) {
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
	k.nudgeFeeds()
}

// record follows each change to a shelf's objects.
func (k *Kind) record(change Change, followed bool) {
	labels := k.shelves[change.Cluster].labels
	k.count(labels, change.New, 1)
	k.count(labels, change.Old, -1)
	k.publish(change, followed)
}

func (k *Kind) narrow(cluster string, kept Namespaces) {
	s := k.shelves[cluster]
	for obj := range s.objects.fork().all {
		if !kept.Overlaps(obj.Key.Namespace) {
			s.objects.remove(obj.Key)
			k.record(Change{Cluster: cluster, Old: obj.Stored}, false)
		}
	}
	if len(kept) == 0 {
		delete(k.shelves, cluster)
	}
}

// widen gives the cluster a source for each of the namespaces, and no other.
func (k *Kind) widen(cluster string, namespaces Namespaces) {
	s := k.shelves[cluster]
	if s == nil {
		s = &shelf{objects: newTree(), labels: census{}}
		k.shelves[cluster] = s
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
