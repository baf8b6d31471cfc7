// Package workqueue is skein's work queue. A fleet has one for each loop on each cluster, so, unlike
// client-go's, it holds no goroutine while it has nothing to do.
package workqueue

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// Outcome says what happens to a key after it was worked on. The zero value forgets it.
type Outcome struct {
	// Retry queues the key again after the backoff.
	Retry bool
	// After queues the key again after that long.
	After time.Duration
	// Again queues the key behind the ones that are waiting.
	Again bool
}

// Queue works on keys in order of arrival. A key waits at most once and never runs beside itself.
type Queue[K comparable] struct {
	ctx     context.Context
	work    func(context.Context, K) Outcome
	opts    Options
	limiter *rate.Limiter

	mu      sync.Mutex
	items   map[K]*item
	peak    int // the most that items has held
	waiting []K
	backlog []K // taken only when nothing is waiting; a key that Add has promoted is skipped
	workers int
	idle    chan struct{} // closed while there is no worker
}

type item struct {
	wanted   bool // it is in waiting, or goes there when its run ends
	deferred bool // it is in backlog
	running  bool
	hurried  bool // RetryNow came during this run, so a failure may be from before it
	failures int
	cancel   func() // stops the timer that will queue the key
}

// shrinkAbove is the size past which an emptied map is replaced, since maps never give memory back.
const shrinkAbove = 64

// New returns a queue that calls work until ctx ends, when it drops whatever is waiting.
func New[K comparable](ctx context.Context, opts Options, work func(context.Context, K) Outcome) *Queue[K] {
	q := &Queue[K]{ctx: ctx, work: work, opts: opts, items: map[K]*item{}, idle: make(chan struct{})}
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
	q.add(key)
}

// Defer queues key behind whatever Add queues, now or later. A key that is waiting or under a delay keeps its turn.
func (q *Queue[K]) Defer(key K) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch it := q.items[key]; {
	case q.ctx.Err() != nil:
	case it == nil:
		q.item(key).deferred = true
		q.backlog = append(q.backlog, key)
		q.startWorker()
	case it.running:
		it.wanted = true
	}
}

// Absorb is for the work on key to call: it will cover whatever key was added for since it began.
func (q *Queue[K]) Absorb(key K) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if it := q.items[key]; it != nil && it.running {
		it.wanted = false
	}
}

// RetryNow queues every key that is waiting out a backoff, and spares the runs under way theirs.
func (q *Queue[K]) RetryNow() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for key, it := range q.items {
		if it.running {
			it.hurried = true
		} else if it.failures > 0 {
			q.add(key)
		}
	}
}

// Len returns the number of keys that are waiting for a worker, besides the deferred ones.
func (q *Queue[K]) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiting)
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

func (q *Queue[K]) add(key K) {
	if q.ctx.Err() != nil {
		return
	}
	it := q.item(key)
	it.stopTimer()
	if it.wanted {
		return
	}
	it.wanted, it.deferred = true, false
	if !it.running {
		q.waiting = append(q.waiting, key)
		q.startWorker()
	}
}

func (q *Queue[K]) item(key K) *item {
	it := q.items[key]
	if it == nil {
		it = &item{}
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
	}
}

// take returns the next key, or retires the calling worker.
func (q *Queue[K]) take() (key K, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for ; len(q.waiting) == 0 && len(q.backlog) > 0; q.backlog = q.backlog[1:] {
		if it := q.items[q.backlog[0]]; it != nil && it.deferred {
			q.waiting = append(q.waiting, q.backlog[0])
		}
	}
	if len(q.waiting) == 0 || q.ctx.Err() != nil {
		q.waiting, q.backlog = nil, nil
		if q.workers--; q.workers == 0 {
			close(q.idle)
		}
		return key, false
	}
	key, q.waiting = q.waiting[0], q.waiting[1:]
	it := q.items[key]
	it.wanted, it.deferred, it.hurried, it.running = false, false, false, true
	return key, true
}

func (q *Queue[K]) finish(key K, outcome Outcome) {
	q.mu.Lock()
	defer q.mu.Unlock()
	it := q.items[key]
	it.running = false
	if outcome.Retry {
		it.failures++
		outcome.After = q.opts.Delay(it.failures)
	} else {
		it.failures = 0
	}
	switch {
	case q.ctx.Err() != nil:
		q.forget(key)
	case it.wanted || outcome.Again || outcome.Retry && it.hurried:
		it.wanted = true
		q.waiting = append(q.waiting, key)
	case outcome.After > 0:
		it.cancel = q.addAfter(key, outcome.After)
	default:
		q.forget(key)
	}
}

// addAfter lets go of q when it is cancelled. The runtime may keep a stopped timer until it was due,
// and through q it would keep a whole cluster's objects for hours after the cluster has left.
func (q *Queue[K]) addAfter(key K, delay time.Duration) (cancel func()) {
	var target atomic.Pointer[Queue[K]]
	target.Store(q)
	timer := time.AfterFunc(delay, func() {
		if q := target.Load(); q != nil {
			q.Add(key)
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
		q.items, q.peak = map[K]*item{}, 0
	}
}

func (q *Queue[K]) drop() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting, q.backlog = nil, nil
	for key, it := range q.items {
		it.stopTimer()
		if !it.running {
			q.forget(key)
		}
	}
}

func (it *item) stopTimer() {
	if it.cancel != nil {
		it.cancel()
		it.cancel = nil
	}
}
