package multicluster

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/util/goroutine"
)

// hubAccess is the watcher's own way to the hub. The hub's cache would hold every Secret, and all of each.
type hubAccess struct {
	config   *rest.Config
	client   *http.Client
	scheme   *runtime.Scheme
	metadata metadata.Interface
	link     *transport.Transport
}

func (w *Watcher) accessHub(ctx context.Context) (hub hubAccess, err error) {
	session, err := transport.NewPool(ctx, w.hub.GetConfig())
	if err != nil {
		return hub, err
	}
	hub.link = transport.New(LocalCluster, session, w.opts.RequestTimeout, func() {})
	if hub.config, err = hub.link.Config(w.hub.GetConfig()); err != nil {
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
	return hub, errors.Join(corev1.AddToScheme(hub.scheme), coordinationv1.AddToScheme(hub.scheme))
}

// inform watches a namespaced kind until ctx ends.
func (hub hubAccess) inform(ctx context.Context, goroutines *goroutine.Group, example client.Object, settings cache.Settings) (*cache.Informer, error) {
	k, err := kind.Of(example, hub.scheme)
	if err != nil {
		return nil, err
	}
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(k.GVK, meta.RESTScopeNamespace)
	store, err := cache.New(ctx, hub.config, cache.Options{
		Scheme: hub.scheme, Mapper: mapper, HTTPClient: hub.client,
		Settings: func(kind.Kind) cache.Settings { return settings },
	})
	if err != nil {
		return nil, err
	}
	goroutines.AfterFunc(ctx, store.Wait)
	return store.Informer(k)
}

// handle passes on an informer's changes. An object has no resource version if a list revealed that it is gone.
func handle[T client.Object](informer *cache.Informer, put, remove func(T)) (listed toolscache.DoneChecker, err error) {
	call := func(fn func(T), item any) {
		tombstone, inferred := item.(toolscache.DeletedFinalStateUnknown)
		if inferred {
			item = tombstone.Obj
		}
		obj, ok := item.(T)
		if !ok {
			return
		}
		if inferred {
			obj = content.Copy(obj)
			obj.SetResourceVersion("")
		}
		fn(obj)
	}
	registration, err := informer.AddEventHandlerWithResyncPeriod(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(item any) { call(put, item) },
		UpdateFunc: func(_, item any) { call(put, item) },
		DeleteFunc: func(item any) { call(remove, item) },
	}, 0)
	if err != nil {
		return nil, err
	}
	return registration.HasSyncedChecker(), nil
}
