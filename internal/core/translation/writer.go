package translation

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/skein/skein/internal/core/applier"
	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
)

const (
	// writeWorkers is how many objects are written to one cluster at once.
	writeWorkers    = 8
	minWriteBackoff = 50 * time.Millisecond
	// recheckAfter is when the server is asked about a write that the cache has not shown. A restore from a backup may have undone it.
	recheckAfter = 10 * time.Second
)

// job is an item of a cluster's queue. It has one of its fields.
type job struct {
	output ref
	status *statusWrite
}

// writer gives one cluster a queue while it has a connection. That ends when the cluster begins to leave.
type writer struct {
	t       *Translation
	cluster string
	ctx     context.Context
	queue   *workqueue.Queue[job]
}

// connection is what the jobs of one queue share.
type connection struct {
	t       *Translation
	applier applier.Writer
}

// Start implements cluster.Subscriber.
func (w *writer) Start(run *cluster.Run) error {
	t, mgr := w.t, run.Connection.Manager
	c := &connection{t, applier.Writer{Client: mgr.GetClient(), FieldManager: t.name, Exact: true, Waiter: applier.NewWaiter(run.Context, mgr, w.wake)}}
	opts := workqueue.Options{Workers: writeWorkers, Backoff: workqueue.Backoff{Min: minWriteBackoff}}
	w.ctx, w.queue = run.Context, workqueue.New(run.Context, opts, func(ctx context.Context, todo job) workqueue.Outcome {
		switch {
		case run.Connection.Context.Err() != nil: // The queue's own context ends a moment later.
			return workqueue.Outcome{}
		case todo.status != nil:
			return c.writeStatus(ctx, todo.status)
		default:
			return c.writeOutput(ctx, todo.output)
		}
	})
	run.OnRecovery(w.queue.RetryNow)
	run.ListStuck(func() []cluster.StuckObject { return t.stuckWrites(w.cluster) })
	run.Working()

	t.mu.Lock()
	defer t.mu.Unlock()
	t.writers[w.cluster] = w.queue
	for o := range t.writesOn(w.cluster) {
		t.enqueueWrite(o)
	}
	for s := range t.statuses {
		if s.cluster == w.cluster {
			w.queue.Add(job{status: s})
		}
	}
	return nil
}

// Stop implements cluster.Subscriber.
func (w *writer) Stop() {
	w.t.mu.Lock()
	delete(w.t.writers, w.cluster)
	w.t.mu.Unlock()
	controller.Drain(w.ctx, w.queue)
}

// Remove implements cluster.Subscriber. The views forget the cluster's objects.
func (*writer) Remove(context.Context) error { return nil }

// Busy implements cluster.Subscriber.
func (*writer) Busy() bool { return false }

// wake queues the writes that may have been waiting for a namespace.
func (w *writer) wake(namespace string) {
	w.t.mu.Lock()
	defer w.t.mu.Unlock()
	for o := range w.t.writesOn(w.cluster) {
		if o.obj.Key.Namespace == namespace {
			w.t.enqueueWrite(o)
		}
	}
}

func (t *Translation) writesOn(cluster string) func(yield func(*output, *write) bool) {
	return func(yield func(*output, *write) bool) {
		for _, out := range t.outputs {
			if target := out.targets[cluster]; target != nil {
				for o, w := range target.writes {
					if !yield(o, w) {
						return
					}
				}
			}
		}
	}
}

// logFailure passes over an outage, which the cluster's status has once for all its objects.
func logFailure(ctx context.Context, err error, object zap.Field) {
	if !errors.Is(err, transport.ErrNotConnected) {
		logging.From(ctx).Error("Write failed; it will be retried", append(goroutine.LogFields(err), object)...)
	}
}
