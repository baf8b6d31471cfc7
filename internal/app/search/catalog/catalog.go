// Package catalog holds the fleet's searchable objects in order, and answers queries about them. It does no I/O. It shares each object with
// the informer that supplies it, and adds only a pointer and a Bloom filter of its labels.
package catalog

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Catalog is safe for concurrent use, as is everything that it returns.
type Catalog struct {
	changed func(gvk schema.GroupVersionKind, cluster string)

	mu    sync.RWMutex
	kinds map[schema.GroupVersionKind]*Kind
}

// New returns an empty catalog. changed is called when a source's status has changed, and must not block.
func New(changed func(gvk schema.GroupVersionKind, cluster string)) *Catalog {
	return &Catalog{changed: changed, kinds: map[schema.GroupVersionKind]*Kind{}}
}

// Kind always returns the same value for a kind, whether or not it is selected.
func (c *Catalog) Kind(gvk schema.GroupVersionKind) *Kind {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.kinds[gvk] == nil {
		c.kinds[gvk] = newKind(gvk, func(cluster string) { c.changed(gvk, cluster) })
	}
	return c.kinds[gvk]
}

// Select creates sources for what is selected, and drops the rest. The caller must not change the selection afterwards.
func (c *Catalog) Select(selection Selection) {
	for gvk := range selection {
		c.Kind(gvk)
	}
	for _, k := range c.all() {
		k.rescope(selection[k.GVK])
	}
}

// Selected returns the kinds that some registry names, sorted by group, version and kind.
func (c *Catalog) Selected() []*Kind {
	kinds := slices.DeleteFunc(c.all(), func(k *Kind) bool { return !k.selected() })
	slices.SortFunc(kinds, func(a, b *Kind) int { return CompareKinds(a.GVK, b.GVK) })
	return kinds
}

// Clusters returns those from which some kind is cached, sorted.
func (c *Catalog) Clusters() []string {
	clusters := sets.New[string]()
	for _, k := range c.all() {
		k.mu.Lock()
		clusters.Insert(k.clusters...)
		k.mu.Unlock()
	}
	return sets.List(clusters)
}

// Resolve returns the selected kind that a resource serves, or nil. A name from discovery wins over a guessed one.
func (c *Catalog) Resolve(gvr schema.GroupVersionResource) (found *Kind) {
	for _, k := range c.Selected() {
		if resource, described := k.Resource(); k.GVK.GroupVersion().WithResource(resource.Name) == gvr {
			if described {
				return k
			}
			found = cmp.Or(found, k)
		}
	}
	return found
}

func (c *Catalog) all() []*Kind {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Values(c.kinds))
}

// CompareKinds orders by group, version and kind.
func CompareKinds(a, b schema.GroupVersionKind) int {
	return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Version, b.Version), cmp.Compare(a.Kind, b.Kind))
}
