package controller

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/workqueue"
)

// Reconciler keeps track of what is to be done on one cluster. It lasts until the cluster is removed,
// so what one connection leaves undone is done on the next. It must be safe for concurrent use.
type Reconciler interface {
	// Observe notes a change and reports whether the object needs work. It must not run users' code.
	Observe(change Change) bool
	// Process works on one object. An error is retried, unless it is terminal.
	Process(ctx context.Context, mgr manager.Manager, key client.ObjectKey) (workqueue.Outcome, error)
	// Unfinished returns the objects to work on when a connection has synced.
	Unfinished() []client.ObjectKey
}

// Loop runs a Reconciler on every cluster.
type Loop[R Reconciler] struct {
	Config
	fleet        *cluster.Fleet
	subscription *cluster.Subscription[*runner[R]]
}

// Start returns at once. The loop runs on present and future clusters until ctx ends.
func Start[R Reconciler](ctx context.Context, f *cluster.Fleet, config Config, newReconciler func(cluster string) R) (*Loop[R], error) {
	return start(ctx, f, config, newReconciler, nil)
}

func start[R Reconciler](ctx context.Context, f *cluster.Fleet, config Config, newReconciler func(string) R, backlogBytes func(R) int64) (*Loop[R], error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	opts := cluster.SubscribeOptions[*runner[R]]{
		Name: config.Name, Clusters: config.Clusters, Selector: config.Selector, WatchesDeselected: config.Finalizes, Leaving: config.Leaving,
		NewSubscriber: func(name string) *runner[R] {
			return newRunner(newSource(&config, f, name), newReconciler, backlogBytes)
		},
	}
	if config.KnownClusters != nil {
		opts.Known = func(ctx context.Context) ([]string, error) {
			clusters, err := config.KnownClusters(ctx)
			if err != nil {
				return nil, unlessTerminal(ctx, "KnownClusters", err)
			}
			return clusters, nil
		}
	}
	subscription, err := cluster.Subscribe(cache.ScopeReads(ctx), f, opts)
	if err != nil {
		return nil, err
	}
	return &Loop[R]{Config: config, fleet: f, subscription: subscription}, nil
}

// Enqueue lets note record work with the cluster's reconciler, and queues key unless note fails.
// It does nothing on a cluster where the loop does not run. Like Observe, note must not run users' code.
func (l *Loop[R]) Enqueue(cluster string, key client.ObjectKey, note func(R) error) error {
	if r, ok := l.subscription.Subscriber(cluster); ok {
		return r.enqueue(key, note)
	}
	return nil
}
