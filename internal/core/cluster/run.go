package cluster

import (
	"context"
	"sync"

	"go.uber.org/zap"

	"github.com/skein/skein/internal/util/logging"
)

// Run is one subscriber's hold on one connection.
type Run struct {
	// Name is the subscriber's, and unique in the fleet.
	Name       string
	Connection *Connection
	// Context has the subscriber's values and logger. It ends with the connection or the subscription, and tells why.
	Context context.Context

	cancel  context.CancelCauseFunc
	unhooks [2]func() bool

	mu sync.Mutex // keeps a late report from landing after release
}

func newRun(subscription context.Context, name string, connection *Connection, log *zap.Logger) *Run {
	a := &Run{Name: name, Connection: connection}
	a.Context, a.cancel = context.WithCancelCause(logging.Into(context.WithoutCancel(subscription), log))
	a.unhooks = [2]func() bool{context.AfterFunc(subscription, a.end), context.AfterFunc(connection.Context, a.end)}
	return a
}

// Working reports that the subscriber is at work.
func (a *Run) Working() { a.report(true, "", "") }

// Waiting reports that the subscriber is not at work, and that nothing is wrong with it.
func (a *Run) Waiting() { a.report(false, "", "") }

// Failing reports why the subscriber is not at work.
func (a *Run) Failing(reason, message string) { a.report(false, reason, message) }

// OnRecovery has callback, which must not block, called after a rotation or an outage that a probe saw. A watch can miss both.
func (a *Run) OnRecovery(callback func()) {
	c := a.Connection
	c.mu.Lock()
	defer c.mu.Unlock()
	if callback == nil {
		delete(c.recovery, a.Name)
	} else {
		c.recovery[a.Name] = callback
	}
}

func (a *Run) report(started bool, reason, message string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.Context.Err() == nil {
		a.Connection.setStarted(a.Name, started)
		a.Connection.Report(a.Name, reason, message)
	}
}

func (a *Run) end() {
	if cause := context.Cause(a.Connection.Context); cause != nil {
		a.cancel(cause)
	}
	a.cancel(ErrShutdown)
}

// release ends the attachment and withdraws what it reported.
func (a *Run) release() {
	a.end()
	for _, unhook := range a.unhooks {
		unhook()
	}
	a.OnRecovery(nil)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.Connection.setStarted(a.Name, false)
	a.Connection.Report(a.Name, "", "")
}
