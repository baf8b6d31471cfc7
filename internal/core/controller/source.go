package controller

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/util/goroutine"
)

// source gives the changes of one kind on one cluster name. It outlives connections and remembers
// the objects that it has passed on, so that one which goes between two connections is still reported as deleted.
type source struct {
	config  *Config
	fleet   *cluster.Fleet
	cluster string
	// deselected is set if the source serves only to finalize objects.
	deselected bool

	// These may be nil. observe is called with mu held, and recovered after each new list or watch.
	observe   func(Change)
	recovered func()
	optional  func() bool

	registration atomic.Pointer[registration] // on the present connection

	mu    sync.Mutex
	known objectSet
	// passive is set for a loop that began on a standby, until activate. unreplayed is what was known then, while activate runs.
	passive    bool
	unreplayed *objectSet
}

type objectSet = object.Tree[struct{}]

func newSource(config *Config, f *cluster.Fleet, cluster string) *source {
	return &source{config: config, fleet: f, cluster: cluster, known: object.NewTree[struct{}]()}
}

// Start implements cluster.Subscriber. It returns when the kind has synced and the replica leads, however long that takes.
func (s *source) Start(run *cluster.Run) error {
	if reg := s.start(run, func(*registration) {}); reg != nil && reg.standby {
		reg.awaitTakeover()
	}
	return nil
}

// start calls synced after the first list, before the cluster is reported as synced. It returns nil if the run ends before that.
func (s *source) start(run *cluster.Run, synced func(*registration)) *registration {
	s.mu.Lock()
	known := slices.Collect(s.known.Objects)
	s.mu.Unlock()
	reg := &registration{
		source: s, run: run, series: s.fleet.Metrics.Loop(s.cluster, run.Name),
		synced: make(chan struct{}), updated: goroutine.NewSignal(), standby: s.fleet.Standby(),
	}
	s.registration.Store(reg)
	if !reg.awaitSync(known) {
		return nil
	}
	synced(reg)
	reg.markStarted()
	return reg
}

// Stop implements cluster.Subscriber.
func (s *source) Stop() {
	if reg := s.registration.Swap(nil); reg != nil {
		reg.close()
		reg.series.Delete()
	}
}

// Remove implements cluster.Subscriber. If it fails and the cluster comes back, the source
// still knows what it had passed on, and reports what has gone since as deleted.
func (s *source) Remove(ctx context.Context) error {
	// A change that was being passed on when the connection ended must not come after the removal.
	passive := s.isPassive() // Its lock waits for that.
	if s.config.Removed != nil && (!passive || !s.fleet.Standby()) {
		if err := unlessTerminal(ctx, "ClusterRemoved", s.config.Removed(ctx, s.cluster)); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.known = object.NewTree[struct{}]()
	return nil
}

// Busy implements cluster.Subscriber.
func (*source) Busy() bool { return false }

// handle passes an informer's event on, unless ctx, which is its connection's, has ended.
func (s *source) handle(ctx context.Context, event cache.Event) {
	change := changeOf(event)
	if !event.Unchanged && !s.deselected && !s.isPassive() {
		change = change.Filter(ctx, s.config.Predicates)
	}
	observe := s.observe
	if s.config.Prepare != nil && change.Type != Delete {
		changed := s.config.Prepare(s.cluster, change)
		observe = func(Change) { changed() }
	}
	if s.commit(ctx, change, observe) && change.Passed && s.config.AfterChange != nil && !s.fleet.Standby() {
		s.config.AfterChange(ctx, s.cluster, change)
	}
}

func (s *source) commit(ctx context.Context, change Change, observe func(Change)) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() != nil {
		return false
	}
	if change.Type == Delete {
		s.known.Remove(change.Key())
	} else {
		s.known.Put(change.Object, struct{}{})
	}
	if observe != nil && !s.passive {
		observe(change)
	}
	return true
}

func (s *source) reportAgain() {
	if reg := s.registration.Load(); reg != nil {
		reg.update(func() {})
	}
}
