// Package feed turns polls of a table into watch events. One goroutine polls for all watchers, and only while there are some.
package feed

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/pkg/projection/internal/metrics"
	"github.com/skein/skein/pkg/projection/internal/plan"
	"github.com/skein/skein/pkg/projection/internal/rowmap"
)

const (
	// listPollTimeout is how long a list waits for a poll before it continues without one.
	listPollTimeout = 2 * time.Second
	// maxPollAge is how long lists may reuse the last poll of a table that nobody watches.
	maxPollAge = time.Second
)

// Source reads the database for a Feed.
type Source interface {
	// Scan calls each for the rows of a query, however many.
	Scan(ctx context.Context, query *plan.Query, since any, each func(rowmap.Row) error) error
	// Lookup reads one row.
	Lookup(ctx context.Context, key rowmap.Key) (row rowmap.Row, found bool, err error)
	// LooksUpDirectly is false if Lookup costs as much as a Scan.
	LooksUpDirectly() bool
	Listen(ctx context.Context, channel string, listening, notified func()) error
}

// Options are what a Feed works with. Neither callback may block.
type Options struct {
	Plan   *plan.Plan
	Source Source
	Series *metrics.Projection
	// Layout is a hash of the parts of the spec that decide which objects the rows give.
	Layout uint32
	// Changed is called for the namespace of each change.
	Changed func(namespace string)
	// ConditionChanged is called when Condition may have changed.
	ConditionChanged func()
}

// Feed does nothing until it is Run.
type Feed struct {
	Options
	wake    goroutine.Signal
	stopped chan struct{}
	// polls numbers the polls, for entry.seen.
	polls uint64

	mu sync.Mutex
	// table is nil until a list or a watch needs it. The polling goroutine alone changes it, and so reads it with no lock.
	table    *table
	watchers map[*watcher]bool
	pendingWork
	schedule
	health
}

// New returns a feed for a plan whose Watch is not nil.
func New(options Options) *Feed {
	return &Feed{Options: options, wake: goroutine.NewSignal(), stopped: make(chan struct{}), watchers: map[*watcher]bool{}}
}

// Written says that a row may have changed, so that watchers need not wait for the timer.
func (f *Feed) Written(key rowmap.Key) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.markDirty(key)
	f.wake.Raise()
}

// Position returns a version from which a watch will miss nothing that happens after this call, if there is one.
func (f *Feed) Position(ctx context.Context) (version string, ok bool) {
	if pending := f.requestForList(time.Now()); pending != nil {
		ctx, cancel := context.WithTimeout(ctx, listPollTimeout)
		defer cancel()
		_ = f.await(ctx, pending) // An older position only costs repeats, and the list's own query reports what is wrong.
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.table == nil {
		return "", false
	}
	return f.table.now.String(), true
}

func (f *Feed) requestForList(now time.Time) *request {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.table == nil || len(f.table.entries) <= maxRowsForLists {
		f.used = now
	}
	switch {
	case f.table == nil && now.Before(f.tooLargeUntil), now.Before(f.retryAt):
		return nil
	case f.table == nil, len(f.watchers) == 0 && now.Sub(f.polled) > maxPollAge:
		return f.requestPoll(everything)
	case f.hasDirty():
		return f.requestPoll(ownWrites)
	default:
		return nil
	}
}

// Listed records the rows that a list has returned. Without this, a row that is created and deleted between two polls would stay in the
// client's cache for ever, as would one that matches the list's selector only between them.
func (f *Feed) Listed(rows []rowmap.Row, selected bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, row := range rows {
		if f.table == nil || len(f.listedStates) >= maxRowsForLists {
			return
		}
		stamp, err := f.Plan.Mapper.Stamp(row)
		known := f.table.entries[stamp.Key]
		if err != nil || known != nil && !selected {
			continue
		}
		if hash := f.hash(stamp, row, known); known == nil || known.hash != hash {
			f.addListed(&entry{Stamp: stamp, row: row, hash: hash})
		}
	}
}

// ErrStopped is returned once this version of the projection no longer serves.
var ErrStopped = errors.New("the projection is being replaced or removed")

func (f *Feed) await(ctx context.Context, pending *request) error {
	select {
	case <-pending.done:
		return pending.err
	case <-f.stopped:
		return ErrStopped
	case <-ctx.Done():
		return ctx.Err()
	}
}
