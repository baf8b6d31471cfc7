package cache

import (
	"context"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
)

// Event is an addition (no Old), an update or a deletion (no New). Old and New never differ in their UID.
type Event struct {
	Old, New *object.Stored
	// Initial marks an addition that was there before the listener's first list was over.
	Initial bool
	// Inferred marks a deletion that was not seen happening, so Old may not be the final state.
	Inferred bool
	// Unchanged marks an update of an object that has not changed since an earlier informer delivered it.
	Unchanged bool
}

// EventHandler is told of an informer's changes and health, in one order and by one goroutine at a time.
// It reports the informer's problems, which the cache then leaves to it.
type EventHandler struct {
	// Known are the objects that an earlier informer gave. One that is still there comes as an update, even if it is
	// unchanged. One that has gone comes as a deletion, once its namespace has been listed.
	Known   []*object.Stored
	OnEvent func(Event)
	// OnHealth follows the events that the health speaks of. It is called at the start, and after each attempt.
	OnHealth func(Health)
}

// Subscribe is Informer.Subscribe on k's shared informer, which runs until ctx ends or for as long as others use it.
func (c *Cache) Subscribe(ctx context.Context, k kind.Kind, s EventHandler) (*Informer, error) {
	informer, err := c.acquire(user{ctx: ctx}, k)
	if err != nil {
		return nil, err
	}
	return informer, informer.Subscribe(ctx, s)
}

// Subscribe tells s of the objects that are there, and then of each change, until ctx ends.
func (i *Informer) Subscribe(ctx context.Context, s EventHandler) error {
	l := &listener{onEvent: s.OnEvent, onHealth: s.OnHealth, subscriber: true, known: make(map[client.ObjectKey]*object.Stored, len(s.Known))}
	for _, obj := range s.Known {
		l.known[obj.Key] = obj
	}
	if len(s.Known) > 0 {
		defer i.Retry() // If the kind is not served, the next attempt finds out whether those objects are gone.
	}
	return i.listen(ctx, l, 0)
}

func (i *Informer) subscribed() bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.subscribers > 0
}

// listener has a queue between an informer and a handler, so that a slow handler holds up nobody else.
type listener struct {
	onEvent    func(Event)
	onHealth   func(Health)
	subscriber bool
	stop       context.CancelFunc
	tasks      *workqueue.Queue[task]

	// known is what is left of EventHandler.Known. The informer's lock guards it.
	known map[client.ObjectKey]*object.Stored

	mu      sync.Mutex
	pending []notification
}

// notification is an event, unless it has a health.
type notification struct {
	Event
	health *Health
}

type task int

const (
	deliver task = iota
	resync
)

// listen starts l, until it is stopped, the informer stops or until ends. With a period, it gets each object again that often.
func (i *Informer) listen(until context.Context, l *listener, period time.Duration) error {
	ctx, stop := context.WithCancel(i.ctx)
	unhook := context.AfterFunc(until, stop)
	l.stop = stop
	l.tasks = workqueue.New(ctx, workqueue.Options{}, func(ctx context.Context, todo task) workqueue.Outcome {
		if todo == deliver {
			l.deliver(ctx)
			return workqueue.Outcome{}
		}
		i.resync(l)
		return workqueue.Outcome{After: period}
	})
	leave := func() {
		unhook()
		// An informer that stops with this listener must not first report the listener's problem as its own.
		i.cache.release(i, func(u user) bool { return u.ctx.Err() != nil })
		i.mu.Lock()
		delete(i.listeners, l)
		i.countSubscriber(l, -1)
		i.mu.Unlock()
		<-l.tasks.Idle()
	}

	i.mu.Lock()
	defer i.mu.Unlock()
	if i.IsStopped() || !i.cache.goroutines.AfterFunc(ctx, leave) {
		stop()
		unhook()
		return i.named(fmt.Errorf("adding an event handler: %w", context.Cause(i.ctx)))
	}
	if period > 0 {
		l.tasks.AddAfter(resync, period)
	}
	i.listeners[l] = struct{}{}
	i.countSubscriber(l, 1)
	for _, obj := range i.store.list(metav1.NamespaceAll) {
		l.sendEvent(Event{New: obj, Initial: true})
	}
	i.sendHealth(l)
	return nil
}

// countSubscriber needs i.mu.
func (i *Informer) countSubscriber(l *listener, change int) {
	if l.subscriber {
		i.subscribers += change
		i.reportProblem()
	}
}

// notify needs i.mu.
func (i *Informer) notify(event Event) {
	switch {
	case i.IsStopped():
	case event.Old == nil:
		i.count(1)
	case event.New == nil:
		i.count(-1)
	}
	for l := range i.listeners {
		l.sendEvent(event)
	}
}

// sendEvent needs the informer's lock.
func (l *listener) sendEvent(event Event) {
	if len(l.known) > 0 && event.Old == nil {
		switch known := l.known[event.New.Key]; {
		case known == nil:
		case known.UID == event.New.UID:
			event = Event{Old: known, New: event.New, Unchanged: known.SameState(event.New)}
		default:
			l.send(notification{Event: Event{Old: known, Inferred: true}})
		}
		delete(l.known, event.New.Key)
	}
	l.send(notification{Event: event})
}

// sendHealth needs i.mu. It first deletes the objects from an earlier informer that this one now knows to be gone.
func (i *Informer) sendHealth(l *listener) {
	for key, obj := range l.known {
		if i.knowsGone(obj) {
			delete(l.known, key)
			l.sendEvent(Event{Old: obj, Inferred: true})
		}
	}
	if len(l.known) == 0 {
		l.known = nil
	}
	l.send(notification{health: &i.status.Load().Health})
}

func (i *Informer) resync(l *listener) {
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, obj := range i.store.list(metav1.NamespaceAll) {
		l.sendEvent(Event{Old: obj, New: obj})
	}
}

func (l *listener) send(n notification) {
	l.mu.Lock()
	l.pending = append(l.pending, n)
	l.mu.Unlock()
	l.tasks.Add(deliver)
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
		runHandler(ctx, func() {
			if n.health != nil {
				l.onHealth(*n.health)
			} else {
				l.onEvent(n.Event)
			}
		})
	}
}

// runHandler logs a panic, so that the events after it are still delivered.
func runHandler(ctx context.Context, handle func()) {
	if err := goroutine.RecoverFunc(handle); err != nil {
		logging.From(ctx).Error("Event handler failed", goroutine.LogFields(err)...)
	}
}
