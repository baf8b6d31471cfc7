// Package controller follows one kind on every cluster of a fleet.
//
// A View passes the changes on, with each cluster's sync state. A Loop also has a work queue
// for each cluster, and leaves the meaning of a change to a Reconciler. Reconcile loops, event handlers and triggers are Reconcilers.
package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/kube/kind"
)

// Config describes a View or a Loop.
type Config struct {
	Name       string
	Kind       kind.Kind
	Clusters   func(cluster string) bool
	Predicates []predicate.Predicate
	// FindNamespaces fills in State.Namespaces, which may cost requests.
	FindNamespaces bool
	// Removed, if set, is called after a cluster's removal.
	Removed func(ctx context.Context, cluster string) error
	// AfterChange, if set, follows each change that passed the predicates. It may run users' code.
	AfterChange func(ctx context.Context, cluster string, change Change)
	// Reported, if set, is told a cluster's sync state: after the changes that it speaks of, and never after Removed. It must not block.
	Reported func(cluster string, state State)

	// Prepare, if set, is called before a View passes on a Create or an Update, also on a standby. It may run users' code.
	// What it returns is called in place of the View's function.
	Prepare func(cluster string, change Change) (changed func())

	// The rest is for a Loop only.

	Queue workqueue.Options
	// Selector, if set, follows the clusters' labels.
	Selector labels.Selector
	// Finalizes keeps the loop running on the clusters that Selector rejects. No change passes the predicates there, and no problem is reported.
	Finalizes bool
	// Leaving, if set, is called after the loop has stopped on a removed cluster, while its connection is open.
	Leaving func(ctx context.Context, cluster string) error
	// Known and KnownClusters, if set, return what earlier processes have worked on. What is gone gets a Delete, or Removed.
	Known         func(ctx context.Context, cluster string) ([]client.ObjectKey, error)
	KnownClusters func(ctx context.Context) ([]string, error)
	// Timeout, if set, ends the context of each run.
	Timeout time.Duration
	// OnDemand puts off watching a cluster until the first Enqueue there, for a kind that most clusters need not serve or allow.
	OnDemand bool
}

// State is a cluster's sync state on its present connection. With no connection it is the zero value.
type State struct {
	cache.Health
	// Namespaces are those that the list was confined to, and whether each was known to exist then.
	Namespaces map[string]bool
}

// Validate returns what is wrong with the configuration.
func (c Config) Validate() error {
	if c.Name == "" {
		return errors.New("the name is empty")
	}
	if n := slices.IndexFunc(c.Predicates, kind.IsNil); n >= 0 {
		return fmt.Errorf("predicate %d is nil", n+1)
	}
	if c.Timeout < 0 {
		return fmt.Errorf("option Timeout is %v: it cannot be negative", c.Timeout)
	}
	return errors.Join(c.Kind.Check(), c.Queue.Validate())
}

// FleetOf returns the fleet behind clusters, which users may have left nil.
func FleetOf(clusters cluster.HasFleet) (*cluster.Fleet, error) {
	if kind.IsNil(clusters) || cluster.Of(clusters) == nil {
		return nil, errors.New("it has no clusters to run on: pass multicluster.NewWatcher's or multicluster.Single's result")
	}
	f := cluster.Of(clusters)
	return f, f.Err()
}
