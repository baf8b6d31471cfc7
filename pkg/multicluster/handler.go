package multicluster

import (
	"context"
	"errors"
	"fmt"

	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
)

// ClusterHandler is told of each connection.
type ClusterHandler interface {
	// AddCluster is called exactly once for each connection, also for those made before the handler was registered.
	// ctx ends with the connection, and context.Cause says why. mgr is running, and starts whatever is added to it.
	// Calls for different clusters run at once. A panic shows in the status, and is not retried.
	// It may write, so a warm standby calls it only once it leads.
	AddCluster(ctx context.Context, cluster string, mgr manager.Manager)
}

// ClusterSetupHandler is the form of [ClusterHandler] whose set-up can fail.
type ClusterSetupHandler interface {
	// SetUpCluster is like AddCluster, but an error or a panic shows in the status and is retried until it succeeds once.
	// When an attempt fails, its ctx ends and whatever it added to mgr is stopped.
	//
	// A warm standby calls it too, to learn what to cache. The runnables and informers' event handlers that it adds start once the replica leads.
	// Put any other work into a runnable, since waiting here holds up readiness. If it fails with [ErrStandby], it is called again on the leader.
	SetUpCluster(ctx context.Context, cluster string, mgr manager.Manager) error
}

// ClusterSetupFunc is a function that is a [ClusterSetupHandler].
type ClusterSetupFunc func(ctx context.Context, cluster string, mgr manager.Manager) error

// SetUpCluster calls f.
func (f ClusterSetupFunc) SetUpCluster(ctx context.Context, cluster string, mgr manager.Manager) error {
	return f(ctx, cluster, mgr)
}

// ClusterRemovedHandler may be implemented by either form of handler.
type ClusterRemovedHandler interface {
	// RemoveCluster is called when a connection that the handler has set up ends, for any cause, and before the next
	// one of that name is added. To prune only on a real removal, check that the cause of AddCluster's ctx is [ErrRemoved].
	RemoveCluster(cluster string)
}

// CacheUntil returns a view of c whose event handlers are removed when ctx ends. controller-runtime never removes a controller's.
//
// Use it, with the context that a handler was given, when a member's controller watches the hub's cache or another member's.
// Otherwise each connection leaves an event handler behind on that cache.
func CacheUntil(ctx context.Context, c ctrlcache.Cache) ctrlcache.Cache {
	return cache.Until(ctx, cluster.DeferEvents(c))
}

// RegisterClusterHandler runs h on all present and future clusters. A nil h shows in the status and fails readiness.
func (w *Watcher) RegisterClusterHandler(h ClusterHandler) {
	if kind.IsNil(h) {
		w.fault(errors.New("RegisterClusterHandler was given a nil handler"))
		return
	}
	removed, _ := h.(ClusterRemovedHandler)
	err := w.subscribe(fmt.Sprintf("%T", h), removed, func(run *cluster.Run) error {
		if err := w.awaitElected(run); err != nil {
			return err
		}
		if err := goroutine.RecoverFunc(func() { h.AddCluster(run.Context, run.Connection.Cluster, run.Connection.Manager) }); err != nil {
			logging.From(run.Context).Error("AddCluster failed", goroutine.LogFields(err)...)
			run.Failing(ReasonSetupFailed, err.Error())
			return nil
		}
		run.Working()
		return nil
	})
	if err != nil {
		w.fault(err)
	}
}

// RegisterClusterSetup runs h on all present and future clusters. Its name appears in the status and the logs.
func (w *Watcher) RegisterClusterSetup(name string, h ClusterSetupHandler) error {
	if name == "" || kind.IsNil(h) {
		return fmt.Errorf("cluster handler %q: it needs a name and a handler", name)
	}
	removed, _ := h.(ClusterRemovedHandler)
	return w.subscribe(name, removed, func(run *cluster.Run) error {
		err := setUp(run, h)
		if errors.Is(err, ErrStandby) && w.awaitElected(run) == nil {
			err = setUp(run, h)
		}
		return err
	})
}

func setUp(run *cluster.Run, h ClusterSetupHandler) (err error) {
	ctx, cancel := context.WithCancelCause(run.Context)
	defer func() {
		if err != nil {
			cancel(fmt.Errorf("the set-up failed: %w", err))
		}
	}()
	ctx = run.Connection.WithDeferral(ctx)
	mgr := run.Connection.ManagerUntil(ctx)
	if err := goroutine.Recover(func() error { return h.SetUpCluster(ctx, run.Connection.Cluster, mgr) }); err != nil {
		return err
	}
	run.Working()
	return nil
}

// awaitElected holds a handler back on a standby. It is not pending meanwhile, or readiness would wait for the election.
func (w *Watcher) awaitElected(run *cluster.Run) error {
	if !w.fleet.Standby() {
		return nil
	}
	run.Working()
	defer run.Report(false, "", "")
	return w.fleet.AwaitElected(run.Context)
}

func (w *Watcher) subscribe(name string, removed ClusterRemovedHandler, start func(*cluster.Run) error) error {
	_, err := cluster.Subscribe(context.Background(), w.fleet, cluster.SubscribeOptions[handlerSubscriber]{
		Name:          name,
		NewSubscriber: func(cluster string) handlerSubscriber { return handlerSubscriber{cluster, start, removed} },
	})
	if err != nil {
		return fmt.Errorf("cluster handler %q: %w", name, err)
	}
	return nil
}

// handlerSubscriber is a handler on one cluster.
type handlerSubscriber struct {
	cluster string
	start   func(*cluster.Run) error
	removed ClusterRemovedHandler
}

func (h handlerSubscriber) Start(run *cluster.Run) error { return h.start(run) }
func (handlerSubscriber) Remove(context.Context) error   { return nil }
func (handlerSubscriber) Busy() bool                     { return false }

func (h handlerSubscriber) Stop() {
	if h.removed != nil {
		h.removed.RemoveCluster(h.cluster)
	}
}
