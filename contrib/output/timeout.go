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

// A step that has stalled gets a fraction of the timeout for a while, since the caller's next run waits for it.
const (
	probation         = time.Minute
	probationFraction = 10
)

// withTimeout runs work, and ends its context if it goes for too long without calling progress.
func (p *pass) withTimeout(ctx context.Context, s step, work func(ctx context.Context, progress func())) {
	timeout := p.opts.Timeout
	short := p.stalled || time.Since(p.state.stalled[s]) < probation
	if short {
		timeout /= probationFraction
	}
	stall := fmt.Errorf("no answer within %v: %w", timeout, context.DeadlineExceeded)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(timeout, func() { cancel(stall) })
	defer watchdog.Stop()

	work(ctx, func() { watchdog.Reset(timeout) })

	switch {
	case !errors.Is(context.Cause(ctx), stall):
		delete(p.state.stalled, s)
	case !short:
		p.state.stalled[s] = time.Now()
		// Unless something else was written, the whole cluster is probably hung.
		p.stalled = p.counts.Written+p.counts.Pruned == 0
	}
}

// explain returns why ctx ended in place of err, which may say no more than "context canceled".
func explain(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
