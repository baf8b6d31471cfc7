package engine

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/utils/ptr"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/kinds"
)

// The reasons of the evictions that no failure and no taint has caused.
const (
	evictedByMove    = "a change of its placement"
	evictedByLeaving = "the cluster's having left the fleet"
)

// IsFailover reports whether a failure or a taint has caused an eviction, which may be nil.
func IsFailover(eviction *placement.Eviction) bool {
	return eviction != nil && eviction.Reason != evictedByMove && eviction.Reason != evictedByLeaving
}

// copies are entries of a Placement's clusters, by name.
type copies map[string]*placement.Copy

func (all copies) sorted() []*placement.Copy {
	list := make([]*placement.Copy, 0, len(all))
	for _, name := range slices.Sorted(maps.Keys(all)) {
		list = append(list, all[name])
	}
	return list
}

// holders returns the placed copies. Changes to them reach the decision only through adopt.
func (d *decider) holders() copies {
	placed := copies{}
	for name, c := range d.copies {
		if c.Role == placement.RolePlaced {
			placed[name] = new(*c)
		}
	}
	return placed
}

// holdersAndLeavers returns the placed copies, and those on clusters that have left whose work has not been given to another.
func (d *decider) holdersAndLeavers() []*placement.Copy {
	return slices.DeleteFunc(d.copies.sorted(), func(c *placement.Copy) bool {
		return c.Role != placement.RolePlaced && c.FormerRole != placement.RolePlaced
	})
}

func (d *decider) holds(cluster string) bool {
	c := d.copies[cluster]
	return c != nil && c.Role == placement.RolePlaced
}

// newcomers names those of next that are not placed yet.
func (d *decider) newcomers(next copies) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(next)), d.holds)
}

// errUnread holds a move back until a copy has been read, as it has not just after a start.
var errUnread = errors.New("has yet to be read")

func unread(cluster string) error {
	return fmt.Errorf("it moves when it is known what its copy on %s is doing, which %w", cluster, errUnread)
}

// propose turns the chosen shares into the copies that are to be placed, or says why the present ones must stay.
func (d *decider) propose(a *attempt) (next copies, reason string, err error) {
	next = make(copies, len(a.shares))
	for _, share := range a.shares {
		c := &placement.Copy{Name: share.Cluster, Role: placement.RolePlaced}
		if d.holds(c.Name) {
			*c = *d.copies[c.Name]
		}
		if c.Replicas = a.replicas; a.demand.Replicas != nil {
			c.Replicas = &share.Replicas
		}
		next[c.Name] = c
	}
	switch {
	case d.runsOnce:
		err = d.runEachPartOnce(next, a)
	case d.autoscaled:
		err = d.handOverReplicas(next, a)
	case !a.fresh && len(d.copies) > 0 && kinds.LosesDataWhenScaledDown(d.template.Unstructured):
		err = d.keepShares(next, a)
	}
	switch {
	case errors.Is(err, errUnread):
		return nil, ReasonUnread, err
	case err != nil:
		return nil, ReasonUnschedulable, err
	}
	if reason, err := d.keptOnHub(); err != nil && len(d.newcomers(next)) > 0 {
		return nil, reason, err
	}
	return next, "", nil
}

// keepShares refuses to take replicas from a holder unless the template has fewer.
func (d *decider) keepShares(next copies, a *attempt) error {
	if ptr.Deref(a.replicas, 0) < ptr.Deref(d.previous.Basis.Replicas, 0) {
		return nil
	}
	for _, c := range next.sorted() {
		if d.holds(c.Name) && wantedReplicas(c) < wantedReplicas(d.copies[c.Name]) {
			return fmt.Errorf("with fewer replicas on %s, its whenScaled: Delete would delete claims there; to do that, give the annotation %s a new value", c.Name, placement.RescheduleAnnotation)
		}
	}
	return nil
}

func (d *decider) gains(c *placement.Copy) bool {
	return !d.holds(c.Name) || wantedReplicas(c) > wantedReplicas(d.copies[c.Name])
}

// evictDropped lets the holders that next lacks stay until their replacements are healthy. With nothing to wait for, they go at once.
func (d *decider) evictDropped(next copies, a *attempt) {
	if len(d.copies) == 0 {
		return
	}
	grows, othersHealthy := false, false
	for name, c := range next {
		grows = grows || d.gains(c)
		othersHealthy = othersHealthy || ptr.Deref(d.observed(name).Healthy, false)
	}
	for name, c := range d.copies {
		if c.Role != placement.RolePlaced || next[name] != nil {
			continue
		}
		eviction := a.evictions[name]
		if eviction == nil && (grows || d.runsOnce || !othersHealthy && ptr.Deref(d.observed(name).Healthy, false)) {
			eviction = d.eviction(evictedByMove, d.clusterPurgeMode(), clusterGrace)
		}
		if eviction == nil {
			continue
		}
		// Work that runs once must stop in one place before it starts in another.
		if d.runsOnce && eviction.PurgeMode == string(policy.PurgeGracefully) && d.Cluster(name).Ready() {
			eviction.PurgeMode, eviction.Deadline = string(policy.PurgeDirectly), nil
		}
		c.Role, c.Eviction, c.UnhealthySince, c.RaiseTo, c.TakesOver = placement.RoleEvicted, eviction, nil, nil, false
		d.setSuccessor(c, a.successors[name])
	}
}

// adopt makes next the placement.
func (d *decider) adopt(next copies) {
	for name, c := range d.copies {
		if c.Role == placement.RolePlaced && next[name] == nil {
			*c = placement.Copy{Name: name, Role: placement.RoleRemoving}
		}
	}
	awaited := d.awaitsOthers()
	for name, c := range next {
		had := d.copies[name]
		c.TakesOver = c.TakesOver || awaited && d.gains(c)
		d.moved = d.moved || !d.holds(name) || !ptr.Equal(had.Replicas, c.Replicas) || !ptr.Equal(had.RaiseTo, c.RaiseTo)
		d.copies[name] = c
	}
}

// awaitsOthers reports whether a copy has been evicted, or would be if its cluster returned.
func (d *decider) awaitsOthers() bool {
	for _, c := range d.copies {
		if c.Role == placement.RoleEvicted || c.FormerRole == placement.RoleEvicted || c.FormerRole == placement.RolePlaced {
			return true
		}
	}
	return false
}

// keepWhatAMoveMustNotTake holds back, while the template exists, the removal of data and of what serves a workload that is still there.
func (d *decider) keepWhatAMoveMustNotTake() {
	if d.template == nil || d.Status.Basis.Preserve {
		return
	}
	for name, c := range d.copies {
		switch {
		case c.LeftAt != nil || c.Preserve || c.Role != placement.RoleRemoving && c.Role != placement.RoleEvicted:
		case kinds.HoldsData(d.template.Unstructured) || d.observed(name).HoldsData:
			c.Role = placement.RoleRetained
		case c.Role == placement.RoleRemoving && d.servesAWorkload(name):
			if c.Role = placement.RoleEvicted; c.Eviction == nil {
				c.Eviction = &placement.Eviction{Reason: evictedByMove, PurgeMode: string(policy.PurgeGracefully)}
			}
		}
	}
}

// servesAWorkload reports whether the template is no workload, and its policy has one on the cluster.
// When another policy takes both over, the workload may still be counted under the last.
func (d *decider) servesAWorkload(cluster string) bool {
	return !runsPods(d.id, d.Status) && (d.workloads.on(d.id, d.Status, cluster) || d.workloads.on(d.id, d.previous, cluster))
}
