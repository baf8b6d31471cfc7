package shard

import (
	"context"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/skein/skein/internal/logging"
	"github.com/skein/skein/internal/metrics"
	"github.com/skein/skein/internal/queue"
	"github.com/skein/skein/internal/term"
)

// cluster is a name that is registered, or that has a Lease.
type cluster struct {
	registered bool
	removed    bool       // and its clean-up is not known to be done
	toldIn     *term.Term // in which the workload began that clean-up by itself

	lease   *lease    // the latest that the watch or a write gave
	deleted types.UID // of the last Lease that went, which neither may bring back
	held    bool

	unusedSince time.Time
	counted     metrics.Ownership
}

func (c *cluster) learn(l *lease, deleted bool) {
	switch {
	case deleted:
		if c.deleted = l.UID; c.lease != nil && c.lease.UID == l.UID {
			c.lease = nil
		}
	case l.UID != c.deleted && (c.lease == nil || !older(l, c.lease)):
		c.lease = l
	}
}

func older(a, b *lease) bool {
	order, err := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion)
	return err == nil && order < 0
}

func (r *Replica) editCluster(name string, edit func(*cluster)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.clusters[name] == nil {
		r.clusters[name] = &cluster{}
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
	id     string
	term   *term.Term
	lease  *lease
	owner  string
	unused time.Duration
}

// stepCluster takes a cluster one step towards the replica that should have it.
func (r *Replica) stepCluster(ctx context.Context, name string) queue.Outcome {
	// This is read first: a clean-up counts as done only if its term outlasted it.
	v := r.look(name, r.Workload.Stopped(name))
	r.Workload.Owned(name, v.owner)
	if !v.held || !v.wanted {
		r.Workload.Stop(name)
	} else if !v.inTerm {
		r.Workload.Pause(name)
	}

	var err error
	switch next := decide(v.situation); next {
	case wait:
	case serve:
		r.Workload.Start(v.term, name)
	case cleanUp:
		if r.Workload.Remove(v.term.Context, name) != nil {
			return queue.Outcome{Retry: true} // The workload has logged it.
		}
		r.editCluster(name, func(c *cluster) { c.removed = false })
	case collect:
		// A replica that saw the removal may be about to take the Lease.
		if v.unused < r.Duration {
			return queue.Outcome{After: r.Duration - v.unused}
		}
		err = r.write(name, v, discard)
	case acquire, release, discard:
		err = r.write(name, v, next)
	}
	if err != nil && !isStale(err) && v.term.Valid() {
		logging.From(ctx).Error("Cannot write a cluster's Lease; it will be retried", zap.String("cluster", name), zap.Error(err))
	}
	return queue.Outcome{Retry: err != nil}
}

func (r *Replica) look(name string, stopped bool) view {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.clusters[name]
	if c == nil {
		return view{}
	}
	holder := holderOf(c.lease)
	named := holder.id == r.id
	c.held = c.held && named
	if c.lease == nil || stopped && c.toldIn.Valid() && !r.leaving {
		c.removed = false
	}
	v := view{id: r.id, term: r.term, lease: c.lease, situation: situation{
		inTerm: r.term.Valid(), leaving: r.leaving, registered: c.registered, wanted: r.wantsLocked(name), removalDue: c.removed,
		leased: c.lease != nil, named: named, held: c.held, taken: !named && r.holdsLocked(c.lease), stopped: stopped,
	}}
	if v.inTerm && (v.held || v.taken) {
		v.owner = holder.identity
	}
	if decide(v.situation) != collect || c.unusedSince.IsZero() {
		c.unusedSince = time.Now()
	}
	v.unused = time.Since(c.unusedSince)

	r.countLocked(c, v.ownership())
	if !c.registered && c.lease == nil {
		delete(r.clusters, name)
	}
	return v
}

func (v view) ownership() metrics.Ownership {
	switch {
	case v.held && !v.wanted && v.inTerm:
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

func (r *Replica) countLocked(c *cluster, ownership metrics.Ownership) {
	r.Series.Move(c.counted, ownership)
	c.counted = ownership
}

// write changes a cluster's Lease, provided that it is still as v has it.
func (r *Replica) write(name string, v view, what action) error {
	ctx := v.term.Context
	select {
	case r.writers <- struct{}{}:
		defer func() { <-r.writers }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	// A write that fails may have landed all the same.
	r.mu.Lock()
	if c := r.clusters[name]; c != nil {
		c.held = false
	}
	r.mu.Unlock()

	written, err := v.lease, error(nil)
	switch {
	case what == discard:
		err = r.Leases.Delete(ctx, v.lease.Name, unchanged(v.lease))
	case what == release:
		written, err = r.Leases.Update(ctx, emptied(v.lease), metav1.UpdateOptions{})
	case v.lease == nil:
		written, err = r.Leases.Create(ctx, r.claimed(r.newLease(r.clusterLeaseName(name)), v.id), metav1.CreateOptions{})
	default:
		written, err = r.Leases.Update(ctx, r.claimed(v.lease, v.id), metav1.UpdateOptions{})
	}
	if isStale(err) {
		return r.reread(ctx, name, v.lease, err)
	}
	if err != nil {
		return err
	}
	if what == acquire {
		r.Series.Acquisitions.Inc()
	}
	r.editCluster(name, func(c *cluster) {
		c.learn(written, what == discard)
		c.held = what == acquire
	})
	return nil
}

// reread follows a refused write, so that a watch that is behind holds nobody up. It returns the refusal if it learns nothing.
func (r *Replica) reread(ctx context.Context, name string, known *lease, refusal error) error {
	current, err := r.Leases.Get(ctx, r.clusterLeaseName(name), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) && known == nil:
		return refusal
	case apierrors.IsNotFound(err):
		current = nil
	case err != nil:
		return err
	}
	r.editCluster(name, func(c *cluster) {
		if c.lease == known {
			c.lease = current
		}
	})
	return nil
}
