package cluster

import (
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"

	"github.com/skein/skein/internal/core/metrics"
	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
)

// Member owns all the state of one cluster, from its registration to its removal, whether or not it ever connects.
type Member struct {
	name   string
	fleet  *Fleet
	ctx    context.Context // ends when the member is removed
	cancel context.CancelCauseFunc
	series *metrics.Cluster // nil after SetLocal

	probeNow      goroutine.Signal
	connection    atomic.Pointer[Connection] // written only by the member's goroutine
	subscriptions atomic.Int64               // that have seen the member
	configureCall *configureCall             // the latest; only the member's goroutine uses it
	logins        *transport.Logins          // only the member's goroutine uses it

	mu           sync.Mutex
	registration Registration
	// registrationCtx ends when the registration asks for another connection or other credentials.
	registrationCtx    context.Context
	cancelRegistration context.CancelFunc
	health             Status   // what the probes have found
	status             Status   // as last published: health, with the subscribers' problems
	leaving            *leaving // nil until the member begins to leave
}

func newMember(ctx context.Context, f *Fleet, registration Registration) *Member {
	m := &Member{name: registration.Name, fleet: f, probeNow: goroutine.NewSignal(), registration: registration, health: connecting("")}
	m.ctx, m.cancel = context.WithCancelCause(logging.With(ctx, zap.String("cluster", m.name)))
	m.registrationCtx, m.cancelRegistration = context.WithCancel(m.ctx)
	m.logins = transport.NewLogins(m.ctx, &f.goroutines, m.showPrompt)
	return m
}

// start adds the member to its fleet, and reports false if that is closed.
func (m *Member) start() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	f := m.fleet
	f.mu.Lock()
	closed := f.Err()
	if closed == nil {
		f.members[m.name] = m
	}
	f.mu.Unlock()
	if closed != nil {
		m.cancel(closed)
		return false
	}
	if m.registration.Leaving {
		m.beginLeavingLocked()
	}
	m.publishLocked()
	f.notify(m.name)
	return true
}

// stop takes the member out of its fleet, and reports false if it was out already. Its goroutine and its subscribers end in their own time.
func (m *Member) stop(cause error) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	f := m.fleet
	removed := errors.Is(cause, ErrRemoved) || m.leaving != nil && m.leaving.removed
	if removed {
		cause = f.removalCause()
	}
	f.mu.Lock()
	present := f.members[m.name] == m
	if present {
		m.cancel(cause)
		delete(f.members, m.name)
	}
	f.mu.Unlock()
	if !present {
		return false
	}
	f.notify(m.name)
	if m.series != nil {
		m.series.Delete()
	}
	if removed {
		m.eventLocked(corev1.EventTypeNormal, ReasonRemoved, "the cluster has left the fleet")
		f.StatusChanged(m.name)
	}
	return true
}

// update replaces the registration. If the member is leaving, ctx is for the one that will follow it.
func (m *Member) update(ctx context.Context, registration Registration) {
	m.mu.Lock()
	relabelled := !maps.Equal(registration.Labels, m.registration.Labels)
	if l := m.leaving; l != nil && (l.removed || !registration.Leaving || !registration.sameSource(m.registration)) {
		// The hooks may have taken things back already, so the cluster starts afresh.
		l.removed, l.next = true, &successor{ctx, registration}
		l.changed.Raise()
	} else {
		m.setRegistrationLocked(registration)
	}
	m.mu.Unlock()
	if relabelled {
		m.fleet.labelsChanged(m)
	}
}

// setRegistrationLocked interrupts a probe or a backoff, unless the new registration is equivalent.
func (m *Member) setRegistrationLocked(registration Registration) {
	if !registration.equivalent(m.registration) {
		m.cancelRegistration()
		m.registrationCtx, m.cancelRegistration = context.WithCancel(m.ctx)
	}
	if m.registration = registration; registration.Leaving {
		m.beginLeavingLocked()
	}
	m.publishLocked()
}

func (m *Member) currentRegistration() (context.Context, Registration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.registrationCtx, m.registration
}

// RequestProbe brings the next probe, or the next attempt to connect, forward.
func (m *Member) RequestProbe() { m.probeNow.Raise() }

// openConnection is Connection, also while the member is leaving.
func (m *Member) openConnection() *Connection {
	if c := m.connection.Load(); c != nil && c.open.Err() == nil {
		return c
	}
	return nil
}

// Connection returns the connection to work on, or nil.
func (m *Member) Connection() *Connection {
	if c := m.connection.Load(); c != nil && c.Context.Err() == nil {
		return c
	}
	return nil
}

// setConnection hands c, which may be nil, to the subscriptions. The earlier connection must have ended.
func (m *Member) setConnection(c *Connection) {
	m.mu.Lock()
	if c != nil && m.leaving != nil {
		c.stopWork(m.fleet.removalCause())
	}
	m.connection.Store(c)
	m.mu.Unlock()
	m.fleet.notify(m.name)
}

// SeenByAll reports whether every subscription has seen the member, and so will report its removal.
func (m *Member) SeenByAll() bool {
	return int(m.subscriptions.Load()) >= len(m.fleet.subscriptionNames())
}
