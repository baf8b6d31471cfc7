// Package fleet is where the watcher, which knows the clusters, meets the loops and handlers that run on them.
package fleet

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

	"github.com/skein/skein/internal/metrics"
	"github.com/skein/skein/internal/owner"
)

// Errors that package multicluster exports and explains.
var (
	ErrNotFound   = errors.New("no such cluster")
	ErrRemoved    = errors.New("the cluster was removed")
	ErrReplaced   = errors.New("the cluster's connection was replaced")
	ErrHandedOver = errors.New("the cluster was handed to another replica")
	ErrShutdown   = errors.New("shutting down")
)

// Source gives skein's packages the Fleet behind a public type, without showing it to users.
type Source interface{ fleet() *Fleet }

// Handle makes the type that embeds it a Source.
type Handle struct{ f *Fleet }

func (h Handle) fleet() *Fleet { return h.f }

// Of returns the fleet behind source.
func Of(source Source) *Fleet { return source.fleet() }

// Fleet is a set of members and the subscriptions to them.
type Fleet struct {
	Scheme  *runtime.Scheme
	Metrics *metrics.Metrics
	// Log returns the logger to use when a subscriber brings none.
	Log func() *zap.Logger
	// Fault shows a bad argument that had no error result to go to in the status, and fails readiness.
	Fault func(error)
	// StartTimeout is how long anyone waits for the clusters that are present at the start.
	StartTimeout time.Duration

	ctx     context.Context
	close   context.CancelCauseFunc
	endings owner.Group

	mu          sync.RWMutex
	members     map[string]*Member
	subscribers map[string]func(cluster string)
}

// New returns an empty fleet. It has no goroutine until a member joins.
func New(scheme *runtime.Scheme, m *metrics.Metrics, log func() *zap.Logger) (*Fleet, Handle) {
	f := &Fleet{Scheme: scheme, Metrics: m, Log: log, members: map[string]*Member{}, subscribers: map[string]func(string){}}
	f.ctx, f.close = context.WithCancelCause(context.Background())
	return f, Handle{f}
}

// Close ends all subscriptions. No more are accepted.
func (f *Fleet) Close(cause error) { f.close(cause) }

// Wait waits for the work of a closed fleet to stop.
func (f *Fleet) Wait() { f.endings.Wait() }

// Bind returns a context that also ends when the fleet closes.
func (f *Fleet) Bind(ctx context.Context) (context.Context, context.CancelFunc) {
	return owner.Bind(ctx, f.ctx)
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

// Check returns ErrNotFound unless the cluster is a member.
func (f *Fleet) Check(cluster string) error {
	if f.Member(cluster) == nil {
		return fmt.Errorf("cluster %q: %w", cluster, ErrNotFound)
	}
	return nil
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
	for _, notify := range f.subscribers {
		notify(cluster)
	}
}

// enrol adds a subscriber under name or, if that is taken, name#2 and so on. It calls named before notify.
func (f *Fleet) enrol(name string, named func(unique string), notify func(cluster string)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	unique := name
	for n := 2; f.subscribers[unique] != nil; n++ {
		unique = fmt.Sprintf("%s#%d", name, n)
	}
	named(unique)
	f.subscribers[unique] = notify
	for cluster := range f.members {
		notify(cluster)
	}
}

func (f *Fleet) withdraw(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.subscribers, name)
}
