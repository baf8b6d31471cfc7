package endpoint

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/pkg/broker/internal/wire"
)

var errListing = errors.New("the list has not arrived")

// Scope is what a Mirror holds.
type Scope struct {
	Endpoint  *Endpoint
	GVK       schema.GroupVersionKind
	Namespace string
	Selectors
}

// Covers reports whether s is sure to hold all that other does.
func (s Scope) Covers(other Scope) bool {
	return s.Endpoint == other.Endpoint && s.GVK == other.GVK && (s.Namespace == "" || s.Namespace == other.Namespace) &&
		(s.Selectors == Selectors{} || s.Selectors == other.Selectors)
}

// Change is one event. Old is nil for a creation and New for a deletion; a replaced object gives one of each.
type Change struct {
	Old, New *wire.Object
	// Backlog is whether it comes from the first list or a Replay, and so has a lower priority than live changes.
	Backlog bool
	// Lost is set on a deletion if a list suggests that the server has lost data. It is the number of objects that disappeared.
	Lost int
	// Restored is whether the server is known to have gone back in time.
	Restored bool
}

// Key names the object.
func (c Change) Key() wire.Key {
	if c.New != nil {
		return c.New.Key
	}
	return c.Old.Key
}

// Listener is called by one goroutine, in order. The mirror may already hold later changes.
type Listener struct {
	Changed func(Change)
	// Watching is called each time a watch opens, after the changes of its list if it has one. Objects may have come and gone unnoticed before.
	Watching func()
}

// Mirror is a cache that follows a server.
type Mirror struct {
	Scope

	filled chan struct{}
	synced cache.SyncMark
	wake   goroutine.Signal

	mu            sync.RWMutex
	objects       map[wire.Key]*wire.Object
	unreadable    map[wire.Key]error
	resolved      Collection
	live          bool
	failure       error
	following     time.Time
	listeners     []Listener
	notifications []func()
}

// NewMirror returns an empty mirror.
func NewMirror(scope Scope) *Mirror {
	return &Mirror{Scope: scope, filled: make(chan struct{}), synced: cache.NewSyncMark(scope.GVK.Kind), wake: goroutine.NewSignal(), unreadable: map[wire.Key]error{}}
}

// Run lists and watches until ctx ends, and calls report after each attempt. A listener that blocks does not delay the watch.
func (m *Mirror) Run(ctx context.Context, report func(cache.Health)) {
	var following sync.WaitGroup
	defer following.Wait()
	following.Go(func() { m.reflect(ctx, report) })
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.wake:
		}
		m.mu.Lock()
		notifications := m.notifications
		m.notifications = nil
		m.mu.Unlock()
		for _, notify := range notifications {
			if ctx.Err() == nil {
				notify()
			}
		}
	}
}

// Listen adds a listener for the changes from now on.
func (m *Mirror) Listen(listener Listener) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.listeners = append(m.listeners, listener)
}

// Replay calls changed with a no-op update for each object, on the listeners' goroutine, and then closes done.
func (m *Mirror) Replay(changed func(Change)) (done <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, obj := range m.objects {
		m.postLocked(func() { changed(Change{Old: obj, New: obj, Backlog: true}) })
	}
	replayed := make(chan struct{})
	m.postLocked(func() { close(replayed) })
	return replayed
}

// Filled is closed once the mirror holds a whole list.
func (m *Mirror) Filled() <-chan struct{} { return m.filled }

// Synced is closed once the listeners have also been called for the first list.
func (m *Mirror) Synced() <-chan struct{} { return m.synced.Done() }

// Err returns nil while the mirror follows the server, and otherwise why it does not.
func (m *Mirror) Err() error {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.failure == nil && !m.live {
		return errListing
	}
	return m.failure
}

// Unreadable returns an error for each object that cannot be packed. The mirror keeps its last readable state.
func (m *Mirror) Unreadable() []error {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Collect(maps.Values(m.unreadable))
}

// FollowingSince returns when the mirror last recovered from a failure, and whether its watch works now.
func (m *Mirror) FollowingSince() (since time.Time, following bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.following, m.live
}

// Any reports whether some object matches.
func (m *Mirror) Any(matches func(*wire.Object) bool) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, obj := range m.objects {
		if matches(obj) {
			return true
		}
	}
	return false
}

// Get returns nil if the mirror holds no such object.
func (m *Mirror) Get(key wire.Key) *wire.Object {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.objects[key]
}

// List returns the objects in no order.
func (m *Mirror) List() []*wire.Object {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Collect(maps.Values(m.objects))
}

// Collection returns what the mirror watches, once it is Filled.
func (m *Mirror) Collection() Collection {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.resolved
}

func (m *Mirror) setHealthLocked(live bool, err error) {
	if live && (m.objects == nil || m.failure != nil) {
		m.following = time.Now()
	}
	if m.live = live; live || err != nil {
		m.failure = err
	}
}

// apply stores a watch event. An item with neither an object nor an error is a deletion.
func (m *Mirror) apply(it item) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if it.err != nil {
		m.unreadable[it.key] = it.err
		return
	}
	delete(m.unreadable, it.key)
	var how Change
	// A server sends an object's deletion before its successor, unless it has lost that object.
	if old := m.objects[it.key]; old != nil && it.obj != nil && old.UID != it.obj.UID && old.Version != "" {
		how = Change{Lost: 1, Restored: true}
	}
	m.setLocked(it.key, it.obj, how)
}

func (m *Mirror) replaceLocked(from Collection, items []item, restored bool) {
	first := m.objects == nil
	if first {
		m.objects = make(map[wire.Key]*wire.Object, len(items))
		close(m.filled)
	}
	m.resolved = from
	clear(m.unreadable)
	listed := make(map[wire.Key]*wire.Object, len(items))
	for _, it := range items {
		if listed[it.key] = it.obj; it.err != nil {
			listed[it.key], m.unreadable[it.key] = m.objects[it.key], it.err
		}
	}
	lost := countLost(m.objects, listed, restored)
	for key := range m.objects {
		if listed[key] == nil {
			m.setLocked(key, nil, Change{Lost: lost, Restored: restored})
		}
	}
	for key, obj := range listed {
		how := Change{Backlog: first, Lost: lost, Restored: restored}
		// A copy that was created again from the same source has been repaired, so its deletion is treated as lost data.
		if old := m.objects[key]; old != nil && old.Source.UID != "" && old.Source.UID == obj.Source.UID {
			how.Lost = max(lost, 1)
		}
		m.setLocked(key, obj, how)
	}
}

func (m *Mirror) announceWatchLocked() {
	for _, listener := range m.listeners {
		m.postLocked(listener.Watching)
	}
	m.postLocked(m.synced.Set)
}

// countLost returns how many of the known objects are missing, if the server was restored or has none of them, and otherwise 0.
func countLost(known, listed map[wire.Key]*wire.Object, restored bool) (missing int) {
	for key, obj := range known {
		if now := listed[key]; now == nil || now.UID != obj.UID {
			missing++
		}
	}
	if restored || missing == len(known) {
		return missing
	}
	return 0
}

// setLocked stores obj, or deletes the key if obj is nil, and notifies the listeners. The flags of their Change come from how.
func (m *Mirror) setLocked(key wire.Key, obj *wire.Object, how Change) {
	old := m.objects[key]
	if old != nil && (obj == nil || obj.UID != old.UID) {
		delete(m.objects, key)
		m.notifyLocked(Change{Old: old, Lost: how.Lost, Restored: how.Restored})
		old = nil
	}
	if obj != nil && (old == nil || !old.Equal(obj)) {
		m.objects[key] = obj
		m.notifyLocked(Change{Old: old, New: obj, Backlog: how.Backlog})
	}
}

func (m *Mirror) notifyLocked(change Change) {
	for _, listener := range m.listeners {
		m.postLocked(func() { listener.Changed(change) })
	}
}

func (m *Mirror) postLocked(notify func()) {
	m.notifications = append(m.notifications, notify)
	m.wake.Raise()
}
