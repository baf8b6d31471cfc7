package plan

import (
	"slices"
	"strings"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
)

// stored is a Placement on the hub.
type stored struct {
	*placement.PlacementStatus
	// sent has the copies as the hub renders them now, by cluster.
	sent map[string]*engine.Copy
}

// copyOn returns nil if the template has no copy on the cluster, and is to get none. s may be nil.
func (s *stored) copyOn(cluster string) *placement.Copy {
	if s == nil {
		return nil
	}
	n, found := slices.BinarySearchFunc(s.Clusters, cluster, func(c placement.Copy, name string) int { return strings.Compare(c.Name, name) })
	if !found || s.Clusters[n].Role == placement.RoleAvoided {
		return nil
	}
	return &s.Clusters[n]
}

// exists reports whether a copy, which may be nil, has been made. One whose health is known has been seen.
func exists(c *placement.Copy) bool {
	return c != nil && (c.Healthy != nil || c.Role != placement.RolePlaced && c.Role != placement.RoleDependency ||
		c.State == "" || c.State == placement.StateApplied || c.State == placement.StateUnreachable)
}

// observe stands in for the members, which a plan does not contact. It takes each copy to be as its Placement says.
func (in *input) observe(id engine.ID, cluster string) engine.Observation {
	s := in.stored[id]
	c := s.copyOn(cluster)
	if !exists(c) {
		return engine.Observation{Known: true}
	}
	seen := engine.Observation{Known: c.State != placement.StateUnreachable, Exists: true, Healthy: c.Healthy, HoldsData: c.Role == placement.RoleRetained}
	if c.CountsAsHealthy {
		seen.Healthy = new(true)
	}
	if sent := s.sent[cluster]; sent != nil && sent.Object != nil {
		if seen.HoldsData = kinds.HoldsData(sent.Object); kinds.RetainedReplicas(sent.Object) != nil {
			seen.Replicas = c.Replicas
		}
	}
	return seen
}
