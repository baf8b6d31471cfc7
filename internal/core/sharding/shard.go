// Package sharding shares clusters among replicas, through Leases on the hub.
//
// Each replica renews one Lease of its own. Each cluster has a Lease that names a replica, and that is written only
// when the cluster changes hands. Rendezvous hashing says who should have a cluster; the Leases say who does.
//
// A replica works until two thirds of the lease time after it sent its last successful renewal. Another takes its
// clusters only after it has emptied that replica's Lease, by a write that fails unless the Lease has not changed
// for the whole lease time. Both measure on their own clocks, so those need not agree.
package sharding

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/skein/skein/internal/core/leasectx"
	"github.com/skein/skein/internal/core/metrics"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/goroutine"
)

// Workload is what a replica does with its clusters. Calls for one cluster never overlap, and all may be repeated.
type Workload interface {
	// Start serves the cluster until leaseCtx ends.
	Start(leaseCtx *leasectx.Context, cluster string)
	// Pause follows the expiry of the replica's Lease. The cluster is still this replica's, and may be started again.
	Pause(cluster string)
	// Stop gives the cluster up. It does not wait.
	Stop(cluster string)
	// Stopped reports whether no work on the cluster is left. When that becomes so, call [Replica.Enqueue].
	Stopped(cluster string) bool
	// CleanUp cleans up after a cluster that was removed while nobody served it. It may block.
	CleanUp(ctx context.Context, cluster string) error
	// Owned says which replica has the cluster, or "" if none is known to.
	Owned(cluster, identity string)
}

// Config describes a replica.
type Config struct {
	Group    string
	Identity string
	Duration time.Duration
	Leases   coordinationv1.LeaseInterface
	Workload Workload
	Series   metrics.Shard
	// Expired is the cause with which a lease context ends.
	Expired error
	// Refresh has the watch on the Leases try again now, if it is failing.
	Refresh func()
	// Reconnect moves to a new network connection. HTTP/2 takes longer than the renew deadline to give up a dead one.
	Reconnect func()
}

// Replica is one process's part in a group. It is safe for concurrent use.
type Replica struct {
	Config
	clusterSteps *workqueue.Queue[string]
	peerSteps    *workqueue.Queue[string]
	// requests keeps the takeover of a thousand clusters from flooding the hub.
	requests *semaphore.Weighted
	renew    goroutine.Signal

	mu       sync.Mutex
	id       string            // of this replica's Lease. One that was lost is never used again.
	leaseCtx *leasectx.Context // nil until the first renewal
	failure  error             // of the last renewal
	leaving  bool
	peers    map[string]*peer // by id
	clusters map[string]*clusterState
}

const (
	maxRequests = 16
	minRetry    = 50 * time.Millisecond
)

// New returns a replica that works until ctx ends. It takes no cluster before Run.
func New(ctx context.Context, config Config) *Replica {
	r := &Replica{
		Config: config, id: newID(), requests: semaphore.NewWeighted(maxRequests), renew: goroutine.NewSignal(),
		peers: map[string]*peer{}, clusters: map[string]*clusterState{},
	}
	options := workqueue.Options{Workers: workqueue.Unlimited, Backoff: workqueue.Backoff{Min: minRetry, Max: config.Duration / 5}}
	r.clusterSteps, r.peerSteps = workqueue.New(ctx, options, r.stepCluster), workqueue.New(ctx, options, r.stepPeer)
	return r
}

// Register adds a cluster to the fleet.
func (r *Replica) Register(name string) {
	r.editCluster(name, func(c *clusterState) { c.registered, c.removed, c.cleanUpCtx = true, false, nil })
}

// Unregister says that a cluster was removed. If the workload was serving it, cleanUpCtx is the lease context under which it cleans up by itself.
func (r *Replica) Unregister(name string, cleanUpCtx *leasectx.Context) {
	r.editCluster(name, func(c *clusterState) { c.registered, c.removed, c.cleanUpCtx = false, true, cleanUpCtx })
}

// Enqueue has the replica look at a cluster again.
func (r *Replica) Enqueue(name string) { r.clusterSteps.Add(name) }

// Leave has the replica give up each cluster as soon as its work has stopped. Call it before stopping that work.
func (r *Replica) Leave() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.leaving = true
	r.renew.Raise()
	r.enqueueAllLocked()
}

// Wants reports whether the cluster should be this replica's, as far as it knows.
func (r *Replica) Wants(name string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.wantsLocked(name)
}

// MayBeLeased is false only if the cluster is known to have no Lease.
func (r *Replica) MayBeLeased(name string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.clusters[name]
	return !r.leaseCtx.Valid() || c != nil && (c.lease != nil || c.watched != nil)
}

// Err returns why the replica may not work now, or nil.
func (r *Replica) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.leaseCtx.Valid():
		return nil
	case r.failure != nil:
		return fmt.Errorf("this replica has no valid Lease: %w", r.failure)
	default:
		return errors.New("this replica has no valid Lease")
	}
}

func (r *Replica) wantsLocked(name string) bool {
	c := r.clusters[name]
	return c != nil && c.registered && !r.leaving && winner(r.candidatesLocked(), name).id == r.id
}

func (r *Replica) candidatesLocked() []candidate {
	var all []candidate
	if !r.leaving {
		all = append(all, candidate{identity: r.Identity, id: r.id})
	}
	for id, p := range r.peers {
		if id != r.id && p.eligible() {
			all = append(all, candidate{identity: p.identity, id: id})
		}
	}
	return all
}

// enqueueAllLocked follows a change that may bear on every cluster.
func (r *Replica) enqueueAllLocked() {
	r.Series.Replicas.Set(float64(len(r.candidatesLocked())))
	for name := range r.clusters {
		r.clusterSteps.Add(name)
	}
}
