package sharding

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/leasectx"
)

// Reasons that package multicluster exports and explains.
const (
	ReasonOtherReplica = "OtherReplica"
	ReasonNoOwner      = "NoOwner"
)

// Options name a replica and its group.
type Options struct {
	// Namespace holds the Leases.
	Namespace string
	Group     string
	Identity  string
	Duration  time.Duration
}

// Registry stands between the providers and a fleet. It keeps every registration,
// and makes a member only of the clusters that this replica holds.
type Registry struct {
	opts    Options
	fleet   *cluster.Fleet
	replica atomic.Pointer[Replica] // set by Join, before the first registration

	// mu also puts the providers' changes to the fleet and the replica's in one order.
	mu       sync.RWMutex
	entries  map[string]*entry
	leaving  bool
	watchErr error
}

var (
	_ cluster.Registry = (*Registry)(nil)
	_ cluster.Sharding = (*Registry)(nil)
)

type entry struct {
	registration cluster.Registration
	leaseCtx     *leasectx.Context // nil unless the cluster is a member
	owner        string
	since        time.Time // when it was registered, or last stopped being a member
}

// NewRegistry returns a registry that takes registrations after Join.
func NewRegistry(fleet *cluster.Fleet, opts Options) *Registry {
	return &Registry{opts: opts, fleet: fleet, entries: map[string]*entry{}}
}

// Set implements cluster.Registry.
func (r *Registry) Set(registration cluster.Registration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	name := registration.Name
	if r.entries[name] == nil {
		r.entries[name] = &entry{since: time.Now()}
	}
	e := r.entries[name]
	if e.registration = registration; e.leaseCtx != nil && !r.leaving {
		r.fleet.Set(e.leaseCtx.Context, registration)
	} else {
		r.fleet.StatusChanged(name)
	}
	r.replica.Load().Register(name)
}

// Remove implements cluster.Registry.
func (r *Registry) Remove(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var cleanUpCtx *leasectx.Context
	if m := r.fleet.Member(name); m != nil && m.SeenByAll() && r.entries[name] != nil {
		cleanUpCtx = r.entries[name].leaseCtx
	}
	delete(r.entries, name)
	r.fleet.Remove(name, cluster.ErrRemoved)
	r.fleet.StatusChanged(name)
	r.replica.Load().Unregister(name, cleanUpCtx)
}

// Synced implements cluster.Registry.
func (r *Registry) Synced() { r.fleet.MarkSynced() }

// Leave has the replica release each cluster as its work ends. Call it before the fleet is closed.
func (r *Registry) Leave() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.leaving = true
	if replica := r.replica.Load(); replica != nil {
		replica.Leave()
	}
}

// Start implements Workload.
func (r *Registry) Start(leaseCtx *leasectx.Context, name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.entries[name]
	if r.leaving || e == nil || e.leaseCtx == leaseCtx {
		return
	}
	r.pauseLocked(name)
	e.leaseCtx = leaseCtx
	r.fleet.Retain(name, true)
	r.fleet.Set(leaseCtx.Context, e.registration)
}

// Pause implements Workload.
func (r *Registry) Pause(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.leaving {
		r.pauseLocked(name)
	}
}

func (r *Registry) pauseLocked(name string) {
	if e := r.entries[name]; e != nil && e.leaseCtx != nil {
		e.leaseCtx, e.since = nil, time.Now()
		r.fleet.Remove(name, cluster.ErrHandedOver)
		r.fleet.StatusChanged(name)
	}
}

// Stop implements Workload.
func (r *Registry) Stop(name string) {
	r.Pause(name)
	r.fleet.Retain(name, false)
}

// Stopped implements Workload.
func (r *Registry) Stopped(name string) bool { return r.fleet.Idle(name) }

// CleanUp implements Workload.
func (r *Registry) CleanUp(ctx context.Context, name string) error {
	return r.fleet.ReportRemoval(ctx, name)
}

// Owned implements Workload.
func (r *Registry) Owned(name, identity string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e := r.entries[name]; e != nil && e.owner != identity {
		e.owner = identity
		r.fleet.StatusChanged(name)
	}
}

// Identity implements cluster.Sharding.
func (r *Registry) Identity() string { return r.opts.Identity }

// BecameIdle implements cluster.Sharding.
func (r *Registry) BecameIdle(name string) { r.replica.Load().Enqueue(name) }

// Wants implements cluster.Sharding.
func (r *Registry) Wants(name string) bool { return r.replica.Load().Wants(name) }

// MayBeLeased implements cluster.Sharding.
func (r *Registry) MayBeLeased(name string) bool { return r.replica.Load().MayBeLeased(name) }

// Names implements cluster.Sharding.
func (r *Registry) Names() []string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Sorted(maps.Keys(r.entries))
}

// Status implements cluster.Sharding.
func (r *Registry) Status(name string) (cluster.Status, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	e := r.entries[name]
	if e == nil {
		return cluster.Status{}, false
	}
	status := cluster.Status{State: cluster.StateNotOwned, Reason: ReasonNoOwner, Message: "no replica is known to serve it", Since: e.since}
	if e.owner != "" && e.owner != r.opts.Identity {
		status.Owner, status.Reason, status.Message = e.owner, ReasonOtherReplica, fmt.Sprintf("replica %q serves it", e.owner)
	}
	return e.registration.Describe(status), true
}

// Err returns why the replica cannot serve its share, or nil. A nil registry has no error.
func (r *Registry) Err() error {
	if r == nil || r.replica.Load() == nil {
		return nil
	}
	err := r.replica.Load().Err()
	if err == nil {
		return nil
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	return fmt.Errorf("sharding in namespace %q: %w", r.opts.Namespace, errors.Join(err, r.watchErr))
}
