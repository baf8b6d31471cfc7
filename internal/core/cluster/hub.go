package cluster

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/util/goroutine"
)

// HubClient reaches the hub without its manager's cache, which would hold every Secret, and all of each.
type HubClient struct {
	Config     *rest.Config
	HTTPClient *http.Client

	watchTimeout time.Duration
	scheme       *runtime.Scheme
	original     *rest.Config
	transport    *transport.Transport
}

// NewHubClient returns a client with network connections of its own, which last until ctx ends.
func NewHubClient(ctx context.Context, config *rest.Config, requestTimeout, watchTimeout time.Duration) (*HubClient, error) {
	h := &HubClient{scheme: runtime.NewScheme(), original: CopyConfig(config), watchTimeout: watchTimeout}
	pool, err := transport.NewPool(ctx, h.original)
	if err != nil {
		return nil, err
	}
	h.transport = transport.New(Local, pool, requestTimeout, func() {})
	if h.Config, err = h.transport.Config(h.original); err != nil {
		return nil, err
	}
	if h.HTTPClient, err = rest.HTTPClientFor(h.Config); err != nil {
		return nil, err
	}
	return h, errors.Join(corev1.AddToScheme(h.scheme), coordinationv1.AddToScheme(h.scheme))
}

// NewHubClient is the function of that name, for the fleet's own hub.
func (f *Fleet) NewHubClient(ctx context.Context) (*HubClient, error) {
	h, err := NewHubClient(ctx, f.Options.Hub.GetConfig(), f.Options.RequestTimeout, f.Options.WatchTimeout)
	if err != nil {
		return nil, err
	}
	server, err := url.Parse(h.Config.Host)
	if err != nil {
		return nil, err
	}
	// This is never released: the hub's request counts stay, also when it has been a member.
	f.Metrics.UseServer(server)
	return h, nil
}

// Reconnect moves to new network connections, which last until ctx ends.
func (h *HubClient) Reconnect(ctx context.Context) error {
	pool, err := transport.NewPool(ctx, h.original)
	if err == nil {
		h.transport.Use(pool)
	}
	return err
}

// Informer watches a kind until ctx ends: a namespaced one of the client's scheme, or the metadata of any.
func (h *HubClient) Informer(ctx context.Context, goroutines *goroutine.Group, example client.Object, settings cache.Settings) (*cache.Informer, error) {
	k, err := kind.Of(example, h.scheme)
	if err != nil {
		return nil, err
	}
	mapper, err := h.mapperFor(k.GVK)
	if err != nil {
		return nil, err
	}
	store, err := cache.New(ctx, h.Config, cache.Options{
		Scheme: h.scheme, Mapper: mapper, HTTPClient: h.HTTPClient, WatchTimeout: h.watchTimeout,
		Settings: func(kind.Kind) cache.Settings { return settings },
	})
	if err != nil {
		return nil, err
	}
	goroutines.AfterFunc(ctx, store.Wait)
	return store.Informer(k)
}

// mapperFor asks the hub only about a kind that it may not serve.
func (h *HubClient) mapperFor(gvk schema.GroupVersionKind) (meta.RESTMapper, error) {
	if !h.scheme.Recognizes(gvk) {
		return cache.NewMapper(h.Config, h.HTTPClient)
	}
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(gvk, meta.RESTScopeNamespace)
	return mapper, nil
}

// OnChange passes on an informer's changes and health. An object has no resource version if a list revealed that it is gone.
// listed is done once every namespace has been listed, since what the hub lacks is taken for removed.
func OnChange[T client.Object](informer *cache.Informer, put, remove func(T), onHealth func(cache.Health)) (listed toolscache.DoneChecker, err error) {
	done := cache.NewSyncMark("hub")
	return done, informer.Subscribe(context.Background(), cache.EventHandler{
		OnEvent: func(event cache.Event) {
			obj, ok := cmp.Or(event.New, event.Old).Copy().(T)
			switch {
			case !ok:
			case event.New != nil:
				put(obj)
			case event.Inferred:
				obj.SetResourceVersion("")
				fallthrough
			default:
				remove(obj)
			}
		},
		OnHealth: func(health cache.Health) {
			if onHealth(health); health.Synced && len(health.Unlisted) == 0 {
				done.Set()
			}
		},
	})
}
