package feed

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/logging"
	"github.com/skein/skein/pkg/projection/internal/database"
)

// resyncRetry is how soon a resync that has failed is tried again. Incremental polls go on meanwhile.
const resyncRetry = 10 * time.Second

// Condition says why watches are incomplete.
type Condition struct{ Reason, Message string }

// health has the errors of the last polls, unless the database was down.
type health struct {
	fullError, incrementalError string
	notPolled                   *entry
}

// Condition returns the zero value if watches are complete.
func (f *Feed) Condition() Condition {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.fullError != "":
		return Condition{"ResyncFailing", f.fullError}
	case f.incrementalError != "":
		return Condition{"PollFailing", f.incrementalError}
	case f.notPolled != nil:
		return Condition{"RowsNotPolled", "a list shows rows that " + f.Plan.Watch.Poll.Field.String() + " lacks when :namespace is NULL, as it is in every poll"}
	default:
		return Condition{}
	}
}

func (f *Feed) perform(ctx context.Context, j *job) {
	started := time.Now()
	p := f.newPoll(j)
	err := p.run(ctx)
	f.Series.Polls.WithLabelValues(p.mode).Inc()
	f.Series.PollDuration.Observe(time.Since(started).Seconds())

	f.mu.Lock()
	defer f.mu.Unlock()
	before := f.health
	if err != nil || p.mode == modeLookup {
		for _, listed := range j.listedStates {
			f.addListed(listed)
		}
	}
	for _, listed := range p.ahead {
		f.addListed(listed)
	}
	switch {
	case ctx.Err() != nil:
		err = ErrStopped
	case errors.Is(err, errTooLargeForLists):
		f.tooLargeUntil = time.Now().Add(retention)
	case err != nil:
		f.failed(ctx, p, err)
	default:
		f.succeeded(p, started)
	}
	if before != f.health {
		f.ConditionChanged()
	}
	if j.request != nil {
		j.request.err = err
		close(j.request.done)
	}
}

func (f *Feed) succeeded(p *poll, started time.Time) {
	now := time.Now()
	f.publish(p.found)
	f.failures, f.retryAt = 0, time.Time{}
	if p.mode == modeLookup {
		f.pollBy(f.polled.Add(idleFactor * f.lastTook)) // A write may have changed other rows too.
		return
	}
	f.polled, f.lastTook, f.incrementalError = now, now.Sub(started), ""
	if p.mode == modeFull {
		f.resynced, f.fullError = now, ""
		f.Series.ResyncFailing.Set(0)
	}
	if f.notPolled == nil || f.table.entries[f.notPolled.Key] != nil {
		f.notPolled = p.notPolled
	}
}

func (f *Feed) failed(ctx context.Context, p *poll, err error) {
	f.Series.PollErrors.Inc()
	if f.failures++; f.failures == 1 {
		logging.From(ctx).Warn("Cannot poll for changes", zap.Error(err))
	}
	f.retryAt = time.Now().Add(workqueue.Backoff{Min: 50 * time.Millisecond, Max: 5 * time.Second}.Delay(f.failures))
	f.pollBy(f.retryAt)
	f.overflow = f.overflow || p.hasDirty()
	if p.mode == modeFull {
		f.Series.ResyncFailing.Set(1)
	}
	switch {
	case database.IsDown(err):
	case p.mode == modeFull:
		f.fullError, f.resynced = err.Error(), time.Now().Add(min(resyncRetry-f.Plan.Watch.ResyncInterval, 0))
	default:
		f.incrementalError = err.Error()
	}
}

func (f *Feed) publish(found pollResult) {
	if f.table == nil {
		start := position{layout: f.Layout}
		if !f.Plan.Versioned() {
			start.counter = time.Now().UnixMicro()
		}
		f.table = newTable(found, start)
		return
	}
	batch := f.table.apply(found, f.Plan.Watch.HistorySize)
	if len(batch) == 0 {
		return
	}
	for _, each := range batch {
		f.Series.Events.WithLabelValues(string(eventType(each.old != nil, each.next != nil))).Inc()
		f.Changed(each.key().Namespace)
	}
	for w := range f.watchers {
		w.enqueue(batch)
	}
}
