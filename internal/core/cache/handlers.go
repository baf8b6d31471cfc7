package cache

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/kube/kind"
)

// This file is how a plain controller-runtime controller gets its events.

const (
	// defaultResync is what controller-runtime's cache gives a handler that asks for no period.
	defaultResync = 10 * time.Hour
	minResync     = time.Second
)

// GetInformer implements cache.Cache. It waits for the sync as a read does.
func (c *Cache) GetInformer(ctx context.Context, obj client.Object, opts ...ctrlcache.InformerGetOption) (ctrlcache.Informer, error) {
	k, err := kind.Of(obj, c.opts.Scheme)
	if err != nil {
		return nil, err
	}
	var options ctrlcache.InformerGetOptions
	for _, apply := range opts {
		apply(&options)
	}
	informer, err := c.acquire(user{ctx: cmp.Or(UntilOf(ctx), c.ctx)}, k)
	if err == nil && ptr.Deref(options.BlockUntilSynced, true) {
		err = informer.awaitSynced(ctx)
	}
	if err != nil {
		return nil, err
	}
	return informer, nil
}

// GetInformerForKind implements cache.Cache.
func (c *Cache) GetInformerForKind(ctx context.Context, gvk schema.GroupVersionKind, opts ...ctrlcache.InformerGetOption) (ctrlcache.Informer, error) {
	made, err := c.opts.Scheme.New(gvk)
	if err != nil {
		return nil, err
	}
	obj, ok := made.(client.Object)
	if !ok {
		return nil, fmt.Errorf("%T has no Kubernetes metadata", made)
	}
	return c.GetInformer(ctx, obj, opts...)
}

type registration struct {
	synced   SyncMark
	listener *listener
}

func (r registration) HasSynced() bool                          { return toolscache.IsDone(r.synced) }
func (r registration) HasSyncedChecker() toolscache.DoneChecker { return r.synced }

// AddEventHandler implements cache.Informer.
func (i *Informer) AddEventHandler(handler toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithResyncPeriod(handler, defaultResync)
}

// AddEventHandlerWithOptions implements cache.Informer.
func (i *Informer) AddEventHandlerWithOptions(handler toolscache.ResourceEventHandler, options toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithResyncPeriod(handler, ptr.Deref(options.ResyncPeriod, defaultResync))
}

// AddEventHandlerWithResyncPeriod implements cache.Informer.
func (i *Informer) AddEventHandlerWithResyncPeriod(handler toolscache.ResourceEventHandler, period time.Duration) (toolscache.ResourceEventHandlerRegistration, error) {
	if period > 0 {
		period = max(period, minResync)
	}
	synced := NewSyncMark(i.kind.String())
	holdback := &Holdback{outdated: i.Health().Cold(false).outdated, held: object.NewTree[struct{}]()}
	l := &listener{
		onEvent: func(event Event) {
			if !holdback.Hold(event) {
				call(handler, event)
			}
		},
		onHealth: func(health Health) {
			health = health.Cold(false)
			holdback.Release(i.ctx, health, func(event Event) { call(handler, event) })
			if health.Synced {
				synced.Set()
			}
		},
	}
	if err := i.listen(i.ctx, l, period); err != nil {
		return nil, err
	}
	return registration{synced, l}, nil
}

// RemoveEventHandler implements cache.Informer.
func (i *Informer) RemoveEventHandler(handle toolscache.ResourceEventHandlerRegistration) error {
	r, ok := handle.(registration)
	if !ok {
		return i.named(fmt.Errorf("a %T is not a registration of this informer", handle))
	}
	r.listener.stop()
	return nil
}

func call(handler toolscache.ResourceEventHandler, event Event) {
	switch {
	case event.Old == nil:
		handler.OnAdd(event.New.Shared(), event.Initial)
	case event.New == event.Old:
		unchanged := event.New.Shared()
		handler.OnUpdate(unchanged, unchanged)
	case event.New != nil:
		handler.OnUpdate(event.Old.Shared(), event.New.Shared())
	case event.Inferred:
		handler.OnDelete(toolscache.DeletedFinalStateUnknown{Key: toolscache.NamespacedNameAsObjectName(event.Old.Key).String(), Obj: event.Old.Shared()})
	default:
		handler.OnDelete(event.Old.Shared())
	}
}

// EventsOf returns a handler for one of controller-runtime's own informers, which passes its calls on as events.
func EventsOf(onEvent func(Event)) toolscache.ResourceEventHandler {
	storedForm := func(item any) *object.Stored {
		if obj, ok := item.(client.Object); ok {
			return object.Whole(obj)
		}
		return nil
	}
	return toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(item any, initial bool) { onEvent(Event{New: storedForm(item), Initial: initial}) },
		UpdateFunc: func(before, after any) {
			event := Event{Old: storedForm(before), New: storedForm(after)}
			event.Unchanged = event.Old.SameState(event.New)
			// client-go shows an object that was replaced between two watches as an update.
			if event.Old.UID != event.New.UID {
				onEvent(Event{Old: event.Old, Inferred: true})
				event.Old = nil
			}
			onEvent(event)
		},
		DeleteFunc: func(item any) {
			tombstone, inferred := item.(toolscache.DeletedFinalStateUnknown)
			if inferred {
				item = tombstone.Obj
			}
			if last := storedForm(item); last != nil {
				onEvent(Event{Old: last, Inferred: inferred})
			}
		},
	}
}
