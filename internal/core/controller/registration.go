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
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
)

// diagnoseAfter is how long an informer that cannot tell its errors may take to sync before the server is asked why.
const diagnoseAfter = 2 * time.Second

// registration connects a source to its kind's informer on one connection, and reports how that is going.
type registration struct {
	source *source
	run    *cluster.Run
	series metrics.Loop
	synced chan struct{}
	// updated is raised when the state may have changed.
	updated goroutine.Signal
	// unregister is set for one of controller-runtime's informers.
	unregister func() error
	// delivering keeps the informer's events behind those of activate.
	delivering sync.Mutex

	// standby is whether it began on one.
	standby bool
	// informer is nil for one of controller-runtime's.
	informer *cache.Informer

	mu      sync.Mutex
	state   State
	started bool
}

// awaitSync starts the events, and returns true once the first list has been passed on, or false if the run ends first.
func (reg *registration) awaitSync(known []*object.Stored) bool {
	ctx, config := reg.run.Context, reg.source.config
	onEvent := func(event cache.Event) {
		reg.delivering.Lock()
		defer reg.delivering.Unlock()
		reg.source.handle(ctx, event)
	}
	own, isOwn := reg.run.Connection.Manager.GetCache().(*cache.Cache)
	err := workqueue.Retry(ctx, workqueue.Backoff{Min: cache.MinRetry, Max: cache.MaxRetry}, nil, func(ctx context.Context) (err error) {
		if isOwn {
			reg.informer, err = own.Subscribe(ctx, config.Kind, reg.holdingBack(known, onEvent))
		} else {
			err = reg.syncWithControllerRuntime(ctx, onEvent)
		}
		if err != nil {
			reg.setHealth(cache.Health{Err: err})
		}
		return err
	})
	if err != nil {
		return false
	}
	select {
	case <-reg.synced:
	case <-ctx.Done():
		return false
	}
	if isOwn && config.FindNamespaces {
		found := reg.informer.FindNamespaces(ctx)
		reg.update(func() { reg.state.Namespaces = found })
	}
	return true
}

// syncWithControllerRuntime is for a manager of the user's own. Its informers keep their errors to themselves.
func (reg *registration) syncWithControllerRuntime(ctx context.Context, onEvent func(cache.Event)) error {
	example, err := reg.source.config.Kind.New()
	if err != nil {
		return err
	}
	informer, err := reg.run.Connection.Manager.GetCache().GetInformer(ctx, example, ctrlcache.BlockUntilSynced(false))
	if err != nil {
		return err
	}
	handle, err := informer.AddEventHandlerWithResyncPeriod(cache.EventsOf(onEvent), 0)
	if err != nil {
		return err
	}
	reg.unregister = func() error { return informer.RemoveEventHandler(handle) }
	for checks := 1; ; checks++ {
		select {
		case <-handle.HasSyncedChecker().Done():
			reg.setHealth(cache.Health{Synced: true, Live: true})
			return nil
		case <-time.After(workqueue.Backoff{Min: diagnoseAfter, Max: cache.MaxRetry}.Delay(checks)):
			reg.setHealth(cache.Health{Err: reg.tryList(ctx)})
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (reg *registration) tryList(ctx context.Context) error {
	list, err := reg.source.config.Kind.Metadata().NewList()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, diagnoseAfter)
	defer cancel()
	return reg.run.Connection.Manager.GetAPIReader().List(ctx, list, client.Limit(1))
}

func (reg *registration) setHealth(health cache.Health) {
	reg.update(func() {
		old := reg.state.Health
		reg.state.Health = health
		if health.Synced && !old.Synced {
			close(reg.synced)
		}
		if recovered := reg.source.recovered; recovered != nil && (health.Live && !old.Live || health.Lists != old.Lists) {
			recovered()
		}
	})
}

func (reg *registration) markStarted() { reg.update(func() { reg.started = true }) }

// update makes a change, and tells the cluster's status, the metrics and Config.Reported of the result.
func (reg *registration) update(change func()) {
	reg.mu.Lock()
	defer reg.mu.Unlock()
	if reg.run.Context.Err() != nil {
		return
	}
	change()
	reg.updated.Raise()
	state := reg.state
	// The last leader may have seen newer objects. What it made of those must not be pruned for their absence here.
	cold := State{state.Cold(reg.standby), state.Namespaces}
	cold.Synced = cold.Synced && reg.started
	reg.tell(cold)

	reason, message := state.Reason(), state.Message(reg.source.config.Kind)
	working, current := reg.started && (state.Live || len(state.Unlisted) > 0), reg.started && state.Live
	if reason == cache.ReasonKindNotServed && reg.source.optional != nil && reg.source.optional() {
		working, current, reason, message = true, true, "", ""
	}
	if reg.source.deselected {
		working, reason, message = true, "", ""
	}
	reg.run.Report(working, reason, message)
	if current {
		reg.series.Synced.Set(1)
	} else {
		reg.series.Synced.Set(0)
	}
}

func (reg *registration) tell(state State) {
	if reported := reg.source.config.Reported; reported != nil {
		reported(reg.source.cluster, state)
	}
}

// close follows the end of the run.
func (reg *registration) close() {
	reg.mu.Lock()
	reg.tell(State{})
	reg.mu.Unlock()
	if s := reg.source; s.fleet.Standby() || s.isPassive() {
		s.withdraw(context.WithoutCancel(reg.run.Context), func(cache.Event) bool { return true })
	}
	if reg.unregister == nil {
		return
	}
	if err := reg.unregister(); err != nil {
		logging.From(reg.run.Context).Error("Cannot leave the informer", zap.Error(err))
	}
}
