package endpoint

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein/skein/internal/kube/revision"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/pkg/broker/internal/wire"
)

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
	// Restored is whether that list has an older resource version than an object in the mirror.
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
	// Listed, if set, is called after the changes of each list. Objects may have been created and deleted unnoticed before that list.
	Listed func()
}

// Mirror is a cache that follows a server.
type Mirror struct {
	Scope

	filled, synced chan struct{}
	wake           goroutine.Signal

	mu            sync.RWMutex
	objects       map[wire.Key]*wire.Object
	resolved      Collection
	failure       error
	following     time.Time
	listeners     []Listener
	notifications []func()
}

// NewMirror returns an empty mirror.
func NewMirror(scope Scope) *Mirror {
	return &Mirror{Scope: scope, filled: make(chan struct{}), synced: make(chan struct{}), wake: goroutine.NewSignal()}
}

// Run lists and watches until ctx ends. It calls report with each failure, and with nil each time a watch is established. A listener that
// blocks does not delay the watch.
func (m *Mirror) Run(ctx context.Context, report func(err error)) {
	var following sync.WaitGroup
	defer following.Wait()
	following.Go(func() { m.follow(ctx, report) })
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
func (m *Mirror) Synced() <-chan struct{} { return m.synced }

// Err returns nil while the mirror follows the server, and otherwise why it does not.
func (m *Mirror) Err() error {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.failure == nil && m.objects == nil {
		return errNotListed
	}
	return m.failure
}

// FollowingSince returns when the mirror last recovered from a failure, and whether its watch works now.
func (m *Mirror) FollowingSince() (since time.Time, following bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.following, m.failure == nil && m.objects != nil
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

func (m *Mirror) replace(from Collection, listed map[wire.Key]*wire.Object, version string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	first := m.objects == nil
	if first {
		m.objects = make(map[wire.Key]*wire.Object, len(listed))
		close(m.filled)
	}
	if first || m.failure != nil {
		m.following = time.Now()
	}
	m.resolved, m.failure = from, nil
	lost, restored := countLost(m.objects, listed, version)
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
	for _, listener := range m.listeners {
		if listener.Listed != nil {
			m.postLocked(listener.Listed)
		}
	}
	if first {
		m.postLocked(func() { close(m.synced) })
	}
}

// countLost detects lost data: a list that has none of the known objects, or is older than one of them. It then returns how many are missing,
// and otherwise 0.
func countLost(known, listed map[wire.Key]*wire.Object, version string) (missing int, restored bool) {
	for key, obj := range known {
		if now := listed[key]; now == nil || now.UID != obj.UID {
			missing++
		}
		restored = restored || revision.Compare(version, obj.Version) < 0
	}
	if restored || missing == len(known) {
		return missing, restored
	}
	return 0, false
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
