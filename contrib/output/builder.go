package output

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	k8ssets "k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/contrib/internal/objectset"
	"github.com/skein/skein/contrib/sets"
	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/kube/origin"
)

// Builder collects outputs. It is safe for concurrent use.
type Builder struct {
	name   string
	groups objectset.Groups

	mu       sync.Mutex
	clusters k8ssets.Set[string]
}

// NewBuilder returns an empty builder. Kinds are written in the order given, and pruned in the reverse, also
// when there is no object of them. The name is for messages only.
func NewBuilder(name string, kinds ...sets.Kind) *Builder {
	return &Builder{name: name, groups: objectset.NewGroups(kinds), clusters: k8ssets.New[string]()}
}

// Get returns the set to insert outputs of type T into. It panics if that is not one of the builder's kinds.
func Get[T client.Object](b *Builder) *sets.Set[T] {
	return (*sets.Set[T])(objectset.SetOf[T](b.groups))
}

// AddTo adds a copy of each object for cluster, whatever cluster its annotations name. So one object can be added
// for several clusters, and no assignment to its Annotations changes where it goes. It panics as [Get] does.
func AddTo[T client.Object](b *Builder, cluster string, objects ...T) {
	set := Get[T](b)
	for _, obj := range objects {
		if !kind.IsNil(obj) {
			obj = content.Copy(obj)
			origin.Set(obj, cluster)
			set.Insert(obj)
		}
	}
}

// AddCluster says that the output is meant for cluster, so that applying it fails if there is no such cluster.
// It is never needed: every registered cluster is written and pruned.
func (b *Builder) AddCluster(cluster string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.clusters.Insert(cluster)
}

// Clusters returns those given to [Builder.AddCluster], sorted.
func (b *Builder) Clusters() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return k8ssets.List(b.clusters)
}

// Merge adds other's objects and clusters, in place of any with the same key. It panics if other has a kind that b lacks.
func (b *Builder) Merge(other *Builder) {
	for _, group := range other.groups {
		n := b.groups.Index(group.Kind)
		if n < 0 {
			panic(fmt.Sprintf("%s is not among the kinds of output %q", group.Kind, b.name))
		}
		for e := range group.Set.All() {
			b.groups[n].Set.InsertIn(e.Cluster, e.Object)
		}
	}
	for _, cluster := range other.Clusters() {
		b.AddCluster(cluster)
	}
}

// Clone returns a builder with deep copies of the objects.
func (b *Builder) Clone() *Builder {
	return &Builder{name: b.name, groups: b.groups.Map((*objectset.Set).Clone), clusters: k8ssets.New(b.Clusters()...)}
}

// Build returns a snapshot of copies of the objects, each with the owner labels added.
// It owns every output that has all of them, so no two controllers may use the same ones.
func (b *Builder) Build(owner map[string]string) (*Snapshot, error) {
	selector, err := labels.ValidatedSelectorFromSet(owner)
	if len(owner) == 0 {
		err = errors.New("it needs at least one owner label, to tell what it may prune")
	}
	return b.build(&Snapshot{owner: selector, ownerLabels: maps.Clone(owner)}, err)
}

// BuildPartitioned is [Builder.Build] for objects that each have the label key already.
// It owns every output that has that label, whatever its value.
func (b *Builder) BuildPartitioned(key string) (*Snapshot, error) {
	snap := &Snapshot{partitionKey: key}
	exists, err := labels.NewRequirement(key, selection.Exists, nil)
	if err == nil {
		snap.owner = labels.NewSelector().Add(*exists)
	}
	return b.build(snap, err)
}

func (b *Builder) build(snap *Snapshot, ownerErr error) (*Snapshot, error) {
	err := errors.Join(ownerErr, b.groups.Validate(), b.checkVersions())
	if err == nil {
		err = b.fill(snap)
	}
	if err != nil {
		return nil, fmt.Errorf("building output %q: %w", b.name, err)
	}
	return snap, nil
}

func (b *Builder) checkVersions() error {
	seen := map[schema.GroupKind]schema.GroupVersionKind{}
	for _, group := range b.groups {
		gvk := group.Kind.GroupVersionKind()
		if earlier, ok := seen[gvk.GroupKind()]; ok && earlier != gvk {
			return fmt.Errorf("%s is listed at versions %s and %s, and each would prune the other's objects", gvk.GroupKind(), earlier.Version, gvk.Version)
		}
		seen[gvk.GroupKind()] = gvk
	}
	return nil
}

func (b *Builder) fill(snap *Snapshot) error {
	clusters := k8ssets.New(b.Clusters()...)
	snap.name, snap.groups = b.name, b.groups.Map(func(*objectset.Set) *objectset.Set { return &objectset.Set{} })
	for n, group := range b.groups {
		for e := range group.Set.All() {
			// The object's own name counts, since it may have been edited after it was inserted.
			obj := content.Copy(e.Object)
			err := errors.Join(keepCluster(obj, e.Cluster), snap.addOwnerLabels(obj))
			id := objectset.IDOf(obj)
			if err != nil {
				return fmt.Errorf("%s %s for %s: %w", group.Kind, id.Key(), transport.Describe(id.Cluster), err)
			}
			snap.groups[n].Set.Share(obj)
			clusters.Insert(id.Cluster)
		}
	}
	snap.clusters = slices.Collect(maps.Keys(clusters))
	return nil
}

// keepCluster undoes what an assignment to obj's Annotations has done to the cluster that it was added for.
func keepCluster(obj client.Object, added string) error {
	switch now := origin.Of(obj); {
	case now == "":
		origin.Set(obj, added)
	case added != "" && now != added:
		return fmt.Errorf("it was added for %s, and its annotation %s has changed since; see output.AddTo", transport.Describe(added), origin.Annotation)
	}
	return nil
}
