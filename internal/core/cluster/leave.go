package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/skein/skein/internal/util/goroutine"
)

// This file is how a member leaves a fleet that has leaving hooks.
//
// All work on the member is cancelled, and each hook follows its own subscriber's end. The connection stays open for them, for LeaveTimeout at most.
// That begins when the member is removed or, earlier, when its registration says that it is leaving.

var errNeverConnected = errors.New("the cluster has no connection")

// leaving is the state of a member whose work has stopped. The member's lock guards it.
type leaving struct {
	// ctx ends when the hooks' time is up. It is nil while the replica is a standby.
	ctx context.Context
	// finished are the subscriptions whose hook has nothing more to do.
	finished sets.Set[subscription]
	// failures are the last errors of the others, by name.
	failures map[string]error
	changed  goroutine.Signal
	removed  bool
	// next is the cluster that has taken the name meanwhile. It becomes a member when this one is gone.
	next *successor
}

type successor struct {
	ctx          context.Context
	registration Registration
}

// LeavingHooks returns the names of all subscriptions that have had a leaving hook, and a signal for a new one.
func (f *Fleet) LeavingHooks() (names []string, added goroutine.Signal) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return sets.List(f.leavingHooks), f.leavingHookAdded
}

// RunningLeavingHooks returns those of LeavingHooks whose subscription has not ended.
func (f *Fleet) RunningLeavingHooks() (names []string) {
	for _, s := range f.allSubscriptions() {
		if name := s.leavingHook(); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// Leaving reports whether the cluster is a member only for the sake of the leaving hooks.
func (f *Fleet) Leaving(name string) bool {
	m := f.Member(name)
	if m == nil {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.leaving != nil
}

// FinishedHooks returns those of LeavingHooks that a source which is being deleted need not wait for.
func (m *Member) FinishedHooks(source types.UID) []string {
	all, _ := m.fleet.LeavingHooks()
	m.mu.Lock()
	defer m.mu.Unlock()
	l := m.leaving
	switch {
	case m.ctx.Err() != nil:
		return nil // The next owner, or the next process, calls the hooks again.
	case l == nil && m.registration.sourceUID() != source:
		return all // Another source has the name, so the cluster stays.
	case l == nil || l.ctx == nil || m.registration.sourceUID() != source:
		return nil
	case l.ctx.Err() != nil:
		return all
	}
	// A subscription that has ended is not among them, since at a signal the loops end before the watcher.
	finished := sets.New[string]()
	for s := range l.finished {
		finished.Insert(s.leavingHook())
	}
	return sets.List(finished.Delete(m.awaitedLocked()...))
}

// awaitedLocked returns the names of the hooks that have not finished.
func (m *Member) awaitedLocked() (names []string) {
	for _, s := range m.fleet.allSubscriptions() {
		if name := s.leavingHook(); name != "" && !m.leaving.finished.Has(s) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// removeAfterHooks reports false if there is no hook to wait for.
func (m *Member) removeAfterHooks() bool {
	hooks, _ := m.fleet.LeavingHooks()
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(hooks) == 0 || m.fleet.Standby() || m.ctx.Err() != nil {
		return false
	}
	m.beginLeavingLocked()
	m.leaving.removed, m.leaving.next = true, nil
	m.leaving.changed.Raise()
	return true
}

func (m *Member) beginLeavingLocked() {
	if m.leaving != nil {
		return
	}
	m.leaving = &leaving{finished: sets.New[subscription](), failures: map[string]error{}, changed: goroutine.NewSignal()}
	if c := m.connection.Load(); c != nil {
		c.stopWork(m.fleet.removalCause())
	}
	m.publishLocked()
	m.fleet.notify(m.name)
	done := m.fleet.beginWork(m.name)
	if !m.fleet.goroutines.Go(func() { defer done(); m.leave() }) {
		done()
	}
}

// leave gives the hooks their time, and takes the member out of the fleet if it was removed.
func (m *Member) leave() {
	defer m.finishRemoval()
	f := m.fleet
	if !m.awaitElected() {
		return
	}
	limited, cancel := context.WithTimeoutCause(m.ctx, f.LeaveTimeout, fmt.Errorf("the LeaveTimeout of %v has passed: %w", f.LeaveTimeout, context.DeadlineExceeded))
	defer cancel()
	ctx, giveUp := context.WithCancelCause(limited)
	defer giveUp(nil)

	m.mu.Lock()
	l := m.leaving
	l.ctx = ctx
	if m.connection.Load() == nil && (m.registration.Err != nil || l.removed && m.health.State == StateDisconnected) {
		giveUp(errNeverConnected)
	}
	m.mu.Unlock()
	f.notify(m.name)

	for timeUp := ctx.Done(); m.ctx.Err() == nil && !m.mayGo(timeUp == nil); {
		select {
		case <-l.changed:
		case <-m.ctx.Done():
		case <-timeUp:
			timeUp = nil
			m.reportUnfinished(context.Cause(ctx))
		}
	}
}

// awaitElected reports false if the member goes first. A standby calls no hook, so it need not keep one whose name has a successor.
func (m *Member) awaitElected() bool {
	m.mu.Lock()
	changed := m.leaving.changed
	m.mu.Unlock()
	for m.fleet.Standby() {
		if m.ctx.Err() != nil || m.mayGo(true) {
			return false
		}
		select {
		case <-m.fleet.Elected():
		case <-changed:
		case <-m.ctx.Done():
		}
	}
	return true
}

func (m *Member) mayGo(timeIsUp bool) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.leaving.removed && (timeIsUp || len(m.awaitedLocked()) == 0)
}

func (m *Member) reportUnfinished(cause error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, hook := range m.awaitedLocked() {
		m.reportFailureLocked(hook, cmp.Or(m.leaving.failures[hook], cause))
	}
	m.fleet.StatusChanged(m.name)
}

func (m *Member) reportFailureLocked(hook string, cause error) {
	if m.ctx.Err() == nil {
		m.eventLocked(corev1.EventTypeWarning, ReasonLeaveFailed, fmt.Sprintf("ClusterLeaving of %s has not succeeded, and what it would clean up stays on the cluster: %.500v", hook, cause))
	}
}

func (m *Member) finishRemoval() {
	f := m.fleet
	f.changing.Lock()
	defer f.changing.Unlock()
	m.mu.Lock()
	removed, next := m.leaving.removed, m.leaving.next
	m.mu.Unlock()
	if removed && m.stop(ErrRemoved) && next != nil {
		f.add(next.ctx, next.registration)
	}
}

// hookContext returns the context for s's hook, or nil if that is not to be called now.
func (m *Member) hookContext(s subscription) context.Context {
	m.mu.Lock()
	defer m.mu.Unlock()
	if l := m.leaving; l != nil && l.ctx != nil && l.ctx.Err() == nil && !l.finished.Has(s) {
		return l.ctx
	}
	return nil
}

// hookReturned reports whether the hook has finished, which it has unless err is to be retried.
func (m *Member) hookReturned(s subscription, err error) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	l := m.leaving
	switch {
	case l.ctx.Err() != nil:
		return true // It is reported as unfinished, with its last error from before the time was up.
	case errors.Is(err, reconcile.TerminalError(nil)):
		m.reportFailureLocked(s.leavingHook(), err)
	case err != nil:
		l.failures[s.leavingHook()] = err
		return false
	}
	l.finished.Insert(s)
	l.changed.Raise()
	m.fleet.StatusChanged(m.name)
	return true
}
