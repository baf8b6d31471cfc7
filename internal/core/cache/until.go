package cache

import (
	"context"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/util/logging"
)

// Until returns a view of any cache, whose event handlers are removed when ctx ends. A controller never removes its own.
// If c is this package's, the view's informers then stop too, unless they have other users.
func Until(ctx context.Context, c ctrlcache.Cache) ctrlcache.Cache { return cacheUntil{c, asKey(ctx)} }

// userKey has, in the context of GetInformer, the context for which the informer is kept.
type userKey struct{}

// UntilOf returns the context that was given to Until, if ctx is that of a GetInformer through its view, or else nil.
func UntilOf(ctx context.Context) context.Context {
	until, _ := ctx.Value(userKey{}).(context.Context)
	return until
}

type cacheUntil struct {
	ctrlcache.Cache
	ctx context.Context
}

func (c cacheUntil) GetInformer(ctx context.Context, obj client.Object, opts ...ctrlcache.InformerGetOption) (ctrlcache.Informer, error) {
	return c.wrap(c.Cache.GetInformer(context.WithValue(ctx, userKey{}, c.ctx), obj, opts...))
}

func (c cacheUntil) GetInformerForKind(ctx context.Context, gvk schema.GroupVersionKind, opts ...ctrlcache.InformerGetOption) (ctrlcache.Informer, error) {
	return c.wrap(c.Cache.GetInformerForKind(context.WithValue(ctx, userKey{}, c.ctx), gvk, opts...))
}

func (c cacheUntil) wrap(informer ctrlcache.Informer, err error) (ctrlcache.Informer, error) {
	if err != nil {
		return nil, err
	}
	return informerUntil{informer, c.ctx}, nil
}

type informerUntil struct {
	ctrlcache.Informer
	ctx context.Context
}

type handlerRegistration = toolscache.ResourceEventHandlerRegistration

func (i informerUntil) AddEventHandler(handler toolscache.ResourceEventHandler) (handlerRegistration, error) {
	return i.removeAtEnd(i.Informer.AddEventHandler(handler))
}

func (i informerUntil) AddEventHandlerWithOptions(handler toolscache.ResourceEventHandler, options toolscache.HandlerOptions) (handlerRegistration, error) {
	return i.removeAtEnd(i.Informer.AddEventHandlerWithOptions(handler, options))
}

func (i informerUntil) AddEventHandlerWithResyncPeriod(handler toolscache.ResourceEventHandler, period time.Duration) (handlerRegistration, error) {
	return i.removeAtEnd(i.Informer.AddEventHandlerWithResyncPeriod(handler, period))
}

func (i informerUntil) removeAtEnd(registration handlerRegistration, err error) (handlerRegistration, error) {
	if err == nil {
		RemoveAtEnd(i.ctx, i, registration)
	}
	return registration, err
}

// RemoveAtEnd takes an event handler off its informer when ctx ends.
func RemoveAtEnd(ctx context.Context, informer ctrlcache.Informer, registration handlerRegistration) {
	context.AfterFunc(ctx, func() {
		if err := informer.RemoveEventHandler(registration); err != nil {
			logging.From(ctx).Error("Cannot remove an event handler", zap.Error(err))
		}
	})
}
