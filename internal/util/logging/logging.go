// Package logging carries one zap logger in a context, where both contextutils and logr find it.
package logging

import (
	"context"

	"github.com/go-logr/logr"
	"github.com/go-logr/zapr"
	"github.com/solo-io/go-utils/contextutils"
	"go.uber.org/zap"
)

// zaprFrames is the number of call frames that zapr tells its zap logger to skip.
const zaprFrames = 2

// Into returns a context that yields log through contextutils.LoggerFrom and logr.FromContext.
func Into(ctx context.Context, log *zap.Logger) context.Context {
	return logr.NewContext(contextutils.WithExistingLogger(ctx, log.Sugar()), zapr.NewLogger(log))
}

// With adds fields to the logger in ctx. They are encoded only if a line is written.
func With(ctx context.Context, fields ...zap.Field) context.Context {
	return Into(ctx, From(ctx).WithLazy(fields...))
}

// From returns the logger that Into stored.
func From(ctx context.Context) *zap.Logger {
	return contextutils.LoggerFrom(ctx).Desugar()
}

// Chosen returns the logger that a user put into ctx, through either library, or else fallback.
func Chosen(ctx context.Context, fallback *zap.Logger) *zap.Logger {
	// contextutils answers an empty context with its default, so anything else was set on purpose.
	if log := contextutils.LoggerFrom(ctx); log != contextutils.LoggerFrom(context.Background()) { //nolint:contextcheck // see above
		return log.Desugar()
	}
	if log, err := logr.FromContext(ctx); err == nil {
		return Unwrap(log)
	}
	return fallback
}

// Unwrap returns the zap logger behind log, or one that writes to log if it has another backend.
func Unwrap(log logr.Logger) *zap.Logger {
	// Naming also makes controller-runtime's deferred root logger hand out its real sink.
	log = log.WithName("skein")
	if backend, ok := log.GetSink().(zapr.Underlier); ok {
		return backend.GetUnderlying().WithOptions(zap.AddCallerSkip(-zaprFrames))
	}
	return zap.New(logrCore{log})
}
