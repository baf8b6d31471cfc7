package registries

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/internal/app/search/catalog"
	"github.com/skein/skein/pkg/multicluster"
)

// unite returns the union of the plans. But a watch of all namespaces that is forbidden gives way to the single
// namespaces that other registries want. It is set aside, where it goes on trying, and its plans are told.
func (c *Controller) unite(plans map[string]*plan) (selection catalog.Selection, aside map[watchKey]*watch) {
	selection, aside = catalog.Selection{}, map[watchKey]*watch{}
	for _, p := range plans {
		for gvk, scope := range p.selection {
			selection.Add(gvk, scope)
		}
	}
	for key, w := range c.watches {
		refusal := w.refusal.Load()
		if member, err := c.watcher.Cluster(key.cluster); refusal == nil || err != nil || member != w.member {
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
		selection[key.gvk][key.cluster], aside[key], w.setAside = narrow, w, true
		for _, p := range wide {
			p.refusals[key.gvk] = append(p.refusals[key.gvk], *refusal)
		}
	}
	return selection, aside
}

// follow starts and stops watches, each by itself.
func (c *Controller) follow(ctx context.Context, selection catalog.Selection, aside map[watchKey]*watch) {
	before := c.watches
	c.watches = aside
	for gvk, scope := range selection {
		for cluster, namespaces := range scope {
			member, absent := c.watcher.Cluster(cluster)
			for _, namespace := range namespaces {
				key := watchKey{gvk, cluster, namespace}
				w := before[key]
				if w == nil || w.member != member || w.setAside {
					w = c.startWatch(ctx, key, member)
				}
				c.watches[key] = w
				if absent != nil {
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

func (c *Controller) whyAbsent(cluster string) catalog.Trouble {
	status, err := c.watcher.ClusterStatus(cluster)
	if err != nil || status.State != multicluster.StateDisconnected && status.State != multicluster.StateInvalid {
		return catalog.Syncing()
	}
	return catalog.Trouble{Reason: status.Reason, Message: status.Message}
}
