package broker

import (
	"context"
	"errors"
	"time"

	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/pkg/broker/internal/wire"
)

// errRequeued means that a hook asked for another attempt. It does not count as a failure.
var errRequeued = errors.New("a hook asked for a retry")

// job is one attempt at one of a record's tasks.
type job struct {
	*pipeline
	key      wire.Key
	record   *record
	attempts int
	began    time.Time

	// run does the task without the pipeline's lock. finish records the result under the lock, and reports whether the task is over.
	run    func(ctx context.Context) error
	finish func(succeeded bool) bool
}

// work makes one attempt at the most urgent of a record's tasks: an event, then a repair, then a clean-up.
func (p *pipeline) work(ctx context.Context, key wire.Key) (outcome workqueue.Outcome) {
	j, wait := p.begin(key)
	if j == nil {
		return workqueue.Outcome{After: wait}
	}
	// The end is deferred, since a hook may call runtime.Goexit, as t.FailNow does.
	err := errors.New("a hook ended its goroutine")
	defer func() { outcome = j.end(err) }()
	err = goroutine.Recover(func() error { return j.run(ctx) })
	return outcome
}

func (p *pipeline) begin(key wire.Key) (j *job, wait time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.records[key]
	if r == nil {
		return nil, 0
	}
	j = &job{pipeline: p, key: key, record: r, attempts: r.attempts, began: time.Now()}
	switch {
	case len(r.events) > 0:
		if wait := p.graceLeftLocked(r.events[0].lost); wait > 0 {
			return nil, wait
		}
		j.takeEventLocked()
	case r.needsCheck:
		if wait := r.repairs.Delay(); wait > 0 {
			return nil, wait
		}
		j.takeRepairLocked()
	case len(r.cleanups) > 0:
		if wait := p.graceLeftLocked(r.cleanups[0].lost); wait > 0 {
			return nil, wait
		}
		j.takeCleanupLocked()
	default:
		return nil, 0
	}
	r.running, r.dirty = true, false
	return j, 0
}

func (j *job) takeEventLocked() {
	r := j.record
	e := r.events[0]
	r.taken, r.needsRead, r.needsCheck = true, r.needsRead || r.needsCheck, false
	if newest := j.sources.Get(j.key); !e.ends() && !r.endedLater() && newest != nil && newest.UID == e.source.UID {
		e.source = newest
	}
	j.run = func(ctx context.Context) error { return j.handle(ctx, e) }
	j.finish = func(succeeded bool) bool {
		// A write that fails must not delay the deletion of the same source.
		r.taken = false
		if !succeeded && !r.endedLater() {
			return false
		}
		r.pop()
		if succeeded && !e.dropped {
			j.series.lag.Observe(time.Since(e.at).Seconds())
		}
		j.locationUnknown = j.locationUnknown || r.unlocated
		j.markLocatedLocked(r)
		return true
	}
}

func (j *job) takeRepairLocked() {
	r := j.record
	r.needsCheck = false
	j.run = j.repair
	j.finish = func(succeeded bool) bool {
		r.needsCheck = r.needsCheck || !succeeded && r.synced != nil
		return succeeded || len(r.events) > 0
	}
}

func (j *job) takeCleanupLocked() {
	r := j.record
	c := r.cleanups[0]
	r.cleanups = r.cleanups[1:]
	j.run = func(ctx context.Context) error { return j.cleanUp(ctx, c) }
	j.finish = func(succeeded bool) bool {
		if !succeeded {
			r.addCleanup(c)
		}
		return succeeded || len(r.events) > 0
	}
}

func (j *job) end(err error) (outcome workqueue.Outcome) {
	j.mu.Lock()
	r := j.record
	r.running = false
	r.needsRead = r.needsRead || err != nil
	over, before := j.finish(err == nil), r.failure
	if errors.Is(err, errRequeued) {
		err = nil
	}
	j.setFailureLocked(j.key, r, err)
	if over {
		r.attempts = 0
	} else {
		r.attempts++
	}
	if r.dirty {
		j.inspectLocked(r, false)
	}
	outcome = workqueue.Outcome{Retry: !over, Again: over && r.pending()}
	j.refreshLocked(j.key, r)
	j.mu.Unlock()

	j.report(j.key, err, before)
	return outcome
}

// locked runs change under the pipeline's lock.
func (j *job) locked(change func(r *record)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change(j.record)
}
