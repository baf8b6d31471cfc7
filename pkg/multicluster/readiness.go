package multicluster

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/skein/skein/pkg/kubeconfig"
)

// Ready returns nil once the clusters that were present at the start have connected and every loop and
// handler has started on them, or Options.ReadyTimeout has passed. What happens to a cluster later does not change it.
//
// It fails for good after a bad argument. On a replica that is waiting to become the leader, it passes.
// With [Sharding] it waits for this replica's share, and fails while the replica has no valid Lease.
func (w *Watcher) Ready() error {
	if err := errors.Join(append(w.allFaults(), w.shareFailure())...); err != nil {
		return err
	}
	return w.readiness.check(w)
}

// Healthy is for a liveness probe. It fails once the watcher has stopped, and reads the status of
// every cluster, so it hangs if the watcher does. No outage fails it, since a restart would cure none.
func (w *Watcher) Healthy() error {
	w.Status()
	return w.fleet.Err()
}

// readiness follows the watcher from its start until the first clusters have settled.
type readiness struct {
	mu       sync.Mutex
	phase    phase
	hubStart time.Time
	listed   time.Time
	awaited  []string
	failures map[kubeconfig.Convention]error // to watch the hub's Secrets
}

// standbyAfter is how long the hub must have run without starting the watcher to count as a standby.
// A manager does not tell whether it takes part in an election.
const standbyAfter = 2 * time.Second

type phase int

const (
	notStarted phase = iota
	listing
	listed
	stopped
)

func (r *readiness) hubStarted() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hubStart = time.Now()
}

func (r *readiness) start() { r.enter(listing) }
func (r *readiness) stop()  { r.enter(stopped) }

func (r *readiness) enter(p phase) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.phase, r.awaited = p, nil
}

// expect records the clusters that the first list of Secrets gave.
func (r *readiness) expect(clusters []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.phase, r.listed, r.awaited = listed, time.Now(), clusters
}

func (r *readiness) setHubFailure(convention kubeconfig.Convention, err error) (changed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failures == nil {
		r.failures = map[kubeconfig.Convention]error{}
	}
	changed = (r.failures[convention] == nil) != (err == nil)
	r.failures[convention] = err
	return changed
}

func (r *readiness) hubFailure() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.hubFailureLocked()
}

func (r *readiness) hubFailureLocked() error {
	for _, convention := range kubeconfig.Conventions() {
		if err := r.failures[convention]; err != nil {
			return fmt.Errorf("cannot watch the hub's Secrets: %w", err)
		}
	}
	return nil
}

func (r *readiness) check(w *Watcher) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch r.phase {
	case notStarted:
		if !r.hubStart.IsZero() && time.Since(r.hubStart) > standbyAfter {
			return nil
		}
		return errors.New("the watcher has not started")
	case listing:
		return errors.Join(errors.New("the hub's Secrets have not been listed yet"), r.hubFailureLocked())
	case stopped:
		return ErrShutdown
	case listed:
	}

	if time.Since(r.listed) >= w.opts.ReadyTimeout {
		r.awaited = nil
	}
	r.awaited = slices.DeleteFunc(r.awaited, w.settled)
	if len(r.awaited) == 0 {
		return nil
	}
	const shown = 10
	var names []string
	for _, name := range r.awaited[:min(shown, len(r.awaited))] {
		if status, err := w.ClusterStatus(name); err == nil {
			names = append(names, fmt.Sprintf("%q (%s)", name, status.State))
		}
	}
	return fmt.Errorf("%d of the clusters have not synced yet: %s", len(r.awaited), strings.Join(names, ", "))
}

// settled reports whether waiting for the cluster would gain nothing.
func (w *Watcher) settled(name string) bool {
	m := w.lookUp(name)
	if m == nil {
		return w.share == nil || !w.share.replica.Load().Wants(name)
	}
	connected := m.Connection() != nil
	status := m.status()
	return m.Context.Err() != nil || status.State == StateInvalid || connected && len(status.Pending) == 0
}
