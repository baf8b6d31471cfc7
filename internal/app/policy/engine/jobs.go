package engine

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/app/policy/schedule"
)

// noteFinished records the copies of a Job or a Pod that have ended. A move is undone if its old copy has ended, or can no longer be stopped.
func (d *decider) noteFinished() {
	ofTemplate := ""
	if kinds.StatusWriter(d.template.Unstructured, FieldManager) == "" {
		ofTemplate = kinds.Finished(d.template.Unstructured)
	}
	own := func(c *placement.Copy) Observation {
		seen, former := d.observed(c.Name), d.Status.Basis.FormerUID
		if c.LeftAt != nil || seen.Template != d.template.GetUID() && (former == "" || seen.Template != former) {
			return Observation{} // The copy was made from an earlier template with the same name.
		}
		return seen
	}
	for _, c := range d.placedOrDeparted() {
		c.Started, c.Finished = c.Started || own(c).Exists, cmp.Or(c.Finished, own(c).Finished, ofTemplate)
		if c.Finished == kinds.OutcomeUnknown && d.asksForReschedule() {
			c.Started, c.Finished = false, ""
		}
	}
	for _, c := range d.copies.sorted() {
		switch {
		case c.Eviction == nil || c.Finished != "" || c.LeftAt != nil:
		case own(c).Finished == kinds.Complete || own(c).Finished == kinds.Failed:
			c.Finished = own(c).Finished
			d.undoMove(c)
		case d.Cluster(c.Name) == nil && c.Eviction.PurgeMode == string(policy.PurgeDirectly) && !d.observed(c.Name).Gone:
			d.undoMove(c)
		}
	}
	parts := d.placedOrDeparted()
	d.ended = ofTemplate != "" || slices.ContainsFunc(parts, func(c *placement.Copy) bool { return c.Finished == kinds.Failed }) ||
		len(parts) > 0 && !slices.ContainsFunc(parts, func(c *placement.Copy) bool { return c.Finished == "" })
}

// setSuccessor records which cluster takes over an evicted copy's work. Copies that it had itself taken over from get the same successor.
func (d *decider) setSuccessor(evicted *placement.Copy, successor string) {
	if !d.runsOnce {
		return
	}
	for _, c := range d.copies {
		if c == evicted || c.Eviction != nil && c.Eviction.Successor == evicted.Name {
			c.Eviction = new(*c.Eviction) // The previous decision still refers to the old value.
			c.Eviction.Successor = successor
		}
	}
}

func (d *decider) undoMove(c *placement.Copy) {
	successor := d.copies[c.Eviction.Successor]
	if c.Role, c.Eviction = placement.RolePlaced, nil; successor != nil && successor.Finished != "" {
		c.Role = placement.RoleRetained
	} else if successor != nil {
		*successor = placement.Copy{Name: successor.Name, Role: placement.RoleRemoving, LeftAt: successor.LeftAt}
	}
}

// shareCompletions apportions a Job's completions among its copies, by their replicas.
func (d *decider) shareCompletions(parts []*placement.Copy) {
	count, has := kinds.Completions(d.template.Unstructured)
	if !has || len(parts) < 2 {
		return
	}
	weights := map[string]int64{}
	for _, c := range parts {
		weights[c.Name] = max(int64(ptr.Deref(c.Replicas, 0)), 1)
	}
	shares := schedule.Apportion(int64(count), weights, d.template.GetUID())
	for _, c := range parts {
		c.Completions = new(int32(shares[c.Name]))
	}
}

// runEachPartOnce changes next so that no work of a Job or a Pod is repeated or lost. A finished copy stays where it is. An unfinished one may
// move as a whole, to a cluster that has no copy.
func (d *decider) runEachPartOnce(next copies, a *attempt) error {
	parts := d.placedOrDeparted()
	if len(parts) == 0 {
		if d.Divided {
			d.shareCompletions(next.sorted())
		}
		return nil
	}
	_, counted := kinds.Completions(d.template.Unstructured)
	split := parts[0].Completions != nil
	// closed is whether an additional copy would repeat work that another copy has, or has had.
	closed, free := split || counted && d.Divided, d.newClusters(next)
	var absent *placement.Copy
	for _, c := range parts {
		switch {
		case c.Finished != "":
			if closed = true; c.LeftAt == nil {
				next[c.Name] = new(*c)
			}
		case next[c.Name] != nil:
		case c.LeftAt != nil && !a.fresh:
			closed, absent = true, c
		default:
			var err error
			if free, err = d.movePart(c, next, free, a); err != nil {
				return err
			}
		}
	}
	if absent != nil && (split || len(free) > 0) {
		d.unmet = &Rejection{ReasonUnschedulable, fmt.Sprintf("%s has left the fleet with a copy that may have run, so no other cluster takes it over; "+
			"to run it elsewhere, give the annotation %s a new value", absent.Name, placement.RescheduleAnnotation)}
	}
	if closed {
		for _, name := range free {
			delete(next, name)
		}
		d.shareParallelism(next, ptr.Deref(a.demand.Replicas, 0))
	}
	return nil
}

// movePart gives the work of a copy that is no longer chosen to one of the free clusters, and returns the others.
func (d *decider) movePart(c *placement.Copy, next copies, free []string, a *attempt) ([]string, error) {
	// A failover from a cluster that is down cannot wait to see how far the copy has come.
	if c.LeftAt == nil && (a.evictions[c.Name] == nil || d.Cluster(c.Name).outageLimit(d.spec.Placement.ClusterTolerations, d.failover().Cluster != nil) == forever) {
		switch seen := d.observed(c.Name); {
		case !seen.Known || !d.Cluster(c.Name).Ready():
			return nil, unread(c.Name)
		case seen.Exists && d.spec.PreserveResourcesOnDeletion && len(free) > 0:
			return nil, fmt.Errorf("its copy on %s would be preserved and go on running, so it stays there until it ends", c.Name)
		}
	}
	// A cluster that still has an earlier copy could not be given other completions.
	n := slices.IndexFunc(free, func(name string) bool {
		return c.Completions == nil || d.copies[name] == nil || d.copies[name].Role == placement.RoleAvoided
	})
	switch {
	case n >= 0:
		next[free[n]].Completions, a.successors[c.Name] = c.Completions, free[n]
		return slices.Delete(free, n, n+1), nil
	case c.Completions != nil:
		return nil, fmt.Errorf("its %d completions on %s can only move to a chosen cluster that has none, so they stay there", *c.Completions, c.Name)
	default:
		return free, nil
	}
}

// shareParallelism divides the replicas among a fixed set of copies. Each gets at least one, so that it can make progress.
func (d *decider) shareParallelism(parts copies, replicas int32) {
	if !d.Divided {
		return
	}
	weights := map[string]int64{}
	for name, c := range parts {
		weights[name] = max(int64(ptr.Deref(c.Completions, 0)), 1)
	}
	for name, share := range schedule.Apportion(int64(replicas), weights, d.template.GetUID()) {
		if c := parts[name]; c.Finished == "" {
			c.Replicas = new(max(int32(share), min(replicas, 1)))
		}
	}
}
