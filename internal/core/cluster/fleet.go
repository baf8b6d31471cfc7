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
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/core/leasectx"
	"github.com/skein/skein/internal/core/metrics"
	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/core/workqueue"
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

const (
	// Local names the hub.
	Local = ""
	// Unnamed stands for clusters that may exist although the watcher has no name for them. No cluster can have this name.
	Unnamed = "*"
)

// HasFleet gives skein's packages the Fleet behind a public type, without showing it to users.
type HasFleet interface{ fleet() *Fleet }

// Handle makes the type that embeds it a HasFleet.
type Handle struct{ f *Fleet }

func (h Handle) fleet() *Fleet { return h.f }

// Of returns the fleet behind a public type.
func Of(clusters HasFleet) *Fleet { return clusters.fleet() }

// Sharding knows the clusters of all replicas.
type Sharding interface {
	// Identity names this replica. It takes no lock.
	Identity() string
	// Names returns the sorted names of all registered clusters.
	Names() []string
	// Status returns that of a registered cluster which this replica does not serve.
	Status(cluster string) (status Status, registered bool)
	// Wants reports whether the cluster should be this replica's.
	Wants(cluster string) bool
	// MayBeLeased is false only if the cluster is known to have no Lease.
	MayBeLeased(cluster string) bool
	// BecameIdle is called when no work on a cluster is left. It takes no lock.
	BecameIdle(cluster string)
}

// Fleet is a set of members and the subscriptions to them. Set its exported fields before the first member.
type Fleet struct {
	Scheme  *runtime.Scheme
	Metrics *metrics.Metrics
	// Log returns the logger to use when a subscriber brings none.
	Log func() *zap.Logger
	// ReportBadArgument records an error that cannot be returned. It appears in the status and fails readiness.
	ReportBadArgument func(error)
	// Incomplete reports whether there may be clusters that the watcher has no name for.
	Incomplete func() bool
	// Contested, if set, reports whether another provider than the named one may have the cluster's name.
	Contested func(cluster, provider string) bool
	// StartTimeout is how long anyone waits for the clusters that are present at the start.
	StartTimeout time.Duration
	// LeaveTimeout is how long the connection of a removed cluster is kept for the leaving hooks.
	LeaveTimeout time.Duration
	// Sharding is nil unless the members are only this replica's share of the clusters.
	Sharding Sharding
	// Recorder is nil if no Events are recorded.
	Recorder record.EventRecorder
	Options  Options

	ctx        context.Context
	close      context.CancelCauseFunc
	goroutines goroutine.Group
	startup    startup
	elected    chan struct{}

	// changing orders the addition and the removal of members, since one that is leaving goes in its own time.
	changing         sync.Mutex
	leavingHookAdded goroutine.Signal

	mu            sync.RWMutex
	members       map[string]*Member
	subscriptions map[string]subscription
	observers     sets.Set[*workqueue.Queue[string]]
	leavingHooks  sets.Set[string]
	translations  map[string]*translation
	// These two are by name, since they outlast a member.
	work     map[string]int
	retained sets.Set[string]
}

// New returns an empty fleet. It has no goroutine until it has a member.
func New(scheme *runtime.Scheme, m *metrics.Metrics, log func() *zap.Logger) (*Fleet, Handle) {
	f := &Fleet{
		Scheme: scheme, Metrics: m, Log: log, startup: startup{synced: make(chan struct{})}, elected: make(chan struct{}),
		members: map[string]*Member{}, subscriptions: map[string]subscription{}, observers: sets.New[*workqueue.Queue[string]](),
		translations: map[string]*translation{}, work: map[string]int{}, retained: sets.New[string](), leavingHooks: sets.New[string](), leavingHookAdded: goroutine.NewSignal(),
	}
	close(f.elected)
	f.ctx, f.close = context.WithCancelCause(context.Background())
	return f, Handle{f}
}

// Close ends all subscriptions and members. No more are accepted.
func (f *Fleet) Close(cause error) {
	// This comes first, so that nobody takes the members that are left for the whole fleet.
	f.close(cause)
	for _, name := range f.Names() {
		f.Remove(name, cause)
	}
}

// Wait waits for the work of a closed fleet to stop.
func (f *Fleet) Wait() { f.goroutines.Wait() }

// Err returns why the fleet is closed, or nil.
func (f *Fleet) Err() error { return context.Cause(f.ctx) }

// Bind returns a context that also ends when the fleet closes.
func (f *Fleet) Bind(ctx context.Context) (context.Context, context.CancelFunc) {
	return goroutine.Bind(ctx, f.ctx)
}

// AfterFunc has finish called when ctx, which is from Bind, ends. Wait waits for it. It fails if the fleet is closed.
func (f *Fleet) AfterFunc(ctx context.Context, finish func()) error {
	if !f.goroutines.AfterFunc(ctx, finish) {
		return fmt.Errorf("it can no longer start: %w", f.Err())
	}
	return nil
}

// Set updates a member, or adds one with a context derived from ctx.
func (f *Fleet) Set(ctx context.Context, registration Registration) {
	f.changing.Lock()
	defer f.changing.Unlock()
	if m := f.Member(registration.Name); m != nil {
		m.update(ctx, registration)
	} else {
		f.add(ctx, registration)
	}
}

// add needs f.changing.
func (f *Fleet) add(ctx context.Context, registration Registration) {
	m := newMember(ctx, f, registration)
	m.series = f.Metrics.Cluster(m.name)
	done := f.beginWork(m.name)
	if !m.start() || !f.goroutines.Go(func() { defer done(); m.run() }) {
		done()
	}
}

// SetLocal adds the member Local, whose connection is mgr. Nothing probes it.
func (f *Fleet) SetLocal(ctx context.Context, mgr manager.Manager) {
	if m := newMember(ctx, f, Registration{Name: Local}); m.start() {
		connection := m.newConnection()
		connection.Manager = mgr
		m.setConnection(connection)
		m.setHealth(StateReady, ReasonConnected, "this is the manager's own cluster")
	}
}

// Remove ends the member of that name, if there is one, and its connection. After ErrRemoved, the leaving hooks come first.
func (f *Fleet) Remove(name string, cause error) {
	f.changing.Lock()
	defer f.changing.Unlock()
	if m := f.Member(name); m != nil && (!errors.Is(cause, ErrRemoved) || !m.removeAfterHooks()) {
		m.stop(cause)
	}
}

// Member returns the member of that name, or nil.
func (f *Fleet) Member(name string) *Member {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.members[name]
}

// served is Member, but nil once this replica's Lease has expired.
func (f *Fleet) served(name string) *Member {
	m := f.Member(name)
	if m == nil || f.Sharding != nil && leasectx.Check(m.ctx) != nil {
		return nil
	}
	return m
}

// Check returns ErrNotFound or ErrNotOwned unless the cluster is a member.
func (f *Fleet) Check(cluster string) error {
	if f.Member(cluster) == nil {
		return f.notServed(cluster)
	}
	return nil
}

func (f *Fleet) notServed(cluster string) error {
	if f.Sharding != nil {
		if _, registered := f.Sharding.Status(cluster); registered {
			return fmt.Errorf("cluster %q: %w", cluster, ErrNotOwned)
		}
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

// Manager returns the manager of the cluster's connection, or why there is none.
func (f *Fleet) Manager(name string) (manager.Manager, error) {
	m := f.served(name)
	if m == nil {
		return nil, f.notServed(name)
	}
	if connection := m.openConnection(); connection != nil {
		return connection.Manager, nil
	}
	return nil, fmt.Errorf("cluster %q: %w: %s", name, transport.ErrNotConnected, m.Status().Message)
}

// Status returns the status of a registered cluster, or ErrNotFound.
func (f *Fleet) Status(name string) (Status, error) {
	if m := f.served(name); m != nil {
		return m.Status(), nil
	}
	if f.Sharding != nil {
		if status, registered := f.Sharding.Status(name); registered {
			return status, nil
		}
	}
	return Status{}, fmt.Errorf("cluster %q: %w", name, ErrNotFound)
}

// Names returns the members' names, sorted.
func (f *Fleet) Names() []string {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return slices.Sorted(maps.Keys(f.members))
}

// Registered is Names, with the clusters of other replicas.
func (f *Fleet) Registered() []string {
	if f.Sharding != nil {
		return f.Sharding.Names()
	}
	return f.Names()
}

func (f *Fleet) subscriptionNames() []string {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return slices.Sorted(maps.Keys(f.subscriptions))
}

func (f *Fleet) allSubscriptions() []subscription {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return slices.Collect(maps.Values(f.subscriptions))
}

// notify has every subscription look at the cluster again.
func (f *Fleet) notify(cluster string) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for _, s := range f.subscriptions {
		s.enqueue(cluster)
	}
}

// subscribe adds s under name or, if that is taken, name#2 and so on. It calls named before it enqueues any cluster.
func (f *Fleet) subscribe(name string, named func(unique string), s subscription) {
	f.mu.Lock()
	defer f.mu.Unlock()
	unique := name
	for n := 2; f.subscriptions[unique] != nil; n++ {
		unique = fmt.Sprintf("%s#%d", name, n)
	}
	named(unique)
	f.subscriptions[unique] = s
	if hook := s.leavingHook(); hook != "" {
		f.leavingHooks.Insert(hook)
		f.leavingHookAdded.Raise()
	}
	for cluster := range f.members {
		s.enqueue(cluster)
	}
}

func (f *Fleet) unsubscribe(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.subscriptions, name)
}
