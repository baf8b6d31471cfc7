package controller

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/leasectx"
	"github.com/skein/skein/internal/core/metrics"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
)

// abandonedInterval is how often an object checks whether a hook that ignored its cancellation has returned.
const abandonedInterval = 200 * time.Millisecond

type workQueue = workqueue.Queue[client.ObjectKey]

// runner is a loop on one cluster name: a source, a reconciler and, while there is a connection, a queue.
type runner[R Reconciler] struct {
	*source
	newReconciler func(cluster string) R
	backlogBytes  func(R) int64 // may be nil
	demanded      chan struct{} // nil unless the loop is OnDemand; closed by the first enqueue

	// abandoned are queues of earlier connections, each with a hook that ignored its cancellation. Only the Subscriber methods use it.
	abandoned []*workQueue
	// finalizing takes this runner's place during a run that is deselected. This one keeps what it knew, for when the cluster is selected again.
	finalizing *runner[R]

	// The source's lock guards these.
	reconciler R
	queue      *workQueue // nil until the connection has synced
	series     metrics.Loop
	stuck      *stuckObjects // of the queue
	enqueued   bool
}

func newRunner[R Reconciler](s *source, newReconciler func(string) R, backlogBytes func(R) int64) *runner[R] {
	r := &runner[R]{source: s, newReconciler: newReconciler, backlogBytes: backlogBytes, reconciler: newReconciler(s.cluster)}
	if s.config.OnDemand {
		r.demanded = make(chan struct{})
	}
	s.passive, s.recovered = s.fleet.Standby(), r.retryNow
	s.observe = func(change Change) {
		if change.Type == Delete && r.queue != nil {
			r.stuck.forgetTerminal(change.Key())
		}
		if r.reconciler.Observe(change) {
			r.enqueueLocked(change.Key())
		}
	}
	return r
}

// Start implements cluster.Subscriber. It returns when the kind has synced and the replica leads, however long that takes.
func (r *runner[R]) Start(run *cluster.Run) error {
	if run.Deselected && !r.deselected {
		r.finalizing = newRunner(newSource(r.config, r.fleet, r.cluster), r.newReconciler, r.backlogBytes)
		r.finalizing.deselected, r.finalizing.abandoned = true, r.abandoned
		return r.finalizing.Start(run)
	}
	if r.demanded != nil {
		run.Working()
		select {
		case <-r.demanded:
		case <-run.Context.Done():
			return nil
		}
	}
	run.OnRecovery(r.retryNow)
	if !r.isPassive() {
		r.start(run, r.startQueue)
	} else if reg := r.start(run, func(*registration) {}); reg != nil && reg.awaitTakeover() {
		reg.activate(func() { r.startQueue(reg) })
	}
	return nil
}

func (r *runner[R]) startQueue(reg *registration) {
	r.abandoned = slices.DeleteFunc(r.abandoned, isIdle)
	abandoned, run, stuck := slices.Clone(r.abandoned), reg.run, newStuckObjects(reg.series)
	run.ListStuck(stuck.list)
	var known *sweep
	if r.config.Known != nil && !r.deselected {
		known = &sweep{registration: reg}
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	reconciler := r.reconciler
	r.series, r.stuck = reg.series, stuck
	r.queue = workqueue.New(run.Context, r.config.Queue, func(ctx context.Context, key client.ObjectKey) workqueue.Outcome {
		if leasectx.Check(run.Connection.Context) != nil {
			return workqueue.Outcome{} // The queue is about to end, and the reconciler keeps what is unfinished.
		}
		if slices.ContainsFunc(abandoned, func(old *workQueue) bool { return old.Running(key) }) {
			return workqueue.Outcome{After: abandonedInterval}
		}
		if r.awaitsReplay(key) {
			return workqueue.Outcome{After: replayInterval}
		}
		ctx = logging.With(ctx, zap.String("namespace", key.Namespace), zap.String("name", key.Name))
		r.locked(r.updateGauges)
		finish := stuck.begin(ctx, key)
		outcome, err := callHook(ctx, reg.series, r.config.Timeout, func(ctx context.Context) (workqueue.Outcome, error) {
			if known != nil && key == (client.ObjectKey{}) {
				return workqueue.Outcome{}, known.run(ctx)
			}
			return reconciler.Process(ctx, run.Connection.Manager, key)
		})
		r.locked(func() {
			finish(err, r.known.Get(key).Stored != nil)
			r.updateGauges()
		})
		return outcome
	})
	if known != nil {
		r.enqueueLocked(client.ObjectKey{})
	}
	for _, key := range reconciler.Unfinished() {
		r.enqueueLocked(key)
	}
}

// Stop implements cluster.Subscriber.
func (r *runner[R]) Stop() {
	if r.finalizing != nil {
		r.finalizing.Stop()
		r.abandoned, r.finalizing = r.finalizing.abandoned, nil
	}
	reg := r.registration.Swap(nil)
	if reg == nil {
		return
	}
	reg.close()
	var q *workQueue
	r.locked(func() { q, r.queue, r.stuck = r.queue, nil, nil })
	if q != nil && !Drain(reg.run.Context, q) {
		r.abandoned = append(r.abandoned, q)
	}
	reg.series.Delete()
}

// Remove implements cluster.Subscriber.
func (r *runner[R]) Remove(ctx context.Context) error {
	err := r.source.Remove(ctx)
	if err == nil {
		r.locked(func() { r.reconciler = r.newReconciler(r.cluster) })
	}
	return err
}

// Busy implements cluster.Subscriber.
func (r *runner[R]) Busy() bool {
	if r.finalizing != nil {
		return r.finalizing.Busy()
	}
	r.abandoned = slices.DeleteFunc(r.abandoned, isIdle)
	return len(r.abandoned) > 0
}

func (r *runner[R]) enqueue(key client.ObjectKey, note func(R) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.demanded != nil && !r.enqueued {
		close(r.demanded)
	}
	r.enqueued = true
	err := note(r.reconciler)
	if err == nil {
		r.enqueueLocked(key)
	}
	return err
}

func (r *runner[R]) enqueueLocked(key client.ObjectKey) {
	if r.queue != nil {
		r.queue.Add(key)
		r.updateGauges()
	}
}

// updateGauges needs r.mu.
func (r *runner[R]) updateGauges() {
	if r.queue == nil {
		return
	}
	r.series.Depth.Set(float64(r.queue.Len()))
	if r.backlogBytes != nil {
		r.series.BacklogBytes.Set(float64(r.backlogBytes(r.reconciler)))
	}
}

// retryNow spares hooks that failed during an outage the rest of their backoff.
func (r *runner[R]) retryNow() {
	r.locked(func() {
		if r.queue != nil {
			r.queue.RetryNow()
		}
	})
}

func (r *runner[R]) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func isIdle(q *workQueue) bool { return goroutine.IsClosed(q.Idle()) }
