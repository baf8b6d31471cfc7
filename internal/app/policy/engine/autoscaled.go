package engine

import (
	"k8s.io/utils/ptr"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/app/policy/schedule"
)

// wantedReplicas returns the replicas that a copy has, or is being raised to.
func wantedReplicas(c *placement.Copy) int64 {
	return int64(max(ptr.Deref(c.Replicas, 0), ptr.Deref(c.RaiseTo, 0)))
}

// followAutoscalers records the actual replicas of the copies that a member's autoscaler scales.
func (d *decider) followAutoscalers() {
	// The retain-replicas label may come from an override, in which case only the copies have it.
	d.autoscaled = kinds.RetainedReplicas(d.template.Unstructured) != nil
	for name, c := range d.copies {
		seen := d.observed(name)
		actual := seen.Replicas
		if seen.Current && actual == nil {
			c.RaiseTo = nil // The retain-replicas label has been removed.
		}
		if actual == nil || c.Role != placement.RolePlaced && c.Role != placement.RoleEvicted {
			continue
		}
		before := wantedReplicas(c)
		if d.autoscaled, c.Replicas = true, actual; c.Role == placement.RolePlaced {
			d.grown += wantedReplicas(c) - before
		}
	}
}

// handOverReplicas changes next so that each remaining copy keeps its replicas, and those of the dropped copies are divided among them.
func (d *decider) handOverReplicas(next copies, a *attempt) error {
	var dropped int64
	replaced, unreadCluster := d.Divided || len(d.newClusters(next)) > 0, ""
	for _, c := range d.placedOrDeparted() {
		if c.LeftAt == nil && d.Cluster(c.Name).Ready() && !d.observed(c.Name).Known {
			unreadCluster = c.Name
		}
		if next[c.Name] == nil && (replaced || a.evictions[c.Name] != nil) {
			dropped += wantedReplicas(c)
		}
	}
	if dropped > 0 && unreadCluster != "" {
		return unread(unreadCluster)
	}
	weights := map[string]int64{}
	for name, c := range next {
		weights[name] = max(int64(ptr.Deref(c.Replicas, 0)), 1)
	}
	more := schedule.Apportion(dropped, weights, d.template.GetUID())
	for name, c := range next {
		var has int64
		if d.isPlacedOn(name) {
			c.Replicas = d.copies[name].Replicas
			has = wantedReplicas(c)
		}
		if more[name] > 0 {
			c.RaiseTo = new(int32(min(max(has+more[name], wantedReplicas(c)), schedule.MaxReplicas)))
		}
	}
	return nil
}

// replicasTaken reports whether the placed copies together have reached the replicas that they were raised to.
func replicasTaken(placedCopies copies) bool {
	var missing int64
	for _, c := range placedCopies {
		if c.RaiseTo != nil {
			missing += int64(*c.RaiseTo) - int64(ptr.Deref(c.Replicas, 0))
		}
	}
	return missing <= 0
}

// endHandOver returns control of the replicas to the members, once they have been raised and no evicted copy waits for them.
func (d *decider) endHandOver() {
	for _, c := range d.copies {
		if c.Role == placement.RoleEvicted {
			return
		}
	}
	for _, last := range d.previous.Clusters {
		if c := d.copies[last.Name]; last.RaiseTo != nil && c != nil && ptr.Equal(c.RaiseTo, last.RaiseTo) && d.observed(c.Name).Current {
			c.RaiseTo = nil
		}
	}
}
