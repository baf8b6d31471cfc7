package live

import (
	"context"
	"time"

	inventory "github.com/skein/skein/api/multicluster/v1alpha1"
	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/match"
	"github.com/skein/skein/pkg/multicluster"
)

func (c *reconciler) clusterChanged(record *inventory.KubernetesCluster, deleted bool) {
	c.clusters[record.Name] = record
	if deleted {
		delete(c.clusters, record.Name)
	}
	c.syncCluster(record.Name)
}

func (c *reconciler) memberChanged(_ context.Context, name string) error {
	c.update(func() { c.syncCluster(name) })
	return c.copies.applier.Resume(name)
}

func (c *reconciler) syncCluster(name string) {
	if c.started {
		c.fleetChanged(c.refreshCluster(name))
	} else {
		c.progress.Raise()
	}
}

// refreshCluster goes by the Secrets for who is in the fleet, and by the records for the rest.
func (c *reconciler) refreshCluster(name string) engine.Change {
	status, absent := c.watcher.ClusterStatus(name)
	switch record := c.clusters[name]; {
	case c.members.Err() != nil: // The clusters of a watcher that is stopping leave without having been removed.
		return engine.NoChange
	case absent != nil:
		return c.state.RemoveCluster(name)
	case record == nil:
		return c.state.SetCluster(engine.PlaceholderCluster(name), time.Now())
	default:
		return c.state.SetCluster(engine.NewCluster(match.WithSourceLabels(record, status.Labels), false), time.Now())
	}
}

func (c *reconciler) fleetChanged(change engine.Change) {
	switch change {
	case engine.AnyChange:
		c.enqueueAll()
		for id, s := range c.policies {
			// Whether an edit is valid depends on the fleet.
			if c.state.Policy(id) != s.policy {
				c.useEffective(s)
			}
			c.enqueuePolicyStatus(id)
		}
	case engine.Capacity:
		c.enqueueFailing()
	case engine.NoChange:
	}
}

// fleetIsKnown reports whether every member has been tried, and its record tells how that went.
func (c *reconciler) fleetIsKnown() bool {
	for _, status := range c.watcher.Status().Clusters {
		answers := status.State == multicluster.StateReady || status.State == multicluster.StateDegraded
		if record := c.clusters[status.Name]; record == nil || status.State == multicluster.StateConnecting || engine.NewCluster(record, false).Ready() != answers {
			return false
		}
	}
	return true
}

// inUse goes by the decisions, since after a restart some Works are not sent yet.
func (c *reconciler) inUse(cluster, namespace string) (used bool) {
	c.update(func() {
		for r := range c.inNamespace[namespace] {
			if status := c.state.Decided(r.id); status != nil {
				held := copyOn(status, cluster)
				used = used || held != nil && held.Role != placement.RoleAvoided
			}
		}
	})
	return used
}
