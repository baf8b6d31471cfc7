package applier

import (
	"context"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/core/workqueue"
)

// clusterKind is what a Controller has of one kind on one cluster.
type clusterKind struct {
	state           controller.State
	work            map[client.ObjectKey]Work
	cached, deleted objects
}

type objects map[client.ObjectKey]*unstructured.Unstructured

func (k *clusterKind) observed(key client.ObjectKey) Observed {
	return Observed{Cached: k.cached[key], Deleted: k.deleted[key], Err: k.state.Err}
}

// reconciler is the controller.Reconciler of one kind on one cluster.
type reconciler struct {
	owner   *Controller
	loop    *kindLoop
	cluster string
}

func (r reconciler) locked(use func(*clusterKind)) {
	r.owner.mu.Lock()
	defer r.owner.mu.Unlock()
	use(r.loop.on(r.cluster))
}

// Observe implements controller.Reconciler.
func (r reconciler) Observe(change controller.Change) (hasWork bool) {
	key := change.Key()
	obj, _ := change.Object.Shared().(*unstructured.Unstructured) // The loop's kind is unstructured.
	r.locked(func(k *clusterKind) {
		delete(k.cached, key)
		delete(k.deleted, key)
		if hasWork = k.work[key] != nil; change.Type != controller.Delete {
			k.cached[key] = obj
		} else if hasWork {
			k.deleted[key] = obj
		}
	})
	return hasWork
}

// Unfinished implements controller.Reconciler.
func (r reconciler) Unfinished() (keys []client.ObjectKey) {
	r.locked(func(k *clusterKind) { keys = slices.Collect(maps.Keys(k.work)) })
	return keys
}

// Process implements controller.Reconciler.
func (r reconciler) Process(ctx context.Context, mgr manager.Manager, key client.ObjectKey) (workqueue.Outcome, error) {
	var work Work
	var seen Observed
	if r.locked(func(k *clusterKind) { work, seen = k.work[key], k.observed(key) }); work == nil {
		return workqueue.Outcome{}, nil
	}
	return work.Process(ctx, mgr.GetClient(), seen)
}

func (r reconciler) setState(state controller.State) {
	var affected []Work
	r.locked(func(k *clusterKind) {
		if state.Err == nil && !state.Live {
			state.Err = k.state.Err // A new attempt is no recovery yet.
		}
		if classOf(state.Err) != classOf(k.state.Err) {
			affected = slices.Collect(maps.Values(k.work))
		}
		k.state = state
	})
	for _, work := range affected {
		work.WatchChanged()
	}
}

// errorClass tells watch errors apart without their text, which can differ at each attempt.
type errorClass struct {
	failing, notServed bool
	reason             metav1.StatusReason
}

func classOf(err error) errorClass {
	return errorClass{err != nil, meta.IsNoMatchError(err), apierrors.ReasonForError(err)}
}
