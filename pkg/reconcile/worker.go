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

// worker is the controller.Worker behind Hooks: it records which calls each object of one cluster still needs, and makes them.
//
// It takes objects from the events and never from the cache. The cache may be ahead of the
// events, and would then show a recreated object before the deletion that came first.
type worker[T client.Object] struct {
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

func newWorker[T client.Object](hooks *Hooks[T], k kind.Kind, cluster string) *worker[T] {
	return &worker[T]{hooks: hooks, kind: k, cluster: cluster, entries: map[client.ObjectKey]entry{}}
}

func (w *worker[T]) Observe(change controller.Change) (work bool) {
	w.update(change.Key(), func(e *entry) {
		if change.Type == controller.Delete {
			if work = e.wanted || change.Passed; work {
				e.deletions++
			}
			e.object, e.wanted = nil, false
			return
		}
		e.object, e.wanted = change.Object, e.wanted || change.Passed
		// A wanted object has not had its Reconcile while it is new, or until the finalizer shows on it.
		waiting := change.Old == nil || w.lacksFinalizer(change.Old) || w.lacksFinalizer(change.Object)
		work = change.Passed || e.wanted && waiting || w.needsFinalize(change.Object)
	})
	return work
}

func (w *worker[T]) want(key client.ObjectKey) {
	w.update(key, func(e *entry) { e.wanted = true })
}

func (w *worker[T]) Unfinished() []client.ObjectKey {
	w.mu.Lock()
	defer w.mu.Unlock()
	var keys []client.ObjectKey
	for key, e := range w.entries {
		if e.wanted || e.deletions > 0 || w.needsFinalize(e.object) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (w *worker[T]) Process(ctx context.Context, mgr manager.Manager, key client.ObjectKey) (workqueue.Outcome, error) {
	// A request for an object that does not exist lapses here.
	e := w.update(key, func(e *entry) { e.wanted = e.wanted && e.object != nil })
	if e.deletions > 0 {
		return w.deliverDeletion(ctx, key, e.deletions)
	}

	editor := finalizer.Editor{GVK: w.kind.GVK, Live: mgr.GetAPIReader(), Writer: mgr.GetClient()}
	switch {
	case w.needsFinalize(e.object):
		return workqueue.Outcome{}, w.finalize(ctx, editor, e.object)
	case !e.wanted, w.hooks.Finalize != nil && e.object.Deleting:
		return workqueue.Outcome{}, nil
	case w.lacksFinalizer(e.object):
		// The patch's own event brings the object back, as the cache has it.
		return workqueue.Outcome{}, editor.Add(ctx, e.object.Shared(), w.hooks.FinalizerName)
	default:
		return w.reconcile(ctx, e.object)
	}
}

func (w *worker[T]) deliverDeletion(ctx context.Context, key client.ObjectKey, deletions int32) (outcome workqueue.Outcome, err error) {
	if w.hooks.Deleted != nil {
		err = named("Deleted", w.hooks.Deleted(ctx, w.cluster, Request{NamespacedName: key}))
	}
	if err == nil || controller.IsTerminal(err) {
		recreated := w.update(key, func(e *entry) { e.deletions -= deletions }).object != nil
		outcome.Again = recreated
	}
	return outcome, err
}

func (w *worker[T]) reconcile(ctx context.Context, cached *object.Stored) (workqueue.Outcome, error) {
	if w.hooks.Reconcile == nil {
		return workqueue.Outcome{}, nil
	}
	obj, err := object.CopyAs[T](w.kind, cached)
	if err != nil {
		return workqueue.Outcome{}, err
	}
	result, err := w.hooks.Reconcile(ctx, w.cluster, obj)
	return controller.OutcomeOf(result, err), named("Reconcile", err)
}

func (w *worker[T]) finalize(ctx context.Context, editor finalizer.Editor, cached *object.Stored) error {
	obj, err := object.CopyAs[T](w.kind, cached)
	if err != nil {
		return err
	}
	if err := w.hooks.Finalize(ctx, w.cluster, obj); err != nil {
		return named("Finalize", err)
	}
	return editor.Remove(ctx, cached.Shared(), w.hooks.FinalizerName)
}

func (w *worker[T]) lacksFinalizer(obj *object.Stored) bool {
	return w.hooks.Finalize != nil && !obj.HasFinalizer(w.hooks.FinalizerName)
}

func (w *worker[T]) needsFinalize(obj *object.Stored) bool {
	return obj != nil && w.hooks.Finalize != nil && obj.Deleting && !w.lacksFinalizer(obj)
}

// update edits an entry and returns the result. An entry with nothing in it is not kept.
func (w *worker[T]) update(key client.ObjectKey, edit func(*entry)) entry {
	w.mu.Lock()
	defer w.mu.Unlock()
	e := w.entries[key]
	edit(&e)
	if e.object == nil && !e.wanted && e.deletions == 0 {
		delete(w.entries, key)
	} else {
		w.entries[key] = e
	}
	return e
}

func named(hook string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", hook, err)
}
