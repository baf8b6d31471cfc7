package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/skein/skein/internal/core/metrics"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
)

// drainTimeout is how long cancelled hooks get to return before the loop goes on without them.
const drainTimeout = 5 * time.Second

// CallHook calls users' code, counts and logs how it ends, and decides what follows.
func CallHook(ctx context.Context, series metrics.Loop, hook func() (workqueue.Outcome, error)) workqueue.Outcome {
	outcome, _ := callHook(ctx, series, 0, func(context.Context) (workqueue.Outcome, error) { return hook() }) // The error has been logged.
	return outcome
}

// callHook is CallHook with a timeout, if that is not 0. It also returns the hook's error.
func callHook(
	ctx context.Context, series metrics.Loop, timeout time.Duration, hook func(context.Context) (workqueue.Outcome, error),
) (outcome workqueue.Outcome, err error) {
	series.Running.Inc()
	defer func(began time.Time) {
		series.Running.Dec()
		series.Duration.Observe(time.Since(began).Seconds())
	}(time.Now())
	limited := ctx
	if timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeoutCause(ctx, timeout, timeoutError(timeout))
		defer cancel()
	}
	err = goroutine.Recover(func() (err error) {
		outcome, err = hook(limited)
		return err
	})
	if err == nil {
		series.Succeeded.Inc()
		return outcome, nil
	}
	if _, panicked := errors.AsType[*goroutine.PanicError](err); panicked {
		series.Panicked.Inc()
	} else {
		series.Failed.Inc()
	}
	if cause := context.Cause(limited); cause != nil && ctx.Err() == nil && !errors.Is(err, cause) {
		err = fmt.Errorf("%w: %w", err, cause)
	}
	switch {
	case ctx.Err() != nil:
		logging.From(ctx).Debug("Hook was cancelled", goroutine.LogFields(err)...)
	case IsTerminal(err):
		logging.From(ctx).Error("Hook failed with a terminal error; it is not retried", goroutine.LogFields(err)...)
	default:
		logging.From(ctx).Error("Hook failed; it will be retried", goroutine.LogFields(err)...)
		outcome = workqueue.Outcome{Retry: true, Priority: outcome.Priority}
	}
	return outcome, err
}

// timeoutError counts as context.DeadlineExceeded.
type timeoutError time.Duration

func (e timeoutError) Error() string {
	return fmt.Sprintf("the hook has taken more than its Timeout of %v", time.Duration(e))
}

func (timeoutError) Unwrap() error { return context.DeadlineExceeded }

// OutcomeOf returns what a hook's results ask for. With an error, only the result's priority counts.
func OutcomeOf(result ctrlreconcile.Result, err error) workqueue.Outcome {
	if err != nil {
		return workqueue.Outcome{Priority: result.Priority}
	}
	retry := result.Requeue && result.RequeueAfter <= 0 //nolint:staticcheck // Deprecated, but hooks may still set it.
	return workqueue.Outcome{Retry: retry, After: result.RequeueAfter, Priority: result.Priority}
}

// IsTerminal reports whether a hook asked for its error not to be retried.
func IsTerminal(err error) bool { return errors.Is(err, ctrlreconcile.TerminalError(nil)) }

// unlessTerminal returns a hook's error if it is to be retried, and logs it if not.
func unlessTerminal(ctx context.Context, hook string, err error) error {
	if !IsTerminal(err) {
		return err
	}
	logging.From(ctx).Error(hook+" failed with a terminal error; it is not retried", zap.Error(err))
	return nil
}

// Drain waits for the hooks of a queue whose context, ctx, has ended. It reports false if one has not returned in time.
func Drain[K comparable](ctx context.Context, q *workqueue.Queue[K]) bool {
	select {
	case <-q.Idle():
		return true
	case <-time.After(drainTimeout):
		logging.From(ctx).Warn("A hook is ignoring its cancelled context; going on without it")
		return false
	}
}
