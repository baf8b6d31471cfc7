package input

import (
	"maps"

	"github.com/skein/skein/internal/core/cluster"
)

// registration is what a snapshot has of a cluster's status.
type registration struct {
	labels  map[string]string
	leaving bool
}

// readStatus brings a cluster's registration up to date.
func (s *store) readStatus(fleet *cluster.Fleet, name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.readStatusLocked(fleet, name)
}

func (s *store) readStatusLocked(fleet *cluster.Fleet, name string) {
	old, known := s.registrations[name]
	status, absent := fleet.Status(name)
	now := registration{labels: status.Labels, leaving: status.State == cluster.StateLeaving}
	switch {
	case absent != nil && known && s.clusters[name] == nil: // A removed cluster keeps its labels for as long as its objects.
		delete(s.ownRegistrations(), name)
	case absent == nil && (!known || now.leaving != old.leaving || !maps.Equal(now.labels, old.labels)):
		s.ownRegistrations()[name] = now
	}
}

// ownRegistrations returns the registrations as a map that no snapshot has.
func (s *store) ownRegistrations() map[string]registration {
	if s.shared {
		s.registrations, s.shared = maps.Clone(s.registrations), false
	}
	return s.registrations
}
