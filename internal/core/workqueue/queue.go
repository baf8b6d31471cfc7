// Package workqueue is skein's work queue. A fleet has one for each loop on each cluster, so, unlike
// client-go's, it holds no goroutine while it has nothing to do.
package workqueue

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/utils/ptr"
)

// Outcome says what happens to a key after it was worked on. The zero value forgets it.
type Outcome struct {
	// Retry queues the key again after the backoff.
	Retry bool
	// After queues the key again after that long.
	After time.Duration
	// Again queues the key behind the ones that are waiting.
	Again bool
	// Priority, if set, is the key's until it is forgotten. The default is 0, and higher comes first.
	Priority *int
}

// Queue works on keys by priority, then first attempts before retries, then in order of arrival.
// A key waits at most once and never runs beside itself.
type Queue[K comparable] struct {
	ctx     context.Context
	work    func(context.Context, K) Outcome
	opts    Options
	limiter *rate.Limiter

	mu      sync.Mutex
	items   map[K]*item[K]
	peak    int // the most that items has held
	waiting line[K]
	workers int
	idle    chan struct{} // closed while there is no worker
}

type item[K comparable] struct {
	key K
	place
	added    bool // during this run, so another follows
	running  bool
	hurried  bool // RetryNow came during this run, so a failure may be from before it
	failures int
	cancel   func() // stops the timer that will queue the key
}

// shrinkAbove is the size past which an emptied map is replaced, since maps never give memory back.
const shrinkAbove = 64

// New returns a queue that calls work until ctx ends, when it drops whatever is waiting.
func New[K comparable](ctx context.Context, opts Options, work func(context.Context, K) Outcome) *Queue[K] {
	q := &Queue[K]{ctx: ctx, work: work, opts: opts, items: map[K]*item[K]{}, idle: make(chan struct{})}
	close(q.idle)
	if opts.QPS > 0 {
		q.limiter = rate.NewLimiter(rate.Limit(opts.QPS), max(opts.Burst, 1))
	}
	context.AfterFunc(ctx, q.drop)
	return q
}

// Add queues key, cutting short any delay that it was under.
func (q *Queue[K]) Add(key K) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.ctx.Err() == nil {
		it := q.item(key)
		it.priority = max(it.priority, 0)
		q.enqueue(it, added)
	}
}

// AddAfter queues key after a delay, unless the queue has it already.
func (q *Queue[K]) AddAfter(key K, delay time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.ctx.Err() == nil && q.items[key] == nil {
		q.item(key).cancel = q.enqueueAfter(key, delay)
	}
}

// Defer queues key behind whatever Add queues, now or later. A key that is waiting or under a delay keeps its turn.
func (q *Queue[K]) Defer(key K) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if it := q.items[key]; q.ctx.Err() == nil && (it == nil || it.running) {
		q.enqueue(q.item(key), deferred)
	}
}

// Absorb is for the work on key to call: it will cover whatever key was added for since it began.
func (q *Queue[K]) Absorb(key K) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if it := q.items[key]; it != nil {
		it.added = false
	}
}

// RetryNow queues every key that is waiting out a backoff, and spares the runs under way theirs.
func (q *Queue[K]) RetryNow() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, it := range q.items {
		if it.running {
			it.hurried = true
		} else if it.failures > 0 && q.ctx.Err() == nil {
			q.enqueue(it, retried)
		}
	}
}

// Len returns the number of keys that are waiting for a worker.
func (q *Queue[K]) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.waiting.len()
}

// Running reports whether key is being worked on.
func (q *Queue[K]) Running(key K) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	it := q.items[key]
	return it != nil && it.running
}

// Idle returns a channel that is closed when no worker is left. After the queue's context has ended, that is final.
func (q *Queue[K]) Idle() <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.idle
}

func (q *Queue[K]) enqueue(it *item[K], why class) {
	it.stopTimer()
	if it.running {
		it.added = true
	} else if q.waiting.put(it, why) {
		q.startWorker()
	}
}

func (q *Queue[K]) item(key K) *item[K] {
	it := q.items[key]
	if it == nil {
		it = &item[K]{key: key}
		q.items[key] = it
		q.peak = max(q.peak, len(q.items))
	}
	return it
}

func (q *Queue[K]) startWorker() {
	if q.workers >= max(q.opts.Workers, 1) {
		return
	}
	if q.workers == 0 {
		q.idle = make(chan struct{})
	}
	q.workers++
	go q.serve()
}

func (q *Queue[K]) serve() {
	key, ok := q.take()
	defer func() {
		// work called runtime.Goexit, as a failed test assertion does. Another goroutine takes over.
		if ok {
			q.finish(key, Outcome{Retry: true})
			go q.serve()
		}
	}()
	for ; ok; key, ok = q.take() {
		var outcome Outcome
		if q.limiter == nil || q.limiter.Wait(q.ctx) == nil {
			outcome = q.work(q.ctx, key)
		}
		q.finish(key, outcome)
		// Go would let each worker run for 10 ms. With thousands of full queues, probes would wait for a core until they failed.
		if q.Len() > 0 {
			runtime.Gosched()
		}
	}
}

// take returns the next key, or ends the calling worker.
func (q *Queue[K]) take() (key K, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.waiting.len() == 0 || q.ctx.Err() != nil {
		q.waiting = line[K]{}
		if q.workers--; q.workers == 0 {
			close(q.idle)
		}
		return key, false
	}
	it := q.waiting.take()
	it.added, it.hurried, it.running = false, false, true
	return it.key, true
}

func (q *Queue[K]) finish(key K, outcome Outcome) {
	q.mu.Lock()
	defer q.mu.Unlock()
	it := q.items[key]
	it.running, it.priority = false, ptr.Deref(outcome.Priority, it.priority)
	if outcome.Retry {
		it.failures++
		outcome.After = q.opts.Delay(it.failures)
	} else {
		it.failures = 0
	}
	switch {
	case q.ctx.Err() != nil:
		q.forget(key)
	case it.added:
		it.priority = max(it.priority, 0)
		q.waiting.put(it, added)
	case outcome.Again:
		q.waiting.put(it, added)
	case outcome.Retry && it.hurried:
		q.waiting.put(it, retried)
	case outcome.After > 0:
		it.cancel = q.enqueueAfter(key, outcome.After)
	default:
		q.forget(key)
	}
}

// enqueueAfter lets go of q when it is cancelled. The runtime may keep a stopped timer until it was due,
// and through q it would keep a whole cluster's objects for hours after the cluster has left.
func (q *Queue[K]) enqueueAfter(key K, delay time.Duration) (cancel func()) {
	var target atomic.Pointer[Queue[K]]
	target.Store(q)
	timer := time.AfterFunc(delay, func() {
		q := target.Load()
		if q == nil {
			return
		}
		q.mu.Lock()
		defer q.mu.Unlock()
		if target.Load() == nil || q.ctx.Err() != nil {
			return
		}
		if it := q.items[key]; it.failures > 0 {
			q.enqueue(it, retried)
		} else {
			q.enqueue(it, added)
		}
	})
	return func() {
		timer.Stop()
		target.Store(nil)
	}
}

func (q *Queue[K]) forget(key K) {
	delete(q.items, key)
	if len(q.items) == 0 && q.peak > shrinkAbove {
		q.items, q.peak = map[K]*item[K]{}, 0
	}
}

func (q *Queue[K]) drop() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = line[K]{}
	for key, it := range q.items {
		it.stopTimer()
		if !it.running {
			q.forget(key)
		}
	}
}

func (it *item[K]) stopTimer() {
	if it.cancel != nil {
		it.cancel()
		it.cancel = nil
	}
}
