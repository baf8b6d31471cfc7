package broker

import (
	"context"
	"errors"
	"time"

	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/guard"
	"github.com/skein/skein/pkg/broker/internal/wire"
)

// calmAfter is how long a copy must go without a repair for the next to be made at once. Repairs that
// come sooner are spaced like retries, since somebody is fighting over it. It is above the longest backoff.
const calmAfter = 2 * workqueue.DefaultMaxBackoff

// errRequeued is a hook's wish for another attempt. It is no failure.
var errRequeued = errors.New("a hook asked for a retry")

// job is one attempt at one of a record's tasks.
type job struct {
	*pipeline
	key      wire.Key
	record   *record
	attempts int
	began    time.Time

	// run does the task, without the lock. finish, with it, notes how that went, and reports whether the task is over.
	run    func(ctx context.Context) error
	finish func(succeeded bool) bool
}

// work makes one attempt at the most urgent of a record's tasks: an event, then a repair, then a chore.
func (p *pipeline) work(ctx context.Context, key wire.Key) (outcome workqueue.Outcome) {
	j, wait := p.begin(key)
	if j == nil {
		return workqueue.Outcome{After: wait}
	}
	// Deferred, since a failed assertion in a hook ends the goroutine.
	err := errors.New("a hook ended its goroutine")
	defer func() { outcome = j.end(err) }()
	err = guard.Call(func() error { return j.run(ctx) })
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
	case r.suspect:
		if wait := time.Until(r.repaired.Add(workqueue.Backoff{Min: minBackoff}.Delay(r.repairs))); wait > 0 {
			return nil, wait
		}
		j.takeRepairLocked()
	case len(r.chores) > 0:
		if wait := p.graceLeftLocked(r.chores[0].lost); wait > 0 {
			return nil, wait
		}
		j.takeChoreLocked()
	default:
		return nil, 0
	}
	r.running, r.stirred = true, false
	return j, 0
}

func (j *job) takeEventLocked() {
	r := j.record
	e := r.events[0]
	r.taken, r.doubt, r.suspect = true, r.doubt || r.suspect, false
	if newest := j.sources.Get(j.key); !e.ends() && !r.overtaken() && newest != nil && newest.UID == e.source.UID {
		e.source = newest
	}
	j.run = func(ctx context.Context) error { return j.handle(ctx, e) }
	j.finish = func(succeeded bool) bool {
		// What cannot be written must not hold up its own deletion.
		r.taken = false
		if !succeeded && !r.overtaken() {
			return false
		}
		r.pop()
		if succeeded && !e.dropped {
			j.series.Lag.Observe(time.Since(e.at).Seconds())
		}
		j.placeless = j.placeless || r.unplaced
		j.markPlacedLocked(r)
		return true
	}
}

func (j *job) takeRepairLocked() {
	r := j.record
	r.suspect = false
	j.run = j.repair
	j.finish = func(succeeded bool) bool {
		r.suspect = r.suspect || !succeeded && r.synced != nil
		return succeeded || len(r.events) > 0
	}
}

func (j *job) takeChoreLocked() {
	r := j.record
	c := r.chores[0]
	r.chores = r.chores[1:]
	j.run = func(ctx context.Context) error { return j.tidy(ctx, c) }
	j.finish = func(succeeded bool) bool {
		if !succeeded {
			r.addChore(c)
		}
		return succeeded || len(r.events) > 0
	}
}

func (j *job) end(err error) (outcome workqueue.Outcome) {
	j.mu.Lock()
	r := j.record
	r.running = false
	r.doubt = r.doubt || err != nil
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
	if r.stirred {
		j.inspectLocked(r, false)
	}
	outcome = workqueue.Outcome{Retry: !over, Again: over && r.pending()}
	j.settleLocked(j.key, r)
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
