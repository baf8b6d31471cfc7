// Package index keeps OpenSearch in sync with the catalog. The catalog never waits for it.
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
	"github.com/skein/skein/internal/app/search/metrics"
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
	// Changed is called when a ProbeResult or a Progress may have changed. It must not block.
	Changed func()
}

// Location is a kind in an OpenSearch cluster. Store is that cluster's UUID.
type Location struct {
	Store string
	GVK   schema.GroupVersionKind
}

// Desired is what one registry wants indexed at a location. Documents there that no registry wants are deleted.
type Desired struct {
	Location
	Backend search.OpenSearch
	Scope   catalog.Scope
	// Held says that the registry's selection is not known, so that no document may be deleted for being unwanted.
	Held bool
	// KeepsUnknown keeps the documents that no registry has wanted since this process started. Their clusters or registries may not have been
	// restored yet.
	KeepsUnknown bool
}

// Indexer is safe for concurrent use.
type Indexer struct {
	ctx        context.Context
	opts       Options
	goroutines goroutine.Group

	mu       sync.Mutex
	backends map[string]*backend
	mirrors  map[Location]*mirror
}

// New returns an indexer that works until ctx ends.
func New(ctx context.Context, opts Options) *Indexer {
	return &Indexer{ctx: ctx, opts: opts, backends: map[string]*backend{}, mirrors: map[Location]*mirror{}}
}

// Wait returns once the context has ended and all work has stopped.
func (x *Indexer) Wait() { x.goroutines.Wait() }

func keyOf(config search.OpenSearch) string { return fmt.Sprintf("%q", config) }

// Set replaces what is desired. It probes the backends that are named there, and those in probed.
func (x *Indexer) Set(desiredStates []Desired, probed []search.OpenSearch) {
	x.mu.Lock()
	defer x.mu.Unlock()
	before := x.backends
	x.backends = map[string]*backend{}
	for _, config := range probed {
		x.keepBackend(config, before)
	}
	plans := map[Location]plan{}
	for _, desired := range desiredStates {
		p := plans[desired.Location]
		if p.scope == nil {
			p.scope = catalog.Scope{}
		}
		p.scope.Add(desired.Scope)
		p.held, p.keepsUnknown = p.held || desired.Held, p.keepsUnknown || desired.KeepsUnknown
		if b := x.keepBackend(desired.Backend, before); !slices.Contains(p.backends, b) {
			p.backends = append(p.backends, b)
		}
		plans[desired.Location] = p
	}

	for location, p := range plans {
		if x.mirrors[location] == nil {
			x.mirrors[location] = x.startMirror(location)
		}
		x.mirrors[location].replan(p)
	}
	for location, m := range x.mirrors {
		if _, wanted := plans[location]; !wanted {
			m.stop()
			delete(x.mirrors, location)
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
	b := &backend{config: config, stop: stop, lastProbe: connecting()}
	x.goroutines.Go(func() {
		b.run(ctx, x.opts, func() {
			x.eachMirror(func(_ Location, m *mirror) {
				if slices.Contains(m.plan.backends, b) {
					m.checkNow()
				}
			})
			x.opts.Changed()
		})
	})
	return b
}

func connecting() ProbeResult {
	return ProbeResult{Condition: catalog.Condition{Reason: ReasonConnecting, Message: "OpenSearch has not answered yet"}}
}

func (x *Indexer) startMirror(location Location) *mirror {
	target := Target{Hub: x.opts.Hub, GVK: location.GVK}
	ctx, stop := context.WithCancel(logging.With(x.ctx, zap.String("clusterUUID", location.Store), zap.String("index", target.Index())))
	m := &mirror{
		clusterUUID: location.Store, interval: x.opts.Interval, series: x.opts.Metrics.Index(target.Index()), changed: x.opts.Changed, stop: stop,
		store: store{Target: target}, due: map[job]int{}, rejected: map[string]rejection{},
	}
	m.jobs = workqueue.New(ctx, workqueue.Options{Backoff: workqueue.Backoff{Min: m.interval / 20, Max: 4 * m.interval}}, m.work)
	// The worker reads the feed only after it has taken the lock.
	m.locked(func() { m.feed = x.opts.Catalog.Kind(location.GVK).Follow(func() { m.jobs.Add(job{task: flush}) }) })
	x.goroutines.AfterFunc(ctx, func() {
		m.feed.Close()
		<-m.jobs.Idle()
	})
	return m
}

// eachMirror calls fn for each mirror, under that mirror's lock.
func (x *Indexer) eachMirror(fn func(Location, *mirror)) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for location, m := range x.mirrors {
		m.locked(func() { fn(location, m) })
	}
}

// Compare queues a comparison of a cluster's documents of a kind with the catalog. It is for changes that the feed does not carry.
func (x *Indexer) Compare(gvk schema.GroupVersionKind, cluster string) {
	x.eachMirror(func(location Location, m *mirror) {
		if location.GVK == gvk && m.plan.scope[cluster] != nil {
			m.request(job{compare, cluster})
		}
	})
}

// ProbeResult returns how a backend's last probe went.
func (x *Indexer) ProbeResult(config search.OpenSearch) ProbeResult {
	x.mu.Lock()
	defer x.mu.Unlock()
	b := x.backends[keyOf(config)]
	if b == nil {
		return connecting()
	}
	_, lastProbe := b.state()
	return lastProbe
}

// Progress returns why the index does not match desired yet, or the zero value if it does.
func (x *Indexer) Progress(desired Desired) catalog.Condition {
	x.mu.Lock()
	defer x.mu.Unlock()
	m := x.mirrors[desired.Location]
	if m == nil {
		return connecting().Condition
	}
	return m.progress(desired.Scope)
}
