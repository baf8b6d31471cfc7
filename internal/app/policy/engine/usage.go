package engine

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	placement "github.com/skein/skein/api/placement/v1alpha1"
)

const (
	// startUpTime is how long new Pods are assumed to take to show in a cluster's capacity. A change of the capacity ends older reservations.
	startUpTime = 15 * time.Second
	// ReservationTime is the longest time for which new replicas are counted against a cluster's capacity.
	ReservationTime = 5 * time.Minute
)

// usageTracker adds up the resources of what has been placed, for quotas and for capacity.
type usageTracker struct {
	// placed is by namespace.
	placed map[string]amounts
	// reserved is, by cluster, what has been placed there since its capacity was read.
	reserved map[string]*reservations
}

type reservations struct {
	total amounts
	by    map[ID]reservation
}

type reservation struct {
	each     amounts
	replicas int64
	at       time.Time
}

func newUsageTracker() usageTracker {
	return usageTracker{placed: map[string]amounts{}, reserved: map[string]*reservations{}}
}

// usage is what placed copies count against quotas.
type usage struct {
	replicas int64
	// overridden is the sum over the copies that have a Usage of their own.
	overridden amounts
}

func (u *usage) add(c *placement.Copy) {
	switch {
	case c.Role != placement.RolePlaced:
	case c.Usage == nil:
		u.replicas += wantedReplicas(c)
	case u.overridden == nil:
		u.overridden = amountsOf(*c.Usage)
	default:
		u.overridden.add(amountsOf(*c.Usage), 1)
	}
}

// total returns the usage, given the request of one replica.
func (u *usage) total(request corev1.ResourceList) amounts {
	if u.replicas == 0 && u.overridden == nil {
		return nil
	}
	total := amounts{}
	total.add(u.overridden, 1)
	total.add(perReplica(request), float64(u.replicas))
	return total
}

func usageOf(status *placement.PlacementStatus) amounts {
	var u usage
	for n := range status.Clusters {
		u.add(&status.Clusters[n])
	}
	return u.total(status.Basis.Request)
}

func (l *usageTracker) count(id ID, status *placement.PlacementStatus, sign float64) {
	total := usageOf(status)
	if total == nil {
		return
	}
	if l.placed[id.Namespace] == nil {
		l.placed[id.Namespace] = amounts{}
	}
	used := l.placed[id.Namespace]
	if used.add(total, sign); used[corev1.ResourcePods] == 0 {
		delete(l.placed, id.Namespace)
	}
}

// reserve records that a template's replicas on a cluster have changed by change.
func (l *usageTracker) reserve(cluster string, id ID, each amounts, change int64, now time.Time) {
	all := l.reserved[cluster]
	if all == nil && change > 0 {
		all = &reservations{total: amounts{}, by: map[ID]reservation{}}
		l.reserved[cluster] = all
	}
	if all == nil || change == 0 {
		return
	}
	r := all.by[id]
	all.release(id)
	if change > 0 {
		r.each, r.at = each, now
	}
	if r.replicas += change; r.replicas > 0 {
		all.by[id] = r
		all.total.add(r.each, float64(r.replicas))
	}
}

func (all *reservations) release(id ID) {
	all.total.add(all.by[id].each, -float64(all.by[id].replicas))
	delete(all.by, id)
}

func (l *usageTracker) taken(cluster string) amounts {
	if all := l.reserved[cluster]; all != nil {
		return all.total
	}
	return nil
}

// expire drops a cluster's reservations from before a time, and reports whether there was one.
func (l *usageTracker) expire(cluster string, before time.Time) (dropped bool) {
	all := l.reserved[cluster]
	if all == nil {
		return false
	}
	for id, r := range all.by {
		if r.at.Before(before) {
			all.release(id)
			dropped = true
		}
	}
	if len(all.by) == 0 {
		delete(l.reserved, cluster)
	}
	return dropped
}

// ExpireReservations stops counting old placements against the clusters' capacity.
func (w *State) ExpireReservations(now time.Time) (change Change) {
	for cluster := range w.usageTracker.reserved {
		if w.usageTracker.expire(cluster, now.Add(-ReservationTime)) {
			change = Capacity
		}
	}
	return change
}
