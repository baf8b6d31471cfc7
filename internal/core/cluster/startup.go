package cluster

import (
	"slices"
	"sync"
	"time"
)

// startup follows the clusters that were registered at the start, until each has synced.
type startup struct {
	synced chan struct{}

	mu       sync.Mutex
	deadline time.Time
	awaited  []string
	overdue  bool
}

// MarkSynced records that every cluster which exists has been registered. Call it once.
func (f *Fleet) MarkSynced() {
	s := &f.startup
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.overdue {
		s.deadline, s.awaited = time.Now().Add(f.StartTimeout), f.Registered()
		close(s.synced)
	}
}

// MarkOverdue ends the start without MarkSynced, since a provider has used up StartTimeout. Call it once, and not after MarkSynced.
func (f *Fleet) MarkOverdue() {
	s := &f.startup
	s.mu.Lock()
	defer s.mu.Unlock()
	s.overdue = true
	close(s.synced)
}

// Overdue reports whether MarkOverdue was called.
func (f *Fleet) Overdue() bool {
	s := &f.startup
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.overdue
}

// Synced is closed by MarkSynced or MarkOverdue. Only Incomplete tells whether a name that is not registered may yet come.
func (f *Fleet) Synced() <-chan struct{} { return f.startup.synced }

// Starting returns the clusters from before MarkSynced that have not synced yet, and none once StartTimeout has passed.
func (f *Fleet) Starting() []string {
	s := &f.startup
	s.mu.Lock()
	defer s.mu.Unlock()
	if !time.Now().Before(s.deadline) {
		s.awaited = nil
	}
	s.awaited = slices.DeleteFunc(s.awaited, f.started)
	return slices.Clone(s.awaited)
}

// started reports whether waiting for the cluster would gain nothing.
func (f *Fleet) started(name string) bool {
	m := f.Member(name)
	if m == nil {
		return f.Sharding == nil || !f.Sharding.Wants(name)
	}
	connected := m.Connection() != nil
	status := m.Status()
	return m.ctx.Err() != nil || status.State == StateInvalid || status.State == StateLeaving || connected && len(status.Pending) == 0
}
