package cluster

import (
	"context"

	"go.uber.org/zap"

	"github.com/skein/skein/internal/util/logging"
)

// Run is one subscriber's work on one connection.
type Run struct {
	// Name is the subscription's, and unique in the fleet.
	Name       string
	Connection *Connection
	// Context has the subscriber's values and logger. It ends with the connection or the subscription, and tells why.
	Context context.Context
	// Deselected is whether the subscription's selector rejects the cluster. The run ends when that changes.
	Deselected bool

	cancel         context.CancelCauseFunc
	stopAfterFuncs [2]func() bool
}

func newRun(subscription context.Context, name string, connection *Connection, log *zap.Logger) *Run {
	r := &Run{Name: name, Connection: connection}
	r.Context, r.cancel = context.WithCancelCause(logging.Into(context.WithoutCancel(subscription), log))
	r.stopAfterFuncs = [2]func() bool{context.AfterFunc(subscription, r.end), context.AfterFunc(connection.Context, r.end)}
	return r
}

// Registration returns the cluster's latest registration, whose credentials the connection may have refused.
func (r *Run) Registration() Registration {
	_, registration := r.Connection.member.currentRegistration()
	return registration
}

// Working reports that the subscriber is at work.
func (r *Run) Working() { r.Report(true, "", "") }

// Failing reports why the subscriber is not at work.
func (r *Run) Failing(reason, message string) { r.Report(false, reason, message) }

// OnRecovery has callback, which must not block, called after a rotation or an outage that a probe saw. A watch can miss both.
func (r *Run) OnRecovery(callback func()) {
	c := r.Connection
	c.member.mu.Lock()
	defer c.member.mu.Unlock()
	if r.Context.Err() == nil {
		c.onRecovery[r.Name] = callback
	}
}

// Report says whether the subscriber is at work, and what its problem is. With no reason it has none.
func (r *Run) Report(working bool, reason, message string) {
	c := r.Connection
	c.member.mu.Lock()
	defer c.member.mu.Unlock()
	if r.Context.Err() != nil {
		return
	}
	if working {
		c.working.Insert(r.Name)
	} else {
		c.working.Delete(r.Name)
	}
	c.reportLocked(r.Name, reason, message)
}

func (r *Run) end() {
	if cause := context.Cause(r.Connection.Context); cause != nil {
		r.cancel(cause)
	}
	r.cancel(ErrShutdown)
}

// close ends the run and clears what it reported.
func (r *Run) close() {
	r.end()
	for _, stop := range r.stopAfterFuncs {
		stop()
	}
	c := r.Connection
	c.member.mu.Lock()
	defer c.member.mu.Unlock()
	delete(c.onRecovery, r.Name)
	delete(c.listStuck, r.Name)
	c.working.Delete(r.Name)
	c.reportLocked(r.Name, "", "")
}
