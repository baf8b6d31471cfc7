// Package events calls typed handlers for each create, update and delete of a kind, on one cluster or on a fleet.
//
// Where package reconcile folds changes into the latest state, a [Watcher] delivers every event that it sees.
// Changes made during an outage are seen as their net effect, once the cluster is back.
//
// A handler's context ends when the cluster's connection or the watcher does, and [context.Cause] says why.
// It carries a logger with the cluster and the object, for both contextutils.LoggerFrom and logr.FromContext.
package events

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/pkg/multicluster"
)

// Options configure a [Watcher]. The zero value works for any typed object. Every limit but MaxBacklogBytes applies to each cluster separately.
type Options struct {
	// GVK is the kind to watch. It is required for unstructured and metadata-only objects.
	GVK schema.GroupVersionKind

	// Clusters selects the clusters to run on, by name. The default is all.
	Clusters func(cluster string) bool

	// ClusterSelector selects among those by their labels, and follows them. The default is all.
	// On a cluster that stops matching, the handlers end with the cause [multicluster.ErrDeselected]. That is no removal.
	// If it matches again, they get the net effect of what has happened meanwhile.
	ClusterSelector labels.Selector

	// Workers is how many objects of one cluster have an event handled at once. The default is 1.
	Workers int

	// QPS is how many events of one cluster are handled in a second, after a Burst. The default is no limit.
	QPS   float64
	Burst int

	// MinBackoff is the wait after an event's first failure. It doubles with each further one, up to MaxBackoff.
	// The defaults are 5 ms and 30 s.
	MinBackoff, MaxBackoff time.Duration

	// Timeout ends a handler's context after that long, and so bounds a handler that heeds it. The default is none.
	Timeout time.Duration

	// MaxBacklogBytes bounds the past states of objects, by their encoded size, that wait for the handlers of one call of Add,
	// on all clusters together. Past it, a cluster that has more than its share gets each object's net effect,
	// as after an outage. The default is 32 MiB.
	MaxBacklogBytes int64
}

// Watcher watches objects of type T: a pointer to a typed, unstructured or metadata-only object.
type Watcher[T client.Object] struct {
	name     string
	clusters multicluster.ClusterWatcher
	opts     Options
	running  controller.Set[*controller.Backlog]
}

// NewWatcher returns a watcher that does nothing until [Watcher.Add]. Its name appears in the status, the logs and the metrics.
func NewWatcher[T client.Object](name string, clusters multicluster.ClusterWatcher, opts Options) *Watcher[T] {
	return &Watcher[T]{name: name, clusters: clusters, opts: opts}
}

// Add returns at once, with an error for bad arguments. The handlers run on every present and future
// cluster until ctx ends, for the events that pass all the predicates.
func (w *Watcher[T]) Add(ctx context.Context, handlers Handlers[T], predicates ...predicate.Predicate) error {
	if err := w.add(ctx, handlers, predicates); err != nil {
		return fmt.Errorf("event watcher %q: %w", w.name, err)
	}
	return nil
}

func (w *Watcher[T]) add(ctx context.Context, handlers Handlers[T], predicates []predicate.Predicate) error {
	f, err := controller.FleetOf(w.clusters)
	if err != nil {
		return err
	}
	k, err := kind.For[T](f.Scheme, w.opts.GVK)
	if err := errors.Join(err, handlers.validate()); err != nil {
		return err
	}
	running, err := controller.StartBacklog(ctx, f, controller.Config{
		Name: w.name, Kind: k, Clusters: w.opts.Clusters, Selector: w.opts.ClusterSelector, Predicates: predicates,
		Leaving: handlers.ClusterLeaving, Removed: handlers.ClusterRemoved, Timeout: w.opts.Timeout,
		Queue: workqueue.Options{
			Workers: w.opts.Workers, QPS: w.opts.QPS, Burst: w.opts.Burst,
			Backoff: workqueue.Backoff{Min: w.opts.MinBackoff, Max: w.opts.MaxBackoff},
		},
	}, w.opts.MaxBacklogBytes, func(ctx context.Context, cluster string, _ manager.Manager, change controller.Change) error {
		return handlers.call(ctx, k, cluster, change)
	})
	if err != nil {
		return err
	}
	w.running.Add(running)
	return nil
}

// Send queues a generic event for a copy of obj, behind that object's other events. It fails with
// [multicluster.ErrClusterNotFound] for an unknown cluster, with [multicluster.ErrClusterNotOwned]
// for another replica's, with [multicluster.ErrStandby] on a warm standby, and when 1,000 events are waiting for the object or the backlog is full.
func (w *Watcher[T]) Send(ctx context.Context, cluster string, obj T) error {
	if err := w.send(ctx, cluster, obj); err != nil {
		return fmt.Errorf("event watcher %q: sending an event to cluster %q: %w", w.name, cluster, err)
	}
	return nil
}

func (w *Watcher[T]) send(ctx context.Context, cluster string, obj T) error {
	if kind.IsNil(obj) {
		return errors.New("the object is nil")
	}
	// Not content.Copy, which would panic at a type that has inherited the method from one that it embeds.
	own, ok := obj.DeepCopyObject().(T)
	if !ok {
		return fmt.Errorf("a copy of a %T is of another type", obj)
	}
	loops, err := w.running.On(w.clusters, cluster)
	for _, running := range loops {
		change := controller.Change{Type: controller.Generic, Object: object.Whole(own)}.Filter(ctx, running.Predicates)
		err = errors.Join(err, running.Enqueue(cluster, change.Key(), func(b *controller.Backlog) error { return b.Offer(change) }))
	}
	return err
}
