package events

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/kube/kind"
)

// Handlers are what a watcher calls. Any may be nil, but not all.
//
// One object's events are handled one at a time and in order; different clusters' are handled at once.
// A handler gets its own copies. An error or a panic is logged and retried with backoff, and the object's
// later events wait, unless it is a reconcile.TerminalError. Once 1,000 events are waiting for one object,
// further updates are merged into the last. [Options.MaxBacklogBytes] bounds all that waits.
type Handlers[T client.Object] struct {
	// Create is called for a new object, and for each one that exists when the handlers start on a cluster.
	Create func(ctx context.Context, cluster string, obj T) error

	// Update is called when an object changes. One that was replaced by another of its name gets Delete and Create instead.
	Update func(ctx context.Context, cluster string, old, updated T) error

	// Delete is called with an object's last known state. An outage or a cluster's removal is never a deletion.
	Delete func(ctx context.Context, cluster string, obj T) error

	// Generic is called for [Watcher.Send].
	Generic func(ctx context.Context, cluster string, obj T) error

	// ClusterRemoved is called only when a cluster was removed from the fleet, after its other handlers have stopped.
	// Events that were still waiting are dropped. An error is retried until it succeeds or the name is back in use.
	ClusterRemoved func(ctx context.Context, cluster string) error

	// ClusterLeaving is called before that, while the cluster's connection is open. It is the same as a loop's.
	ClusterLeaving func(ctx context.Context, cluster string) error
}

func (h Handlers[T]) validate() error {
	if h.Create == nil && h.Update == nil && h.Delete == nil && h.Generic == nil && h.ClusterRemoved == nil && h.ClusterLeaving == nil {
		return errors.New("every handler is nil")
	}
	return nil
}

func (h Handlers[T]) call(ctx context.Context, k kind.Kind, cluster string, change controller.Change) error {
	var handle func(ctx context.Context, cluster string, obj T) error
	switch change.Type {
	case controller.Create:
		handle = h.Create
	case controller.Delete:
		handle = h.Delete
	case controller.Generic:
		handle = h.Generic
	case controller.Update:
		if h.Update == nil {
			return nil
		}
		old, err := object.CopyAs[T](k, change.Old)
		if err != nil {
			return err
		}
		handle = func(ctx context.Context, cluster string, obj T) error { return h.Update(ctx, cluster, old, obj) }
	}
	if handle == nil {
		return nil
	}
	obj, err := object.CopyAs[T](k, change.Object)
	if err != nil {
		return err
	}
	return handle(ctx, cluster, obj)
}
