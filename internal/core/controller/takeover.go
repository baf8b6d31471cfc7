package controller

import (
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/object"
)

// This file is how a loop that began on a standby gets to work.
//
// Until then its source is passive: it keeps the objects that exist, and shows them to no predicate and no
// reconciler. So nothing piles up, and the loop then starts as after a first list, with a Create for each object.

// replayInterval is how often a request checks whether its object has been replayed.
const replayInterval = 50 * time.Millisecond

// awaitTakeover returns true once the replica leads and the watch works, or false if the run ends first.
func (reg *registration) awaitTakeover() bool {
	ctx := reg.run.Context
	for reg.source.fleet.AwaitElected(ctx) == nil {
		reg.mu.Lock()
		health := reg.state.Health
		reg.mu.Unlock()
		if cluster.TakeoverErr(health) == nil {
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
