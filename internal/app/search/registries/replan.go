package registries

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/app/policy/match"
	"github.com/skein/skein/internal/app/search/index"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/logging"
)

func (c *Controller) run(ctx context.Context) {
	defer func() {
		c.indexer.Wait()
		<-c.statusQueue.Idle()
		<-c.namespaces.queue.Idle()
	}()
	select {
	case <-c.members.Synced(): // Unlike Listed, this does not wait for ever for a provider that fails.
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
		c.awaitOutdated(ctx)
	}
}

func (c *Controller) awaitOutdated(ctx context.Context) {
	for review := c.nextReview(); ; {
		select {
		case <-c.clusterChanged:
			if !c.changesMatter(ctx) {
				continue
			}
		case <-c.outdated:
		case <-review:
		case <-ctx.Done():
		}
		return
	}
}

// replan computes the selection from the hub's cached objects, and applies what has changed.
func (c *Controller) replan(ctx context.Context) error {
	var registries search.ResourceRegistryList
	// This is asked first, so that a cluster which gets its name now is either unnamed or listed.
	incomplete := c.members.Incomplete()
	clusters, err := c.readClusters(ctx)
	if err := errors.Join(err, c.hub.GetCache().List(ctx, &registries)); err != nil {
		return err
	}
	slices.SortFunc(registries.Items, func(a, b search.ResourceRegistry) int { return strings.Compare(a.Name, b.Name) })

	c.noteRecent(registries.Items)
	plans, kinds := c.plan(registries.Items, clusters, incomplete)
	if unasked := kinds.Difference(c.asked); len(unasked) > 0 {
		c.askHub(ctx, unasked)
		plans, _ = c.plan(registries.Items, clusters, incomplete)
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
		} else if p.keepsUnknown && p.backend != nil && wait == nil {
			wait = time.After(time.Minute)
		}
	}
	return wait
}

// plan returns each registry's plan, and the kinds that are selected.
func (c *Controller) plan(registries []search.ResourceRegistry, clusters []match.Traits, incomplete bool) (map[string]*plan, sets.Set[schema.GroupVersionKind]) {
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
		p.noFleet, p.keepsUnknown = !c.sawCluster, incomplete || time.Now().Before(c.recentUntil[p.UID])
		plans[p.Name] = p
	}
	return plans, kinds
}
