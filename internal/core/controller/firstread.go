package controller

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/util/goroutine"
)

// FirstRead keeps a program that has just started from translating a fleet that is half read.
type FirstRead struct {
	fleet       *cluster.Fleet
	settled     func(cluster string) bool
	idleTimeout time.Duration
	// progress is raised whenever a cluster may have settled.
	progress goroutine.Signal

	// waiting is held by the one caller that waits, and guards the three fields below it.
	waiting  chan struct{}
	awaited  []string
	deadline time.Time
	standby  bool // as of the deadline's start
}

// NewFirstRead takes a function that reports whether each of the caller's kinds is Sync.Settled on a cluster.
// The wait also ends once idleTimeout, unless it is 0, has passed with no progress.
func NewFirstRead(f *cluster.Fleet, settled func(cluster string) bool, idleTimeout time.Duration) *FirstRead {
	return &FirstRead{fleet: f, settled: settled, idleTimeout: idleTimeout, progress: goroutine.NewSignal(), waiting: make(chan struct{}, 1)}
}

// Progress must be called when a cluster's status or sync state has changed. It does not block.
func (r *FirstRead) Progress() { r.progress.Raise() }

// Await waits until the watcher runs, and then until each cluster that it found has been read or has failed, for the
// fleet's StartTimeout at most. After that it never waits, except once more when a standby has taken over.
func (r *FirstRead) Await(ctx context.Context) error {
	began := time.Now()
	select {
	case <-r.fleet.Synced():
	case <-ctx.Done():
		return fmt.Errorf("waiting for the watcher to start: %w", context.Cause(ctx))
	}
	select {
	case r.waiting <- struct{}{}:
		defer func() { <-r.waiting }()
	case <-ctx.Done():
		return fmt.Errorf("waiting for the clusters: %w", context.Cause(ctx))
	}

	if standby := r.fleet.Standby(); r.deadline.IsZero() || standby != r.standby {
		if !r.fleet.Overdue() { // Otherwise the wait for a provider counts too.
			began = time.Now()
		}
		r.awaited, r.deadline, r.standby = r.fleet.Names(), began.Add(r.fleet.StartTimeout), standby
	}
	for {
		if r.awaited = slices.DeleteFunc(r.awaited, r.done); len(r.awaited) == 0 {
			return nil
		}
		timeout := time.Until(r.deadline)
		if r.idleTimeout > 0 {
			timeout = min(timeout, r.idleTimeout)
		}
		select {
		case <-r.progress:
		case <-time.After(timeout):
			r.awaited = nil
		case <-ctx.Done():
			return fmt.Errorf("waiting for cluster %q: %w", r.awaited[0], context.Cause(ctx))
		}
	}
}

// done reports whether waiting for the cluster would gain nothing.
func (r *FirstRead) done(name string) bool {
	status, err := r.fleet.Status(name)
	if err != nil || status.State == cluster.StateDisconnected || status.State == cluster.StateInvalid || status.State == cluster.StateLeaving {
		return true
	}
	return r.settled(name) && status.State != cluster.StateConnecting
}
