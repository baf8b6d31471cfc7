package reconcile

import (
	"context"
	"fmt"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/kube/finalizer"
	"github.com/skein/skein/internal/kube/kind"
)

// ledger is the controller.Worker behind Hooks: it records which calls each object of one cluster is owed, and makes them.
//
// It takes objects from the events and never from the cache. The cache may be ahead of the
// events, and would then show a recreated object before the deletion that came first.
type ledger[T client.Object] struct {
	hooks   *Hooks[T]
	kind    kind.Kind
	cluster string

	mu      sync.Mutex
	entries map[client.ObjectKey]entry
}

type entry struct {
	object    *object.Stored // nil if there is none
	wanted    bool           // the predicates or a trigger have asked for this object
	deletions int32          // not yet delivered
}

func newLedger[T client.Object](hooks *Hooks[T], k kind.Kind, cluster string) *ledger[T] {
	return &ledger[T]{hooks: hooks, kind: k, cluster: cluster, entries: map[client.ObjectKey]entry{}}
}

func (l *ledger[T]) Observe(change controller.Change) (work bool) {
	l.update(change.Key(), func(e *entry) {
		if change.Type == controller.Delete {
			if work = e.wanted || change.Passed; work {
				e.deletions++
			}
			e.object, e.wanted = nil, false
			return
		}
		e.object, e.wanted = change.Object, e.wanted || change.Passed
		// A wanted object has not had its Reconcile while it is new, or until the finalizer shows on it.
		waiting := change.Old == nil || l.lacksFinalizer(change.Old) || l.lacksFinalizer(change.Object)
		work = change.Passed || e.wanted && waiting || l.needsFinalize(change.Object)
	})
	return work
}

func (l *ledger[T]) want(key client.ObjectKey) {
	l.update(key, func(e *entry) { e.wanted = true })
}

func (l *ledger[T]) Unfinished() []client.ObjectKey {
	l.mu.Lock()
	defer l.mu.Unlock()
	var keys []client.ObjectKey
	for key, e := range l.entries {
		if e.wanted || e.deletions > 0 || l.needsFinalize(e.object) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (l *ledger[T]) Process(ctx context.Context, mgr manager.Manager, key client.ObjectKey) (workqueue.Outcome, error) {
	// A request for an object that does not exist lapses here.
	e := l.update(key, func(e *entry) { e.wanted = e.wanted && e.object != nil })
	if e.deletions > 0 {
		return l.deliverDeletion(ctx, key, e.deletions)
	}

	editor := finalizer.Editor{GVK: l.kind.GVK, Live: mgr.GetAPIReader(), Writer: mgr.GetClient()}
	switch {
	case l.needsFinalize(e.object):
		return workqueue.Outcome{}, l.finalize(ctx, editor, e.object)
	case !e.wanted, l.hooks.Finalize != nil && e.object.Deleting:
		return workqueue.Outcome{}, nil
	case l.lacksFinalizer(e.object):
		// The patch's own event brings the object back, as the cache has it.
		return workqueue.Outcome{}, editor.Add(ctx, e.object.Shared(), l.hooks.FinalizerName)
	default:
		return l.reconcile(ctx, e.object)
	}
}

func (l *ledger[T]) deliverDeletion(ctx context.Context, key client.ObjectKey, deletions int32) (outcome workqueue.Outcome, err error) {
	if l.hooks.Deleted != nil {
		err = named("Deleted", l.hooks.Deleted(ctx, l.cluster, Request{NamespacedName: key}))
	}
	if err == nil || controller.IsTerminal(err) {
		recreated := l.update(key, func(e *entry) { e.deletions -= deletions }).object != nil
		outcome.Again = recreated
	}
	return outcome, err
}

func (l *ledger[T]) reconcile(ctx context.Context, cached *object.Stored) (workqueue.Outcome, error) {
	if l.hooks.Reconcile == nil {
		return workqueue.Outcome{}, nil
	}
	obj, err := object.CopyAs[T](l.kind, cached)
	if err != nil {
		return workqueue.Outcome{}, err
	}
	result, err := l.hooks.Reconcile(ctx, l.cluster, obj)
	return controller.OutcomeOf(result, err), named("Reconcile", err)
}

func (l *ledger[T]) finalize(ctx context.Context, editor finalizer.Editor, cached *object.Stored) error {
	obj, err := object.CopyAs[T](l.kind, cached)
	if err != nil {
		return err
	}
	if err := l.hooks.Finalize(ctx, l.cluster, obj); err != nil {
		return named("Finalize", err)
	}
	return editor.Remove(ctx, cached.Shared(), l.hooks.FinalizerName)
}

func (l *ledger[T]) lacksFinalizer(obj *object.Stored) bool {
	return l.hooks.Finalize != nil && !obj.HasFinalizer(l.hooks.FinalizerName)
}

func (l *ledger[T]) needsFinalize(obj *object.Stored) bool {
	return obj != nil && l.hooks.Finalize != nil && obj.Deleting && !l.lacksFinalizer(obj)
}

// update edits an entry and returns the result. An entry with nothing in it is not kept.
func (l *ledger[T]) update(key client.ObjectKey, edit func(*entry)) entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.entries[key]
	edit(&e)
	if e.object == nil && !e.wanted && e.deletions == 0 {
		delete(l.entries, key)
	} else {
		l.entries[key] = e
	}
	return e
}

func named(hook string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", hook, err)
}
