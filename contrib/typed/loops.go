// Package typed is the logic behind generated clients and controllers, which only add a kind's names to it.
//
// Programs call the generated code. To do without a generator, use packages reconcile and events.
package typed

import (
	"context"
	"errors"
	"fmt"

	"go.uber.org/zap"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/util/logging"
	"github.com/skein/skein/pkg/events"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
)

// Loop is a reconcile loop on one manager.
type Loop struct {
	Name    string
	Manager manager.Manager
	Options reconcile.Options
}

// RunReconciler runs rec on l. The functions are methods of the interfaces R, D and F. rec need not be a D or an F.
func RunReconciler[T client.Object, R, D, F any](
	ctx context.Context, l Loop, rec R, predicates []predicate.Predicate,
	onReconcile func(R, T) (reconcile.Result, error),
	onDeletion func(D, reconcile.Request) error,
	finalizerName func(F) string,
	finalize func(F, T) error,
) error {
	return add(ctx, MulticlusterLoop{l.Name, multicluster.Single(l.Manager), l.Options}, rec, predicates,
		func(rec R, _ string, obj T) (reconcile.Result, error) { return onReconcile(rec, obj) },
		func(rec D, _ string, req reconcile.Request) error { return onDeletion(rec, req) },
		finalizerName,
		func(rec F, _ string, obj T) error { return finalize(rec, obj) })
}

// MulticlusterLoop is a reconcile loop on a fleet.
type MulticlusterLoop struct {
	Name     string
	Clusters multicluster.ClusterWatcher
	Options  reconcile.Options
}

// AddReconciler is [RunReconciler] for a fleet. A bad argument shows in the watcher's status and fails its readiness.
func AddReconciler[T client.Object, R, D, F any](
	ctx context.Context, l MulticlusterLoop, rec R, predicates []predicate.Predicate,
	onReconcile func(R, string, T) (reconcile.Result, error),
	onDeletion func(D, string, reconcile.Request) error,
	finalizerName func(F) string,
	finalize func(F, string, T) error,
) {
	err := add(ctx, l, rec, predicates, onReconcile, onDeletion, finalizerName, finalize)
	if err == nil {
		return
	}
	if f, unusable := controller.FleetOf(l.Clusters); unusable == nil && ctx.Err() == nil {
		f.ReportBadArgument(err)
		return
	}
	logging.Chosen(ctx, logging.Unwrap(ctrllog.Log)).Error("The reconciler will not run", zap.Error(err))
}

func add[T client.Object, R, D, F any](
	ctx context.Context, l MulticlusterLoop, rec R, predicates []predicate.Predicate,
	onReconcile func(R, string, T) (reconcile.Result, error),
	onDeletion func(D, string, reconcile.Request) error,
	finalizerName func(F) string,
	finalize func(F, string, T) error,
) error {
	if kind.IsNil(rec) {
		return fmt.Errorf("loop %q: %w", l.Name, errNil)
	}
	hooks := reconcile.Hooks[T]{
		Reconcile: func(_ context.Context, cluster string, obj T) (reconcile.Result, error) {
			return onReconcile(rec, cluster, obj)
		},
	}
	if rec, ok := any(rec).(D); ok {
		hooks.Deleted = func(_ context.Context, cluster string, req reconcile.Request) error {
			return onDeletion(rec, cluster, req)
		}
	}
	if rec, ok := any(rec).(F); ok {
		hooks.FinalizerName = finalizerName(rec)
		hooks.Finalize = func(_ context.Context, cluster string, obj T) error { return finalize(rec, cluster, obj) }
	}
	if rec, ok := any(rec).(ClusterRemovalReconciler); ok {
		hooks.ClusterRemoved = func(_ context.Context, cluster string) error { return rec.ReconcileClusterRemoval(cluster) }
	}
	return reconcile.NewLoop[T](l.Name, l.Clusters, l.Options).Add(ctx, hooks, predicates...)
}

// ClusterRemovalReconciler may be implemented by a generated package's multicluster reconciler.
type ClusterRemovalReconciler interface {
	// ReconcileClusterRemoval is the hook ClusterRemoved of [reconcile.Hooks]. A cluster that leaves causes no deletions, so prune here.
	ReconcileClusterRemoval(clusterName string) error
}

var errNil = errors.New("the reconciler or handler is nil")

// EventWatcher is an event watcher on one manager.
type EventWatcher struct {
	Name    string
	Manager manager.Manager
}

// AddEventHandler runs h on w. The functions are methods of the interface H.
func AddEventHandler[T client.Object, H any](
	ctx context.Context, w EventWatcher, h H, predicates []predicate.Predicate,
	onCreate func(H, T) error, onUpdate func(H, T, T) error, onDelete, onGeneric func(H, T) error,
) error {
	if kind.IsNil(h) {
		return fmt.Errorf("event watcher %q: %w", w.Name, errNil)
	}
	bind := func(method func(H, T) error) func(context.Context, string, T) error {
		return func(_ context.Context, _ string, obj T) error { return method(h, obj) }
	}
	return events.NewWatcher[T](w.Name, multicluster.Single(w.Manager), events.Options{}).Add(ctx, events.Handlers[T]{
		Create: bind(onCreate), Delete: bind(onDelete), Generic: bind(onGeneric),
		Update: func(_ context.Context, _ string, old, updated T) error { return onUpdate(h, old, updated) },
	}, predicates...)
}

// Call calls handle, unless it is nil.
func Call[T client.Object](handle func(T) error, obj T) error {
	if handle == nil {
		return nil
	}
	return handle(obj)
}
