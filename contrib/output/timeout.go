package output

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// step is one verb on one kind. Each waits by itself, so that a kind that hangs, as behind a dead webhook, starves no other.
type step struct {
	verb verb
	kind schema.GroupVersionKind
}

// A step that has timed out gets a fraction of the timeout for a while, since the cluster's other kinds wait for it.
const (
	shortTimeoutPeriod   = time.Minute
	shortTimeoutFraction = 10
)

// withTimeout runs work, and ends its context if it goes for too long without calling progress.
func (p *pass) withTimeout(ctx context.Context, s step, work func(ctx context.Context, progress func())) {
	timeout, short := p.opts.Timeout, time.Since(p.state.timedOut[s]) < shortTimeoutPeriod
	if short {
		timeout /= shortTimeoutFraction
	}
	expired := fmt.Errorf("no answer within %v: %w", timeout, context.DeadlineExceeded)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(timeout, func() { cancel(expired) })
	defer timer.Stop()

	work(ctx, func() {
		timer.Reset(timeout)
		p.progress()
	})

	if !errors.Is(context.Cause(ctx), expired) {
		delete(p.state.timedOut, s)
	} else if !short {
		p.state.timedOut[s] = time.Now()
	}
}

// explain returns why ctx ended in place of err, which may say no more than "context canceled".
func explain(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
