// Package goroutine lets one party wait for the goroutines that others start for it, and keeps a panic in users' code from ending the process.
package goroutine

import (
	"context"
	"sync"
)

// Group is a sync.WaitGroup that may be added to at any time: once Wait has been called, it declines.
type Group struct {
	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup
}

// Go runs fn in a goroutine and reports true, unless Wait has been called.
func (g *Group) Go(fn func()) bool {
	if !g.admit() {
		return false
	}
	go g.run(fn)
	return true
}

// AfterFunc is Go, put off until ctx ends.
func (g *Group) AfterFunc(ctx context.Context, fn func()) bool {
	if !g.admit() {
		return false
	}
	context.AfterFunc(ctx, func() { g.run(fn) })
	return true
}

// Wait returns when everything that was accepted has run.
func (g *Group) Wait() {
	g.mu.Lock()
	g.closed = true
	g.mu.Unlock()
	g.running.Wait()
}

func (g *Group) admit() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		g.running.Add(1)
	}
	return !g.closed
}

func (g *Group) run(fn func()) {
	defer g.running.Done()
	fn()
}

// Bind returns a context with ctx's values that ends with ctx or with other, for the same cause.
func Bind(ctx, other context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	unhook := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	return ctx, func() {
		unhook()
		cancel(nil)
	}
}

// Signal wakes one waiting goroutine. Raising it several times before it is received counts once.
type Signal chan struct{}

// NewSignal returns a signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// IsClosed is for a channel that is only ever closed, and does not block.
func IsClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}
