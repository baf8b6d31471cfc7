// Package controller is the engine under reconcile loops and event handlers. For one kind, it gives each
// cluster a stream of changes and a queue of its own, and leaves the meaning of a change to a Worker.
package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/kube/kind"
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

// Config describes a loop.
type Config struct {
	Name       string
	Kind       kind.Kind
	Clusters   func(cluster string) bool
	Queue      workqueue.Options
	Predicates []predicate.Predicate
	// OnDemand puts off watching a cluster until the first Enqueue there, for a kind that most clusters need not serve or allow.
	OnDemand bool
	// FindNamespaces fills in State.Namespaces, which may cost requests.
	FindNamespaces bool
	// Removed, if set, is called after a cluster's removal.
	Removed func(ctx context.Context, cluster string) error
	// Passed, if set, is called after the worker has observed a change that passed the predicates. It may run users' code.
	Passed func(ctx context.Context, cluster string, change Change)
	// Reported, if set, is told how the loop is doing on a cluster, in order and never after Removed. It must not block.
	Reported func(cluster string, state State)
}

// State says how well a worker knows its cluster.
type State struct {
	// Synced is whether it has observed the whole of this connection's first list.
	Synced bool
	// Namespaces are those that the list was confined to, and whether each was known to exist then.
	Namespaces map[string]bool
	// Health is the informer's.
	cache.Health
}

// Validate returns what is wrong with the configuration.
func (c Config) Validate() error {
	if c.Name == "" {
		return errors.New("the name is empty")
	}
	if n := slices.IndexFunc(c.Predicates, kind.IsNil); n >= 0 {
		return fmt.Errorf("predicate %d is nil", n+1)
	}
	return errors.Join(c.Kind.Check(), c.Queue.Validate())
}

// FleetOf returns the fleet behind clusters, which users may have left nil.
func FleetOf(clusters cluster.Source) (*cluster.Fleet, error) {
	if kind.IsNil(clusters) || cluster.Of(clusters) == nil {
		return nil, errors.New("it has no clusters to run on: pass multicluster.NewWatcher's or multicluster.Single's result")
	}
	f := cluster.Of(clusters)
	return f, f.Err()
}

// Loop runs a Worker on every cluster.
type Loop[W Worker] struct {
	Config
	subscription *cluster.Subscription[*runner[W]]
}

// Start returns at once. The loop runs on present and future clusters until ctx ends.
func Start[W Worker](ctx context.Context, f *cluster.Fleet, config Config, newWorker func(cluster string) W) (*Loop[W], error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	subscription, err := cluster.Subscribe(ctx, f, cluster.SubscribeOptions[*runner[W]]{
		Name:     config.Name,
		Clusters: config.Clusters,
		NewSubscriber: func(cluster string) *runner[W] {
			return newRunner(&config, f.Metrics, cluster, newWorker)
		},
	})
	if err != nil {
		return nil, err
	}
	return &Loop[W]{Config: config, subscription: subscription}, nil
}

// Enqueue lets note record work with the cluster's worker, and queues key unless it fails.
// It does nothing on a cluster where the loop does not run. Like Observe, note must not run users' code.
func (l *Loop[W]) Enqueue(cluster string, key client.ObjectKey, note func(W) error) error {
	if r, ok := l.subscription.Subscriber(cluster); ok {
		return r.poke(key, note)
	}
	return nil
}
