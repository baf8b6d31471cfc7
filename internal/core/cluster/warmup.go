package cluster

import (
	"context"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	toolscache "k8s.io/client-go/tools/cache"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
)

// This file is how a runnable waits on a standby.
//
// controller-runtime's warm-up starts a controller's sources, which would call its predicates and
// queue the key of every object that comes and goes. So a source gets its informer at once, and its events only on the leader.

// startRunnable runs r until it returns. On a standby it first warms r up, and waits to lead.
func (m *memberManager) startRunnable(ctx context.Context, r manager.Runnable) error {
	f := m.fleet()
	if !f.Standby() || !needsLeader(r) {
		return r.Start(ctx)
	}
	group, ctx := errgroup.WithContext(ctx)
	if warm, ok := r.(interface{ Warmup(context.Context) error }); ok {
		warming := ctx
		if isController(r) {
			warming = context.WithValue(ctx, warmupKey{}, warmup{ctx, f, m.goroutines})
		}
		group.Go(func() error { return goroutine.Recover(func() error { return warm.Warmup(warming) }) })
	}
	group.Go(func() error {
		if f.AwaitElected(ctx) != nil {
			return ctx.Err()
		}
		return goroutine.Recover(func() error { return r.Start(ctx) })
	})
	return group.Wait()
}

// needsLeader sorts runnables as controller-runtime's manager does.
func needsLeader(r manager.Runnable) bool {
	switch r := r.(type) {
	case interface{ GetCache() ctrlcache.Cache }:
		return false
	case manager.LeaderElectionRunnable:
		return r.NeedLeaderElection()
	default:
		return true
	}
}

type warmupKey struct{}

// warmup is a controller that is warming up. ctx ends with the controller.
type warmup struct {
	ctx        context.Context
	fleet      *Fleet
	goroutines *goroutine.Group
}

// DeferEvents returns a view of c that gives a member's controller no events while the replica is a standby.
func DeferEvents(c ctrlcache.Cache) ctrlcache.Cache { return deferringCache{c} }

type deferringCache struct{ ctrlcache.Cache }

func (c deferringCache) GetInformer(ctx context.Context, obj client.Object, opts ...ctrlcache.InformerGetOption) (ctrlcache.Informer, error) {
	informer, err := c.Cache.GetInformer(ctx, obj, opts...)
	if w, warming := ctx.Value(warmupKey{}).(warmup); warming && err == nil {
		return deferringInformer{informer, w}, nil
	}
	return informer, err
}

// deferringInformer stands in for its handlers' registrations too, so the warm-up is over when the informer has synced.
type deferringInformer struct {
	ctrlcache.Informer
	warmup
}

// AddEventHandlerWithOptions is what source.Kind calls.
func (i deferringInformer) AddEventHandlerWithOptions(handler toolscache.ResourceEventHandler, options toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	i.goroutines.Go(func() {
		if i.fleet.AwaitElected(i.ctx) != nil || i.awaitWatch() != nil {
			return
		}
		registration, err := i.Informer.AddEventHandlerWithOptions(handler, options)
		if err != nil {
			logging.From(i.ctx).Error("Cannot add an event handler", zap.Error(err))
			return
		}
		context.AfterFunc(i.ctx, func() {
			if err := i.Informer.RemoveEventHandler(registration); err != nil {
				logging.From(i.ctx).Error("Cannot remove an event handler", zap.Error(err))
			}
		})
	})
	return i, nil
}

// RemoveEventHandler leaves a deferred handler to end with its controller.
func (i deferringInformer) RemoveEventHandler(registration toolscache.ResourceEventHandlerRegistration) error {
	if _, deferred := registration.(deferringInformer); deferred {
		return nil
	}
	return i.Informer.RemoveEventHandler(registration)
}

// awaitWatch waits until the informer's objects are fit to take over with. Only skein's own informers tell.
func (i deferringInformer) awaitWatch() error {
	own, isOwn := i.Informer.(*cache.Informer)
	return workqueue.Retry(i.ctx, workqueue.Backoff{Max: cache.MinRetry}, nil, func(context.Context) error {
		if !isOwn {
			return nil
		}
		return TakeoverErr(own.Health())
	})
}

// TakeoverErr returns why a new leader must not start on a synced informer's objects yet: they may be older
// than what the last leader has acted on. A refusal is no such reason, since it may be of one namespace only.
func TakeoverErr(health cache.Health) error {
	if apierrors.IsForbidden(health.Err) {
		return nil
	}
	return health.Err
}
