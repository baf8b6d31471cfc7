package engine

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
)

const (
	// clusterGrace is the grace period of an eviction from a cluster, and of any other move.
	clusterGrace = 600 * time.Second
	// recoveryTime is twice the longest wait of the watcher between attempts to reconnect.
	recoveryTime = 20 * time.Second
)

func (d *decider) failover() policy.Failover { return ptr.Deref(d.spec.Failover, policy.Failover{}) }

func (d *decider) clusterPurgeMode() policy.PurgeMode {
	return ptr.Deref(d.failover().Cluster, policy.ClusterFailover{PurgeMode: policy.PurgeGracefully}).PurgeMode
}

func (d *decider) evictionTime(cluster *Cluster) (at time.Time, because string) {
	firstSeen := d.now
	if c := d.copies[cluster.Name]; c != nil && c.TaintedSince != nil {
		firstSeen = c.TaintedSince.Time
	}
	return cluster.evictionTime(d.spec.Placement.ClusterTolerations, d.failover().Cluster != nil, firstSeen)
}

func (d *decider) runTaintClock(c *placement.Copy) {
	if cluster := d.Cluster(c.Name); cluster != nil && !cluster.placeholder {
		c.TaintedSince = d.since(c.TaintedSince, cluster.needsClock(d.spec.Placement.ClusterTolerations))
	}
}

// watchTaints schedules a recheck for when a toleration of a newly chosen cluster runs out.
func (d *decider) watchTaints() {
	for name, c := range d.copies {
		if c.Role == placement.RolePlaced {
			d.runTaintClock(c)
			at, _ := d.evictionTime(d.Cluster(name))
			d.recheckAt(at)
		}
	}
}

// dueEvictions updates the taint and health timers of the placed copies, and returns the evictions that are due.
func (d *decider) dueEvictions() map[string]*placement.Eviction {
	due := map[string]*placement.Eviction{}
	for name, c := range d.copies {
		if c.Role == placement.RolePlaced || c.TaintedSince != nil {
			if d.runTaintClock(c); c.Role == placement.RoleAvoided && c.TaintedSince == nil {
				delete(d.copies, name)
			}
		}
		if c.Role != placement.RolePlaced || c.Finished != "" {
			continue
		}
		if eviction := d.applicationFailure(c); eviction != nil {
			due[name] = eviction
		}
		at, because := d.evictionTime(d.Cluster(name))
		if deadline := d.recoveryDeadline(); !at.IsZero() && !d.Cluster(name).Ready() && deadline.After(at) {
			at = deadline
		}
		if at.After(d.now) {
			d.recheckAt(at)
		} else if !at.IsZero() {
			due[name] = d.eviction(because, d.clusterPurgeMode(), clusterGrace)
		}
	}
	return due
}

// recoveryDeadline returns until when evictions from unreachable clusters wait, because another cluster has just reconnected. After an outage
// of the hub's own network, the first cluster to reconnect would otherwise get every workload.
func (d *decider) recoveryDeadline() (until time.Time) {
	for name, at := range d.recovered {
		if cluster := d.Cluster(name); cluster != nil && at.Add(recoveryTime).After(until) && slices.ContainsFunc(d.spec.terms, func(t term) bool { return t.Matches(&cluster.Traits) }) {
			until = at.Add(recoveryTime)
		}
	}
	return until
}

func (d *decider) applicationFailure(c *placement.Copy) *placement.Eviction {
	rules, seen := d.failover().Application, d.observed(c.Name)
	if rules == nil || d.legacyWhole {
		c.UnhealthySince = nil
		return nil
	}
	if seen.Healthy == nil {
		return nil
	}
	if c.UnhealthySince = d.since(c.UnhealthySince, !*seen.Healthy); c.UnhealthySince == nil {
		return nil
	}
	tolerated := seconds(rules.DecisionConditions.TolerationSeconds)
	if at := c.UnhealthySince.Add(tolerated); at.After(d.now) {
		d.recheckAt(at)
		return nil
	}
	eviction := d.eviction(fmt.Sprintf("being unhealthy for %v", tolerated), rules.PurgeMode, seconds(rules.GracePeriodSeconds))
	eviction.Application = true
	return eviction
}

func seconds(count *int32) time.Duration { return time.Duration(ptr.Deref(count, 0)) * time.Second }

// since returns when a condition began: began if that is set, or else now. It returns nil if the condition does not hold.
func (d *decider) since(began *metav1.Time, holds bool) *metav1.Time {
	switch {
	case !holds:
		return nil
	case began == nil:
		return &metav1.Time{Time: d.now}
	default:
		return began
	}
}

func (d *decider) eviction(reason string, mode policy.PurgeMode, grace time.Duration) *placement.Eviction {
	e := &placement.Eviction{Reason: reason, PurgeMode: string(mode)}
	if mode == policy.PurgeGracefully {
		e.Deadline = &metav1.Time{Time: d.now.Add(grace)}
	}
	return e
}

// finishEvictions removes the evicted copies that are no longer needed. A workload that nothing has replaced stays even after its grace
// period.
func (d *decider) finishEvictions() {
	var evicted []*placement.Copy
	for _, c := range d.copies {
		if c.Role == placement.RoleEvicted && c.Eviction != nil && c.Eviction.PurgeMode != string(policy.PurgeNever) {
			evicted = append(evicted, c)
		}
	}
	if len(evicted) == 0 {
		return
	}
	placedCopies := d.placedCopies()
	if len(placedCopies) == 0 {
		return // The replacement has left, and the evicted copies are all there is.
	}
	healthy, takenOver := 0, true
	for name, c := range placedCopies {
		if seen := d.observed(name); c.Finished != "" || seen.Current && ptr.Deref(seen.Healthy, false) {
			healthy++
		} else if c.TakesOver {
			takenOver = false
		}
	}
	upToDate := !d.moved && d.Frozen == "" && d.Status.Basis.Edit == d.previous.Basis.Edit && replicasTaken(placedCopies)
	replaced := upToDate && healthy == len(placedCopies)
	takenOver = takenOver && upToDate && healthy > 0
	for _, c := range evicted {
		seen := d.observed(c.Name)
		// A workload may be unhealthy for a moment, or in one Pod, and still serve.
		useless := seen.Known && !ptr.Deref(seen.Healthy, true) && (!runsPods(d.id, d.Status) || c.Eviction.Reason == evictedByLeaving)
		unneeded := c.Eviction.Application || takenOver || useless
		if deadline := c.Eviction.Deadline; deadline == nil || replaced || unneeded && !deadline.After(d.now) {
			c.Role, c.Replicas = placement.RoleRemoving, nil
		} else {
			d.recheckAt(deadline.Time)
		}
	}
}

// failedThere reports whether a cluster is avoided because the workload failed there, rather than listed only to remember a taint's time.
func failedThere(c *placement.Copy) bool {
	return c.Role == placement.RoleAvoided && c.TaintedSince == nil
}

// forgetFailures lets the template go back to the clusters on which it has failed.
func (d *decider) forgetFailures() {
	for name, c := range d.copies {
		if failedThere(c) {
			delete(d.copies, name)
		} else if c.Role == placement.RoleRetained && c.Eviction != nil && c.Eviction.Application {
			c.Eviction = nil
		}
	}
}

// forgetRemoved drops the entries of copies whose removal is complete. It keeps one for a cluster that the template must not return to yet.
func (d *decider) forgetRemoved() {
	for _, c := range d.copies {
		if c.LeftAt != nil || c.Role != placement.RoleRemoving && c.Role != placement.RoleEvicted && c.Role != placement.RoleRetained || !d.observed(c.Name).Gone {
			continue
		}
		switch {
		case c.Eviction != nil && c.Eviction.Application:
			*c = placement.Copy{Name: c.Name, Role: placement.RoleAvoided}
		case c.Eviction != nil && c.TaintedSince != nil:
			*c = placement.Copy{Name: c.Name, Role: placement.RoleAvoided, TaintedSince: c.TaintedSince}
		default:
			delete(d.copies, c.Name)
		}
	}
}
