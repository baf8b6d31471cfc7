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
func (w *Watcher) Ready() error {
	if err := errors.Join(w.allFaults()...); err != nil {
		return err
	}
	return w.readiness.check(w.opts.ReadyTimeout)
}

// readiness follows the watcher from its start until the first clusters have settled.
type readiness struct {
	mu       sync.Mutex
	phase    phase
	hubStart time.Time
	listed   time.Time
	awaited  []*member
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

// expect records the members that the first list of Secrets gave.
func (r *readiness) expect(members []*member) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.phase, r.listed, r.awaited = listed, time.Now(), members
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

func (r *readiness) check(timeout time.Duration) error {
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

	if time.Since(r.listed) >= timeout {
		r.awaited = nil
	}
	r.awaited = slices.DeleteFunc(r.awaited, (*member).settled)
	if len(r.awaited) == 0 {
		return nil
	}
	const shown = 10
	var names []string
	for _, m := range r.awaited[:min(shown, len(r.awaited))] {
		names = append(names, fmt.Sprintf("%q (%s)", m.Name, m.status().State))
	}
	return fmt.Errorf("%d of the clusters have not synced yet: %s", len(r.awaited), strings.Join(names, ", "))
}

// settled reports whether waiting for the member would gain nothing.
func (m *member) settled() bool {
	connected := m.Connection() != nil
	status := m.status()
	return m.Context.Err() != nil || status.State == StateInvalid || connected && len(status.Pending) == 0
}
