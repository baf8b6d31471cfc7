package sharding

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/skein/skein/internal/core/leasectx"
	"github.com/skein/skein/internal/core/metrics"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/logging"
)

// clusterState is what a replica knows of a name that is registered, or that has a Lease.
type clusterState struct {
	registered bool
	removed    bool              // and its clean-up is not known to be done
	cleanUpCtx *leasectx.Context // under which the workload began that clean-up by itself

	// Resource versions are not compared, since a restored hub goes back to lower ones.
	lease   *lease // the latest that the watch, a write or a read gave
	watched *lease // the latest that the watch gave
	// unsure is set when the watch disagrees with lease. It is either behind, or the hub was restored. A read tells which.
	unsure bool
	held   bool

	next    action
	decided time.Time // when next last changed
	counted metrics.Ownership
}

// observe takes the Lease from the watch, or nil if it was deleted.
func (c *clusterState) observe(l *lease) {
	if sameLease(c.lease, c.watched) {
		c.lease = l
	}
	c.watched = l
	c.unsure = !sameLease(c.lease, l)
}

// learn takes the result of a request that was sent while the Lease was known. What the watch has given since then stays.
func (c *clusterState) learn(known, result *lease) {
	if c.lease == known {
		c.lease = result
	}
}

// Relisted follows each list of the Leases. A write that a restore has undone may never have reached the watch.
func (r *Replica) Relisted() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, c := range r.clusters {
		if !sameLease(c.lease, c.watched) {
			c.unsure = true
			r.clusterSteps.Add(name)
		}
	}
}

func (r *Replica) editCluster(name string, edit func(*clusterState)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.clusters[name] == nil {
		r.clusters[name] = &clusterState{}
	}
	c := r.clusters[name]
	before := holderOf(c.lease).id
	edit(c)
	if p := r.peers[before]; p != nil && p.dead {
		r.peerSteps.Add(before) // This may have been its last cluster.
	}
	r.clusterSteps.Add(name)
}

// view is one cluster at one moment.
type view struct {
	situation
	next     action
	decided  time.Time
	id       string
	leaseCtx *leasectx.Context
	lease    *lease
	owner    string
	unsure   bool
}

// stepCluster takes a cluster one step towards the replica that should have it.
func (r *Replica) stepCluster(ctx context.Context, name string) workqueue.Outcome {
	// This is read first: a clean-up counts as done only if the Lease was held throughout.
	v := r.assess(name, r.Workload.Stopped(name))
	r.Workload.Owned(name, v.owner)
	if !v.held || !v.wanted {
		r.Workload.Stop(name)
	} else if !v.leaseValid {
		r.Workload.Pause(name)
	}

	if v.next == serve {
		r.Workload.Start(v.leaseCtx, name)
	}
	if v.unsure && v.leaseValid {
		err := r.verify(name, v)
		if err != nil && v.leaseCtx.Valid() {
			logging.From(ctx).Error("Cannot read a cluster's Lease; it will be retried", zap.String("cluster", name), zap.Error(err))
		}
		return workqueue.Outcome{Retry: err != nil}
	}

	var err error
	switch v.next {
	case wait, serve:
	case cleanUp:
		if r.Workload.CleanUp(v.leaseCtx.Context, name) != nil {
			return workqueue.Outcome{Retry: true} // The workload has logged it.
		}
		r.editCluster(name, func(c *clusterState) { c.removed = false })
	case discard, collect:
		if left := r.graceBefore(v.next) - time.Since(v.decided); left > 0 {
			return workqueue.Outcome{After: left}
		}
		err = r.write(name, v, discard)
	case acquire, release:
		err = r.write(name, v, v.next)
	}
	if err != nil && !isStale(err) && v.leaseCtx.Valid() {
		logging.From(ctx).Error("Cannot write a cluster's Lease; it will be retried", zap.String("cluster", name), zap.Error(err))
	}
	return workqueue.Outcome{Retry: err != nil}
}

// graceBefore is how long a Lease is kept as the sign of a clean-up that may not be done.
func (r *Replica) graceBefore(deletion action) time.Duration {
	if deletion == collect {
		return r.Duration // A replica that saw the removal may be about to take it.
	}
	// A signal ends the loops' contexts a moment before the watcher's. If that is what ended the clean-up, Leave is on its way.
	return time.Second
}

// assess updates what follows from the last changes, and decides on the next step.
func (r *Replica) assess(name string, stopped bool) view {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.clusters[name]
	if c == nil {
		return view{}
	}
	holder := holderOf(c.lease)
	named := holder.id == r.id
	c.held = c.held && named
	if c.lease == nil || stopped && c.cleanUpCtx.Valid() && !r.leaving {
		c.removed = false
	}
	v := view{id: r.id, leaseCtx: r.leaseCtx, lease: c.lease, unsure: c.unsure, situation: situation{
		leaseValid: r.leaseCtx.Valid(), leaving: r.leaving, registered: c.registered, wanted: r.wantsLocked(name), removalDue: c.removed,
		leased: c.lease != nil, named: named, held: c.held, taken: !named && r.holderLocked(c.lease).working(), stopped: stopped,
	}}
	if v.leaseValid && (v.held || v.taken) {
		v.owner = holder.identity
	}
	if next := decide(v.situation); next != c.next {
		c.next, c.decided = next, time.Now()
	}
	v.next, v.decided = c.next, c.decided

	r.countLocked(c, v.ownership())
	if !c.registered && c.lease == nil && c.watched == nil {
		delete(r.clusters, name)
	}
	return v
}

func (v view) ownership() metrics.Ownership {
	switch {
	case v.held && !v.wanted && v.leaseValid:
		return metrics.Draining
	case !v.registered:
		return ""
	case v.owner == "":
		return metrics.Unowned
	case v.held:
		return metrics.Own
	default:
		return metrics.Other
	}
}

func (r *Replica) countLocked(c *clusterState, ownership metrics.Ownership) {
	r.Series.Move(c.counted, ownership)
	c.counted = ownership
}
