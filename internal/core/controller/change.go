package controller

import (
	"context"

	"go.uber.org/zap"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
)

// Type says what happened to an object.
type Type int

// The types of a Change. An object's UID never differs between the two sides of an Update.
const (
	Create Type = iota
	Update
	Delete
	Generic
)

// Change is one event. Its objects are shared with the cache.
type Change struct {
	Type Type
	// Object is the new state or, for a Delete, the last known one.
	Object *object.Stored
	// Old is set for an Update.
	Old *object.Stored
	// Passed is whether the predicates accepted the change.
	Passed bool

	initial  bool // a Create from the first list
	inferred bool // a Delete that was not seen happening
}

// Key names the object.
func (c Change) Key() client.ObjectKey { return c.Object.Key }

// Filter sets Passed. A predicate that panics lets the change through: extra work is better than lost work.
func (c Change) Filter(ctx context.Context, predicates []predicate.Predicate) Change {
	c.Passed = true
	for _, p := range predicates {
		if err := goroutine.RecoverFunc(func() { c.Passed = c.passes(p) }); err != nil {
			logging.From(ctx).Error("Predicate failed", append(goroutine.LogFields(err), zap.Stringer("object", c.Key()))...)
		}
		if !c.Passed {
			break
		}
	}
	return c
}

func (c Change) passes(p predicate.Predicate) bool {
	switch c.Type {
	case Create:
		return p.Create(event.CreateEvent{Object: c.Object.Shared(), IsInInitialList: c.initial})
	case Update:
		return p.Update(event.UpdateEvent{ObjectOld: c.Old.Shared(), ObjectNew: c.Object.Shared()})
	case Delete:
		return p.Delete(event.DeleteEvent{Object: c.Object.Shared(), DeleteStateUnknown: c.inferred})
	default:
		return p.Generic(event.GenericEvent{Object: c.Object.Shared()})
	}
}

func changeOf(event cache.Event) Change {
	switch {
	case event.Old == nil:
		return Change{Type: Create, Object: event.New, initial: event.Initial}
	case event.New == nil:
		return Change{Type: Delete, Object: event.Old, inferred: event.Inferred}
	default:
		return Change{Type: Update, Old: event.Old, Object: event.New}
	}
}
