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

// reconciler is the controller.Reconciler behind Hooks: it records which calls each object of one cluster still needs, and makes them.
//
// It takes objects from the events and never from the cache. The cache may be ahead of the
// events, and would then show a recreated object before the deletion that came first.
type reconciler[T client.Object] struct {
	hooks   *Hooks[T]
	kind    kind.Kind
	cluster string

	mu sync.Mutex
	// entries has a placeholder, with only a key, where there is work for an object that does not exist.
	entries object.Tree[state]
}

type state struct {
	exists    bool
	wanted    bool  // the predicates or a trigger have asked for this object
	deletions int32 // not yet delivered
}

type entry struct {
	object *object.Stored // nil if there is none
	state
}

func entryOf(held object.Entry[state]) entry {
	if !held.Value.exists {
		return entry{nil, held.Value}
	}
	return entry{held.Stored, held.Value}
}

func newReconciler[T client.Object](hooks *Hooks[T], k kind.Kind, cluster string) *reconciler[T] {
	return &reconciler[T]{hooks: hooks, kind: k, cluster: cluster, entries: object.NewTree[state]()}
}

func (r *reconciler[T]) Observe(change controller.Change) (work bool) {
	r.update(change.Key(), func(e *entry) {
		if change.Type == controller.Delete {
			if work = e.wanted || change.Passed; work {
				e.deletions++
			}
			e.object, e.wanted = nil, false
			return
		}
		e.object, e.wanted = change.Object, e.wanted || change.Passed
		// A wanted object has not had its Reconcile while it is new, or until the finalizer shows on it.
		waiting := change.Old == nil || r.lacksFinalizer(change.Old) || r.lacksFinalizer(change.Object)
		work = change.Passed || e.wanted && waiting || r.needsFinalize(change.Object)
	})
	return work
}

func (r *reconciler[T]) want(key client.ObjectKey) {
	r.update(key, func(e *entry) { e.wanted = true })
}

func (r *reconciler[T]) Unfinished() []client.ObjectKey {
	r.mu.Lock()
	defer r.mu.Unlock()
	var keys []client.ObjectKey
	for held := range r.entries.All {
		if e := entryOf(held); e.wanted || e.deletions > 0 || r.needsFinalize(e.object) {
			keys = append(keys, held.Key)
		}
	}
	return keys
}

func (r *reconciler[T]) Process(ctx context.Context, mgr manager.Manager, key client.ObjectKey) (workqueue.Outcome, error) {
	// A request for an object that does not exist lapses here.
	e := r.update(key, func(e *entry) { e.wanted = e.wanted && e.object != nil })
	if e.deletions > 0 {
		return r.deliverDeletion(ctx, key, e.deletions)
	}

	editor := finalizer.Editor{GVK: r.kind.GVK, Live: mgr.GetAPIReader(), Writer: mgr.GetClient()}
	switch {
	case r.needsFinalize(e.object):
		return workqueue.Outcome{}, r.finalize(ctx, editor, e.object)
	case !e.wanted, r.hooks.Finalize != nil && e.object.Deleting:
		return workqueue.Outcome{}, nil
	case r.lacksFinalizer(e.object):
		// The patch causes an update event, which queues the object again.
		return workqueue.Outcome{}, editor.Add(ctx, e.object.Shared(), r.hooks.FinalizerName)
	default:
		return r.reconcile(ctx, e.object)
	}
}

func (r *reconciler[T]) deliverDeletion(ctx context.Context, key client.ObjectKey, deletions int32) (outcome workqueue.Outcome, err error) {
	if r.hooks.Deleted != nil {
		err = named("Deleted", r.hooks.Deleted(ctx, r.cluster, Request{NamespacedName: key}))
	}
	if err == nil || controller.IsTerminal(err) {
		recreated := r.update(key, func(e *entry) { e.deletions -= deletions }).object != nil
		outcome.Again = recreated
	}
	return outcome, err
}

func (r *reconciler[T]) reconcile(ctx context.Context, cached *object.Stored) (workqueue.Outcome, error) {
	if r.hooks.Reconcile == nil {
		return workqueue.Outcome{}, nil
	}
	obj, err := object.CopyAs[T](r.kind, cached)
	if err != nil {
		return workqueue.Outcome{}, err
	}
	result, err := r.hooks.Reconcile(ctx, r.cluster, obj)
	return controller.OutcomeOf(result, err), named("Reconcile", err)
}

func (r *reconciler[T]) finalize(ctx context.Context, editor finalizer.Editor, cached *object.Stored) error {
	obj, err := object.CopyAs[T](r.kind, cached)
	if err != nil {
		return err
	}
	if err := r.hooks.Finalize(ctx, r.cluster, obj); err != nil {
		return named("Finalize", err)
	}
	return editor.Remove(ctx, cached.Shared(), r.hooks.FinalizerName)
}

func (r *reconciler[T]) lacksFinalizer(obj *object.Stored) bool {
	return r.hooks.Finalize != nil && !obj.HasFinalizer(r.hooks.FinalizerName)
}

func (r *reconciler[T]) needsFinalize(obj *object.Stored) bool {
	return obj != nil && r.hooks.Finalize != nil && obj.Deleting && !r.lacksFinalizer(obj)
}

// update edits an entry and returns the result. An entry with nothing in it is not kept.
func (r *reconciler[T]) update(key client.ObjectKey, edit func(*entry)) entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := entryOf(r.entries.Get(key))
	edit(&e)
	switch e.exists = e.object != nil; {
	case e.exists:
		r.entries.Put(e.object, e.state)
	case e.wanted || e.deletions > 0:
		r.entries.Put(&object.Stored{Key: key}, e.state)
	default:
		r.entries.Remove(key)
	}
	return e
}

func named(hook string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", hook, err)
}
