// Package leasectx has a context that lasts while a Lease is renewed in time. Its checks read the clock, and do not rely on a timer.
package leasectx

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/skein/skein/internal/util/goroutine"
)

// Context lasts for as long as a process holds its Lease without a break.
type Context struct {
	// Check and Bind also find the deadline in every context derived from this one.
	context.Context
	Began time.Time

	length atomic.Int64 // from Began
	end    func()
	timer  *time.Timer
}

type key struct{}

// New returns a context that ends with cause at deadline, or with ctx.
func New(ctx context.Context, deadline time.Time, cause error) *Context {
	c := &Context{Began: time.Now()}
	ctx, cancel := context.WithCancelCause(context.WithValue(ctx, key{}, c))
	c.Context, c.end = ctx, func() { cancel(cause) }
	c.length.Store(int64(deadline.Sub(c.Began)))
	c.timer = time.AfterFunc(time.Until(deadline), c.end)
	context.AfterFunc(ctx, func() { c.timer.Stop() })
	return c
}

// Valid reports whether the Lease is still held. On a nil context it is not.
func (c *Context) Valid() bool {
	if c == nil {
		return false
	}
	// A process that wakes from a freeze may get here before its timers have fired.
	if time.Since(c.Began) >= time.Duration(c.length.Load()) {
		c.end()
	}
	return c.Err() == nil
}

// Extend moves the deadline, and reports false if it is too late for that.
func (c *Context) Extend(deadline time.Time) bool {
	if !c.Valid() {
		return false
	}
	c.length.Store(int64(deadline.Sub(c.Began)))
	c.timer.Reset(time.Until(deadline))
	return true
}

// End ends the context before its deadline.
func (c *Context) End() {
	if c != nil {
		c.end()
	}
}

// Check is context.Cause, with a look at the clock if ctx derives from a lease context.
func Check(ctx context.Context) error {
	if c, ok := ctx.Value(key{}).(*Context); ok && !c.Valid() && ctx.Err() == nil {
		return context.Cause(c.Context) // Another goroutine is still passing the end on.
	}
	return context.Cause(ctx)
}

// Bind returns ctx, limited to the lease context that other derives from, if any. other itself may have ended.
func Bind(ctx, other context.Context) (context.Context, context.CancelFunc) {
	c, ok := other.Value(key{}).(*Context)
	if !ok {
		return context.WithCancel(ctx)
	}
	return goroutine.Bind(context.WithValue(ctx, key{}, c), c.Context)
}
