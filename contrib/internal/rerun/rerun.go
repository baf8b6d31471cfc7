// Package rerun lets an apply ask the reconciler that called it for another run.
package rerun

import "context"

// Reconciler is the caller of an apply.
type Reconciler struct {
	// Context ends when the reconciler stops, and not with one run.
	Context context.Context
	// Trigger asks for a run. It does not block.
	Trigger func()
}

type key struct{}

// Into returns a context that has r.
func Into(ctx context.Context, r *Reconciler) context.Context {
	return context.WithValue(ctx, key{}, r)
}

// From returns the reconciler of ctx, or nil.
func From(ctx context.Context) *Reconciler {
	r, _ := ctx.Value(key{}).(*Reconciler)
	return r
}
