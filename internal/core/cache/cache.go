// Package cache is a member's controller-runtime cache.
//
// It differs from controller-runtime's own where a fleet needs it to: each kind fails, reports and recovers
// by itself, a read never waits without a bound, and a panic in users' code stays inside the cluster.
package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/util/goroutine"
)

// Options configure a Cache. Those from WatchTimeout on may be left out.
type Options struct {
	// Cluster names the cluster in errors.
	Cluster    string
	Scheme     *runtime.Scheme
	Mapper     meta.RESTMapper
	HTTPClient *http.Client
	// ReadTimeout bounds how long a read waits for its kind to sync, and to show earlier writes.
	ReadTimeout time.Duration
	// WatchTimeout is how long each watch lasts.
	WatchTimeout time.Duration
	// Settings must give the same answer for a kind each time.
	Settings func(kind.Kind) Settings
	// Count is told by how much the number of a kind's objects has changed. It must not block.
	Count func(k kind.Kind, change int)
	// Report is given the problem of an informer that has no subscriber to report it, and an empty reason when that is over.
	// It must not block, or call the cache.
	Report func(source, reason, message string)
	// RequestProbe is called while a read has long been waiting for a write, since only a probe can tell that there is an outage. It must not block.
	RequestProbe func()
	// Stop ends the context that New was given. Start calls it when its own context ends.
	Stop func()
}

// Settings say which objects of a kind are cached, and what is kept of them.
type Settings struct {
	// Namespaces is empty for all. Cluster-scoped kinds ignore it.
	Namespaces []string
	Labels     labels.Selector
	Fields     fields.Selector

	KeepManagedFields bool
	KeepDecoded       bool
	Transforms        []func(client.Object)

	// Precheck, if set, must pass before the first list. Its error is the informer's, and it is retried.
	Precheck func(ctx context.Context) error
	// ConfirmGone is for a user that keeps objects outside this process. A kind that is not served counts as synced
	// once it is known to be gone, which is otherwise asked only while there are objects to delete.
	ConfirmGone bool
}

// Cache starts an informer for each kind that is read or watched, and stops it with its last user.
type Cache struct {
	ctx        context.Context
	opts       Options
	config     *rest.Config
	live       client.Reader
	goroutines goroutine.Group

	mu        sync.RWMutex
	informers map[kind.Kind]*Informer
	private   map[*Informer]struct{}
	indexes   map[kind.Kind]map[string]client.IndexerFunc
}

var _ ctrlcache.Cache = (*Cache)(nil)

// New returns a cache that works from now until ctx ends.
func New(ctx context.Context, config *rest.Config, opts Options) (*Cache, error) {
	live, err := client.New(config, client.Options{Scheme: opts.Scheme, Mapper: opts.Mapper, HTTPClient: opts.HTTPClient})
	if err != nil {
		return nil, fmt.Errorf("building the cache's client: %w", err)
	}
	return &Cache{
		ctx: ctx, opts: opts, config: config, live: live,
		informers: map[kind.Kind]*Informer{},
		private:   map[*Informer]struct{}{},
		indexes:   map[kind.Kind]map[string]client.IndexerFunc{},
	}, nil
}

// Wait waits for the context given to New to end, and then for the cache's goroutines.
func (c *Cache) Wait() {
	<-c.ctx.Done()
	c.goroutines.Wait()
}

// Start implements cache.Cache. The cache runs without it.
func (c *Cache) Start(ctx context.Context) error {
	if c.opts.Stop != nil {
		defer context.AfterFunc(ctx, c.opts.Stop)()
	}
	c.Wait()
	return nil
}

// Retry has every kind that is failing try again now.
func (c *Cache) Retry() {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, informer := range c.informers {
		informer.Retry()
	}
	for informer := range c.private {
		informer.Retry()
	}
}

func (c *Cache) prepare(k kind.Kind) (example client.Object, settings Settings, err error) {
	example, err = k.New()
	if err := cmp.Or(err, k.Check()); err != nil {
		return nil, settings, err
	}
	if c.opts.Settings != nil {
		if err := goroutine.RecoverFunc(func() { settings = c.opts.Settings(k) }); err != nil {
			return nil, settings, fmt.Errorf("%s: choosing the scope of %s: %w", transport.Describe(c.opts.Cluster), k, err)
		}
	}
	return example, settings, nil
}

// RemoveInformer implements cache.Cache. It refuses an informer that a loop is using.
func (c *Cache) RemoveInformer(_ context.Context, obj client.Object) error {
	k, err := kind.Of(obj, c.opts.Scheme)
	if err != nil {
		return err
	}
	c.mu.RLock()
	informer := c.informers[k]
	c.mu.RUnlock()
	if informer == nil {
		return nil
	}
	if informer.subscribed() {
		return informer.named(errors.New("the informer cannot be removed while a loop uses it"))
	}
	c.remove(informer, errors.New("the informer was removed"))
	return nil
}

// WaitForCacheSync implements cache.Cache. It passes over kinds that are failing or overdue,
// since every controller on the cluster waits here; reads of those kinds return the failure.
func (c *Cache) WaitForCacheSync(ctx context.Context) bool {
	for _, informer := range c.running() {
		if !informer.awaitSyncOrFailure(ctx) {
			return false
		}
	}
	return c.ctx.Err() == nil
}

func (c *Cache) running() []*Informer {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Values(c.informers))
}
