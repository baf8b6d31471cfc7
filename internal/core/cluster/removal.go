package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/skein/skein/internal/core/leasectx"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
)

// This file is how a subscription hears that a cluster is leaving, that it was removed, or that it has gone since an earlier process.

// unsureInterval is how often a cluster of an earlier process is looked at, while it is not certain that it is gone.
const unsureInterval = 500 * time.Millisecond

func (s *Subscription[T]) leavingHook() string {
	if s.Leaving == nil {
		return ""
	}
	return s.baseName
}

// leave calls the leaving hook if it is due, and reports false if that must be retried.
func (s *Subscription[T]) leave(st *clusterState[T], member *Member) bool {
	limit := member.hookContext(s)
	if s.Leaving == nil || limit == nil {
		return true
	}
	// This is read first, since the names are stored before it is cleared.
	asking := s.askingForKnown.Load()
	switch {
	case !st.selected:
	case s.WatchesDeselected || s.hasWorkedOn(st):
		if member.openConnection() == nil {
			return true // A new connection enqueues the cluster.
		}
		log := s.log(member.name)
		deadline, _ := limit.Deadline()
		ctx, cancel := context.WithDeadline(logging.Into(s.ctx, log), deadline)
		defer cancel()
		ctx, unbind := goroutine.Bind(ctx, limit)
		defer unbind()
		if err := goroutine.Recover(func() error { return s.Leaving(ctx, member.name) }); err != nil {
			log.Error("ClusterLeaving failed", goroutine.LogFields(err)...)
			return member.hookReturned(s, err)
		}
		// A hook that was cancelled may return nil. The next process calls it again.
		return member.hookReturned(s, context.Cause(ctx))
	case asking:
		return true // The answer enqueues the cluster.
	}
	return member.hookReturned(s, nil)
}

// hasWorkedOn reports whether the selector has matched the cluster, in this process or an earlier one.
func (s *Subscription[T]) hasWorkedOn(st *clusterState[T]) bool {
	_, known := s.known.Load(st.member.name)
	return st.matched || known
}

// removeIfGone calls Remove if the member was removed, and reports false if that must be retried.
func (s *Subscription[T]) removeIfGone(st *clusterState[T]) bool {
	cause := context.Cause(st.member.ctx)
	if !st.selected || !s.hasWorkedOn(st) || !errors.Is(cause, ErrRemoved) && !errors.Is(cause, errRemovedOnStandby) {
		return true
	}
	return s.remove(st.member.ctx, st.member.name, st.subscriber)
}

func (s *Subscription[T]) reportRemoval(ctx context.Context, cluster string) bool {
	return !s.selects(cluster) || s.remove(ctx, cluster, s.NewSubscriber(cluster))
}

// remove reports false for a failure that should be retried. After this replica's Lease has expired, the new owner reports the removal.
func (s *Subscription[T]) remove(leaseCtx context.Context, cluster string, subscriber T) bool {
	log := s.log(cluster)
	ctx, cancel := leasectx.Bind(logging.Into(s.ctx, log), leaseCtx)
	defer cancel()
	if leasectx.Check(ctx) != nil {
		return true
	}
	if err := goroutine.Recover(func() error { return subscriber.Remove(ctx) }); err != nil {
		log.Error("ClusterRemoved failed", goroutine.LogFields(err)...)
		return false
	}
	s.known.Delete(cluster)
	return true
}

// askForKnown has each cluster of an earlier process looked at.
func (s *Subscription[T]) askForKnown() {
	if s.fleet.AwaitElected(s.ctx) != nil {
		return
	}
	select {
	case <-s.fleet.Synced():
	case <-s.ctx.Done():
	}
	log := s.subscriptionLog()
	// This fails only when the subscription ends.
	_ = workqueue.Retry(logging.Into(s.ctx, log), workqueue.Backoff{Min: minRetry, Max: maxRetry}, nil, func(ctx context.Context) error {
		err := goroutine.Recover(func() error {
			clusters, err := s.Known(ctx)
			if err != nil {
				return err
			}
			for _, cluster := range clusters {
				s.known.Store(cluster, struct{}{})
			}
			s.askingForKnown.Store(false)
			for _, cluster := range slices.Concat(clusters, s.fleet.Names()) {
				s.queue.Add(cluster)
			}
			return nil
		})
		if err != nil && ctx.Err() == nil {
			log.Error("KnownClusters failed; it will be retried", goroutine.LogFields(err)...)
		}
		return err
	})
}

// removeIfKnown is for a name that is no member. It calls Remove if an earlier process had that cluster, and it is surely gone.
func (s *Subscription[T]) removeIfKnown(cluster string) workqueue.Outcome {
	if _, known := s.known.Load(cluster); !known || s.Ended() {
		return workqueue.Outcome{}
	}
	f := s.fleet
	// This is asked first, since a cluster is registered before the fleet counts as complete.
	incomplete := f.Incomplete()
	// A fleet that closes loses its members before its subscriptions end.
	if _, err := f.Status(cluster); err == nil || f.Err() != nil {
		return workqueue.Outcome{}
	}
	if incomplete && !s.loggedHold.Swap(true) {
		s.log(cluster).Warn("A cluster from KnownClusters is not registered, but is not taken for removed while no cluster has been seen, or a provider or source is failing")
	}
	// A Lease may be that of a replica which has heard of a new cluster before this one.
	if incomplete || f.Sharding != nil && f.Sharding.MayBeLeased(cluster) {
		return workqueue.Outcome{After: unsureInterval}
	}
	return workqueue.Outcome{Retry: !s.reportRemoval(s.ctx, cluster)}
}
