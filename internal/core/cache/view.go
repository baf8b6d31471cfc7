package cache

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Until returns a view of c whose event handlers are removed when ctx ends. A controller never removes its own.
func (c *Cache) Until(ctx context.Context) ctrlcache.Cache { return view{c, ctx} }

type view struct {
	*Cache
	until context.Context
}

func (v view) GetInformer(ctx context.Context, obj client.Object, opts ...ctrlcache.InformerGetOption) (ctrlcache.Informer, error) {
	return v.wrap(v.Cache.GetInformer(ctx, obj, opts...))
}

func (v view) GetInformerForKind(ctx context.Context, gvk schema.GroupVersionKind, opts ...ctrlcache.InformerGetOption) (ctrlcache.Informer, error) {
	return v.wrap(v.Cache.GetInformerForKind(ctx, gvk, opts...))
}

func (v view) wrap(informer ctrlcache.Informer, err error) (ctrlcache.Informer, error) {
	if own, ok := informer.(*Informer); ok {
		return informerView{own, v.until}, err
	}
	return informer, err
}

type informerView struct {
	*Informer
	until context.Context
}

func (v informerView) AddEventHandler(handler toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	return v.listen(v.until, handler, defaultResync)
}

func (v informerView) AddEventHandlerWithOptions(handler toolscache.ResourceEventHandler, options toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	return v.listen(v.until, handler, ptr.Deref(options.ResyncPeriod, defaultResync))
}

func (v informerView) AddEventHandlerWithResyncPeriod(handler toolscache.ResourceEventHandler, period time.Duration) (toolscache.ResourceEventHandlerRegistration, error) {
	return v.listen(v.until, handler, period)
}
