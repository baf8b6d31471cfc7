package cache

import (
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file is how an informer that ran on a standby comes to give only what one that started on the leader would.

// takeover is an informer's progress since a standby became the leader.
type takeover struct {
	// outdated has the time of the takeover, for each namespace that has had neither an open watch nor a new list since.
	outdated map[*pendingWrites]tick
	synced   bool
}

// TakeOver calls Informer.TakeOver for each informer.
func (c *Cache) TakeOver() {
	for _, informer := range c.running() {
		informer.TakeOver()
	}
}

// TakeOver says that a standby now leads. Its objects may be older than what the last leader acted on, so reads and
// event handlers get those of a namespace only once it has an open watch, or a list that began after this. Later calls do nothing.
func (i *Informer) TakeOver() {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.Health().TakenOver {
		return
	}
	t := &takeover{outdated: map[*pendingWrites]tick{}}
	for _, s := range i.namespaces {
		if p := s.pending; !s.live {
			p.mu.Lock()
			t.outdated[p] = p.tick()
			p.mu.Unlock()
			p.wake.Raise()
			if apierrors.IsTooManyRequests(s.err) { // The reflector would go on asking for a watch, and never list.
				p.relist.Raise()
			}
		}
	}
	i.publishWith(t)
}

// isOutdated needs the informer's lock. With a nil t, it answers for a takeover at this moment.
func (t *takeover) isOutdated(s *namespaceStore) bool {
	if t == nil {
		return !s.live
	}
	p := s.pending
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.live || p.listed > t.outdated[p] {
		delete(t.outdated, p)
	}
	return t.outdated[p] != 0
}

// setCold works out the result of Cold. After a takeover, it also has reads wait for the outdated namespaces.
func (s *status) setCold() {
	cold, waiting := s.Health, false
	cold.Unlisted = nil
	for n := range s.namespaces {
		if each := &s.namespaces[n]; s.takeover.isOutdated(each) {
			cold.Unlisted, cold.Listing = append(cold.Unlisted, each.name), cold.Listing || each.err == nil
			waiting = waiting || !apierrors.IsForbidden(each.err)
			each.listed = each.listed && !s.TakenOver
		}
	}
	if len(cold.Unlisted) == 0 {
		return
	}
	cold.Synced, cold.outdated = s.Synced && !waiting && len(cold.Unlisted) < len(s.namespaces), cold.Unlisted
	if t := s.takeover; t != nil {
		t.synced = t.synced || cold.Synced
		cold.Synced = t.synced
	}
	if !cold.Synced {
		cold.Unlisted, cold.outdated = nil, []string{metav1.NamespaceAll}
	}
	s.cold = &cold
}

// Cold returns the health of an informer that had started at the takeover, to which a namespace with outdated objects is unlisted.
// Before a takeover it returns h or, for a standby, what a takeover at this moment would give.
func (h Health) Cold(standby bool) Health {
	if h.cold != nil && (standby || h.TakenOver) {
		return *h.cold
	}
	if standby && !h.Synced {
		h.outdated = []string{metav1.NamespaceAll} // It has yet to publish that no namespace has a watch.
	}
	return h
}
