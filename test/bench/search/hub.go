package main

import (
	"context"
	"errors"
	"log"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	inventory "github.com/skein/skein/api/multicluster/v1alpha1"
	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/app/search/catalog"
	"github.com/skein/skein/internal/app/search/metrics"
	"github.com/skein/skein/internal/app/search/registries"
	"github.com/skein/skein/internal/app/search/server"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/test/bench/internal/usage"
)

const awaitTimeout = 10 * time.Minute

func await(ctx context.Context, done wait.ConditionWithContextFunc) error {
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, awaitTimeout, true, done)
}

// withWatcher runs a manager for as long as use takes. grown returns by how much the live heap has grown since before.
func (f *fleet) withWatcher(ctx context.Context, add func(context.Context, manager.Manager, *multicluster.Watcher) error, use func(ctx context.Context, grown func() uint64) error) error {
	before := usage.LiveHeap()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	hub, err := f.NewManager(manager.Options{})
	if err != nil {
		return err
	}
	watcher, err := multicluster.NewWatcher(hub, multicluster.Options{Namespaces: []string{f.Namespace}, RequestTimeout: awaitTimeout, ProbeTimeout: time.Minute})
	if err != nil {
		return err
	}
	if err := errors.Join(inventory.AddToScheme(hub.GetScheme()), search.AddToScheme(hub.GetScheme()), add(ctx, hub, watcher)); err != nil {
		return err
	}
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error { return hub.Start(ctx) })
	both.Go(func() error {
		defer stop()
		return use(ctx, func() uint64 { return usage.LiveHeap() - before })
	})
	return both.Wait()
}

func (f *fleet) coreHeap(ctx context.Context) (heap uint64, err error) {
	log.Print("Running the core's loops")
	var seen atomic.Int64
	err = f.withWatcher(ctx, func(ctx context.Context, _ manager.Manager, watcher *multicluster.Watcher) error {
		return errors.Join(count[*appsv1.Deployment](ctx, watcher, &seen), count[*corev1.Service](ctx, watcher, &seen), count[*corev1.Pod](ctx, watcher, &seen))
	}, func(ctx context.Context, grown func() uint64) error {
		err := await(ctx, func(context.Context) (bool, error) { return seen.Load() >= int64(f.total()), nil })
		heap = grown()
		return err
	})
	return heap, err
}

func count[T client.Object](ctx context.Context, watcher *multicluster.Watcher, seen *atomic.Int64) error {
	return reconcile.NewLoop[T]("count", watcher, reconcile.Options{}).Add(ctx, reconcile.Hooks[T]{
		Reconcile: func(context.Context, string, T) (reconcile.Result, error) {
			seen.Add(1)
			return reconcile.Result{}, nil
		},
	})
}

// searchHub is the search controller and its API, with every object cached.
type searchHub struct {
	catalog  *catalog.Catalog
	registry *search.ResourceRegistry
	heap     uint64
}

func (f *fleet) withSearch(ctx context.Context, use func(context.Context, *searchHub) error) error {
	log.Print("Running search")
	h := &searchHub{registry: &search.ResourceRegistry{ObjectMeta: metav1.ObjectMeta{Name: "all"}}}
	h.registry.Spec.ResourceSelectors = []search.ResourceSelector{{APIVersion: "apps/v1", Kind: "Deployment"}, {APIVersion: "v1", Kind: "Service"}, {APIVersion: "v1", Kind: "Pod"}}
	series, err := metrics.New()
	if err != nil {
		return err
	}
	return f.withWatcher(ctx, func(ctx context.Context, hub manager.Manager, watcher *multicluster.Watcher) error {
		controller, err := registries.Add(ctx, hub, watcher, registries.Options{HubID: hubID, Metrics: series})
		if err != nil {
			return err
		}
		h.catalog = controller.Catalog
		return hub.Add(&server.Server{
			Options: server.Options{BindAddress: server.DefaultBindAddress},
			Hub:     hub, Namespace: f.Namespace, Catalog: h.catalog, Planned: controller.Planned, Published: controller.SetPublished, Metrics: series,
		})
	}, func(ctx context.Context, grown func() uint64) error {
		if err := f.Hub.Client().Create(ctx, h.registry); err != nil {
			return err
		}
		if err := f.awaitReady(ctx, h.registry); err != nil {
			return err
		}
		h.heap = grown()
		return use(ctx, h)
	})
}

func (f *fleet) awaitReady(ctx context.Context, registry *search.ResourceRegistry) error {
	return await(ctx, func(ctx context.Context) (bool, error) {
		var now search.ResourceRegistry
		err := f.Hub.Client().Get(ctx, client.ObjectKeyFromObject(registry), &now)
		*registry = now
		ready := meta.FindStatusCondition(now.Status.Conditions, search.ConditionReady)
		return ready != nil && ready.Status == metav1.ConditionTrue && ready.ObservedGeneration == now.Generation && int(now.Status.Clusters) == f.clusters, err
	})
}
