package multicluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/go-multierror"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/kube/kind"
)

// CacheOptions apply to the caches of all present and future members.
type CacheOptions struct {
	// Scopes narrow what is cached. For a kind on a cluster, each field comes from the last matching scope that sets it.
	Scopes []Scope
	// Transforms edit objects before they are cached, in order.
	Transforms []Transform
	// Indexes let a cached List select by field. [Watcher.AddIndex] adds more later.
	Indexes []Index
	// KeepManagedFields keeps metadata.managedFields in the cache. An update without them leaves them as they are on the server.
	KeepManagedFields bool
	// KeepDecoded caches objects as Go values, and not compressed. That takes several times the memory and makes reads faster.
	// A [Scope] sets it for one kind, such as one that the program keeps listing by the thousand.
	KeepDecoded bool
}

// Scope sets what is cached of some kinds and clusters. It narrows on the server's side. To a loop, an object that leaves the scope is deleted.
type Scope struct {
	// Kind is an object of the kind to narrow, in all its forms. Nil matches every kind.
	Kind client.Object
	// Clusters selects the clusters to narrow, by name. Nil matches every cluster.
	Clusters func(cluster string) bool

	// Namespaces defaults to those that the cluster's Secret lists, or else all. Cluster-scoped kinds ignore it.
	Namespaces []string
	Labels     labels.Selector
	Fields     fields.Selector

	// KeepDecoded is that of [CacheOptions], for the kind and clusters that match.
	KeepDecoded bool
}

// Transform edits objects on their way into the cache. Make one with [NewTransform].
type Transform struct {
	kind client.Object
	edit func(cluster string, obj client.Object)
}

// NewTransform has edit called on each object of example's kind and Go type, or on every object if example is a nil client.Object.
// It cannot change an object's name, UID, resource version, finalizers or deletion time.
// A member's client puts back what edit removed when it writes a cached object, for which it calls edit on the server's copy.
func NewTransform[T client.Object](example T, edit func(cluster string, obj T)) Transform {
	t := Transform{kind: example}
	if edit != nil {
		t.edit = func(cluster string, cached client.Object) {
			if obj, ok := cached.(T); ok {
				edit(cluster, obj)
			}
		}
	}
	return t
}

// Index is a field index. Make one with [NewIndex].
type Index struct {
	kind   client.Object
	field  string
	values client.IndexerFunc
}

// NewIndex lets client.MatchingFields select objects of example's kind and Go type by what values returns for them.
// It starts no informer, so the kind need not exist on every cluster.
func NewIndex[T client.Object](example T, field string, values func(obj T) []string) Index {
	index := Index{kind: example, field: field}
	if values != nil {
		index.values = func(cached client.Object) []string {
			if obj, ok := cached.(T); ok {
				return values(obj)
			}
			return nil
		}
	}
	return index
}

// forKind is an option with its kind looked up. A zero kind stands for all.
type forKind[T any] struct {
	kind   kind.Kind
	option T
}

func resolve[T any](option T, example client.Object, scheme *runtime.Scheme) (resolved forKind[T], err error) {
	resolved.option = option
	if example != nil {
		resolved.kind, err = kind.Of(example, scheme)
	}
	return resolved, err
}

// cachePolicy is CacheOptions, checked.
type cachePolicy struct {
	scheme            *runtime.Scheme
	scopes            []forKind[Scope]
	transforms        []forKind[Transform]
	keepManagedFields bool
	keepDecoded       bool

	mu      sync.Mutex
	indexes []forKind[Index]
	caches  map[*cache.Cache]struct{}
}

func newCachePolicy(opts CacheOptions, scheme *runtime.Scheme) (*cachePolicy, error) {
	p := &cachePolicy{scheme: scheme, keepManagedFields: opts.KeepManagedFields, keepDecoded: opts.KeepDecoded, caches: map[*cache.Cache]struct{}{}}
	for n, scope := range opts.Scopes {
		resolved, err := resolve(scope, scope.Kind, scheme)
		if err := errors.Join(err, validateNamespaces(scope.Namespaces)); err != nil {
			return nil, fmt.Errorf("cache scope %d: %w", n+1, err)
		}
		p.scopes = append(p.scopes, resolved)
	}
	for n, transform := range opts.Transforms {
		resolved, err := resolve(transform, transform.kind, scheme)
		if transform.edit == nil {
			err = errors.New("it has no function; make it with NewTransform")
		}
		if err != nil {
			return nil, fmt.Errorf("cache transform %d: %w", n+1, err)
		}
		p.transforms = append(p.transforms, resolved)
	}
	for _, index := range opts.Indexes {
		if err := p.addIndex(index); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *cachePolicy) settings(cluster string, namespaces []string, k kind.Kind) cache.Settings {
	s := cache.Settings{Namespaces: namespaces, KeepManagedFields: p.keepManagedFields, KeepDecoded: p.keepDecoded}
	for _, each := range p.scopes {
		scope := each.option
		if scope.Kind != nil && each.kind.GVK.GroupKind() != k.GVK.GroupKind() || scope.Clusters != nil && !scope.Clusters(cluster) {
			continue
		}
		if len(scope.Namespaces) > 0 {
			s.Namespaces = distinctNamespaces(scope.Namespaces)
		}
		if scope.Labels != nil {
			s.Labels = scope.Labels
		}
		if scope.Fields != nil {
			s.Fields = scope.Fields
		}
		s.KeepDecoded = s.KeepDecoded || scope.KeepDecoded
	}
	for _, each := range p.transforms {
		if each.option.kind == nil || each.kind == k {
			s.Transforms = append(s.Transforms, func(obj client.Object) { each.option.edit(cluster, obj) })
		}
	}
	return s
}

func (p *cachePolicy) addIndex(index Index) error {
	k, err := kind.Of(index.kind, p.scheme)
	if index.field == "" || index.values == nil {
		err = errors.New("it needs a field name and a function; make it with NewIndex")
	}
	if err != nil {
		return fmt.Errorf("index %q: %w", index.field, err)
	}
	p.mu.Lock()
	if slices.ContainsFunc(p.indexes, func(other forKind[Index]) bool { return other.kind == k && other.option.field == index.field }) {
		p.mu.Unlock()
		return fmt.Errorf("index %q: %s has it already", index.field, k)
	}
	p.indexes = append(p.indexes, forKind[Index]{k, index})
	caches := slices.Collect(maps.Keys(p.caches))
	p.mu.Unlock()

	var failures *multierror.Error
	for _, c := range caches {
		failures = multierror.Append(failures, c.AddIndex(k, index.field, index.values))
	}
	return failures.ErrorOrNil()
}

// addIndexesTo gives c the present indexes, and the future ones until ctx ends.
func (p *cachePolicy) addIndexesTo(ctx context.Context, c *cache.Cache) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.caches[c] = struct{}{}
	context.AfterFunc(ctx, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.caches, c)
	})
	for _, index := range p.indexes {
		if err := c.AddIndex(index.kind, index.option.field, index.option.values); err != nil {
			return err
		}
	}
	return nil
}
