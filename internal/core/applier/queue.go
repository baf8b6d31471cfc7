package applier

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// ErrPending means that the work goes on in the background.
var ErrPending = errors.New("the cluster is slow to answer, and is still being written in the background")

// Job applies a whole set of objects to one cluster.
type Job[R any] struct {
	// ID is the same for the jobs of one set. A job replaces an earlier one that has not started and that nobody waits for.
	ID string
	// Lifetime ends the job, also after Do has returned.
	Lifetime context.Context
	// PendingAfter is how long the queue may go without progress before Do returns.
	PendingAfter time.Duration
	// Run calls progress whenever it gets further. It must return when ctx ends, and must not panic.
	Run func(ctx context.Context, progress func()) (result R, ok bool)
}

// Queue runs one cluster's jobs in order. It has a goroutine only while it has a job. The zero value is ready.
type Queue[R any] struct {
	mu      sync.Mutex
	waiting []*queuedJob[R]
	running bool
	// progressAt is the time of the last progress, and longestGap the running job's longest time without any.
	progressAt time.Time
	longestGap time.Duration
	// behind is set from a stall until the cluster has caught up.
	behind bool
	// unreported is the result of the last job, if nobody was waiting for it.
	unreported R
}

type queuedJob[R any] struct {
	Job[R]
	ctx      context.Context
	cancel   context.CancelCauseFunc
	detached bool // Do has returned; guarded by Queue.mu
	done     chan struct{}
	result   R
}

// Do queues job, and waits for its result while the queue makes progress. If ctx ends meanwhile, so does the job.
//
// After a stall it returns ErrPending and the job goes on. Later calls do the same at once, until the cluster has
// caught up. With ErrPending comes the result of the last job, if no call has returned that yet.
func (q *Queue[R]) Do(ctx context.Context, job Job[R]) (result R, err error) {
	if ctx.Err() != nil {
		return result, context.Cause(ctx)
	}
	j := &queuedJob[R]{Job: job, done: make(chan struct{})}
	// Callers often cancel their context when the call returns. On a slow link, no write would then ever finish.
	j.ctx, j.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	for ended, left := ctx.Done(), q.add(j); ; left = q.timeLeft(j) {
		if left <= 0 {
			return q.takeUnreported(), ErrPending
		}
		select {
		case <-j.done:
			return j.result, nil
		case <-time.After(left):
		case <-ended:
			j.cancel(context.Cause(ctx))
			if ended = nil; q.remove(j) {
				return result, context.Cause(ctx)
			}
		}
	}
}

// Idle reports whether no job is queued or running.
func (q *Queue[R]) Idle() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return !q.running
}

// add returns how long to wait for j at first.
func (q *Queue[R]) add(j *queuedJob[R]) time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(slices.DeleteFunc(q.waiting, func(old *queuedJob[R]) bool { return old.detached && old.ID == j.ID }), j)
	if !q.running {
		q.running, q.progressAt = true, time.Now()
		go q.serve()
	}
	return q.timeLeftLocked(j)
}

func (q *Queue[R]) timeLeft(j *queuedJob[R]) time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.timeLeftLocked(j)
}

// timeLeftLocked returns how much longer to wait for j. If that is nothing, it leaves j to the background.
func (q *Queue[R]) timeLeftLocked(j *queuedJob[R]) time.Duration {
	select {
	case <-j.done:
		return j.PendingAfter
	default:
	}
	left := j.PendingAfter - time.Since(q.progressAt)
	if q.behind || left <= 0 {
		q.behind, j.detached = true, true
		return 0
	}
	return left
}

// remove reports false if j has started.
func (q *Queue[R]) remove(j *queuedJob[R]) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := slices.Index(q.waiting, j)
	if n >= 0 {
		q.waiting = slices.Delete(q.waiting, n, n+1)
	}
	return n >= 0
}

func (q *Queue[R]) takeUnreported() (result R) {
	q.mu.Lock()
	defer q.mu.Unlock()
	result, q.unreported = q.unreported, result
	return result
}

func (q *Queue[R]) progress() {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Now()
	q.longestGap, q.progressAt = max(q.longestGap, now.Sub(q.progressAt)), now
}

func (q *Queue[R]) serve() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) > 0 {
		j := q.waiting[0]
		q.waiting, q.longestGap = slices.Delete(q.waiting, 0, 1), 0
		q.mu.Unlock()
		if j.Lifetime.Err() != nil {
			j.cancel(context.Cause(j.Lifetime)) // AfterFunc would do so only after the job has begun.
		}
		unhook := context.AfterFunc(j.Lifetime, func() { j.cancel(context.Cause(j.Lifetime)) })
		var ok bool
		j.result, ok = j.Run(j.ctx, q.progress)
		unhook()
		j.cancel(nil)
		q.progress()
		q.mu.Lock()

		// The cluster has caught up if the job did not stall, or if it succeeded and was the last.
		q.behind = q.behind && q.longestGap >= j.PendingAfter && (!ok || len(q.waiting) > 0)
		if q.unreported = *new(R); j.detached {
			q.unreported = j.result
		}
		close(j.done)
	}
	q.running = false
}
