package controller

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/workqueue"
)

// Worker keeps track of what is to be done on one cluster. It lasts until the cluster is removed,
// so what one connection leaves undone is done on the next. It must be safe for concurrent use.
type Worker interface {
	// Observe notes a change and reports whether the object needs work. It must not run users' code.
	Observe(change Change) bool
	// Process works on one object. An error is retried, unless it is terminal.
	Process(ctx context.Context, mgr manager.Manager, key client.ObjectKey) (workqueue.Outcome, error)
	// Unfinished returns the objects to work on when a connection has synced.
	Unfinished() []client.ObjectKey
}

// Loop runs a Worker on every cluster.
type Loop[W Worker] struct {
	Config
	fleet        *cluster.Fleet
	subscription *cluster.Subscription[*runner[W]]
}

// Start returns at once. The loop runs on present and future clusters until ctx ends.
func Start[W Worker](ctx context.Context, f *cluster.Fleet, config Config, newWorker func(cluster string) W) (*Loop[W], error) {
	return start(ctx, f, config, newWorker, nil)
}

func start[W Worker](ctx context.Context, f *cluster.Fleet, config Config, newWorker func(string) W, backlogBytes func(W) int64) (*Loop[W], error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	subscription, err := cluster.Subscribe(cache.ScopeReads(ctx), f, cluster.SubscribeOptions[*runner[W]]{
		Name: config.Name, Clusters: config.Clusters,
		NewSubscriber: func(name string) *runner[W] {
			return newRunner(newSource(&config, f.Metrics, name), newWorker, backlogBytes)
		},
	})
	if err != nil {
		return nil, err
	}
	return &Loop[W]{Config: config, fleet: f, subscription: subscription}, nil
}

// Enqueue lets note record work with the cluster's worker, and queues key unless note fails.
// It does nothing on a cluster where the loop does not run. Like Observe, note must not run users' code.
func (l *Loop[W]) Enqueue(cluster string, key client.ObjectKey, note func(W) error) error {
	if r, ok := l.subscription.Subscriber(cluster); ok {
		return r.enqueue(key, note)
	}
	return nil
}
