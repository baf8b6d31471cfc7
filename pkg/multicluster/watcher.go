package multicluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/metrics"
	"github.com/skein/skein/internal/core/secrets"
	"github.com/skein/skein/internal/core/sharding"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/kube/origin"
	"github.com/skein/skein/internal/util/logging"
)

// LocalCluster names the hub.
const LocalCluster = ""

// ClusterWatcher is a set of clusters that loops can run on: a [*Watcher], or the result of [Single].
// Other packages cannot implement it, except by embedding one of those, so it may gain methods.
type ClusterWatcher interface {
	RegisterClusterHandler(h ClusterHandler)
	RegisterClusterSetup(name string, h ClusterSetupHandler) error
	Cluster(name string) (manager.Manager, error)
	Client(cluster string) (client.Client, error)
	ListClusters() []string
	Listed() <-chan struct{}
	ClusterStatus(name string) (ClusterStatus, error)
	StuckObjects(cluster string) ([]StuckObject, error)
	Status() Status
	OnStatusChange(ctx context.Context, changed func(ctx context.Context, cluster string) error) error
	Ready() error

	cluster.HasFleet
}

type fleetHandle = cluster.Handle

// Watcher follows the cluster Secrets on a hub and keeps a connection to each cluster. It is safe for concurrent use.
type Watcher struct {
	fleetHandle
	hub     manager.Manager
	opts    Options
	policy  *cachePolicy
	fleet   *cluster.Fleet
	secrets *secrets.Provider  // nil under Single
	shard   *sharding.Registry // nil without sharding
	// onFirstFault is set for Single only.
	onFirstFault func()

	log        atomic.Pointer[zap.Logger]
	hubStarted atomic.Pointer[time.Time]
	started    atomic.Bool

	mu     sync.RWMutex
	faults []error
}

// NewWatcher adds the watcher to hub: it starts and stops with hub.Start. If hub has not started yet,
// it also adds [Watcher.Ready] and [Watcher.Healthy] to hub's checks.
func NewWatcher(hub manager.Manager, opts Options) (*Watcher, error) {
	w, err := newWatcher(hub, opts, metrics.New)
	if err == nil {
		err = w.opts.validate()
	}
	if err == nil {
		err = w.useSecrets()
	}
	if err == nil && opts.Sharding != nil {
		err = w.useSharding(*opts.Sharding)
	}
	if err == nil {
		err = w.addToHub(w.run)
	}
	if err == nil {
		err = w.addChecksAndMetrics()
	}
	if err != nil {
		return nil, fmt.Errorf("making the cluster watcher: %w", err)
	}
	return w, nil
}

func newWatcher(hub manager.Manager, opts Options, newMetrics func(name string) (*metrics.Metrics, error)) (*Watcher, error) {
	if kind.IsNil(hub) {
		return nil, errors.New("the manager is nil")
	}
	opts = opts.withDefaults(hub.GetScheme())
	w := &Watcher{hub: hub, opts: opts}
	series, err := newMetrics(opts.Name)
	if err != nil {
		return nil, err
	}
	if w.policy, err = newCachePolicy(opts.Cache, opts.Scheme); err != nil {
		return nil, err
	}
	w.log.Store(logging.Unwrap(hub.GetLogger()))
	w.fleet, w.fleetHandle = cluster.New(opts.Scheme, series, w.log.Load)
	w.fleet.ReportBadArgument, w.fleet.StartTimeout, w.fleet.LeaveTimeout = w.fault, opts.ReadyTimeout, opts.LeaveTimeout
	w.fleet.Incomplete = func() bool { return w.secrets != nil && w.secrets.Incomplete() }
	w.fleet.Options = cluster.Options{
		Hub: hub, ProbeInterval: opts.ProbeInterval, ProbeTimeout: opts.ProbeTimeout, RequestTimeout: opts.RequestTimeout, WatchTimeout: opts.WatchTimeout,
		QPS: opts.QPS, Burst: opts.Burst, CacheSettings: w.policy.settings, AddIndexes: w.policy.addIndexesTo,
	}
	return w, nil
}

func (w *Watcher) addToHub(run manager.RunnableFunc) error {
	noteStart := func(context.Context) error {
		w.hubStarted.Store(new(time.Now()))
		return nil
	}
	if err := w.hub.Add(runnable{noteStart, false}); err != nil {
		return err
	}
	if w.opts.WarmStandby {
		return w.addAsStandby(run)
	}
	return w.hub.Add(runnable{run, !w.opts.WithoutLeaderElection && w.shard == nil})
}

// addChecksAndMetrics gives the hub the watcher's health checks, and serves its series while the hub runs.
func (w *Watcher) addChecksAndMetrics() error {
	// A manager lets a check replace another of its name, so Serve must refuse the second watcher.
	// The channel Elected tells managers apart, also through a wrapper.
	var checkedBy <-chan struct{}
	if w.addReadyCheck(w.opts.Name) {
		checkedBy = w.hub.Elected()
	}
	w.addHealthCheck()
	return w.hub.Add(runnable{RunnableFunc: func(ctx context.Context) error {
		stop, err := w.fleet.Metrics.Serve(checkedBy)
		if err != nil {
			return fmt.Errorf("starting the cluster watcher: %w", err)
		}
		defer stop()
		<-ctx.Done()
		return nil
	}})
}

type runnable struct {
	manager.RunnableFunc
	leaderOnly bool
}

func (r runnable) NeedLeaderElection() bool { return r.leaderOnly }

// run passes the Secrets' clusters to the fleet, through sharding if that is on, until the hub stops.
func (w *Watcher) run(hubCtx context.Context) error {
	ctx, stop := w.start(hubCtx)
	releaseLease := func() {}
	defer func() {
		stop()
		releaseLease()
	}()
	hub, err := w.fleet.NewHubClient(ctx)
	if err != nil {
		return fmt.Errorf("preparing the hub's client: %w", err)
	}
	if !w.opts.WithoutEvents {
		if w.fleet.Recorder, err = hub.NewRecorder(ctx, w.opts.Name); err != nil {
			return fmt.Errorf("preparing to record Events: %w", err)
		}
	}
	registry := w.fleet.Registry(ctx)
	if w.shard != nil {
		registry = w.shard
		if releaseLease, err = w.shard.Join(ctx); err != nil {
			return fmt.Errorf("preparing to share the fleet: %w", err)
		}
	}
	if w.opts.IncludeHub {
		registry.Set(cluster.Registration{Name: LocalCluster, Config: w.hub.GetConfig()})
	}
	return w.secrets.Run(logging.Into(hubCtx, w.log.Load()), hub, registry)
}

// start returns the context for everything that the watcher starts, and a function that ends it and waits.
func (w *Watcher) start(ctx context.Context) (_ context.Context, stop func()) {
	// The hub's logger may have been given its backend only after the watcher was made.
	w.log.Store(logging.Chosen(ctx, logging.Unwrap(w.hub.GetLogger())))
	ctx, cancel := context.WithCancelCause(logging.Into(context.WithoutCancel(ctx), w.log.Load()))
	w.started.Store(true)
	return ctx, func() {
		if w.shard != nil {
			w.shard.Leave()
		}
		w.fleet.Close(ErrShutdown)
		cancel(ErrShutdown)
		w.fleet.Wait()
	}
}

// Cluster returns a cluster's manager. It never blocks: it fails with [ErrClusterNotFound], with
// [ErrClusterNotOwned] for another replica's cluster, or with [ErrClusterNotConnected] until the cluster has answered once.
// The manager lasts through outages.
func (w *Watcher) Cluster(name string) (manager.Manager, error) {
	mgr, err := w.fleet.Manager(name)
	return cluster.DeferringManager(mgr), err
}

// Client returns a cluster's client, or the error that [Watcher.Cluster] gives. As in controller-runtime,
// it reads typed and metadata-only objects from the cache, and unstructured ones from the server.
// A cached read shows the process's earlier writes through it, unless the cluster is unreachable. Under [Single] that is up to the manager's own client.
// It leaves the annotation skein.dev/cluster, by which an object from a snapshot names its cluster, out of what it writes.
// On a warm standby its writes fail with [ErrStandby].
func (w *Watcher) Client(cluster string) (client.Client, error) {
	mgr, err := w.Cluster(cluster)
	if err != nil {
		return nil, err
	}
	return origin.Strip(mgr.GetClient()), nil // Under Single the manager is the caller's own.
}

// ListClusters returns the sorted names of all registered clusters, connected or not, and whichever replica serves them.
// It is incomplete until [Watcher.Listed] is closed.
func (w *Watcher) ListClusters() []string { return w.fleet.Registered() }

// Listed is closed once the hub's Secrets have been read. Until then, that a cluster is not found means nothing.
func (w *Watcher) Listed() <-chan struct{} { return w.fleet.Synced() }

// AddIndex adds a field index to the caches of all present and future clusters.
func (w *Watcher) AddIndex(index Index) error { return w.policy.addIndex(index) }

func (w *Watcher) allFaults() []error {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return slices.Clone(w.faults)
}

// fault records a programming error that had no error result to go to.
func (w *Watcher) fault(err error) {
	w.log.Load().Error("Bad argument", zap.Error(err))
	w.mu.Lock()
	w.faults = append(w.faults, err)
	first := len(w.faults) == 1
	w.mu.Unlock()
	if first && w.onFirstFault != nil {
		w.onFirstFault()
	}
}
