// Package index keeps OpenSearch in step with the catalog. Nothing in the catalog ever waits for it.
package index

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/app/search/catalog"
	"github.com/skein/skein/internal/core/metrics"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
)

// Options configure an Indexer.
type Options struct {
	// Hub marks this hub's documents. No others are ever deleted.
	Hub     string
	Catalog *catalog.Catalog
	// Secrets reads the hub, with no cache.
	Secrets client.Reader
	Metrics *metrics.Search
	// Interval is the time between probes of a backend, and between checks that an index is still there.
	Interval time.Duration
	// Changed is told when a Contact or a Progress may have changed. It must not block.
	Changed func()
}

// Place is a kind in an OpenSearch cluster, which is known by its UUID.
type Place struct {
	Store string
	GVK   schema.GroupVersionKind
}

// Claim is what one registry wants of a place. Documents that no claim on their place wants are deleted.
type Claim struct {
	Place
	Backend search.OpenSearch
	Scope   catalog.Scope
	// Held says that the registry's wishes are not known, so that nothing may be deleted for being unwanted.
	Held bool
	// KeepsUnknown spares the documents that no claim has wanted in this process, since their clusters or registries may be on their way.
	KeepsUnknown bool
}

// Indexer is safe for concurrent use.
type Indexer struct {
	ctx        context.Context
	opts       Options
	goroutines goroutine.Group

	mu       sync.Mutex
	backends map[string]*backend
	mirrors  map[Place]*mirror
}

// New returns an indexer that works until ctx ends.
func New(ctx context.Context, opts Options) *Indexer {
	return &Indexer{ctx: ctx, opts: opts, backends: map[string]*backend{}, mirrors: map[Place]*mirror{}}
}

// Wait returns once the context has ended and all work has stopped.
func (x *Indexer) Wait() { x.goroutines.Wait() }

func keyOf(config search.OpenSearch) string { return fmt.Sprintf("%q", config) }

// Set replaces the claims. It probes their backends, and the others that are given.
func (x *Indexer) Set(claims []Claim, probed []search.OpenSearch) {
	x.mu.Lock()
	defer x.mu.Unlock()
	before := x.backends
	x.backends = map[string]*backend{}
	for _, config := range probed {
		x.keepBackend(config, before)
	}
	plans := map[Place]plan{}
	for _, claim := range claims {
		p := plans[claim.Place]
		if p.scope == nil {
			p.scope = catalog.Scope{}
		}
		p.scope.Add(claim.Scope)
		p.held, p.keepsUnknown = p.held || claim.Held, p.keepsUnknown || claim.KeepsUnknown
		if b := x.keepBackend(claim.Backend, before); !slices.Contains(p.backends, b) {
			p.backends = append(p.backends, b)
		}
		plans[claim.Place] = p
	}

	for place, p := range plans {
		if x.mirrors[place] == nil {
			x.mirrors[place] = x.startMirror(place)
		}
		x.mirrors[place].replan(p)
	}
	for place, m := range x.mirrors {
		if _, claimed := plans[place]; !claimed {
			m.stop()
			delete(x.mirrors, place)
		}
	}
	for key, b := range before {
		if x.backends[key] == nil {
			b.stop()
		}
	}
}

func (x *Indexer) keepBackend(config search.OpenSearch, before map[string]*backend) *backend {
	key := keyOf(config)
	if x.backends[key] == nil {
		if x.backends[key] = before[key]; before[key] == nil {
			x.backends[key] = x.startBackend(config)
		}
	}
	return x.backends[key]
}

func (x *Indexer) startBackend(config search.OpenSearch) *backend {
	ctx, stop := context.WithCancel(logging.With(x.ctx, zap.Strings("openSearch", config.Addresses)))
	b := &backend{config: config, stop: stop, contact: connecting()}
	x.goroutines.Go(func() {
		b.run(ctx, x.opts, func() {
			x.eachMirror(func(_ Place, m *mirror) {
				if slices.Contains(m.plan.backends, b) {
					m.hurry()
				}
			})
			x.opts.Changed()
		})
	})
	return b
}

func connecting() Contact {
	return Contact{Trouble: catalog.Trouble{Reason: ReasonConnecting, Message: "OpenSearch has not answered yet"}}
}

func (x *Indexer) startMirror(place Place) *mirror {
	target := Target{Hub: x.opts.Hub, GVK: place.GVK}
	ctx, stop := context.WithCancel(logging.With(x.ctx, zap.String("clusterUUID", place.Store), zap.String("index", target.Index())))
	m := &mirror{
		clusterUUID: place.Store, interval: x.opts.Interval, series: x.opts.Metrics.Index(target.Index()), changed: x.opts.Changed, stop: stop,
		store: store{Target: target}, due: map[job]int{}, rejected: map[string]rejection{},
	}
	m.jobs = workqueue.New(ctx, workqueue.Options{}, m.work)
	// The worker reads the feed only after it has taken the lock.
	m.locked(func() { m.feed = x.opts.Catalog.Kind(place.GVK).Follow(func() { m.jobs.Add(job{task: flush}) }) })
	x.goroutines.AfterFunc(ctx, func() {
		m.feed.Close()
		<-m.jobs.Idle()
	})
	return m
}

// eachMirror calls fn under each one's lock.
func (x *Indexer) eachMirror(fn func(Place, *mirror)) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for place, m := range x.mirrors {
		m.locked(func() { fn(place, m) })
	}
}

// Compare has a cluster's documents of a kind compared with the catalog, after a change that its feed does not tell.
func (x *Indexer) Compare(gvk schema.GroupVersionKind, cluster string) {
	x.eachMirror(func(place Place, m *mirror) {
		if place.GVK == gvk && m.plan.scope[cluster] != nil {
			m.request(job{compare, cluster})
		}
	})
}

// Contact returns how a backend's last probe went.
func (x *Indexer) Contact(config search.OpenSearch) Contact {
	x.mu.Lock()
	defer x.mu.Unlock()
	b := x.backends[keyOf(config)]
	if b == nil {
		return connecting()
	}
	_, contact := b.state()
	return contact
}

// Progress returns what keeps a claim from being met, if anything does.
func (x *Indexer) Progress(claim Claim) catalog.Trouble {
	x.mu.Lock()
	defer x.mu.Unlock()
	m := x.mirrors[claim.Place]
	if m == nil {
		return connecting().Trouble
	}
	return m.progress(claim.Scope)
}
