package registries

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inventory "github.com/skein/skein/api/multicluster/v1alpha1"
	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/app/policy/match"
	"github.com/skein/skein/internal/app/search/index"
	"github.com/skein/skein/internal/logging"
	"github.com/skein/skein/internal/queue"
)

func (c *Controller) run(ctx context.Context) {
	defer func() {
		c.goroutines.Wait()
		c.indexer.Wait()
		<-c.news.Idle()
	}()
	select {
	case <-c.watcher.Listed():
	case <-ctx.Done():
		return
	}
	planned := sync.OnceFunc(func() { close(c.Planned) })
	for failures := 1; ctx.Err() == nil; failures++ {
		if err := c.replan(ctx); err != nil {
			if ctx.Err() == nil && c.members.Err() == nil {
				logging.From(ctx).Error("Cannot work out what to cache; it will be retried", zap.Error(err))
			}
			queue.Pause(ctx, queue.Backoff{Min: time.Second}.Delay(failures), nil)
			continue
		}
		planned()
		failures = 0
		select {
		case <-c.outdated:
		case <-ctx.Done():
		}
	}
}

// replan works everything out from the hub's cached objects, and changes only what differs.
func (c *Controller) replan(ctx context.Context) error {
	var registries search.ResourceRegistryList
	clusters, err := c.clusters(ctx)
	if err := errors.Join(err, c.hub.GetCache().List(ctx, &registries)); err != nil {
		return err
	}
	slices.SortFunc(registries.Items, func(a, b search.ResourceRegistry) int { return strings.Compare(a.Name, b.Name) })

	plans, kinds := c.plan(registries.Items, clusters)
	if unasked := kinds.Difference(c.asked); len(unasked) > 0 {
		c.askHub(ctx, unasked)
		plans, _ = c.plan(registries.Items, clusters)
	}
	c.asked = kinds

	var claims []index.Claim
	var backends []search.OpenSearch
	for _, registry := range registries.Items {
		p := plans[registry.Name]
		claims = append(claims, p.claims()...)
		if p.backend != nil {
			backends = append(backends, *p.backend)
		}
	}
	selection, aside := c.unite(plans)
	c.Catalog.Select(selection)
	c.indexer.Set(claims, backends)
	c.follow(ctx, selection, aside)
	c.plans.Store(&plans)
	c.announce()
	return nil
}

// plan also returns the kinds that are selected.
func (c *Controller) plan(registries []search.ResourceRegistry, clusters []match.Traits) (map[string]*plan, sets.Set[schema.GroupVersionKind]) {
	plans, kinds := map[string]*plan{}, sets.New[schema.GroupVersionKind]()
	for n := range registries {
		plans[registries[n].Name] = newPlan(&registries[n], clusters, func(gvk schema.GroupVersionKind) bool {
			kinds.Insert(gvk)
			resource, _ := c.Catalog.Kind(gvk).Resource()
			return resource.Namespaced
		})
	}
	return plans, kinds
}

// clusters goes by the Secrets for who is in the fleet, and by the records for the rest.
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
		if record := records[name]; record == nil {
			clusters = append(clusters, match.Traits{Name: name})
		} else if record.DeletionTimestamp == nil {
			clusters = append(clusters, match.TraitsOf(record))
		}
	}
	// The clusters of a watcher that is stopping leave without having been removed.
	if err := c.members.Err(); err != nil {
		return nil, fmt.Errorf("listing the clusters: %w", err)
	}
	return clusters, nil
}
