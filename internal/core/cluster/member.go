package cluster

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// Member is a cluster from the moment it is registered, whether or not it ever connects.
type Member struct {
	Name string
	// Context ends when the member leaves.
	Context context.Context

	fleet      *Fleet
	cancel     context.CancelCauseFunc
	onProblems func()
	connection atomic.Pointer[Connection]
	seats      atomic.Int64 // subscriptions that know of the member
}

// Seated reports whether every subscriber knows of the member, and so will be told if it is removed.
func (m *Member) Seated() bool { return int(m.seats.Load()) >= len(m.fleet.subscriberNames()) }

// Leave ends the member and its connection.
func (m *Member) Leave(cause error) {
	m.cancel(cause)
	m.fleet.mu.Lock()
	delete(m.fleet.members, m.Name)
	m.fleet.mu.Unlock()
	m.fleet.notify(m.Name)
}

// NewConnection returns a connection that nobody sees until it is opened.
func (m *Member) NewConnection() *Connection {
	c := &Connection{Cluster: m.Name, member: m, problems: map[string]Problem{}, started: map[string]bool{}, recovery: map[string]func(){}}
	c.Context, c.cancel = context.WithCancelCause(m.Context)
	return c
}

// Connection returns the open connection, or nil.
func (m *Member) Connection() *Connection {
	if c := m.connection.Load(); c != nil && c.Context.Err() == nil {
		return c
	}
	return nil
}

// Problem is something that keeps one part of the work on a cluster from running.
type Problem struct {
	Source  string
	Reason  string
	Message string
	Since   time.Time
}

// Reasons of a Problem that package multicluster exports and explains.
const (
	ReasonKindNotServed  = "KindNotServed"
	ReasonForbidden      = "Forbidden"
	ReasonWatchFailed    = "WatchFailed"
	ReasonSetupFailed    = "SetupFailed"
	ReasonRunnableFailed = "RunnableFailed"
)

// Connection is a member's manager, with what its subscribers have to say about it.
type Connection struct {
	Cluster string
	// Context ends with the connection, and its cause says why.
	Context context.Context
	Manager manager.Manager

	member *Member
	cancel context.CancelCauseFunc

	mu       sync.Mutex
	problems map[string]Problem
	started  map[string]bool
	recovery map[string]func() // by subscriber
}

// Open hands the connection to the subscribers. The member's earlier one must be closed.
func (c *Connection) Open(mgr manager.Manager) {
	c.Manager = mgr
	c.member.connection.Store(c)
	c.member.fleet.notify(c.Cluster)
}

// Close ends the connection.
func (c *Connection) Close(cause error) {
	c.cancel(cause)
	c.member.connection.CompareAndSwap(c, nil)
	c.member.fleet.notify(c.Cluster)
}

// Recovered tells the subscribers that requests which have failed may now succeed.
func (c *Connection) Recovered() {
	c.mu.Lock()
	callbacks := slices.Collect(maps.Values(c.recovery))
	c.mu.Unlock()
	for _, callback := range callbacks {
		callback()
	}
}

// Problems returns the open problems, oldest first.
func (c *Connection) Problems() []Problem {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedFunc(maps.Values(c.problems), func(a, b Problem) int {
		return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Source, b.Source))
	})
}

// Pending returns the subscribers that are not at work on the connection.
func (c *Connection) Pending() []string {
	names := c.member.fleet.subscriberNames()
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(names, func(name string) bool { return c.started[name] })
}

// Report records source's problem, in place of any other. With no reason, it records that there is none.
func (c *Connection) Report(source, reason, message string) {
	c.mu.Lock()
	old := c.problems[source]
	switch reason {
	case "":
		delete(c.problems, source)
	case old.Reason:
		c.problems[source] = Problem{Source: source, Reason: reason, Message: message, Since: old.Since}
	default:
		c.problems[source] = Problem{Source: source, Reason: reason, Message: message, Since: time.Now()}
	}
	c.mu.Unlock()
	if reason != old.Reason || message != old.Message {
		c.member.onProblems()
	}
}

func (c *Connection) setStarted(subscriber string, started bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if started {
		c.started[subscriber] = true
	} else {
		delete(c.started, subscriber)
	}
}
