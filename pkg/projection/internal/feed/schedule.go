package feed

import (
	"context"
	"math"
	"time"

	"github.com/skein/skein/pkg/projection/internal/rowmap"
)

const (
	// retention is how long the table is kept for a watch that may follow a list or another watch.
	retention = 5 * time.Minute
	// maxLookups is the number of rows above which one scan is cheaper than reading each.
	maxLookups = 32
	// restFactor keeps the scans that writes set off to a tenth of the time.
	restFactor = 9
	never      = time.Duration(math.MaxInt64)
)

// depth is how much a poll reads.
type depth int

const (
	// ownWrites reads the rows that were written through this server.
	ownWrites depth = iota
	// changes runs the poll's query, from the mark if it is incremental.
	changes
	// everything also finds each deletion.
	everything
	// resync reads every row, whatever the tombstones say.
	resync
)

// request is shared by all who wait for the next poll.
type request struct {
	depth    depth
	forWatch bool
	done     chan struct{}
	err      error
}

// demand is what the next poll has to cover.
type demand struct {
	request  *request
	suspects map[rowmap.Key]bool
	// overflow means that there are more suspects than are worth naming.
	overflow bool
	// sighted is by hash.
	sighted map[uint64]*entry
}

func (d *demand) hasSuspects() bool { return len(d.suspects) > 0 || d.overflow }

func (d *demand) suspect(key rowmap.Key) {
	if d.suspects == nil {
		d.suspects = map[rowmap.Key]bool{}
	}
	if d.overflow = d.overflow || len(d.suspects) >= maxLookups; !d.overflow {
		d.suspects[key] = true
	}
}

func (d *demand) sight(listed *entry) {
	if d.sighted == nil {
		d.sighted = map[uint64]*entry{}
	}
	d.sighted[listed.hash] = listed
}

func (f *Feed) ask(wanted depth) *request {
	if f.request == nil {
		f.request = &request{done: make(chan struct{})}
	}
	f.request.depth = max(f.request.depth, wanted)
	f.wake.Raise()
	return f.request
}

// schedule is when things were done, and when they are due.
type schedule struct {
	used, polled, resynced time.Time
	// early is when to poll before the interval is over, if it is not zero.
	early                  time.Time
	retryAt, tooLargeUntil time.Time
	lastTook               time.Duration
	failures               int
}

func (s *schedule) pollBy(due time.Time) {
	if s.early.IsZero() || due.Before(s.early) {
		s.early = due
	}
}

// job is one poll.
type job struct {
	demand
	depth depth
}

// Run polls until ctx ends, and then ends every watch.
func (f *Feed) Run(ctx context.Context) {
	defer close(f.stopped)
	notifications := listener{feed: f}
	defer notifications.set(ctx, false)
	for ctx.Err() == nil {
		next, wait, watched := f.next(time.Now())
		notifications.set(ctx, watched && f.Plan.Watch.Channel != "")
		if next != nil {
			f.perform(ctx, next)
			continue
		}
		select {
		case <-time.After(wait):
		case <-f.wake:
		case <-ctx.Done():
		}
	}
}

// next returns the job that is due, or else how long there is none.
func (f *Feed) next(now time.Time) (due *job, wait time.Duration, watched bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	watched = len(f.watchers) > 0
	pollAt, resyncAt := f.dueTimes()
	wait = min(pollAt.Sub(now), resyncAt.Sub(now))
	switch {
	case f.request != nil:
	case f.table == nil:
		return nil, never, watched
	case !watched && now.Sub(f.used) < retention:
		return nil, retention - now.Sub(f.used), watched
	case !watched:
		f.table, f.demand = nil, demand{}
		return nil, never, watched
	case now.Before(f.retryAt):
		return nil, f.retryAt.Sub(now), watched
	case wait > 0 && !f.hasSuspects():
		return nil, wait, watched
	}
	due = &job{demand: f.demand}
	switch {
	case !now.Before(resyncAt):
		due.depth = resync
	case watched && !now.Before(pollAt):
		due.depth = changes
	}
	if f.demand = (demand{}); due.request != nil {
		due.depth = max(due.depth, due.request.depth)
	}
	if due.depth > ownWrites {
		f.early = time.Time{}
	}
	return due, 0, watched
}

func (f *Feed) dueTimes() (pollAt, resyncAt time.Time) {
	w := f.Plan.Watch
	pollAt, resyncAt = f.polled.Add(w.PollInterval), f.resynced.Add(never)
	if !f.early.IsZero() && f.early.Before(pollAt) {
		pollAt = f.early
	}
	if w.Incremental && w.ResyncInterval > 0 {
		resyncAt = f.resynced.Add(w.ResyncInterval)
	}
	return pollAt, resyncAt
}
