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
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/metrics"
	"github.com/skein/skein/internal/core/provider"
	"github.com/skein/skein/internal/core/secrets"
	"github.com/skein/skein/internal/core/sharding"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/kube/origin"
	"github.com/skein/skein/internal/util/goroutine"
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

// Watcher follows the cluster Secrets on a hub and its other providers, and keeps a connection to each cluster. It is safe for concurrent use.
type Watcher struct {
	fleetHandle
	hub       manager.Manager // nil after NewStandalone
	opts      Options
	policy    *cachePolicy
	fleet     *cluster.Fleet
	providers *provider.Registry // nil under Single
	secrets   *secrets.Provider  // nil without Namespaces
	hubClient *cluster.HubClient // set by run, before the providers start
	shard     *sharding.Registry // nil without sharding
	// onFirstFault is set for Single only.
	onFirstFault func()

	log         atomic.Pointer[zap.Logger]
	hubStarted  atomic.Pointer[time.Time]
	started     atomic.Bool
	startCalled atomic.Bool
	// secretsOutdated is set while a former standby leads without a working watch on the Secrets.
	secretsOutdated atomic.Bool

	mu     sync.RWMutex
	faults []error
}

// NewWatcher adds the watcher to hub: it starts and stops with hub.Start. If hub has not started yet,
// it also adds [Watcher.Ready] and [Watcher.Healthy] to hub's checks.
func NewWatcher(hub manager.Manager, opts Options) (*Watcher, error) {
	if kind.IsNil(hub) {
		return nil, fmt.Errorf("making the cluster watcher: %w; NewStandalone needs none", errNoManager)
	}
	w, err := newWatcher(hub, opts, metrics.New)
	if err == nil {
		err = w.opts.validate()
	}
	if err == nil {
		err = w.useProviders()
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

var errNoManager = errors.New("the manager is nil")

// newWatcher takes a nil hub for a standalone watcher.
func newWatcher(hub manager.Manager, opts Options, newMetrics func(name string) (*metrics.Metrics, error)) (*Watcher, error) {
	scheme := clientgoscheme.Scheme
	if hub != nil {
		scheme = hub.GetScheme()
	}
	opts = opts.withDefaults(scheme)
	w := &Watcher{hub: hub, opts: opts}
	series, err := newMetrics(opts.Name)
	if err != nil {
		return nil, err
	}
	if w.policy, err = newCachePolicy(opts.Cache, opts.Scheme); err != nil {
		return nil, err
	}
	clientOptions, err := memberClientOptions(opts.Client, opts.Scheme)
	if err != nil {
		return nil, err
	}
	w.log.Store(w.defaultLog())
	w.fleet, w.fleetHandle = cluster.New(opts.Scheme, series, w.log.Load)
	w.fleet.ReportBadArgument, w.fleet.StartTimeout, w.fleet.LeaveTimeout = w.fault, opts.ReadyTimeout, opts.LeaveTimeout
	w.fleet.Incomplete = func() bool { return false }
	w.fleet.Options = cluster.Options{
		Hub: hub, ProbeInterval: opts.ProbeInterval, ProbeTimeout: opts.ProbeTimeout, RequestTimeout: opts.RequestTimeout, WatchTimeout: opts.WatchTimeout,
		QPS: opts.QPS, Burst: opts.Burst, CacheSettings: w.policy.settings, AddIndexes: w.policy.addIndexesTo, Configure: opts.Configure, Client: clientOptions,
	}
	return w, nil
}

func (w *Watcher) defaultLog() *zap.Logger {
	if w.hub == nil {
		return logging.Unwrap(ctrllog.Log)
	}
	return logging.Unwrap(w.hub.GetLogger())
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

// run passes the providers' clusters to the fleet, through sharding if that is on, until runCtx ends.
func (w *Watcher) run(runCtx context.Context) (err error) {
	ctx, stop := w.start(runCtx)
	releaseLease := func() {}
	defer func() {
		stop()
		releaseLease()
	}()
	if w.hub != nil {
		if err := w.connectToHub(ctx); err != nil {
			return err
		}
	}
	registry := w.fleet.Registry(ctx)
	if w.shard != nil {
		registry = w.shard
		if releaseLease, err = w.shard.Join(ctx, w.providers.Begun()); err != nil {
			return fmt.Errorf("preparing to share the fleet: %w", err)
		}
	}
	if w.opts.IncludeHub {
		registry.Set(cluster.Registration{Name: LocalCluster, Config: cluster.CopyConfig(w.hub.GetConfig())})
	}

	var informers goroutine.Group
	defer informers.Wait()
	runCtx, cancel := context.WithCancel(logging.Into(runCtx, w.log.Load()))
	defer cancel()
	if w.opts.FollowKubernetesClusters {
		if err := w.providers.FollowLabels(runCtx, &informers, w.hubClient); err != nil {
			return fmt.Errorf("preparing to watch the KubernetesClusters: %w", err)
		}
	}
	if goroutine.IsClosed(runCtx.Done()) {
		return nil
	}
	return w.providers.Run(runCtx, registry)
}

func (w *Watcher) connectToHub(ctx context.Context) (err error) {
	if w.hubClient, err = w.fleet.NewHubClient(ctx); err != nil {
		return fmt.Errorf("preparing the hub's client: %w", err)
	}
	if !w.opts.WithoutEvents {
		if w.fleet.Recorder, err = w.hubClient.NewRecorder(ctx, w.opts.Name); err != nil {
			return fmt.Errorf("preparing to record Events: %w", err)
		}
	}
	return nil
}

// start returns the context for everything that the watcher starts, and a function that ends it and waits.
func (w *Watcher) start(ctx context.Context) (_ context.Context, stop func()) {
	// The hub's logger may have been given its backend only after the watcher was made.
	w.log.Store(logging.Chosen(ctx, w.defaultLog()))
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

// Listed is closed once the hub's Secrets have been read and every provider has synced, however long that takes.
// Until then, that a cluster is not found means nothing.
func (w *Watcher) Listed() <-chan struct{} {
	if w.providers == nil {
		return w.fleet.Synced()
	}
	return w.providers.Listed()
}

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
