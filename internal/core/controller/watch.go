package controller

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/metrics"
	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/logging"
)

// diagnoseAfter is how long an informer that cannot tell its errors may take to sync before the server is asked why.
const diagnoseAfter = 2 * time.Second

// watch connects a source to its kind's informer on one connection, and reports how that is going.
type watch struct {
	source *source
	run    *cluster.Run
	series metrics.Loop
	synced chan struct{}
	// unregister is set for one of controller-runtime's informers.
	unregister func() error

	mu      sync.Mutex
	state   State
	started bool
}

// awaitSync starts the events, and returns true once the first list has been passed on, or false if the run ends first.
func (w *watch) awaitSync(known []*object.Stored) bool {
	ctx, config := w.run.Context, w.source.config
	onEvent := func(event cache.Event) { w.source.handle(ctx, event) }
	own, isOwn := w.run.Connection.Manager.GetCache().(*cache.Cache)
	var informer *cache.Informer
	err := workqueue.Retry(ctx, workqueue.Backoff{Min: cache.MinRetry, Max: cache.MaxRetry}, nil, func(ctx context.Context) (err error) {
		if isOwn {
			informer, err = own.Subscribe(ctx, config.Kind, cache.Subscriber{Known: known, OnEvent: onEvent, OnHealth: w.setHealth})
		} else {
			err = w.syncWithControllerRuntime(ctx, onEvent)
		}
		if err != nil {
			w.setHealth(cache.Health{Err: err})
		}
		return err
	})
	if err != nil {
		return false
	}
	select {
	case <-w.synced:
	case <-ctx.Done():
		return false
	}
	if isOwn && config.FindNamespaces {
		found := informer.FindNamespaces(ctx)
		w.update(func() { w.state.Namespaces = found })
	}
	return true
}

// syncWithControllerRuntime is for a manager of the user's own. Its informers keep their errors to themselves.
func (w *watch) syncWithControllerRuntime(ctx context.Context, onEvent func(cache.Event)) error {
	example, err := w.source.config.Kind.New()
	if err != nil {
		return err
	}
	informer, err := w.run.Connection.Manager.GetCache().GetInformer(ctx, example, ctrlcache.BlockUntilSynced(false))
	if err != nil {
		return err
	}
	registration, err := informer.AddEventHandlerWithResyncPeriod(cache.EventsOf(onEvent), 0)
	if err != nil {
		return err
	}
	w.unregister = func() error { return informer.RemoveEventHandler(registration) }
	for checks := 1; ; checks++ {
		select {
		case <-registration.HasSyncedChecker().Done():
			w.setHealth(cache.Health{Synced: true, Live: true})
			return nil
		case <-time.After(workqueue.Backoff{Min: diagnoseAfter, Max: cache.MaxRetry}.Delay(checks)):
			w.setHealth(cache.Health{Err: w.tryList(ctx)})
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (w *watch) tryList(ctx context.Context) error {
	list, err := w.source.config.Kind.Metadata().NewList()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, diagnoseAfter)
	defer cancel()
	return w.run.Connection.Manager.GetAPIReader().List(ctx, list, client.Limit(1))
}

func (w *watch) setHealth(health cache.Health) {
	w.update(func() {
		old := w.state.Health
		w.state.Health = health
		if health.Synced && !old.Synced {
			close(w.synced)
		}
		if recovered := w.source.recovered; recovered != nil && (health.Live && !old.Live || health.Lists != old.Lists) {
			recovered()
		}
	})
}

func (w *watch) markStarted() { w.update(func() { w.started = true }) }

// update makes a change, and tells the cluster's status, the metrics and Config.Reported of the result.
func (w *watch) update(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.run.Context.Err() != nil {
		return
	}
	change()
	state := w.state
	state.Synced = w.started
	w.tell(state)

	reason, message := state.Reason(), state.Message(w.source.config.Kind)
	working, current := w.started && (state.Live || len(state.Unlisted) > 0), w.started && state.Live
	if reason == cache.ReasonKindNotServed && w.source.optional != nil && w.source.optional() {
		working, current, reason, message = true, true, "", ""
	}
	w.run.Report(working, reason, message)
	if current {
		w.series.Synced.Set(1)
	} else {
		w.series.Synced.Set(0)
	}
}

func (w *watch) tell(state State) {
	if reported := w.source.config.Reported; reported != nil {
		reported(w.source.cluster, state)
	}
}

// close follows the end of the run.
func (w *watch) close() {
	w.mu.Lock()
	w.tell(State{})
	w.mu.Unlock()
	if w.unregister == nil {
		return
	}
	if err := w.unregister(); err != nil {
		logging.From(w.run.Context).Error("Cannot leave the informer", zap.Error(err))
	}
}
