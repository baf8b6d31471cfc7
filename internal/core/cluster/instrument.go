package cluster

import (
	"context"
	"reflect"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// instrument gives a controller-runtime controller that has not started series with its cluster, until ctx ends.
// It leaves any other runnable alone, and so a controller with a request type of its own.
//
// controller-runtime labels its series by the controller's name alone, and has no hook for others.
// The controller's type is internal, so its exported fields are reached by reflection.
func instrument(ctx context.Context, runnable manager.Runnable, c *Connection) {
	value := reflect.Indirect(reflect.ValueOf(runnable))
	if value.Type().PkgPath() != "sigs.k8s.io/controller-runtime/pkg/internal/controller" {
		return
	}
	name := field[string](value, "Name")
	reconciler := field[reconcile.Reconciler](value, "Do")
	queue := field[priorityqueue.PriorityQueue[reconcile.Request]](value, "Queue")
	if name == nil || reconciler == nil || queue == nil {
		return
	}

	series, inner := c.member.fleet.Metrics.Controller(c.Cluster, *name), *reconciler
	context.AfterFunc(ctx, series.Delete)
	*reconciler = reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		// The controller sets its queue before it starts a worker.
		series.Depth.Set(float64((*queue).Len()))
		series.Running.Inc()
		began, outcome := time.Now(), series.Panicked
		defer func() {
			series.Running.Dec()
			series.Duration.Observe(time.Since(began).Seconds())
			outcome.Inc()
		}()
		result, err := inner.Reconcile(ctx, request)
		if outcome = series.Succeeded; err != nil {
			outcome = series.Failed
		}
		return result, err
	})
}

// field returns a pointer to a struct's exported field, or nil if it has none of that name and type.
func field[T any](object reflect.Value, name string) *T {
	value := object.FieldByName(name)
	if !value.CanSet() {
		return nil
	}
	pointer, _ := reflect.TypeAssert[*T](value.Addr())
	return pointer
}
