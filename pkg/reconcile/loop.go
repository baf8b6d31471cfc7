// Package reconcile runs typed reconcile loops on one cluster or on a fleet.
//
// A [Loop] watches one kind. On every cluster it has its own queue and workers, so a cluster that
// is down, slow or flooding delays no other. [Hooks] say what to do, and each is told the cluster's name.
//
// A hook's context ends when the cluster's connection or the loop does, and [context.Cause] says why.
// It carries a logger with the cluster and the object, for both contextutils.LoggerFrom and logr.FromContext.
package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/pkg/multicluster"
)

// Request names an object.
type Request = ctrlreconcile.Request

// Result asks for another Reconcile. Its Priority orders that call among the cluster's other work, also after an error:
// higher comes first, and an event has 0. Within one priority, first attempts come before retries.
type Result = ctrlreconcile.Result

// TerminalError marks a hook's error as one to log and not to retry.
func TerminalError(err error) error { return ctrlreconcile.TerminalError(err) }

// ErrDeselected is why a hook's context ends when its cluster stops matching [Options.ClusterSelector].
var ErrDeselected = multicluster.ErrDeselected

// Options configure a [Loop]. The zero value works for any typed object. Every limit applies to each cluster separately.
type Options struct {
	// GVK is the kind to watch. It is required for unstructured and metadata-only objects.
	GVK schema.GroupVersionKind

	// Clusters selects the clusters to run on, by name. The default is all.
	Clusters func(cluster string) bool

	// ClusterSelector selects among those by their labels, and follows them. The default is all.
	// On a cluster that stops matching, the loop ends with the cause [ErrDeselected]. That is no removal, so ClusterRemoved is not called.
	// A loop with a finalizer watches its kind on the other clusters too, and only finalizes the objects that bear it.
	ClusterSelector labels.Selector

	// Triggers make changes to other kinds reconcile this one. See [Owns] and [Watches].
	Triggers []Trigger

	// Workers is how many objects of one cluster are worked on at once. The default is 1.
	Workers int

	// QPS is how many objects of one cluster are taken up in a second, after a Burst. The default is no limit.
	QPS   float64
	Burst int

	// MinBackoff is the wait after an object's first failure. It doubles with each further one, up to MaxBackoff.
	// The defaults are 5 ms and 30 s. The wait is cut short when the object changes or its cluster comes back.
	MinBackoff, MaxBackoff time.Duration

	// Timeout ends a hook's context after that long, and so bounds a hook that heeds it. The default is none.
	// It does not apply to ClusterLeaving, ClusterRemoved and KnownClusters.
	Timeout time.Duration
}

// Loop reconciles objects of type T: a pointer to a typed, unstructured or metadata-only object.
type Loop[T client.Object] struct {
	name     string
	clusters multicluster.ClusterWatcher
	opts     Options
	running  controller.Set[*reconciler[T]]
}

// NewLoop returns a loop that does nothing until [Loop.Add]. Its name appears in the status, the logs and the metrics.
func NewLoop[T client.Object](name string, clusters multicluster.ClusterWatcher, opts Options) *Loop[T] {
	return &Loop[T]{name: name, clusters: clusters, opts: opts}
}

// Add returns at once, with an error for bad arguments. The hooks run on every present and future
// cluster until ctx ends. Each call gets its own queues, and all share one informer for each cluster.
//
// An event must pass all the predicates to cause a Reconcile. They must not change the objects they are shown.
func (l *Loop[T]) Add(ctx context.Context, hooks Hooks[T], predicates ...predicate.Predicate) error {
	if err := l.add(ctx, hooks, predicates); err != nil {
		return fmt.Errorf("loop %q: %w", l.name, err)
	}
	return nil
}

func (l *Loop[T]) add(ctx context.Context, hooks Hooks[T], predicates []predicate.Predicate) error {
	f, err := controller.FleetOf(l.clusters)
	if err != nil {
		return err
	}
	k, err := kind.For[T](f.Scheme, l.opts.GVK)
	if err != nil {
		return err
	}
	config := controller.Config{
		Name: l.name, Kind: k, Clusters: l.opts.Clusters, Predicates: predicates, Removed: hooks.ClusterRemoved, Timeout: l.opts.Timeout,
		Selector: l.opts.ClusterSelector, Finalizes: hooks.Finalize != nil, Leaving: hooks.ClusterLeaving, KnownClusters: hooks.KnownClusters,
		Queue: workqueue.Options{
			Workers: l.opts.Workers, QPS: l.opts.QPS, Burst: l.opts.Burst,
			Backoff: workqueue.Backoff{Min: l.opts.MinBackoff, Max: l.opts.MaxBackoff},
		},
	}
	if hooks.Known != nil {
		config.Known = hooks.knownKeys
	}
	triggers, err := resolveTriggers(l.opts.Triggers, f, config)
	if err := errors.Join(hooks.validate(k), err); err != nil {
		return err
	}

	running, err := controller.Start(ctx, f, config, func(cluster string) *reconciler[T] { return newReconciler(&hooks, k, cluster) })
	if err != nil {
		return err
	}
	l.running.Add(running)
	enqueue := func(ctx context.Context, target Target) error {
		// A trigger on the hub may be running before the fleet is known, or leads.
		if err := f.AwaitElected(ctx); err != nil {
			return err
		}
		if f.Member(target.Cluster) == nil {
			select {
			case <-f.Synced():
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		if err := f.Check(target.Cluster); err != nil {
			return err
		}
		return request(running, target)
	}
	for _, t := range triggers {
		if err := t.start(ctx, enqueue); err != nil {
			return err
		}
	}
	return nil
}

// Enqueue asks for a Reconcile of one object, whatever the predicates say, for a cause outside Kubernetes.
// Nothing is called for an object that does not exist. It fails with [multicluster.ErrClusterNotFound] for an unknown cluster,
// with [multicluster.ErrClusterNotOwned] for another replica's, and with [multicluster.ErrStandby] on a warm standby.
func (l *Loop[T]) Enqueue(target Target) error {
	loops, err := l.running.On(l.clusters, target.Cluster)
	for _, running := range loops {
		err = errors.Join(err, request(running, target))
	}
	if err != nil {
		return fmt.Errorf("loop %q: enqueueing %s: %w", l.name, target.key(), err)
	}
	return nil
}

func request[T client.Object](running *controller.Loop[*reconciler[T]], target Target) error {
	return running.Enqueue(target.Cluster, target.key(), func(r *reconciler[T]) error {
		r.want(target.key())
		return nil
	})
}
