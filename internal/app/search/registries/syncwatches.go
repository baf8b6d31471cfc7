package registries

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inventory "github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/internal/app/search/catalog"
	"github.com/skein/skein/pkg/multicluster"
)

// mergePlans returns the union of the plans. If a watch of all namespaces is forbidden, the single namespaces that other registries want are
// selected instead. The forbidden watch is returned in retrying, where it keeps trying, and its plans record the refusal.
func (c *Controller) mergePlans(plans map[string]*plan) (selection catalog.Selection, retrying map[watchKey]*watch) {
	selection, retrying = catalog.Selection{}, map[watchKey]*watch{}
	for _, p := range plans {
		for gvk, scope := range p.selection {
			selection.Add(gvk, scope)
		}
	}
	for key, w := range c.watches {
		refusal := w.refusal.Load()
		if refusal == nil || c.members.Connection(key.cluster) != w.connection {
			continue
		}
		var narrow catalog.Namespaces
		var wide []*plan
		for _, p := range plans {
			if namespaces := p.selection[key.gvk][key.cluster]; len(namespaces) == 1 && namespaces[0] == metav1.NamespaceAll {
				wide = append(wide, p)
			} else {
				narrow = narrow.With(namespaces...)
			}
		}
		if len(wide) == 0 || len(narrow) == 0 {
			continue
		}
		selection[key.gvk][key.cluster], retrying[key], w.retrying = narrow, w, true
		w.mute()
		for _, p := range wide {
			p.refusals[key.gvk] = append(p.refusals[key.gvk], *refusal)
		}
	}
	return selection, retrying
}

// syncWatches starts the watches that the selection needs and stops the others. Unchanged watches keep running.
func (c *Controller) syncWatches(ctx context.Context, selection catalog.Selection, retrying map[watchKey]*watch) {
	before := c.watches
	c.watches = retrying
	for gvk, scope := range selection {
		for cluster, namespaces := range scope {
			connection := c.members.Connection(cluster)
			for _, namespace := range namespaces {
				key := watchKey{gvk, cluster, namespace}
				w := before[key]
				if w != nil && (w.connection != connection || w.retrying) {
					w.stop() // First, or it would clear its successor's problem.
					w = nil
				}
				if w == nil {
					w = c.startWatch(ctx, key, connection)
				}
				c.watches[key] = w
				if connection == nil {
					w.source.Report(c.whyAbsent(cluster))
				}
			}
		}
	}
	for key, w := range before {
		if c.watches[key] != w {
			w.stop()
		}
	}
}

func (c *Controller) whyAbsent(cluster string) catalog.Condition {
	if !c.clusters[cluster].registered {
		return catalog.Condition{Reason: inventory.ReasonNotProvided, Message: "no provider gives it; see its KubernetesCluster"}
	}
	status, err := c.watcher.ClusterStatus(cluster)
	if err != nil || status.State != multicluster.StateDisconnected && status.State != multicluster.StateInvalid {
		return catalog.Syncing()
	}
	return catalog.Condition{Reason: status.Reason, Message: status.Message}
}
