package engine

import (
	"cmp"
	"slices"
	"time"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
)

// rememberLeft is how long the copy on a cluster that has left is remembered, in case that comes back.
const rememberLeft = 7 * 24 * time.Hour

// followFleet gives up the copies on clusters that have left, and takes back those that return.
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

// replaceLeavers follows a placement that makes up for the holders that have left. If one returns, its copy is evicted with no grace period.
func (d *decider) replaceLeavers(a *attempt) {
	for name, c := range d.copies {
		if c.FormerRole == placement.RolePlaced && (!d.runsOnce || a.fresh && c.Finished == "") {
			c.FormerRole, c.Replicas, c.RaiseTo = placement.RoleEvicted, nil, nil
			c.Eviction, c.TakesOver = d.eviction(evictedByLeaving, policy.PurgeGracefully, 0), false
			d.setSuccessor(c, a.successors[name])
		}
	}
}

// doubtNewRecords takes a cluster for blank if its record has been made anew and says nothing yet. Labels that were lost are not labels that were removed.
func (d *decider) doubtNewRecords() {
	remade := func(cluster *Cluster) bool {
		c := d.copies[cluster.Name]
		return c != nil && c.Record != "" && cluster.bare() && cluster.record != c.Record
	}
	if len(d.copies) > 0 && slices.ContainsFunc(d.clusters, remade) {
		d.viewClusters(func(cluster *Cluster) *Cluster {
			if remade(cluster) {
				return BlankCluster(cluster.Name)
			}
			return cluster
		})
	}
}

// viewClusters changes the clusters for this decision alone.
func (d *decider) viewClusters(change func(*Cluster) *Cluster) {
	view := *d.World
	view.clusters = make([]*Cluster, len(d.clusters))
	for n, cluster := range d.clusters {
		view.clusters[n] = change(cluster)
	}
	d.World = &view
}
