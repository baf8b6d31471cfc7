package cluster

import (
	"context"
	"errors"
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
	health             Status // what the probes have found
	status             Status // as last published: health, with the subscribers' problems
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
	m.publishLocked()
	f.notify(m.name)
	return true
}

// stop takes the member out of its fleet. Its goroutine and its subscribers end in their own time.
func (m *Member) stop(cause error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f := m.fleet
	removed := errors.Is(cause, ErrRemoved)
	if removed && f.Standby() {
		cause = errRemovedOnStandby
	}
	f.mu.Lock()
	present := f.members[m.name] == m
	if present {
		m.cancel(cause)
		delete(f.members, m.name)
	}
	f.mu.Unlock()
	if !present {
		return
	}
	f.notify(m.name)
	if m.series != nil {
		m.series.Delete()
	}
	if removed {
		m.eventLocked(corev1.EventTypeNormal, ReasonRemoved, "the cluster has left the fleet")
		f.StatusChanged(m.name)
	}
}

// Update replaces the registration. Unless the new one is equivalent, it interrupts a probe or a backoff.
func (m *Member) Update(registration Registration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !registration.equivalent(m.registration) {
		m.cancelRegistration()
		m.registrationCtx, m.cancelRegistration = context.WithCancel(m.ctx)
	}
	m.registration = registration
	m.publishLocked()
}

func (m *Member) currentRegistration() (context.Context, Registration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.registrationCtx, m.registration
}

// Connection returns the open connection, or nil.
func (m *Member) Connection() *Connection {
	if c := m.connection.Load(); c != nil && c.Context.Err() == nil {
		return c
	}
	return nil
}

// setConnection hands c, which may be nil, to the subscriptions. The earlier connection must have ended.
func (m *Member) setConnection(c *Connection) {
	m.connection.Store(c)
	m.fleet.notify(m.name)
}

// SeenByAll reports whether every subscription has seen the member, and so will report its removal.
func (m *Member) SeenByAll() bool {
	return int(m.subscriptions.Load()) >= len(m.fleet.subscriptionNames())
}
