package engine

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/utils/ptr"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/kinds"
)

// Action is what is done to a copy.
type Action int

// The actions.
const (
	// Hold leaves it as it is, or absent.
	Hold Action = iota
	Apply
	Delete
	// Release removes skein's labels and annotations from the copy, and leaves it on the cluster.
	Release
	// Retain labels it as retained, and leaves it.
	Retain
)

// Preconditions are checked against the member's copy at the time of the write, since it may have changed since it was last seen.
type Preconditions struct {
	// KeepData and KeepFinished stop the Delete of a move from removing a copy that holds data, or has finished.
	KeepData, KeepFinished bool
	// Started keeps an Apply from making a Job or a Pod again.
	Started bool
}

// Work is what is to be done on one cluster.
type Work struct {
	Cluster *Cluster
	Role    placement.Role
	// These come from the cluster's placement.Copy.
	Replicas, RaiseTo, Completions *int32
	Action                         Action
	Preconditions
	// State and Message say why a copy is held.
	State   placement.State
	Message string
}

func (o *Work) hold(state placement.State, message string) {
	o.Action, o.State, o.Message = Hold, state, message
}

// record turns the copies into the status and the Works, and stores the decision in the State.
func (d *decider) record() {
	var labels []string
	purging, awaited := d.purging(), d.awaitsOthers()
	for _, name := range slices.Sorted(maps.Keys(d.copies)) {
		c := d.copies[name]
		c.TakesOver = c.TakesOver && awaited
		if cluster := d.Cluster(name); cluster != nil && !cluster.placeholder && !d.Status.Basis.Restored {
			c.Record = ""
			if !cluster.hasOnlyName() && (c.Role == placement.RolePlaced || c.Role == placement.RoleDependency) {
				c.Record = cluster.record
			}
		}
		d.Status.Clusters = append(d.Status.Clusters, *c)
		if d.Cluster(name) == nil || c.LeftAt != nil || c.Role == placement.RoleAvoided {
			continue
		}
		d.Works = append(d.Works, d.order(c, purging))
		switch {
		case c.Role == placement.RolePlaced && c.Replicas != nil:
			labels = append(labels, fmt.Sprint(name, ":", *c.Replicas))
		case c.Role == placement.RolePlaced || c.Role == placement.RoleDependency:
			labels = append(labels, name)
		}
	}
	d.Status.Summary = TruncateList(labels, len(labels), 4)

	d.reserve()
	claimed := d.template != nil && (d.Status.Policy != nil || d.spec != nil)
	if !claimed && len(d.copies) == 0 && len(d.Status.Notes) == 0 {
		d.Status = nil
	}
	d.SetDecision(d.id, d.Status)
	d.LastWorkloadRemoved = d.workloads.lastWorkloadRemoved(d.id, d.previous)
}

// purging names a cluster whose evicted copy must be gone before a new one is made.
func (d *decider) purging() (cluster string) {
	for name, c := range d.copies {
		// A copy that stays only for its data, or for another workload, does not run alongside its successor.
		inTheWay := c.LeftAt == nil && (c.Role == placement.RoleRemoving || runsPods(d.id, d.Status))
		if inTheWay && c.Eviction != nil && c.Eviction.PurgeMode == string(policy.PurgeDirectly) {
			cluster = max(cluster, name)
		}
	}
	return cluster
}

func (d *decider) orderFor(c *placement.Copy) Work {
	return Work{Cluster: d.Cluster(c.Name), Role: c.Role, Replicas: c.Replicas, RaiseTo: c.RaiseTo, Completions: c.Completions, Action: Apply, Preconditions: Preconditions{Started: c.Started}}
}

func (d *decider) order(c *placement.Copy, purging string) Work {
	o, need := d.orderFor(c), d.needs[c.Name]
	switch {
	case d.Status.Basis.Restored:
		o.hold(placement.StateHeld, d.Frozen)
	case c.Role == placement.RoleRetained:
		o.hold(placement.StateHeld, "it may hold data, so it stays until the template is deleted; to give it up sooner, delete it on the cluster")
		o.Action = Retain
	case c.Role == placement.RolePlaced && c.Finished == kinds.OutcomeUnknown:
		o.hold(placement.StateFailed, fmt.Sprintf("it was deleted on the cluster and may have run; to run it again, give the annotation %s a new value", placement.RescheduleAnnotation))
	case c.Role == placement.RolePlaced && c.Finished != "":
		o.hold(placement.StateApplied, "it has ended, and is not made again")
	case c.Role == placement.RoleRemoving && !o.Cluster.Ready():
		o.hold(placement.StateWaiting, "it is removed when the cluster is ready")
	case c.Role == placement.RoleRemoving && (d.Status.Basis.Preserve || c.Preserve):
		o.Action = Release
	case c.Role == placement.RoleRemoving:
		o.Action, o.KeepData, o.KeepFinished = Delete, d.template != nil, d.runsOnce && c.Eviction != nil
	case c.Role == placement.RoleEvicted:
		o.hold(placement.StateHeld, d.whyEvictedStays(c))
	case o.Cluster.placeholder:
		o.hold(placement.StateWaiting, "the cluster's KubernetesCluster is missing, or has been made anew and has no label yet") // So its overrides are not known.
	case c.Role == placement.RoleDependency && need == kept:
		o.hold(placement.StateHeld, "it stays as it is, for the copy that refers to it")
	case c.Role == placement.RoleDependency && need == paused:
		o.hold(placement.StateSuspended, "what refers to it is suspended")
	case d.spec != nil && suspended(d.spec.PropagationSpec, c.Name):
		o.hold(placement.StateSuspended, "the policy suspends it")
	case d.Frozen != "" && (need != wanted || d.spec != nil):
		o.hold(placement.StateHeld, d.Frozen)
	case purging != "" && !d.observed(c.Name).Exists:
		o.hold(placement.StateWaiting, fmt.Sprintf("it is made when the evicted copy on %s is gone", purging))
	}
	return o
}

func (d *decider) whyEvictedStays(c *placement.Copy) string {
	eviction, until := ptr.Deref(c.Eviction, placement.Eviction{}), "the other clusters have taken over and are healthy"
	if eviction.PurgeMode == string(policy.PurgeNever) {
		until = "it is deleted by hand"
	} else if d.servesAWorkload(c.Name) {
		until = "its policy has no workload there"
	}
	return fmt.Sprintf("it is evicted for %s, and stays until %s", eviction.Reason, until)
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
			// Replicas that do not fit will not run, so they reserve nothing.
			d.usageTracker.reserve(name, d.id, each, min(replicas, cluster.free.fit(each, d.usageTracker.taken(name))), d.now)
		}
	}
}
