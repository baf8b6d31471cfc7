package goroutine

import (
	"errors"
	"fmt"
	"runtime/debug"

	"go.uber.org/zap"
)

// PanicError is a recovered panic. The stack stays out of the message, which may be shown in a status.
type PanicError struct {
	Value string
	Stack string
}

func (e *PanicError) Error() string { return "panic: " + e.Value }

// Recover runs fn and returns its error, or a *PanicError.
func Recover(fn func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &PanicError{Value: fmt.Sprint(value), Stack: string(debug.Stack())}
		}
	}()
	return fn()
}

// RecoverFunc is Recover for a function with no result.
func RecoverFunc(fn func()) error {
	return Recover(func() error {
		fn()
		return nil
	})
}

// LogFields describes err for a log line, with the stack if it is a panic.
func LogFields(err error) []zap.Field {
	if recovered, ok := errors.AsType[*PanicError](err); ok {
		return []zap.Field{zap.Error(err), zap.String("panicStack", recovered.Stack)}
	}
	return []zap.Field{zap.Error(err)}
}
