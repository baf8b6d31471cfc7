package registries

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/internal/app/inventory"
	"github.com/skein/skein/internal/app/policy/match"
	"github.com/skein/skein/internal/core/cluster"
)

// clusterState is what the plans and the watches depend on of one cluster.
type clusterState struct {
	traits     match.Traits
	connection *cluster.Connection
	// registered is whether the watcher has the cluster, and fromSecret whether a Secret is its source there.
	inFleet, registered, fromSecret bool
}

// stateOf joins what the watcher knows of a cluster with its KubernetesCluster, which may be nil.
func (c *Controller) stateOf(name string, record *v1alpha1.KubernetesCluster) clusterState {
	record = cmp.Or(record, &v1alpha1.KubernetesCluster{ObjectMeta: metav1.ObjectMeta{Name: name}})
	status, absent := c.watcher.ClusterStatus(name)
	switch {
	case record.DeletionTimestamp != nil:
		return clusterState{}
	case absent != nil:
		// A provider's cluster stays in the fleet until the cluster controller has seen it removed.
		return clusterState{traits: match.TraitsOf(record), inFleet: record.Status.FromProvider()}
	}
	return clusterState{
		traits: match.TraitsOf(inventory.WithSourceLabels(record, status)), connection: c.members.Connection(name),
		inFleet: true, registered: true, fromSecret: status.Secret.Name != "",
	}
}

// readClusters returns the fleet's clusters, and remembers their states.
func (c *Controller) readClusters(ctx context.Context) (clusters []match.Traits, err error) {
	var list v1alpha1.KubernetesClusterList
	if err := c.hub.GetCache().List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	records, expectsSecrets := make(map[string]*v1alpha1.KubernetesCluster, len(list.Items)), false
	for n := range list.Items {
		records[list.Items[n].Name] = &list.Items[n]
		expectsSecrets = expectsSecrets || list.Items[n].Status.SecretRef != nil
	}
	c.clusters = make(map[string]clusterState, len(records))
	for _, name := range sets.List(sets.KeySet(records).Insert(c.watcher.ListClusters()...)) {
		if state := c.stateOf(name, records[name]); state.inFleet {
			c.clusters[name], clusters = state, append(clusters, state.traits)
			// A provider's cluster does not show that the Secrets are looked for in the right namespace.
			c.sawCluster = c.sawCluster || state.fromSecret || state.registered && !expectsSecrets
		}
	}
	// A watcher that is stopping drops its clusters, which must not be mistaken for their removal.
	if err := c.members.Err(); err != nil {
		return nil, fmt.Errorf("listing the clusters: %w", err)
	}
	return clusters, nil
}

func (c *Controller) noteChange(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changedClusters.Insert(name)
	c.clusterChanged.Raise()
}

// changesMatter reports whether the noted changes call for a new plan, which looks at every cluster.
func (c *Controller) changesMatter(ctx context.Context) bool {
	c.mu.Lock()
	names := c.changedClusters.UnsortedList()
	clear(c.changedClusters)
	c.mu.Unlock()
	return slices.ContainsFunc(names, func(name string) bool { return c.changeMatters(ctx, name) })
}

func (c *Controller) changeMatters(ctx context.Context, name string) bool {
	record := &v1alpha1.KubernetesCluster{}
	if !c.sawCluster || c.hub.GetCache().Get(ctx, client.ObjectKey{Name: name}, record, client.UnsafeDisableDeepCopy) != nil {
		return true
	}
	before, now := c.clusters[name], c.stateOf(name, record)
	if now.connection == nil || now.connection != before.connection {
		return before.inFleet || now.inFleet // With no connection, the cluster's status is what the catalog reports.
	}
	for _, p := range *c.plans.Load() {
		if p.tellsApart(&before.traits, &now.traits) {
			return true
		}
	}
	return false
}
