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
	// Backlog is whether it comes from the first list or a Replay, and may wait for others.
	Backlog bool
	// Lost is not 0 for a deletion that may be none, since a list shows that the server has lost data. It counts the objects that went.
	Lost int
	// Restored is whether that list is older than what the mirror held.
	Restored bool
}

// Key names the object.
func (c Change) Key() wire.Key {
	if c.New != nil {
		return c.New.Key
	}
	return c.Old.Key
}

// Listener is called by one goroutine, in order. The mirror may be ahead of it.
type Listener struct {
	Changed func(Change)
	// Listed, if set, follows the changes of each list. An object may have come and gone unseen before it.
	Listed func()
}

// Mirror is a cache that follows a server.
type Mirror struct {
	Scope

	filled, synced chan struct{}
	wake           goroutine.Signal

	mu        sync.RWMutex
	objects   map[wire.Key]*wire.Object
	resolved  Collection
	failure   error
	following time.Time
	listeners []Listener
	news      []func()
}

// NewMirror returns an empty mirror.
func NewMirror(scope Scope) *Mirror {
	return &Mirror{Scope: scope, filled: make(chan struct{}), synced: make(chan struct{}), wake: goroutine.NewSignal()}
}

// Run returns when ctx has ended. It calls report with each failure to follow the server, and with nil when it does follow.
// A listener that blocks does not hold the watch up.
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
		news := m.news
		m.news = nil
		m.mu.Unlock()
		for _, tell := range news {
			if ctx.Err() == nil {
				tell()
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

// Replay has changed called with an update of each object to itself. It is in order with the listeners, and closes done at the end.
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

// Synced is closed once the listeners have heard of that list too.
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

// FollowingSince returns when the mirror last got over a failure, and whether it follows the server now.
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
		// A copy that has been made again from the same source was repaired, not deleted.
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

// countLost returns how many of the known objects a list lacks if it has none of them, or is older than one. Otherwise it returns 0.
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

// setLocked takes nil for a deletion, and from how all but the objects.
func (m *Mirror) setLocked(key wire.Key, obj *wire.Object, how Change) {
	old := m.objects[key]
	if old != nil && (obj == nil || obj.UID != old.UID) {
		delete(m.objects, key)
		m.announceLocked(Change{Old: old, Lost: how.Lost, Restored: how.Restored})
		old = nil
	}
	if obj != nil && (old == nil || !old.Equal(obj)) {
		m.objects[key] = obj
		m.announceLocked(Change{Old: old, New: obj, Backlog: how.Backlog})
	}
}

func (m *Mirror) announceLocked(change Change) {
	for _, listener := range m.listeners {
		m.postLocked(func() { listener.Changed(change) })
	}
}

func (m *Mirror) postLocked(tell func()) {
	m.news = append(m.news, tell)
	m.wake.Raise()
}
