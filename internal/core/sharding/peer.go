package sharding

import (
	"context"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/logging"
)

// peer is a replica that has a Lease, or that a cluster's Lease names.
type peer struct {
	identity string
	lease    *lease // nil if it is gone
	duration time.Duration
	lastSeen time.Time // when its Lease was last seen to change
	leaving  bool      // as its Lease says
	// dead is set once it is sure that the peer does no work, and never will under this id.
	dead bool
}

// eligible reports whether the peer gets a share of the clusters.
func (p *peer) eligible() bool { return p.working() && p.lease != nil && !p.leaving }

// working reports whether the peer may be at work on the clusters that name it.
func (p *peer) working() bool { return p != nil && !p.dead }

func (r *Replica) observePeer(id string, l *lease, deleted bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	old, holder := r.peers[id], holderOf(l)
	p := &peer{
		identity: holder.identity, duration: r.durationOf(l), lastSeen: time.Now(),
		leaving: l.Annotations[leavingAnnotation] != "", dead: holder.id == "",
	}
	// A replica whose Lease somebody deleted may work on until its renew deadline.
	if !deleted {
		p.lease = l
	}
	r.peers[id] = p
	r.peerSteps.Add(id)
	if old.eligible() != p.eligible() || p.dead {
		r.enqueueAllLocked()
	}
}

// holderLocked returns the peer that a cluster's Lease names, if any, and begins to time one that it had not seen.
func (r *Replica) holderLocked(l *lease) *peer {
	holder := holderOf(l)
	if holder.id == "" {
		return nil
	}
	if r.peers[holder.id] == nil {
		// Its own Lease is gone, or comes later in the list.
		r.peers[holder.id] = &peer{identity: holder.identity, duration: r.durationOf(l), lastSeen: time.Now()}
		r.peerSteps.Add(holder.id)
	}
	return r.peers[holder.id]
}

// stepPeer declares a peer dead when its time is up, and forgets it when no cluster names it any more.
func (r *Replica) stepPeer(ctx context.Context, id string) workqueue.Outcome {
	r.mu.Lock()
	known, leaseCtx := r.peers[id], r.leaseCtx
	if known == nil || id == r.id || !leaseCtx.Valid() {
		r.mu.Unlock()
		return workqueue.Outcome{}
	}
	p := *known
	named := p.dead && r.namedLocked(id)
	if p.dead && !named && p.lease == nil {
		delete(r.peers, id)
	}
	r.mu.Unlock()

	// After an outage of the hub nobody has renewed. Counting from this replica's own return gives the others time to come back.
	left := p.duration - min(time.Since(p.lastSeen), time.Since(leaseCtx.Began))
	var err error
	switch {
	case named, p.dead && p.lease == nil:
		return workqueue.Outcome{}
	case p.dead:
		err = r.Leases.Delete(leaseCtx.Context, p.lease.Name, unchanged(p.lease))
	case left > 0:
		return workqueue.Outcome{After: left}
	case p.lease != nil:
		if _, err = r.Leases.Update(leaseCtx.Context, withoutHolder(p.lease), metav1.UpdateOptions{}); err == nil {
			logging.From(ctx).Warn("A replica has stopped renewing its Lease; its clusters are free", zap.String("replica", p.identity))
		}
	default:
		err = r.confirmGone(leaseCtx.Context, id, known)
	}
	if err != nil && !isStale(err) && leaseCtx.Valid() {
		logging.From(ctx).Error("Cannot expire a replica's Lease", zap.String("lease", r.replicaLeaseName(id)), zap.Error(err))
	}
	// The watch brings what came of it.
	return workqueue.Outcome{Retry: err != nil, After: r.Duration}
}

func (r *Replica) confirmGone(ctx context.Context, id string, p *peer) error {
	if _, err := r.Leases.Get(ctx, r.replicaLeaseName(id), metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	p.dead = true
	r.enqueueAllLocked()
	return nil
}

func (r *Replica) namedLocked(id string) bool {
	for _, c := range r.clusters {
		if holderOf(c.lease).id == id {
			return true
		}
	}
	return false
}

// isStale reports whether a write failed because somebody else's came first.
func isStale(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}
