package registries

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inventory "github.com/skein/skein/api/multicluster/v1alpha1"
	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/app/policy/match"
	"github.com/skein/skein/internal/app/search/index"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/logging"
	"github.com/skein/skein/pkg/multicluster"
)

func (c *Controller) run(ctx context.Context) {
	defer func() {
		c.indexer.Wait()
		<-c.statusQueue.Idle()
		<-c.namespaces.queue.Idle()
	}()
	select {
	case <-c.watcher.Listed():
	case <-ctx.Done():
		return
	}
	planned := sync.OnceFunc(func() { close(c.Planned) })
	attempt := func(ctx context.Context) error {
		err := c.replan(ctx)
		if err != nil && ctx.Err() == nil && c.members.Err() == nil {
			logging.From(ctx).Error("Cannot work out what to cache; it will be retried", zap.Error(err))
		}
		return err
	}
	for workqueue.Retry(ctx, workqueue.Backoff{Min: time.Second}, nil, attempt) == nil {
		planned()
		select {
		case <-c.outdated:
		case <-c.nextReview():
		case <-ctx.Done():
		}
	}
}

// replan computes the selection from the hub's cached objects, and applies what has changed.
func (c *Controller) replan(ctx context.Context) error {
	var registries search.ResourceRegistryList
	clusters, err := c.clusters(ctx)
	if err := errors.Join(err, c.hub.GetCache().List(ctx, &registries)); err != nil {
		return err
	}
	slices.SortFunc(registries.Items, func(a, b search.ResourceRegistry) int { return strings.Compare(a.Name, b.Name) })

	c.sawCluster = c.sawCluster || len(clusters) > 0
	c.noteRecent(registries.Items)
	plans, kinds := c.plan(registries.Items, clusters)
	if unasked := kinds.Difference(c.asked); len(unasked) > 0 {
		c.askHub(ctx, unasked)
		plans, _ = c.plan(registries.Items, clusters)
	}
	c.asked = kinds
	c.namespaces.forgetUnused()

	var desiredStates []index.Desired
	var backends []search.OpenSearch
	for _, registry := range registries.Items {
		p := plans[registry.Name]
		desiredStates = append(desiredStates, p.desiredStates()...)
		if p.backend != nil {
			backends = append(backends, *p.backend)
		}
	}
	selection, retrying := c.mergePlans(plans)
	c.Catalog.Select(selection)
	c.indexer.Set(desiredStates, backends)
	c.syncWatches(ctx, selection, retrying)
	c.plans.Store(&plans)
	c.queueStatusUpdates()
	return nil
}

// noteRecent finds the registries that a restore may have made: those that are new to a running hub, or have no record of their documents.
func (c *Controller) noteRecent(registries []search.ResourceRegistry) {
	until := make(map[types.UID]time.Time, len(registries))
	for _, registry := range registries {
		end, known := c.recentUntil[registry.UID]
		if !known && (c.recentUntil != nil || len(registry.Status.Indexed) == 0) {
			end = time.Now().Add(restoreGrace)
		}
		until[registry.UID] = end
	}
	c.recentUntil = until
}

// nextReview returns a timer for plans that can change without an event, or nil if there are none.
func (c *Controller) nextReview() <-chan time.Time {
	var wait <-chan time.Time
	for _, p := range *c.plans.Load() {
		if len(p.unmatchedEdits) > 0 {
			return time.After(probeInterval)
		} else if p.recent && p.backend != nil && wait == nil {
			wait = time.After(time.Minute)
		}
	}
	return wait
}

// plan returns each registry's plan, and the kinds that are selected.
func (c *Controller) plan(registries []search.ResourceRegistry, clusters []match.Traits) (map[string]*plan, sets.Set[schema.GroupVersionKind]) {
	plans, kinds := map[string]*plan{}, sets.New[schema.GroupVersionKind]()
	view := fleetView{
		clusters: clusters,
		resource: func(gvk schema.GroupVersionKind) (metav1.APIResource, bool) {
			kinds.Insert(gvk)
			return c.Catalog.Kind(gvk).Resource()
		},
		namespace: func(gvk schema.GroupVersionKind, name string, clusters sets.Set[string]) presence {
			if c.Catalog.Kind(gvk).HasObjectsIn(name) {
				return present
			}
			return c.namespaces.find(name, clusters)
		},
	}
	for n := range registries {
		p := newPlan(&registries[n], view)
		p.noFleet, p.recent = !c.sawCluster, time.Now().Before(c.recentUntil[p.UID])
		plans[p.Name] = p
	}
	return plans, kinds
}

// clusters returns the watcher's clusters, with the labels and fields of their KubernetesCluster objects.
func (c *Controller) clusters(ctx context.Context) (clusters []match.Traits, err error) {
	var list inventory.KubernetesClusterList
	if err := c.hub.GetCache().List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	records := make(map[string]*inventory.KubernetesCluster, len(list.Items))
	for n := range list.Items {
		records[list.Items[n].Name] = &list.Items[n]
	}
	for _, name := range c.watcher.ListClusters() {
		status, err := c.watcher.ClusterStatus(name)
		record := cmp.Or(records[name], &inventory.KubernetesCluster{ObjectMeta: metav1.ObjectMeta{Name: name}})
		if errors.Is(err, multicluster.ErrClusterNotFound) || record.DeletionTimestamp != nil {
			continue
		} else if err != nil {
			return nil, err
		}
		clusters = append(clusters, match.TraitsOf(match.WithSourceLabels(record, status.Labels)))
	}
	// A watcher that is stopping drops its clusters, which must not be mistaken for their removal.
	if err := c.members.Err(); err != nil {
		return nil, fmt.Errorf("listing the clusters: %w", err)
	}
	return clusters, nil
}
