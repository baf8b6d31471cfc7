package multicluster

import (
	"context"
	"fmt"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/util/logging"
	"github.com/skein/skein/pkg/kubeconfig"
)

// watchSecrets is the watcher's life, as a runnable of the hub.
func (w *Watcher) watchSecrets(hubCtx context.Context) error {
	ctx, end := w.begin(hubCtx)
	resign := func() {}
	defer func() {
		end()
		resign()
	}()
	hub, err := w.accessHub(ctx)
	if err != nil {
		return fmt.Errorf("preparing the hub's client: %w", err)
	}
	if err := w.recordEvents(ctx, hub); err != nil {
		return fmt.Errorf("preparing to record Events: %w", err)
	}
	var clusters roster = wholeFleet{w, ctx}
	if w.share != nil {
		clusters = w.share
		if resign, err = w.share.join(ctx); err != nil {
			return fmt.Errorf("preparing to share the fleet: %w", err)
		}
	}
	if w.opts.IncludeHub {
		clusters.grant(claim{Cluster: kubeconfig.Cluster{Name: LocalCluster, Config: w.hub.GetConfig()}})
	}

	conventions, err := w.opts.Secrets.Enabled()
	if err != nil {
		return err
	}
	// A sole namespace needs no looking for: if it is misspelt, there is no cluster at all.
	if namespaces := distinctNamespaces(w.opts.Namespaces); len(namespaces) > 1 {
		w.registry.expect(namespaces)
	}
	var secrets *cache.Informer
	lists := make([]toolscache.DoneChecker, len(conventions))
	for n, convention := range conventions {
		if secrets, lists[n], err = w.follow(ctx, hub, convention); err != nil {
			return fmt.Errorf("watching the Secrets of convention %s: %w", convention, err)
		}
	}
	// No name is given out before every claim to it is known.
	if toolscache.WaitFor(hubCtx, "", lists...) {
		unfound := w.registry.find(func() map[string]bool { return secrets.FindNamespaces(ctx) })
		w.registry.open(newRegistrar(ctx, w, clusters, hub, conventions))
		w.fleet.Metrics.SetRejected(w.registry.countRejections())
		if w.registry.incomplete() {
			logging.From(ctx).Info("No Secret names a cluster, one has no usable name, or a namespace is not found",
				zap.Strings("namespaces", w.opts.Namespaces), zap.Strings("notFound", unfound), zap.Any("conventions", conventions))
		}
		w.markListed()
	}
	<-hubCtx.Done()
	return nil
}

// follow feeds the registry with one convention's Secrets.
func (w *Watcher) follow(ctx context.Context, hub hubAccess, convention kubeconfig.Convention) (*cache.Informer, toolscache.DoneChecker, error) {
	settings := cache.Settings{Namespaces: distinctNamespaces(w.opts.Namespaces), Transforms: []func(client.Object){func(obj client.Object) {
		if secret, ok := obj.(*corev1.Secret); ok {
			kubeconfig.Trim(secret, w.opts.Secrets)
		}
	}}}
	var err error
	if settings.Labels, settings.Fields, err = convention.Selectors(); err != nil {
		return nil, nil, err
	}
	informer, err := hub.inform(ctx, &w.goroutines, &corev1.Secret{}, settings)
	if err != nil {
		return nil, nil, err
	}
	informer.Observe(ctx, func(health cache.Health) {
		if !health.Live && health.Err == nil {
			return
		}
		if w.readiness.setHubFailure(convention, health.Err) && health.Err != nil {
			logging.From(ctx).Error("Cannot watch the hub's Secrets; the known clusters carry on", zap.Error(health.Err))
		}
		w.fleet.Metrics.SetHubWatchUp(w.readiness.hubFailure() == nil)
	})
	listed, err := handle(informer, func(secret *corev1.Secret) {
		w.registry.put(convention, secret, w.read(secret))
		w.fleet.Metrics.SetRejected(w.registry.countRejections())
	}, func(secret *corev1.Secret) {
		w.registry.remove(convention, secret)
		w.fleet.Metrics.SetRejected(w.registry.countRejections())
	})
	return informer, listed, err
}

func (w *Watcher) read(secret *corev1.Secret) []kubeconfig.Cluster {
	clusters, err := kubeconfig.Read(secret, w.opts.Secrets)
	if err != nil {
		return []kubeconfig.Cluster{{Err: err}}
	}
	return clusters
}
