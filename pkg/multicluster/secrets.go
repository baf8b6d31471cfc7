package multicluster

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/cache"
	"github.com/skein/skein/internal/kind"
	"github.com/skein/skein/internal/link"
	"github.com/skein/skein/internal/logging"
	"github.com/skein/skein/pkg/kubeconfig"
)

// hubAccess is the watcher's own way to the hub. The hub's cache would hold every Secret, and all of each.
type hubAccess struct {
	config   *rest.Config
	client   *http.Client
	scheme   *runtime.Scheme
	metadata metadata.Interface
}

// watchSecrets is the watcher's life, as a runnable of the hub.
func (w *Watcher) watchSecrets(hubCtx context.Context) error {
	ctx, end := w.begin(hubCtx)
	defer end()
	hub, err := w.accessHub(ctx)
	if err != nil {
		return fmt.Errorf("preparing the hub's client: %w", err)
	}
	if err := w.recordEvents(ctx, hub); err != nil {
		return fmt.Errorf("preparing to record Events: %w", err)
	}
	if w.opts.IncludeHub {
		w.admit(ctx, LocalCluster, claim{Cluster: kubeconfig.Cluster{Config: w.hub.GetConfig()}})
	}

	conventions, err := w.opts.Secrets.Enabled()
	if err != nil {
		return err
	}
	var lists []toolscache.DoneChecker
	for _, convention := range conventions {
		listed, err := w.follow(ctx, hub, convention)
		if err != nil {
			return fmt.Errorf("watching the Secrets of convention %s: %w", convention, err)
		}
		lists = append(lists, listed)
	}
	// No name is given out before every claim to it is known.
	if toolscache.WaitFor(hubCtx, "", lists...) {
		w.registry.open(newRegistrar(ctx, w, hub, conventions))
		w.markListed()
	}
	<-hubCtx.Done()
	return nil
}

func (w *Watcher) accessHub(ctx context.Context) (hub hubAccess, err error) {
	session, err := link.NewSession(ctx, w.hub.GetConfig())
	if err != nil {
		return hub, err
	}
	transport := link.New(LocalCluster, session, w.opts.RequestTimeout, func() {})
	if hub.config, err = transport.Config(w.hub.GetConfig()); err != nil {
		return hub, err
	}
	server, err := url.Parse(hub.config.Host)
	if err != nil {
		return hub, err
	}
	// This is never released: the hub's request counts stay, also when it has been a member.
	w.fleet.Metrics.UseServer(server)
	if hub.client, err = rest.HTTPClientFor(hub.config); err != nil {
		return hub, err
	}
	if hub.metadata, err = metadata.NewForConfigAndClient(hub.config, hub.client); err != nil {
		return hub, err
	}
	hub.scheme = runtime.NewScheme()
	return hub, corev1.AddToScheme(hub.scheme)
}

// follow feeds the registry with one convention's Secrets.
func (w *Watcher) follow(ctx context.Context, hub hubAccess, convention kubeconfig.Convention) (toolscache.DoneChecker, error) {
	settings := cache.Settings{Namespaces: distinctNamespaces(w.opts.Namespaces), Transforms: []func(client.Object){func(obj client.Object) {
		if secret, ok := obj.(*corev1.Secret); ok {
			kubeconfig.Trim(secret, w.opts.Secrets)
		}
	}}}
	var err error
	if settings.Labels, settings.Fields, err = convention.Selectors(); err != nil {
		return nil, err
	}
	secrets, err := kind.Of(&corev1.Secret{}, hub.scheme)
	if err != nil {
		return nil, err
	}
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(secrets.GVK, meta.RESTScopeNamespace)
	store, err := cache.New(ctx, hub.config, cache.Options{
		Scheme: hub.scheme, Mapper: mapper, HTTPClient: hub.client,
		Settings: func(kind.Kind) cache.Settings { return settings },
	})
	if err != nil {
		return nil, err
	}
	w.goroutines.AfterFunc(ctx, store.Wait)

	informer, err := store.Informer(secrets)
	if err != nil {
		return nil, err
	}
	informer.Observe(ctx, func(health cache.Health) {
		if (health.Live || health.Err != nil) && w.readiness.setHubFailure(convention, health.Err) && health.Err != nil {
			logging.From(ctx).Error("Cannot watch the hub's Secrets; the known clusters carry on", zap.Error(health.Err))
		}
	})
	put := func(secret *corev1.Secret) { w.registry.put(convention, secret, w.read(secret)) }
	registration, err := informer.AddEventHandlerWithResyncPeriod(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    onSecret(put),
		UpdateFunc: func(_, item any) { onSecret(put)(item) },
		DeleteFunc: onSecret(func(secret *corev1.Secret) { w.registry.remove(convention, secret) }),
	}, 0)
	if err != nil {
		return nil, err
	}
	return registration.HasSyncedChecker(), nil
}

func (w *Watcher) read(secret *corev1.Secret) []kubeconfig.Cluster {
	clusters, err := kubeconfig.Read(secret, w.opts.Secrets)
	if err != nil {
		return []kubeconfig.Cluster{{Err: err}}
	}
	return clusters
}

func onSecret(handle func(*corev1.Secret)) func(item any) {
	return func(item any) {
		tombstone, inferred := item.(toolscache.DeletedFinalStateUnknown)
		if inferred {
			item = tombstone.Obj
		}
		secret, ok := item.(*corev1.Secret)
		if !ok {
			return
		}
		if inferred {
			secret = secret.DeepCopy()
			secret.ResourceVersion = ""
		}
		handle(secret)
	}
}

func (w *Watcher) admit(ctx context.Context, name string, c claim) {
	m := w.join(ctx, name, c, w.fleet.Metrics.Cluster(name))
	w.goroutines.Go(m.supervise)
}
