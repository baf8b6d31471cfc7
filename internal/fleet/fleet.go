// Package fleet is where the watcher, which knows the clusters, meets the loops and handlers that run on them.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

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

// Close ends all subscriptions and waits for their work to stop. No more are accepted.
func (f *Fleet) Close(cause error) {
	f.close(cause)
	f.endings.Wait()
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
