package cluster

import (
	"errors"

	"k8s.io/apimachinery/pkg/labels"
)

// ErrDeselected is exported and explained by package multicluster.
var ErrDeselected = errors.New("the cluster's labels no longer match the ClusterSelector")

var errSelected = errors.New("the cluster's labels now match the ClusterSelector")

// matches reports whether the selector, if there is one, matches the member's present labels.
func (s *Subscription[T]) matches(m *Member) bool {
	if s.Selector == nil {
		return true
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return s.Selector.Matches(labels.Set(m.registration.Labels))
}

// followLabels ends the cluster's run if the selector's answer has changed. The queue cannot do that, since a start may be blocking it.
func (s *Subscription[T]) followLabels(m *Member) {
	st := s.state(m.name)
	if s.Selector == nil || st == nil {
		return
	}
	switch run := st.run.Load(); {
	case run == nil || run.Deselected != s.matches(m):
	case run.Deselected:
		run.cancel(errSelected)
	default:
		run.cancel(ErrDeselected)
	}
}

// labelsChanged must not be called under the member's lock.
func (f *Fleet) labelsChanged(m *Member) {
	for _, s := range f.allSubscriptions() {
		s.followLabels(m)
	}
	f.notify(m.name)
}
