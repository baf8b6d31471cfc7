package input

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/skein/skein/pkg/multicluster"
)

// awaitStart keeps a program that has just started from translating a fleet that is half read.
func (s *Source) awaitStart(ctx context.Context) error {
	ctx, release := s.bind(ctx)
	defer release()
	began := time.Now()
	select {
	case <-s.fleet.Synced():
	case <-ctx.Done():
		return fmt.Errorf("waiting for the watcher to start: %w", context.Cause(ctx))
	}
	select {
	case s.waiting <- struct{}{}:
		defer func() { <-s.waiting }()
	case <-ctx.Done():
		return fmt.Errorf("waiting for the clusters: %w", context.Cause(ctx))
	}

	if standby := s.fleet.Standby(); s.deadline.IsZero() || standby != s.standby {
		if !s.fleet.Overdue() { // Otherwise the wait for a provider counts too.
			began = time.Now()
		}
		s.awaited, s.deadline, s.standby = s.fleet.Names(), began.Add(s.fleet.StartTimeout), standby
	}
	for {
		if s.awaited = slices.DeleteFunc(s.awaited, s.settled); len(s.awaited) == 0 {
			return nil
		}
		select {
		case <-s.progress:
		case <-time.After(time.Until(s.deadline)):
			s.awaited = nil
		case <-ctx.Done():
			return fmt.Errorf("waiting for cluster %q: %w", s.awaited[0], context.Cause(ctx))
		}
	}
}

// settled reports whether waiting for the cluster would gain nothing.
func (s *Source) settled(cluster string) bool {
	status, err := s.clusters.ClusterStatus(cluster)
	if err != nil || status.State == multicluster.StateDisconnected || status.State == multicluster.StateInvalid || status.State == multicluster.StateLeaving {
		return true
	}
	for n := range s.store.groups {
		if is := s.store.syncState(cluster, n); !is.read && !is.refused {
			return false
		}
	}
	return status.State != multicluster.StateConnecting
}
