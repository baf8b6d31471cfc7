package cluster

import (
	"cmp"
	"context"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
)

// This file is how informers' event handlers wait on a standby.
//
// controller-runtime's warm-up starts a controller's sources, which would call its predicates and
// queue the key of every object that comes and goes. So a source gets its informer at once, and its events only on the leader.

type deferralKey struct{}

// deferral has event handlers wait for fleet's election, and end with ctx. Its zero value lets them run at once.
type deferral struct {
	ctx        context.Context
	fleet      *Fleet
	goroutines *goroutine.Group
}

// WithDeferral returns ctx for users' code. On a standby, it tells the views from DeferEvents whose election to wait for.
func (c *Connection) WithDeferral(ctx context.Context) context.Context {
	if m, ok := c.Manager.(*memberManager); ok && m.fleet().Standby() {
		return context.WithValue(ctx, deferralKey{}, deferral{ctx, m.fleet(), m.goroutines})
	}
	return ctx
}

// DeferEvents returns a view of c whose event handlers get no events while the replica is a standby.
// It needs a context from WithDeferral, either in GetInformer or in a cache.Until around it.
func DeferEvents(c ctrlcache.Cache) ctrlcache.Cache { return deferringCache{Cache: c} }

// DeferringManager returns mgr or, for a member's on a standby, a view of it whose event handlers wait for the election.
func DeferringManager(mgr manager.Manager) manager.Manager {
	m, ok := mgr.(*memberManager)
	if !ok || !m.fleet().Standby() {
		return mgr
	}
	view := *m
	view.view = deferringCache{m.view, deferral{m.ctx, m.fleet(), m.goroutines}}
	return &view
}

type deferringCache struct {
	ctrlcache.Cache
	// fallback applies if no context has a deferral.
	fallback deferral
}

func (c deferringCache) GetInformer(ctx context.Context, obj client.Object, opts ...ctrlcache.InformerGetOption) (ctrlcache.Informer, error) {
	return c.deferralOf(ctx).wrap(c.Cache.GetInformer(ctx, obj, opts...))
}

func (c deferringCache) GetInformerForKind(ctx context.Context, gvk schema.GroupVersionKind, opts ...ctrlcache.InformerGetOption) (ctrlcache.Informer, error) {
	return c.deferralOf(ctx).wrap(c.Cache.GetInformerForKind(ctx, gvk, opts...))
}

func (c deferringCache) deferralOf(ctx context.Context) deferral {
	for _, carrier := range []context.Context{ctx, cmp.Or(cache.UntilOf(ctx), ctx)} {
		if d, found := carrier.Value(deferralKey{}).(deferral); found {
			return d
		}
	}
	return c.fallback
}

func (d deferral) wrap(informer ctrlcache.Informer, err error) (ctrlcache.Informer, error) {
	if err != nil || d.fleet == nil || !d.fleet.Standby() {
		return informer, err
	}
	return deferringInformer{informer, d}, nil
}

type deferringInformer struct {
	ctrlcache.Informer
	deferral
}

type handlerRegistration = toolscache.ResourceEventHandlerRegistration

func (i deferringInformer) AddEventHandler(handler toolscache.ResourceEventHandler) (handlerRegistration, error) {
	return i.onceElected(func() (handlerRegistration, error) { return i.Informer.AddEventHandler(handler) })
}

func (i deferringInformer) AddEventHandlerWithOptions(handler toolscache.ResourceEventHandler, options toolscache.HandlerOptions) (handlerRegistration, error) {
	return i.onceElected(func() (handlerRegistration, error) { return i.Informer.AddEventHandlerWithOptions(handler, options) })
}

func (i deferringInformer) AddEventHandlerWithResyncPeriod(handler toolscache.ResourceEventHandler, period time.Duration) (handlerRegistration, error) {
	return i.onceElected(func() (handlerRegistration, error) {
		return i.Informer.AddEventHandlerWithResyncPeriod(handler, period)
	})
}

func (i deferringInformer) onceElected(add func() (handlerRegistration, error)) (handlerRegistration, error) {
	ctx, cancel := context.WithCancel(i.ctx)
	deferred := &deferredHandler{i, cancel, cache.NewSyncMark("a deferred event handler")}
	i.goroutines.Go(func() {
		if i.fleet.AwaitElected(ctx) != nil {
			return
		}
		if own, ok := i.Informer.(*cache.Informer); ok {
			own.TakeOver() // It may be the hub's, which Lead does not reach.
		}
		registration, err := add()
		if err != nil {
			logging.From(ctx).Error("Cannot add an event handler", zap.Error(err))
			return
		}
		cache.RemoveAtEnd(ctx, i.Informer, registration)
		select {
		case <-registration.HasSyncedChecker().Done():
			deferred.synced.Set()
		case <-ctx.Done():
		}
	})
	return deferred, nil
}

func (i deferringInformer) RemoveEventHandler(registration handlerRegistration) error {
	if deferred, ok := registration.(*deferredHandler); ok {
		deferred.cancel()
		return nil
	}
	return i.Informer.RemoveEventHandler(registration)
}

// deferredHandler is the registration of a handler that is added once the replica leads.
type deferredHandler struct {
	informer deferringInformer
	cancel   context.CancelFunc
	synced   cache.SyncMark
}

func (h *deferredHandler) HasSynced() bool { return toolscache.IsDone(h.HasSyncedChecker()) }

// HasSyncedChecker is the informer's on a standby, so that a warm-up or a set-up does not wait for the election.
func (h *deferredHandler) HasSyncedChecker() toolscache.DoneChecker {
	if h.informer.fleet.CheckLeader() != nil {
		return h.informer.HasSyncedChecker()
	}
	return h.synced
}
