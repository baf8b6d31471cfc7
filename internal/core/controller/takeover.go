package controller

import (
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/object"
)

// This file is how a loop that began on a standby gets to work.
//
// Until then its source is passive: it keeps the objects that exist, and shows them to no predicate and no
// reconciler. So nothing piles up, and the loop then starts as after a first list, with a Create for each object.

// replayInterval is how often a request checks whether its object has been replayed.
const replayInterval = 50 * time.Millisecond

// holdingBack returns a handler that keeps outdated objects from the source, so that it has none when the replica comes to lead.
func (reg *registration) holdingBack(known []*object.Stored, onEvent func(cache.Event)) cache.EventHandler {
	ctx, holdback := reg.run.Context, cache.NewHoldback()
	return cache.EventHandler{
		Known: known,
		OnEvent: func(event cache.Event) {
			if !holdback.Hold(event) {
				onEvent(event)
			}
		},
		// In this order, a namespace is never reported as listed while some of its objects are held.
		OnHealth: func(health cache.Health) {
			changed := holdback.Release(ctx, health.Cold(reg.standby), onEvent)
			reg.setHealth(health)
			if changed && reg.standby && !health.TakenOver {
				reg.source.withdraw(ctx, holdback.Hold)
			}
		},
	}
}

// withdraw takes back the objects that hold accepts. No predicate or hook hears of it.
func (s *source) withdraw(ctx context.Context, hold func(cache.Event) bool) {
	s.mu.Lock()
	known := slices.Collect(s.known.Objects)
	s.mu.Unlock()
	for _, obj := range known {
		if hold(cache.Event{New: obj}) {
			s.commit(ctx, Change{Type: Delete, Object: obj}, s.observe)
		}
	}
}

// awaitTakeover returns true once the replica leads and an informer that had started then would have synced, or false if the run ends first.
func (reg *registration) awaitTakeover() bool {
	ctx := reg.run.Context
	if reg.source.fleet.AwaitElected(ctx) != nil {
		return false
	}
	if reg.informer == nil {
		return true // controller-runtime's informers do not tell how their watches are doing.
	}
	reg.informer.TakeOver()
	for ctx.Err() == nil {
		reg.mu.Lock()
		health := reg.state.Health
		reg.mu.Unlock()
		if health.TakenOver && health.Cold(true).Synced {
			return true
		}
		select {
		case <-reg.updated:
		case <-ctx.Done():
		}
	}
	return false
}

// activate passes on the known objects as new ones. It calls begin first, so that the first hook does not wait for the last object.
// If ctx ends meanwhile, the next connection finds the rest to be new.
func (reg *registration) activate(begin func()) {
	ctx, s := reg.run.Context, reg.source
	reg.delivering.Lock()
	s.mu.Lock()
	objects := s.known
	s.passive, s.unreplayed, s.known = false, &objects, object.NewTree[struct{}]()
	s.mu.Unlock()
	begin()

	// A predicate that blocks must not hold up the end of the run.
	replayed := make(chan struct{})
	go func() {
		defer close(replayed)
		defer reg.delivering.Unlock()
		for obj := range objects.Objects {
			if ctx.Err() == nil {
				s.handle(ctx, cache.Event{New: obj, Initial: true})
			}
		}
	}()
	select {
	case <-replayed:
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unreplayed = nil
}

func (s *source) isPassive() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.passive
}

// awaitsReplay reports whether the object exists, and the reconciler has yet to be told so.
func (s *source) awaitsReplay(key client.ObjectKey) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unreplayed != nil && s.unreplayed.Get(key).Stored != nil && s.known.Get(key).Stored == nil
}
