package cache

import (
	"context"
	"fmt"
	"sync"
	"time"

	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/guard"
	"github.com/skein/skein/internal/util/logging"
)

const (
	// defaultResync is what controller-runtime's cache gives a handler that asks for no period.
	defaultResync = 10 * time.Hour
	minResync     = time.Second
)

// notice is an addition (no old), an update, a deletion (no current), or the end of the first list (neither).
type notice struct {
	old, current *object.Stored
	initial      bool
	inferred     bool // a deletion that a list revealed, so old may not be the final state
}

// listener stands between an informer and a handler, so that a slow handler holds up nobody else.
type listener struct {
	milestone
	handler toolscache.ResourceEventHandler
	stop    context.CancelFunc
	chores  *workqueue.Queue[chore]

	mu      sync.Mutex
	pending []notice
}

// StoredHandler is an event handler whose items are of type *object.Stored, so that nothing is decoded for it.
type StoredHandler interface {
	toolscache.ResourceEventHandler
	TakesStored()
}

type chore int

const (
	deliverNotices chore = iota
	resyncStore
)

// AddEventHandler implements cache.Informer.
func (i *Informer) AddEventHandler(handler toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithResyncPeriod(handler, defaultResync)
}

// AddEventHandlerWithOptions implements cache.Informer.
func (i *Informer) AddEventHandlerWithOptions(handler toolscache.ResourceEventHandler, options toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithResyncPeriod(handler, ptr.Deref(options.ResyncPeriod, defaultResync))
}

// AddEventHandlerWithResyncPeriod implements cache.Informer.
func (i *Informer) AddEventHandlerWithResyncPeriod(handler toolscache.ResourceEventHandler, period time.Duration) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.listen(i.ctx, handler, period)
}

// listen sends events to handler until it is removed, the informer stops or until ends.
func (i *Informer) listen(until context.Context, handler toolscache.ResourceEventHandler, period time.Duration) (toolscache.ResourceEventHandlerRegistration, error) {
	ctx, stop := context.WithCancel(i.ctx)
	unhook := context.AfterFunc(until, stop)
	l := &listener{milestone: newMilestone(i.kind.String()), handler: handler, stop: stop}
	l.chores = workqueue.New(ctx, workqueue.Options{}, func(ctx context.Context, todo chore) workqueue.Outcome {
		if todo == deliverNotices {
			l.deliver(ctx)
			return workqueue.Outcome{}
		}
		if l.HasSynced() {
			i.resync(l)
		}
		return workqueue.Outcome{After: max(period, minResync)}
	})
	leave := func() {
		unhook()
		i.changes.Lock()
		delete(i.listeners, l)
		i.changes.Unlock()
		<-l.chores.Idle()
	}

	i.changes.Lock()
	defer i.changes.Unlock()
	if i.IsStopped() || !i.cache.goroutines.AfterFunc(ctx, leave) {
		stop()
		unhook()
		return nil, i.named(fmt.Errorf("adding an event handler: %w", context.Cause(i.ctx)))
	}
	if period > 0 {
		// It is first in line, so it finds the listener unsynced and only starts the clock.
		l.chores.Add(resyncStore)
	}
	i.listeners[l] = struct{}{}
	for _, item := range i.store.List() {
		l.tell(notice{current: held(item), initial: true})
	}
	if i.HasSynced() {
		l.tell(notice{})
	}
	return l, nil
}

// RemoveEventHandler implements cache.Informer.
func (i *Informer) RemoveEventHandler(registration toolscache.ResourceEventHandlerRegistration) error {
	l, ok := registration.(*listener)
	if !ok {
		return i.named(fmt.Errorf("a %T is not a registration of this informer", registration))
	}
	l.stop()
	return nil
}

// announce needs i.changes.
func (i *Informer) announce(n notice) {
	switch {
	case i.IsStopped():
	case n.old == nil && n.current != nil:
		i.count(1)
	case n.old != nil && n.current == nil:
		i.count(-1)
	}
	for l := range i.listeners {
		l.tell(n)
	}
}

func (i *Informer) resync(l *listener) {
	i.changes.Lock()
	defer i.changes.Unlock()
	for _, item := range i.store.List() {
		l.tell(notice{old: held(item), current: held(item)})
	}
}

func (l *listener) tell(n notice) {
	l.mu.Lock()
	l.pending = append(l.pending, n)
	l.mu.Unlock()
	l.chores.Add(deliverNotices)
}

func (l *listener) deliver(ctx context.Context) {
	l.mu.Lock()
	batch := l.pending
	l.pending = nil
	l.mu.Unlock()
	for _, n := range batch {
		if ctx.Err() != nil {
			return
		}
		if err := guard.Run(func() { l.handle(n) }); err != nil {
			logging.From(ctx).Error("Event handler failed", guard.Fields(err)...)
		}
	}
}

func (l *listener) handle(n notice) {
	switch {
	case n.old == nil && n.current == nil:
		close(l.done)
	case n.old == nil:
		l.handler.OnAdd(l.item(n.current), n.initial)
	case n.current == n.old:
		unchanged := l.item(n.current)
		l.handler.OnUpdate(unchanged, unchanged)
	case n.current != nil:
		l.handler.OnUpdate(l.item(n.old), l.item(n.current))
	case n.inferred:
		l.handler.OnDelete(toolscache.DeletedFinalStateUnknown{Key: storeKey(n.old.Key), Obj: l.item(n.old)})
	default:
		l.handler.OnDelete(l.item(n.old))
	}
}

func (l *listener) item(obj *object.Stored) any {
	if _, ok := l.handler.(StoredHandler); ok {
		return obj
	}
	return obj.Shared()
}
