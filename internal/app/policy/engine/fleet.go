package engine

import (
	"cmp"
	"slices"
	"time"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
)

// rememberLeft is how long the copy on a cluster that has left the fleet is remembered, in case the cluster rejoins.
const rememberLeft = 7 * 24 * time.Hour

// followFleet marks the copies on clusters that have left the fleet, and restores those on clusters that have rejoined.
func (d *decider) followFleet() {
	for name, c := range d.copies {
		switch {
		case d.Cluster(name) != nil:
			rejoin(c)
		case c.FormerRole == placement.RolePlaced && d.runsOnce: // If it were forgotten, it would be run again.
		case c.Role == placement.RoleAvoided || c.LeftAt != nil && d.now.Sub(c.LeftAt.Time) >= rememberLeft:
			delete(d.copies, name)
		case c.LeftAt != nil:
			d.recheckAt(c.LeftAt.Add(rememberLeft))
		case c.Role == placement.RoleRemoving:
			*c = placement.Copy{Name: name, Role: c.Role, Preserve: c.Preserve, LeftAt: d.since(nil, true)}
			d.recheckAt(d.now.Add(rememberLeft))
		default:
			c.Role, c.FormerRole, c.LeftAt, c.UnhealthySince = placement.RoleRemoving, c.Role, d.since(nil, true), nil
			d.recheckAt(d.now.Add(rememberLeft))
		}
	}
}

func rejoin(c *placement.Copy) {
	c.Role, c.FormerRole, c.LeftAt = cmp.Or(c.FormerRole, c.Role), "", nil
}

// replaceDeparted is called once other clusters have taken over from those that left the fleet. If one of those rejoins, its copy is evicted
// with no grace period.
func (d *decider) replaceDeparted(a *attempt) {
	for name, c := range d.copies {
		if c.FormerRole == placement.RolePlaced && (!d.runsOnce || a.fresh && c.Finished == "") {
			c.FormerRole, c.Replicas, c.RaiseTo = placement.RoleEvicted, nil, nil
			c.Eviction, c.TakesOver = d.eviction(evictedByLeaving, policy.PurgeGracefully, 0), false
			d.setSuccessor(c, a.successors[name])
		}
	}
}

// ignoreRecreatedClusters treats a cluster as a placeholder if its KubernetesCluster was recreated and has no labels yet. Labels that were
// lost that way must not move workloads.
func (d *decider) ignoreRecreatedClusters() {
	recreated := func(cluster *Cluster) bool {
		c := d.copies[cluster.Name]
		return c != nil && c.Record != "" && cluster.hasOnlyName() && cluster.record != c.Record
	}
	if len(d.copies) > 0 && slices.ContainsFunc(d.clusters, recreated) {
		d.viewClusters(func(cluster *Cluster) *Cluster {
			if recreated(cluster) {
				return PlaceholderCluster(cluster.Name)
			}
			return cluster
		})
	}
}

// viewClusters changes the clusters for this decision alone.
func (d *decider) viewClusters(change func(*Cluster) *Cluster) {
	view := *d.State
	view.clusters = make([]*Cluster, len(d.clusters))
	for n, cluster := range d.clusters {
		view.clusters[n] = change(cluster)
	}
	d.State = &view
}
