// Package registries is the search controller. It watches what the ResourceRegistries select, has it indexed, and writes their status.
package registries

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	inventory "github.com/skein/skein/api/multicluster/v1alpha1"
	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/app/search/catalog"
	"github.com/skein/skein/internal/app/search/index"
	"github.com/skein/skein/internal/app/search/metrics"
	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
)

const (
	probeInterval = 5 * time.Second
	// reportsPerSecond keeps a fleet that is starting from causing a write of each status for each cluster.
	reportsPerSecond = 4
	reportWorkers    = 4
	// restoreGrace is how long the rest of a hub may take to be restored after a registry.
	restoreGrace = 15 * time.Minute
)

// Options configure the controller.
type Options struct {
	// HubID marks this hub's documents.
	HubID   string
	Metrics *metrics.Search
}

// Controller fills a catalog.
type Controller struct {
	Catalog *catalog.Catalog
	// Planned is closed once the catalog knows what is selected. Before that, it would answer that no kind is cached.
	Planned chan struct{}

	hub         manager.Manager
	watcher     *multicluster.Watcher
	members     *cluster.Fleet
	indexer     *index.Indexer
	reporting   *reconcile.Loop[*search.ResourceRegistry]
	statusQueue *workqueue.Queue[struct{}]
	namespaces  *namespaceLookups
	events      events.EventRecorder
	outdated    goroutine.Signal
	// plans has the last plan of each registry, by name.
	plans atomic.Pointer[map[string]*plan]
	// published tells whether callers can find the search API. No registry is Ready before they can.
	published atomic.Pointer[conditionValue]

	// changedClusters may have outdated the plans. mu guards it, and clusterChanged is raised for each.
	mu              sync.Mutex
	changedClusters sets.Set[string]
	clusterChanged  goroutine.Signal

	// Only run uses these.
	watches    map[watchKey]*watch
	asked      sets.Set[schema.GroupVersionKind]
	clusters   map[string]clusterState
	sawCluster bool
	// recentUntil is when each registry's restoreGrace ends.
	recentUntil map[types.UID]time.Time
}

// Add runs the controller with hub, until ctx ends.
func Add(ctx context.Context, hub manager.Manager, watcher *multicluster.Watcher, opts Options) (*Controller, error) {
	members, err := controller.FleetOf(watcher)
	if err != nil {
		return nil, err
	}
	if members.Sharding != nil {
		return nil, errors.New("search needs the whole fleet, and the watcher is sharded")
	}
	c := &Controller{Planned: make(chan struct{}), hub: hub, watcher: watcher, members: members, outdated: goroutine.NewSignal()}
	c.changedClusters, c.clusterChanged = sets.New[string](), goroutine.NewSignal()
	c.plans.Store(&map[string]*plan{})
	c.published.Store(new(failed(catalog.ReasonSyncing, "the search API is starting")))

	ctx, stop := context.WithCancel(logging.Into(ctx, members.Log()))
	c.statusQueue = workqueue.New(ctx, workqueue.Options{QPS: reportsPerSecond}, c.reportAll)
	c.namespaces, c.events = newNamespaceLookups(ctx, watcher, c.outdated.Raise), hub.GetEventRecorder("skein-search")
	c.indexer = index.New(ctx, index.Options{
		Hub: opts.HubID, Secrets: hub.GetAPIReader(), Metrics: opts.Metrics, Interval: probeInterval, Changed: c.queueStatusUpdates,
		Catalog: c.newCatalog(),
	})
	run := func(leading context.Context) error {
		defer context.AfterFunc(leading, stop)()
		c.run(ctx)
		return nil
	}
	if err := errors.Join(c.subscribe(ctx), hub.Add(manager.RunnableFunc(run))); err != nil {
		stop()
		return nil, fmt.Errorf("adding the search controller: %w", err)
	}
	return c, nil
}

func (c *Controller) newCatalog() *catalog.Catalog {
	c.Catalog = catalog.New(func(gvk schema.GroupVersionKind, cluster string) {
		c.indexer.Compare(gvk, cluster)
		for _, p := range *c.plans.Load() {
			if len(p.unmatchedEdits) > 0 {
				c.outdated.Raise() // What it names may just have been found.
			}
		}
		c.queueStatusUpdates()
	})
	return c.Catalog
}

func (c *Controller) subscribe(ctx context.Context) error {
	own := multicluster.Single(c.hub)
	deleted := func(context.Context, string, reconcile.Request) error {
		c.outdated.Raise()
		return nil
	}
	c.reporting = reconcile.NewLoop[*search.ResourceRegistry]("registries", own, reconcile.Options{Workers: reportWorkers})
	return errors.Join(
		c.reporting.Add(ctx, reconcile.Hooks[*search.ResourceRegistry]{Reconcile: c.report, Deleted: deleted}),
		reconcile.NewLoop[*inventory.KubernetesCluster]("registries/clusters", own, reconcile.Options{}).Add(ctx, reconcile.Hooks[*inventory.KubernetesCluster]{
			Reconcile: func(_ context.Context, _ string, record *inventory.KubernetesCluster) (reconcile.Result, error) {
				c.noteChange(record.Name)
				return reconcile.Result{}, nil
			},
			Deleted: deleted,
		}),
		c.watcher.OnStatusChange(ctx, func(_ context.Context, name string) error {
			c.noteChange(name)
			return nil
		}),
		c.watcher.RegisterClusterSetup("search", multicluster.ClusterSetupFunc(func(context.Context, string, manager.Manager) error {
			c.outdated.Raise()
			return nil
		})),
	)
}

// SetPublished takes the result of publishing the search API's address.
func (c *Controller) SetPublished(err error) {
	published := conditionValue{ok: true}
	if err != nil {
		published = failed(reasonNotPublished, err.Error())
	}
	c.published.Store(&published)
	c.queueStatusUpdates()
}

func (c *Controller) queueStatusUpdates() { c.statusQueue.Add(struct{}{}) }

func (c *Controller) reportAll(context.Context, struct{}) (outcome workqueue.Outcome) {
	for name := range *c.plans.Load() {
		// It fails only if the loop has not started, or has stopped.
		outcome.Retry = c.reporting.Enqueue(reconcile.Target{Cluster: multicluster.LocalCluster, Name: name}) != nil || outcome.Retry
	}
	return outcome
}
