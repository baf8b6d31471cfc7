package live

import (
	"context"
	"time"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/inventory"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/pkg/multicluster"
)

func (c *reconciler) clusterChanged(record *v1alpha1.KubernetesCluster, deleted bool) {
	c.clusters[record.Name] = record
	if deleted {
		delete(c.clusters, record.Name)
	}
	c.syncCluster(record.Name)
	c.noteConverted(record, deleted)
}

func (c *reconciler) memberChanged(_ context.Context, name string) error {
	c.update(func() { c.syncCluster(name) })
	return c.copies.applier.Resume(name)
}

func (c *reconciler) syncCluster(name string) {
	if c.started {
		c.fleetChanged(c.refreshCluster(name))
		c.dropListsIfNotReady(name)
	} else {
		c.progress.Raise()
	}
}

// refreshCluster goes by the watcher for who is in the fleet, and by the records for the rest.
func (c *reconciler) refreshCluster(name string) engine.Change {
	status, absent := c.watcher.ClusterStatus(name)
	switch record := c.clusters[name]; {
	case c.members.Err() != nil: // The clusters of a watcher that is stopping leave without having been removed.
		return engine.NoChange
	case absent != nil && record != nil && c.hasNotLeft(record):
		return c.state.SetCluster(engine.MissingCluster(record), time.Now())
	case absent != nil:
		return c.state.RemoveCluster(name)
	case record == nil:
		return c.state.SetCluster(engine.PlaceholderCluster(name), time.Now())
	default:
		return c.state.SetCluster(engine.NewCluster(inventory.WithSourceLabels(record, status), false), time.Now())
	}
}

// hasNotLeft reports whether a cluster that the watcher lacks is still in the fleet. A provider's is, until the cluster controller
// has seen it removed. So is a Secret's while a source has yet to sync, and one with a copy whose Secret is in another namespace,
// as after a typo in --cluster-namespace.
func (c *reconciler) hasNotLeft(record *v1alpha1.KubernetesCluster) bool {
	ref := record.Status.SecretRef
	if ref == nil {
		return record.Status.FromProvider()
	}
	if ref.Namespace == c.opts.ClusterNamespace {
		return !goroutine.IsClosed(c.watcher.Listed())
	}
	for _, r := range c.records {
		if status := c.state.Decided(r.id); status != nil {
			if held := copyOn(status, record.Name); held != nil && held.LeftAt == nil {
				return true
			}
		}
	}
	return false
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
