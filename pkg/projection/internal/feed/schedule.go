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
	// idleFactor limits the scans that writes trigger to a tenth of the time.
	idleFactor = 9
	never      = time.Duration(math.MaxInt64)
)

// depth is how much a poll reads.
type depth int

const (
	// ownWrites reads the rows that were written through this server.
	ownWrites depth = iota
	// changes runs the poll's query, from the highest version seen if it is incremental.
	changes
	// everything also finds each deletion.
	everything
	// resync reads every row, even if there is a query for tombstones.
	resync
)

// request is shared by all who wait for the next poll.
type request struct {
	depth    depth
	forWatch bool
	done     chan struct{}
	err      error
}

// pendingWork is what the next poll has to cover.
type pendingWork struct {
	request *request
	dirty   map[rowmap.Key]bool
	// overflow means that too many rows are dirty to look each one up.
	overflow bool
	// listedStates are the row states that lists have returned and no poll has seen, by hash.
	listedStates map[uint64]*entry
}

func (d *pendingWork) hasDirty() bool { return len(d.dirty) > 0 || d.overflow }

func (d *pendingWork) markDirty(key rowmap.Key) {
	if d.dirty == nil {
		d.dirty = map[rowmap.Key]bool{}
	}
	if d.overflow = d.overflow || len(d.dirty) >= maxLookups; !d.overflow {
		d.dirty[key] = true
	}
}

func (d *pendingWork) addListed(listed *entry) {
	if d.listedStates == nil {
		d.listedStates = map[uint64]*entry{}
	}
	d.listedStates[listed.hash] = listed
}

func (f *Feed) requestPoll(wanted depth) *request {
	if f.request == nil {
		f.request = &request{done: make(chan struct{})}
	}
	f.request.depth = max(f.request.depth, wanted)
	f.wake.Raise()
	return f.request
}

// schedule has the times of the last polls, and of the next ones.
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
	pendingWork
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

// next returns the job that is due, or else how long to wait for one.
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
		f.table, f.pendingWork = nil, pendingWork{}
		return nil, never, watched
	case now.Before(f.retryAt):
		return nil, f.retryAt.Sub(now), watched
	case wait > 0 && !f.hasDirty():
		return nil, wait, watched
	}
	due = &job{pendingWork: f.pendingWork}
	switch {
	case !now.Before(resyncAt):
		due.depth = resync
	case watched && !now.Before(pollAt):
		due.depth = changes
	}
	if f.pendingWork = (pendingWork{}); due.request != nil {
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
