package multicluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/leasectx"
	"github.com/skein/skein/internal/core/metrics"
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
	Status() Status
	OnStatusChange(ctx context.Context, changed func(ctx context.Context, cluster string) error) error
	Ready() error

	cluster.Source
}

type fleetHandle = cluster.Handle

// Watcher follows the cluster Secrets on a hub and keeps a connection to each cluster. It is safe for concurrent use.
type Watcher struct {
	fleetHandle
	hub    manager.Manager
	opts   Options
	policy *cachePolicy
	fleet  *cluster.Fleet
	share  *share // nil without sharding
	// onFirstFault is set for Single only.
	onFirstFault func()

	log        atomic.Pointer[zap.Logger]
	recorder   record.EventRecorder // set before the first member joins
	goroutines goroutine.Group
	registry   registry
	listed     chan struct{}
	readiness  readiness
	observers  observers

	mu      sync.RWMutex
	members map[string]*member
	faults  []error
}

// NewWatcher adds the watcher to hub: it starts and stops with hub.Start. If hub has not started yet,
// it also adds [Watcher.Ready] and [Watcher.Healthy] to hub's checks.
func NewWatcher(hub manager.Manager, opts Options) (*Watcher, error) {
	w, err := newWatcher(hub, opts)
	if err == nil {
		err = w.opts.validate()
	}
	if err == nil && opts.Sharding != nil {
		err = w.shard(*opts.Sharding)
	}
	if err == nil {
		err = w.addToHub(w.watchSecrets)
	}
	if err != nil {
		return nil, fmt.Errorf("making the cluster watcher: %w", err)
	}
	w.addReadyCheck(w.opts.Name)
	if err := hub.AddHealthzCheck(w.opts.Name, func(*http.Request) error { return w.Healthy() }); err != nil {
		w.log.Load().Info("The hub's liveness will not include the watcher", zap.Error(err))
	}
	return w, nil
}

func (w *Watcher) shard(sharding Sharding) error {
	sharding, err := sharding.resolve(w.opts)
	if err == nil {
		w.share = newShare(w, sharding)
		w.fleet.Sharing = w.share
	}
	return err
}

func newWatcher(hub manager.Manager, opts Options) (*Watcher, error) {
	if kind.IsNil(hub) {
		return nil, errors.New("the manager is nil")
	}
	w := &Watcher{hub: hub, opts: opts.withDefaults(hub.GetScheme()), listed: make(chan struct{}), members: map[string]*member{}}
	series, err := metrics.New(w.opts.Name)
	if err != nil {
		return nil, err
	}
	if w.policy, err = newCachePolicy(opts.Cache, w.opts.Scheme); err != nil {
		return nil, err
	}
	w.log.Store(logging.Unwrap(hub.GetLogger()))
	w.fleet, w.fleetHandle = cluster.New(w.opts.Scheme, series, w.log.Load)
	w.fleet.Fault, w.fleet.StartTimeout = w.fault, w.opts.ReadyTimeout
	w.fleet.Incomplete = w.registry.incomplete
	return w, nil
}

func (w *Watcher) addToHub(run manager.RunnableFunc) error {
	noteStart := func(context.Context) error {
		w.readiness.hubStarted()
		return nil
	}
	if err := w.hub.Add(runnable{noteStart, false}); err != nil {
		return err
	}
	return w.hub.Add(runnable{run, !w.opts.WithoutLeaderElection && w.share == nil})
}

func (w *Watcher) addReadyCheck(name string) {
	if err := w.hub.AddReadyzCheck(name, func(*http.Request) error { return w.Ready() }); err != nil {
		w.log.Load().Info("The hub's readiness will not include the clusters", zap.Error(err))
	}
}

type runnable struct {
	manager.RunnableFunc
	leaderOnly bool
}

func (r runnable) NeedLeaderElection() bool { return r.leaderOnly }

// begin returns the context for everything that the watcher starts, and a function that ends it and waits.
func (w *Watcher) begin(ctx context.Context) (_ context.Context, end func()) {
	// The hub's logger may have been given its backend only after the watcher was made.
	w.log.Store(logging.Chosen(ctx, logging.Unwrap(w.hub.GetLogger())))
	ctx, cancel := context.WithCancelCause(logging.Into(context.WithoutCancel(ctx), w.log.Load()))
	w.readiness.start()
	return ctx, func() {
		w.readiness.stop()
		if w.share != nil {
			w.share.close()
		}
		// Before the members leave, so that nobody takes what is left of them for the whole fleet.
		w.fleet.Close(ErrShutdown)
		cancel(ErrShutdown)
		w.registry.close()
		for _, m := range w.allMembers() {
			m.leave(ErrShutdown)
		}
		w.fleet.Wait()
		w.observers.close()
		w.goroutines.Wait()
	}
}

func (w *Watcher) markListed() {
	w.readiness.expect(w.ListClusters())
	close(w.listed)
}

// Cluster returns a cluster's manager. It never blocks: it fails with [ErrClusterNotFound], with
// [ErrClusterNotOwned] for another replica's cluster, or with [ErrClusterNotConnected] until the cluster has answered once.
// The manager lasts through outages.
func (w *Watcher) Cluster(name string) (manager.Manager, error) {
	m := w.serving(name)
	if m == nil {
		return nil, w.fleet.Absent(name)
	}
	if connection := m.Connection(); connection != nil {
		return connection.Manager, nil
	}
	return nil, fmt.Errorf("cluster %q: %w: %s", name, ErrClusterNotConnected, m.status().Message)
}

// Client returns a cluster's client, or the error that [Watcher.Cluster] gives. As in controller-runtime,
// it reads typed and metadata-only objects from the cache, and unstructured ones from the server.
// It leaves the annotation skein.dev/cluster, by which an object from a snapshot names its cluster, out of what it writes.
func (w *Watcher) Client(cluster string) (client.Client, error) {
	mgr, err := w.Cluster(cluster)
	if err != nil {
		return nil, err
	}
	return origin.Strip(mgr.GetClient()), nil // Under Single the manager is the caller's own.
}

// ListClusters returns the sorted names of all registered clusters, connected or not, and whichever replica serves them.
// It is incomplete until [Watcher.Listed] is closed.
func (w *Watcher) ListClusters() []string {
	if w.share != nil {
		return w.share.names()
	}
	return w.fleet.Names()
}

// Listed is closed once the hub's Secrets have been read. Until then, that a cluster is not found means nothing.
func (w *Watcher) Listed() <-chan struct{} { return w.listed }

// AddIndex adds a field index to the caches of all present and future clusters.
func (w *Watcher) AddIndex(index Index) error { return w.policy.addIndex(index) }

// serving returns nil unless the cluster is a member that this process may work on now.
func (w *Watcher) serving(name string) *member {
	m := w.lookUp(name)
	if m == nil || w.share != nil && leasectx.Check(m.Context) != nil {
		return nil
	}
	return m
}

func (w *Watcher) lookUp(name string) *member {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.members[name]
}

func (w *Watcher) allMembers() []*member {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return slices.Collect(maps.Values(w.members))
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
