package input

import (
	"cmp"
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/skein/skein/contrib/ezkube"
	"github.com/skein/skein/pkg/reconcile"
)

// ReconcileFunc is a run in skv2's form. id is a hint: the latest object that changed, or a cluster with no name.
// requeue asks for another run, with backoff.
type ReconcileFunc = func(id ezkube.ClusterResourceId) (requeue bool, err error)

// Register is [Reconcile] for a [ReconcileFunc]. An interval other than zero replaces that of opts, and the predicates add to its.
func Register(ctx context.Context, feed Feed, run ReconcileFunc, interval time.Duration, opts ReconcileOptions, predicates ...predicate.Predicate) error {
	if run == nil {
		return errNoFunction
	}
	opts.ReconcileInterval, opts.Predicates = cmp.Or(interval, opts.ReconcileInterval), slices.Concat(opts.Predicates, predicates)
	return startReconciler(ctx, func(_ context.Context, c cause) (reconcile.Result, error) { return c.call(run) }, opts, []Feed{feed})
}

// RegisterHybrid folds the events of two feeds into one serial run. Only the function of the
// feed that had the latest event is called, so each must do the whole job.
func RegisterHybrid(ctx context.Context, remote Feed, onRemote ReconcileFunc, local Feed, onLocal ReconcileFunc, opts ReconcileOptions) error {
	if onRemote == nil || onLocal == nil {
		return errNoFunction
	}
	return startReconciler(ctx, func(_ context.Context, c cause) (reconcile.Result, error) {
		if c.source == local.source() {
			return c.call(onLocal)
		}
		return c.call(onRemote)
	}, opts, []Feed{remote, local})
}

func (c cause) call(run ReconcileFunc) (reconcile.Result, error) {
	requeue, err := run(&c.id)
	return reconcile.Result{Requeue: requeue}, err
}
