package controller

import (
	"cmp"
	"slices"
	"sync"

	"github.com/skein/skein/internal/core/cluster"
)

// Set holds the loops that were started under one public value. Its zero value is empty.
type Set[R Reconciler] struct {
	mu    sync.RWMutex
	loops []*Loop[R]
}

// Add adds l, and lets go of the loops that have ended.
func (s *Set[R]) Add(l *Loop[R]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.loops = append(slices.DeleteFunc(slices.Clone(s.loops), func(l *Loop[R]) bool { return l.subscription.Ended() }), l)
}

// On returns the loops, provided that the cluster is registered and the replica is no standby.
func (s *Set[R]) On(clusters cluster.HasFleet, cluster string) ([]*Loop[R], error) {
	f, err := FleetOf(clusters)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(f.CheckLeader(), f.Check(cluster)); err != nil {
		return nil, err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.loops, nil
}
