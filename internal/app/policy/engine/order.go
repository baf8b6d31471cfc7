package engine

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/utils/ptr"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
)

// Action is what is done to a copy.
type Action int

// The actions.
const (
	// Hold leaves it as it is, or absent.
	Hold Action = iota
	Apply
	Delete
	// Release takes skein's marks off it, and leaves it.
	Release
)

// Order is what is to be done on one cluster.
type Order struct {
	Cluster  *Cluster
	Role     placement.Role
	Replicas *int32
	Action   Action
	// State and Message say why a copy is held.
	State   placement.State
	Message string
}

func (o *Order) hold(state placement.State, message string) {
	o.Action, o.State, o.Message = Hold, state, message
}

// record turns the copies into the status and the orders, and enters them in the world.
func (d *decider) record() {
	var labels []string
	purging := d.purging()
	for _, name := range slices.Sorted(maps.Keys(d.copies)) {
		c := d.copies[name]
		if cluster := d.Cluster(name); cluster != nil && !cluster.blank {
			c.Record = ""
			if !cluster.bare() && (c.Role == placement.RolePlaced || c.Role == placement.RoleDependency) {
				c.Record = cluster.record
			}
		}
		d.Status.Clusters = append(d.Status.Clusters, *c)
		if c.LeftAt != nil || c.Role == placement.RoleAvoided {
			continue
		}
		d.Orders = append(d.Orders, d.order(c, purging))
		switch {
		case c.Role == placement.RolePlaced && c.Replicas != nil:
			labels = append(labels, fmt.Sprint(name, ":", *c.Replicas))
		case c.Role == placement.RolePlaced || c.Role == placement.RoleDependency:
			labels = append(labels, name)
		}
	}
	d.Status.Summary = Abridge(labels, len(labels), 4)

	d.reserve()
	// Once the template is gone, a cluster that has left must not keep its Placement.
	tracked := d.template != nil && (d.Status.Policy != nil || d.spec != nil || len(d.copies) > 0)
	if !tracked && len(d.Orders) == 0 && len(d.Status.Notes) == 0 {
		d.Status = nil
	}
	d.Restore(d.id, d.Status)
}

// purging names a cluster whose evicted copy must be gone before a new one is made.
func (d *decider) purging() (cluster string) {
	for name, c := range d.copies {
		if c.LeftAt == nil && c.Eviction != nil && c.Eviction.PurgeMode == string(policy.PurgeDirectly) {
			cluster = max(cluster, name)
		}
	}
	return cluster
}

func (d *decider) order(c *placement.Copy, purging string) Order {
	o := Order{Cluster: d.Cluster(c.Name), Role: c.Role, Replicas: c.Replicas, Action: Apply}
	need := d.needs[c.Name]
	switch {
	case c.Role == placement.RoleRemoving && !o.Cluster.Ready():
		o.hold(placement.StateWaiting, "it is removed when the cluster is ready")
	case c.Role == placement.RoleRemoving && (d.Status.Basis.Preserve || c.Preserve):
		o.Action = Release
	case c.Role == placement.RoleRemoving:
		o.Action = Delete
	case c.Role == placement.RoleEvicted:
		o.hold(placement.StateHeld, "it is evicted for "+ptr.Deref(c.Eviction, placement.Eviction{}).Reason)
	case o.Cluster.blank:
		o.hold(placement.StateWaiting, "the cluster's KubernetesCluster is missing, or has been made anew and has no label yet") // So its overrides are not known.
	case c.Role == placement.RoleDependency && need == kept:
		o.hold(placement.StateHeld, "it stays as it is, for the copy that refers to it")
	case c.Role == placement.RoleDependency && need == paused:
		o.hold(placement.StateSuspended, "what refers to it is suspended")
	case d.spec != nil && suspended(d.spec.PropagationSpec, c.Name):
		o.hold(placement.StateSuspended, "the policy suspends it")
	case d.frozen != "" && (need != wanted || d.spec != nil):
		o.hold(placement.StateHeld, d.frozen)
	case purging != "" && !d.observed(c.Name).Exists:
		o.hold(placement.StateWaiting, fmt.Sprintf("it is made when the evicted copy on %s is gone", purging))
	}
	return o
}

// reserve counts new replicas against their clusters' capacity, which does not show them yet.
func (d *decider) reserve() {
	change := map[string]int64{}
	for sign, status := range map[int64]*placement.PlacementStatus{-1: d.previous, 1: d.Status} {
		for _, c := range status.Clusters {
			if c.Role == placement.RolePlaced {
				change[c.Name] += sign * int64(ptr.Deref(c.Replicas, 0))
			}
		}
	}
	each := perReplica(d.Status.Basis.Request)
	for name, replicas := range change {
		if cluster := d.Cluster(name); cluster != nil && cluster.free != nil {
			// What does not fit will not run, and takes nothing from others.
			d.ledger.reserve(name, d.id, each, min(replicas, cluster.free.fit(each, d.ledger.taken(name))), d.now)
		}
	}
}
