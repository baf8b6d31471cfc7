// Package leasectx is a context that ends at a deadline which can be put off, and that can be asked without trusting a timer.
package leasectx

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/skein/skein/internal/util/goroutine"
)

// Term is an unbroken stretch of time in which a process may act.
type Term struct {
	// Context ends with the term. Check and Bind find the term in it, and in every context derived from it.
	Context context.Context
	Began   time.Time

	length atomic.Int64 // from Began
	end    func()
	timer  *time.Timer
}

type key struct{}

// Begin returns a term that ends with cause at deadline, or with ctx.
func Begin(ctx context.Context, deadline time.Time, cause error) *Term {
	t := &Term{Began: time.Now()}
	ctx, cancel := context.WithCancelCause(context.WithValue(ctx, key{}, t))
	t.Context, t.end = ctx, func() { cancel(cause) }
	t.length.Store(int64(deadline.Sub(t.Began)))
	t.timer = time.AfterFunc(time.Until(deadline), t.end)
	context.AfterFunc(ctx, func() { t.timer.Stop() })
	return t
}

// Valid reports whether the term lasts. A nil term does not.
func (t *Term) Valid() bool {
	if t == nil {
		return false
	}
	// A process that wakes from a freeze may get here before its timers have fired.
	if time.Since(t.Began) >= time.Duration(t.length.Load()) {
		t.end()
	}
	return t.Context.Err() == nil
}

// Extend moves the deadline, and reports false if it is too late for that.
func (t *Term) Extend(deadline time.Time) bool {
	if !t.Valid() {
		return false
	}
	t.length.Store(int64(deadline.Sub(t.Began)))
	t.timer.Reset(time.Until(deadline))
	return true
}

// End ends the term before its deadline.
func (t *Term) End() {
	if t != nil {
		t.end()
	}
}

// Check is context.Cause, with a look at the clock if ctx is part of a term.
func Check(ctx context.Context) error {
	if t, ok := ctx.Value(key{}).(*Term); ok && !t.Valid() && ctx.Err() == nil {
		return context.Cause(t.Context) // Another goroutine is still passing the end on.
	}
	return context.Cause(ctx)
}

// Bind returns ctx, limited to the term that other is part of, if any. other itself may have ended.
func Bind(ctx, other context.Context) (context.Context, context.CancelFunc) {
	t, ok := other.Value(key{}).(*Term)
	if !ok {
		return context.WithCancel(ctx)
	}
	return goroutine.Bind(context.WithValue(ctx, key{}, t), t.Context)
}
