// Package cluster is where the watcher, which knows the clusters, meets the loops and handlers that run on them.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skein/skein/internal/core/metrics"
	"github.com/skein/skein/internal/util/goroutine"
)

// Errors that package multicluster exports and explains.
var (
	ErrNotFound   = errors.New("no such cluster")
	ErrNotOwned   = errors.New("this replica does not serve the cluster")
	ErrRemoved    = errors.New("the cluster was removed")
	ErrReplaced   = errors.New("the cluster's connection was replaced")
	ErrHandedOver = errors.New("the cluster was handed to another replica")
	ErrShutdown   = errors.New("shutting down")
)

// Unnamed stands for clusters that may exist although the watcher has no name for them. No cluster can have this name.
const Unnamed = "*"

// Source gives skein's packages the Fleet behind a public type, without showing it to users.
type Source interface{ fleet() *Fleet }

// Handle makes the type that embeds it a Source.
type Handle struct{ f *Fleet }

func (h Handle) fleet() *Fleet { return h.f }

// Of returns the fleet behind source.
func Of(source Source) *Fleet { return source.fleet() }

// Sharing is the part of a watcher that shares its clusters with other replicas.
type Sharing interface {
	// Registered is true of the other replicas' clusters too.
	Registered(cluster string) bool
	// Vacated is told when no work on a cluster is left. It must not block.
	Vacated(cluster string)
}

// subscriber is a Subscription of any type.
type subscriber interface {
	notify(cluster string)
	tellRemoved(ctx context.Context, cluster string) bool
}

// Fleet is a set of members and the subscriptions to them.
type Fleet struct {
	Scheme  *runtime.Scheme
	Metrics *metrics.Metrics
	// Log returns the logger to use when a subscriber brings none.
	Log func() *zap.Logger
	// Fault shows a bad argument that had no error result to go to in the status, and fails readiness.
	Fault func(error)
	// Incomplete reports whether there may be clusters that the watcher has no name for.
	Incomplete func() bool
	// StartTimeout is how long anyone waits for the clusters that are present at the start.
	StartTimeout time.Duration
	// Sharing is nil unless the members are only this replica's share of the clusters.
	Sharing Sharing

	ctx       context.Context
	close     context.CancelCauseFunc
	endings   goroutine.Group
	occupancy occupancy

	mu          sync.RWMutex
	members     map[string]*Member
	subscribers map[string]subscriber
}

// New returns an empty fleet. It has no goroutine until a member joins.
func New(scheme *runtime.Scheme, m *metrics.Metrics, log func() *zap.Logger) (*Fleet, Handle) {
	f := &Fleet{Scheme: scheme, Metrics: m, Log: log, members: map[string]*Member{}, subscribers: map[string]subscriber{}}
	f.occupancy.occupants, f.occupancy.kept = map[string]int{}, map[string]bool{}
	f.ctx, f.close = context.WithCancelCause(context.Background())
	return f, Handle{f}
}

// Close ends all subscriptions. No more are accepted.
func (f *Fleet) Close(cause error) { f.close(cause) }

// Wait waits for the work of a closed fleet to stop.
func (f *Fleet) Wait() { f.endings.Wait() }

// Bind returns a context that also ends when the fleet closes.
func (f *Fleet) Bind(ctx context.Context) (context.Context, context.CancelFunc) {
	return goroutine.Bind(ctx, f.ctx)
}

// AfterFunc has finish called when ctx, which is from Bind, ends. Wait waits for it. It fails if the fleet is closed.
func (f *Fleet) AfterFunc(ctx context.Context, finish func()) error {
	if !f.endings.AfterFunc(ctx, finish) {
		return fmt.Errorf("it can no longer start: %w", f.Err())
	}
	return nil
}

// Err returns why the fleet is closed, or nil.
func (f *Fleet) Err() error { return context.Cause(f.ctx) }

// Join adds a member, under a name that is not in use. onProblems is called when its connection's problems change.
func (f *Fleet) Join(ctx context.Context, name string, onProblems func()) *Member {
	m := &Member{Name: name, fleet: f, onProblems: onProblems}
	m.Context, m.cancel = context.WithCancelCause(ctx)
	f.mu.Lock()
	f.members[name] = m
	f.mu.Unlock()
	f.notify(name)
	return m
}

// Member returns the member of that name, or nil.
func (f *Fleet) Member(name string) *Member {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.members[name]
}

// Check returns Absent's error unless the cluster is a member.
func (f *Fleet) Check(cluster string) error {
	if f.Member(cluster) == nil {
		return f.Absent(cluster)
	}
	return nil
}

// Absent returns why a cluster is not a member: ErrNotFound or ErrNotOwned.
func (f *Fleet) Absent(cluster string) error {
	if f.Sharing != nil && f.Sharing.Registered(cluster) {
		return fmt.Errorf("cluster %q: %w", cluster, ErrNotOwned)
	}
	return fmt.Errorf("cluster %q: %w", cluster, ErrNotFound)
}

// Connection returns the cluster's connection, if it has one.
func (f *Fleet) Connection(name string) *Connection {
	if m := f.Member(name); m != nil {
		return m.Connection()
	}
	return nil
}

// Names returns the members' names, sorted.
func (f *Fleet) Names() []string {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return slices.Sorted(maps.Keys(f.members))
}

func (f *Fleet) subscriberNames() []string {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return slices.Sorted(maps.Keys(f.subscribers))
}

func (f *Fleet) notify(cluster string) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for _, s := range f.subscribers {
		s.notify(cluster)
	}
}

// enrol adds a subscriber under name or, if that is taken, name#2 and so on. It calls named before it notifies s.
func (f *Fleet) enrol(name string, named func(unique string), s subscriber) {
	f.mu.Lock()
	defer f.mu.Unlock()
	unique := name
	for n := 2; f.subscribers[unique] != nil; n++ {
		unique = fmt.Sprintf("%s#%d", name, n)
	}
	named(unique)
	f.subscribers[unique] = s
	for cluster := range f.members {
		s.notify(cluster)
	}
}

func (f *Fleet) withdraw(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.subscribers, name)
}
