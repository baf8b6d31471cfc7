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

func (all copies) clone() copies {
	cloned := make(copies, len(all))
	for name, c := range all {
		cloned[name] = c.DeepCopy()
	}
	return cloned
}

// placedCopies returns copies of the placed entries. Changes to them take effect only through setPlacement.
func (d *decider) placedCopies() copies {
	placed := copies{}
	for name, c := range d.copies {
		if c.Role == placement.RolePlaced {
			placed[name] = new(*c)
		}
	}
	return placed
}

// placedOrDeparted returns the placed copies, and those on clusters that have left the fleet whose work no other cluster has taken over.
func (d *decider) placedOrDeparted() []*placement.Copy {
	return slices.DeleteFunc(d.copies.sorted(), func(c *placement.Copy) bool {
		return c.Role != placement.RolePlaced && c.FormerRole != placement.RolePlaced
	})
}

func (d *decider) isPlacedOn(cluster string) bool {
	c := d.copies[cluster]
	return c != nil && c.Role == placement.RolePlaced
}

// newClusters returns the clusters in next that have no placed copy yet.
func (d *decider) newClusters(next copies) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(next)), d.isPlacedOn)
}

// errUnread delays a move until the copy's state has been read from its cluster, as is needed just after a start.
var errUnread = errors.New("has yet to be read")

func unread(cluster string) error {
	return fmt.Errorf("it moves when it is known what its copy on %s is doing, which %w", cluster, errUnread)
}

// propose turns the chosen shares into the copies that are to be placed, or says why the present ones must stay.
func (d *decider) propose(a *attempt) (next copies, reason string, err error) {
	next = make(copies, len(a.shares))
	for _, share := range a.shares {
		c := &placement.Copy{Name: share.Cluster, Role: placement.RolePlaced}
		if d.isPlacedOn(c.Name) {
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
		return nil, ReasonChecking, err
	case err != nil:
		return nil, ReasonUnschedulable, err
	}
	if reason, err := d.keptOnHub(); err != nil && len(d.newClusters(next)) > 0 {
		return nil, reason, err
	}
	return next, "", nil
}

// keepShares refuses to lower a cluster's replicas, which would delete volumes, unless the template itself was scaled down.
func (d *decider) keepShares(next copies, a *attempt) error {
	if ptr.Deref(a.replicas, 0) < ptr.Deref(d.previous.Basis.Replicas, 0) {
		return nil
	}
	for _, c := range next.sorted() {
		if d.isPlacedOn(c.Name) && wantedReplicas(c) < wantedReplicas(d.copies[c.Name]) {
			return fmt.Errorf("with fewer replicas on %s, its whenScaled: Delete would delete claims there; to do that, give the annotation %s a new value", c.Name, placement.RescheduleAnnotation)
		}
	}
	return nil
}

func (d *decider) gains(c *placement.Copy) bool {
	return !d.isPlacedOn(c.Name) || wantedReplicas(c) > wantedReplicas(d.copies[c.Name])
}

// evictDropped evicts the placed copies that are not in next, so that they stay until their replacements are healthy. If there is no
// replacement to wait for, they are removed at once.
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

// setPlacement makes next the placed copies, and removes the others.
func (d *decider) setPlacement(next copies) {
	for name, c := range d.copies {
		if c.Role == placement.RolePlaced && next[name] == nil {
			*c = placement.Copy{Name: name, Role: placement.RoleRemoving}
		}
	}
	awaited := d.awaitsOthers()
	for name, c := range next {
		had := d.copies[name]
		c.TakesOver = c.TakesOver || awaited && d.gains(c)
		d.moved = d.moved || !d.isPlacedOn(name) || !ptr.Equal(had.Replicas, c.Replicas) || !ptr.Equal(had.RaiseTo, c.RaiseTo)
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

// retainOnMove stops a move from removing a copy that holds data, or one that a workload on the same cluster still needs. It does not apply
// once the template is deleted.
func (d *decider) retainOnMove() {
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

// servesAWorkload reports whether the template is not a workload itself, and its policy has a workload on the cluster. The previous policy is
// checked too, since after a takeover the workload may still be counted under that.
func (d *decider) servesAWorkload(cluster string) bool {
	return !runsPods(d.id, d.Status) && (d.workloads.on(d.id, d.Status, cluster) || d.workloads.on(d.id, d.previous, cluster))
}
