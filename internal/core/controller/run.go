package controller

import (
	"context"
	"errors"
	"time"

	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/skein/skein/internal/core/metrics"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/guard"
	"github.com/skein/skein/internal/util/logging"
)

// Run calls users' code, counts and logs how it ends, and decides what follows.
func Run(ctx context.Context, series metrics.Loop, hook func() (workqueue.Outcome, error)) (outcome workqueue.Outcome) {
	series.Running.Inc()
	defer func(began time.Time) {
		series.Running.Dec()
		series.Duration.Observe(time.Since(began).Seconds())
	}(time.Now())
	err := guard.Call(func() (err error) {
		outcome, err = hook()
		return err
	})
	if err == nil {
		series.Succeeded.Inc()
		return outcome
	}
	if _, panicked := errors.AsType[*guard.PanicError](err); panicked {
		series.Panicked.Inc()
	} else {
		series.Failed.Inc()
	}
	switch {
	case ctx.Err() != nil:
		logging.From(ctx).Debug("Hook was cancelled", guard.Fields(err)...)
	case IsTerminal(err):
		logging.From(ctx).Error("Hook failed for good", guard.Fields(err)...)
	default:
		logging.From(ctx).Error("Hook failed; it will be retried", guard.Fields(err)...)
		return workqueue.Outcome{Retry: true}
	}
	return outcome
}

// OutcomeOf returns what a hook's results ask for. With an error, the result does not count.
func OutcomeOf(result ctrlreconcile.Result, err error) workqueue.Outcome {
	if err != nil {
		return workqueue.Outcome{}
	}
	retry := result.Requeue && result.RequeueAfter <= 0 //nolint:staticcheck // Deprecated, but hooks may still set it.
	return workqueue.Outcome{Retry: retry, After: result.RequeueAfter}
}

// IsTerminal reports whether a hook asked for its error not to be retried.
func IsTerminal(err error) bool { return errors.Is(err, ctrlreconcile.TerminalError(nil)) }
