package controller

import (
	"context"
	"sync"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/object"
)

// stream turns one connection's informer events into changes. It compares them with what the runner
// has seen, on this connection or an earlier one, so that no deletion hides behind an update or a reconnect.
type stream[W Worker] struct {
	runner *runner[W]
	ctx    context.Context
	epoch  int

	order sync.Mutex // held while predicates run, which the runner's lock must not be
}

// TakesStored implements cache.StoredHandler.
func (*stream[W]) TakesStored() {}

// storedForm takes an item from skein's cache or, under Single, from controller-runtime's.
func storedForm(item any) *object.Stored {
	switch item := item.(type) {
	case *object.Stored:
		return item
	case client.Object:
		return object.Whole(item)
	default:
		return nil
	}
}

// OnAdd implements cache.ResourceEventHandler.
func (s *stream[W]) OnAdd(item any, initial bool) {
	if obj := storedForm(item); obj != nil {
		s.present(obj, initial)
	}
}

// OnUpdate implements cache.ResourceEventHandler.
func (s *stream[W]) OnUpdate(_, item any) { s.OnAdd(item, false) }

// OnDelete implements cache.ResourceEventHandler.
func (s *stream[W]) OnDelete(item any) {
	tombstone, inferred := item.(toolscache.DeletedFinalStateUnknown)
	if inferred {
		item = tombstone.Obj
	}
	if obj := storedForm(item); obj != nil {
		s.order.Lock()
		defer s.order.Unlock()
		s.emit(Change{Type: Delete, Object: obj, inferred: inferred})
	}
}

func (s *stream[W]) present(obj *object.Stored, initial bool) {
	s.order.Lock()
	defer s.order.Unlock()
	s.runner.mu.Lock()
	old := s.runner.seen[obj.Key].object
	s.runner.mu.Unlock()

	switch {
	case old == nil:
		s.emit(Change{Type: Create, Object: obj, initial: initial})
	case old.UID != obj.UID:
		s.emit(Change{Type: Delete, Object: old, inferred: true})
		s.emit(Change{Type: Create, Object: obj, initial: initial})
	case old.SameState(obj):
		// Nothing has happened, but the worker should hold this connection's copy.
		s.commit(Change{Type: Update, Old: old, Object: obj})
	default:
		s.emit(Change{Type: Update, Old: old, Object: obj})
	}
}

// sweep deletes what an earlier connection had and this one's first list did not.
func (s *stream[W]) sweep() {
	s.order.Lock()
	defer s.order.Unlock()
	var gone []*object.Stored
	s.runner.mu.Lock()
	for _, seen := range s.runner.seen {
		if seen.epoch != s.epoch {
			gone = append(gone, seen.object)
		}
	}
	s.runner.mu.Unlock()
	for _, obj := range gone {
		s.emit(Change{Type: Delete, Object: obj, inferred: true})
	}
}

func (s *stream[W]) emit(change Change) {
	config := s.runner.config
	change = change.Filter(s.ctx, config.Predicates)
	s.commit(change)
	if change.Passed && config.Passed != nil {
		config.Passed(s.ctx, s.runner.cluster, change)
	}
}

func (s *stream[W]) commit(change Change) {
	r, key := s.runner, change.Key()
	r.mu.Lock()
	defer r.mu.Unlock()
	if s.ctx.Err() != nil {
		return
	}
	if change.Type == Delete {
		delete(r.seen, key)
	} else {
		r.seen[key] = sighting{object: change.Object, epoch: s.epoch}
	}
	if r.worker.Observe(change) {
		r.enqueueLocked(key)
	}
}
