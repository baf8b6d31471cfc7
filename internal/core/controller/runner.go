package controller

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/leasectx"
	"github.com/skein/skein/internal/core/metrics"
	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
)

const (
	// drainGrace is how long cancelled hooks get to return before the loop goes on without them.
	drainGrace = 5 * time.Second
	// stragglerInterval is how often an object checks whether such a hook has let go of it.
	stragglerInterval = 200 * time.Millisecond
)

type workQueue = workqueue.Queue[client.ObjectKey]

// runner is a loop on one cluster name.
type runner[W Worker] struct {
	config    *Config
	metrics   *metrics.Metrics
	cluster   string
	newWorker func(cluster string) W
	demanded  chan struct{} // nil unless the loop is OnDemand; closed by the first poke

	// Only the Subscriber methods use these.
	source     *source
	stragglers []*workQueue // of earlier connections, each with a hook that ignored its cancellation

	mu     sync.Mutex
	worker W
	seen   map[client.ObjectKey]sighting
	epoch  int        // counts connections
	queue  *workQueue // nil until the connection has synced
	series metrics.Loop
	poked  bool
}

// sighting is the last state of an object that the worker was told of, and on which connection.
type sighting struct {
	object *object.Stored
	epoch  int
}

func newRunner[W Worker](config *Config, m *metrics.Metrics, cluster string, newWorker func(string) W) *runner[W] {
	r := &runner[W]{config: config, metrics: m, cluster: cluster, newWorker: newWorker}
	if config.OnDemand {
		r.demanded = make(chan struct{})
	}
	r.forget()
	return r
}

func (r *runner[W]) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.worker, r.seen = r.newWorker(r.cluster), map[client.ObjectKey]sighting{}
}

// Start implements cluster.Subscriber. It returns when the kind has synced, however long that takes.
func (r *runner[W]) Start(a *cluster.Run) error {
	if r.demanded != nil {
		a.Working()
		select {
		case <-r.demanded:
		case <-a.Context.Done():
			return nil
		}
	}
	r.mu.Lock()
	r.epoch++
	r.series = r.metrics.Loop(r.cluster, a.Name)
	events := &stream[W]{runner: r, ctx: a.Context, epoch: r.epoch}
	inherits := len(r.seen) > 0
	r.mu.Unlock()

	a.OnRecovery(r.retryNow)
	r.source = &source{attachment: a, kind: r.config.Kind, synced: r.series.Synced, onLive: r.retryNow, onState: r.report, changed: goroutine.NewSignal()}
	if r.source.sync(events, inherits) {
		events.sweep()
		if r.config.FindNamespaces {
			r.source.findNamespaces()
		}
		r.startWork(a)
		r.source.started()
	}
	return nil
}

func (r *runner[W]) startWork(a *cluster.Run) {
	r.stragglers = slices.DeleteFunc(r.stragglers, isIdle)
	stragglers := slices.Clone(r.stragglers)

	r.mu.Lock()
	defer r.mu.Unlock()
	worker, series := r.worker, r.series
	var q *workQueue
	q = workqueue.New(a.Context, r.config.Queue, func(ctx context.Context, key client.ObjectKey) workqueue.Outcome {
		series.Depth.Set(float64(q.Len()))
		if leasectx.Check(a.Connection.Context) != nil {
			return workqueue.Outcome{} // The queue is about to end, and the worker keeps what is unfinished.
		}
		if slices.ContainsFunc(stragglers, func(old *workQueue) bool { return old.Running(key) }) {
			return workqueue.Outcome{After: stragglerInterval}
		}
		ctx = logging.With(ctx, zap.String("namespace", key.Namespace), zap.String("name", key.Name))
		return Run(ctx, series, func() (workqueue.Outcome, error) { return worker.Process(ctx, a.Connection.Manager, key) })
	})
	r.queue = q
	for _, key := range worker.Unfinished() {
		r.enqueueLocked(key)
	}
}

// Stop implements cluster.Subscriber.
func (r *runner[W]) Stop() {
	if r.source == nil {
		return
	}
	r.source.close()
	r.mu.Lock()
	q := r.queue
	r.queue = nil
	r.mu.Unlock()

	if q != nil && !Drain(r.source.attachment.Context, q) {
		r.stragglers = append(r.stragglers, q)
	}
	r.series.Delete()
	r.source = nil
}

// Drain waits for the hooks of a queue whose context, ctx, has ended. It reports false if one outstays its grace.
func Drain[K comparable](ctx context.Context, q *workqueue.Queue[K]) bool {
	select {
	case <-q.Idle():
		return true
	case <-time.After(drainGrace):
		logging.From(ctx).Warn("A hook is ignoring its cancelled context; going on without it")
		return false
	}
}

// Remove implements cluster.Subscriber. If it fails and the cluster comes back, the loop still knows
// what it had seen, and reports what has gone since as deleted.
func (r *runner[W]) Remove(ctx context.Context) error {
	var err error
	if r.config.Removed != nil {
		err = r.config.Removed(ctx, r.cluster)
	}
	if IsTerminal(err) {
		logging.From(ctx).Error("ClusterRemoved failed for good", zap.Error(err))
	} else if err != nil {
		return err
	}
	r.forget()
	return nil
}

// Busy implements cluster.Subscriber.
func (r *runner[W]) Busy() bool {
	r.stragglers = slices.DeleteFunc(r.stragglers, isIdle)
	return len(r.stragglers) > 0
}

func (r *runner[W]) poke(key client.ObjectKey, note func(W) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.demanded != nil && !r.poked {
		close(r.demanded)
	}
	r.poked = true
	err := note(r.worker)
	if err == nil {
		r.enqueueLocked(key)
	}
	return err
}

func (r *runner[W]) enqueueLocked(key client.ObjectKey) {
	if r.queue != nil {
		r.queue.Add(key)
		r.series.Depth.Set(float64(r.queue.Len()))
	}
}

func (r *runner[W]) report(state State) {
	if r.config.Reported != nil {
		r.config.Reported(r.cluster, state)
	}
}

// retryNow spares hooks that failed during an outage the rest of their backoff.
func (r *runner[W]) retryNow() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.queue != nil {
		r.queue.RetryNow()
	}
}

func isIdle(q *workQueue) bool {
	select {
	case <-q.Idle():
		return true
	default:
		return false
	}
}
