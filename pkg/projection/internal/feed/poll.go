package feed

import (
	"context"
	"errors"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/skein/skein/pkg/projection/internal/rowmap"
)

// MaxRows and MaxBytes bound a watched table, which is held in memory.
const (
	MaxRows  = 1_000_000
	MaxBytes = 1 << 30
)

// maxRowsForLists bounds a table that is held only because a watch may follow a list.
const maxRowsForLists = 20_000

var errTooLargeForLists = errors.New("the table is too large to hold for a list")

// The values of the metrics label "mode".
const (
	modeLookup      = "lookup"
	modeIncremental = "incremental"
	modeFull        = "full"
)

// poll compares the database with the table, and changes neither.
type poll struct {
	*job
	feed  *Feed
	known map[rowmap.Key]*entry
	since any

	mode  string
	found pollResult
	// notPolled is an existing row that a list has returned, but that the poll's query does not.
	notPolled *entry
	// ahead are row states from lists that are newer than this poll, and so are left for the next one.
	ahead []*entry
}

func (f *Feed) newPoll(j *job) *poll {
	p := &poll{job: j, feed: f}
	if f.table != nil {
		p.known, p.since = f.table.entries, f.table.since
	}
	return p
}

// run tries the cheapest way to poll, and reads every row if that is not conclusive.
func (p *poll) run(ctx context.Context) (err error) {
	w, conclusive := p.feed.Plan.Watch, false
	switch {
	case p.known == nil, p.overflow, p.depth == resync, p.depth == everything && w.Deleted == nil:
	case w.Incremental:
		p.begin(modeIncremental)
		conclusive, err = p.readChanges(ctx)
	case p.depth == ownWrites:
		p.begin(modeLookup)
		conclusive, err = p.lookUpDirty(ctx)
	}
	if conclusive || err != nil {
		return err
	}
	p.begin(modeFull)
	return p.readAll(ctx)
}

func (p *poll) begin(mode string) {
	p.feed.polls++
	p.mode, p.found = mode, pollResult{rows: map[rowmap.Key]*entry{}, unmappable: map[rowmap.Key]*entry{}, complete: mode == modeFull, since: p.since}
}

func (p *poll) readAll(ctx context.Context) error {
	p.found.since = nil // If the highest row is gone, its version may be given out again.
	if err := p.scan(ctx, nil); err != nil {
		return err
	}
	for key, old := range p.known {
		if old.seen != p.feed.polls {
			p.found.rows[key] = nil
		}
	}
	for key, next := range p.found.rows {
		if next != nil && p.since != nil && p.feed.Plan.Watch.Incremental && !p.dirty[key] && !p.overflow && !above(next.Version, rowmap.Text(p.since)) {
			p.feed.Series.Missed.Inc()
		}
	}
	return p.reconcileListed(ctx)
}

func (p *poll) readChanges(ctx context.Context) (conclusive bool, err error) {
	if err := p.scan(ctx, p.since); err != nil {
		return false, err
	}
	// Tombstones are read after the rows. Otherwise one written between the two queries would be below the next poll's :since, and missed.
	if conclusive, err = p.readTombstones(ctx); conclusive {
		conclusive, err = p.lookUpDirty(ctx)
	}
	if !conclusive {
		return false, err
	}
	err = p.reconcileListed(ctx)
	conclusive, p.notPolled = p.notPolled == nil, nil // The row may just have been committed late, so a full poll decides.
	return conclusive, err
}

func (p *poll) scan(ctx context.Context, since any) error {
	rows, bytes, mark := 0, int64(0), rowmap.Text(p.found.since)
	query := p.feed.Plan.Watch.Poll
	return p.feed.Source.Scan(ctx, query, since, func(row rowmap.Row) error {
		rows, bytes = rows+1, bytes+row.Size()
		switch {
		case p.known == nil && !p.request.forWatch && (rows > maxRowsForLists || bytes > query.MaxBytes):
			return errTooLargeForLists
		case rows > MaxRows || bytes > MaxBytes:
			return fmt.Errorf("%s has more than the %d rows or %d GiB that can be watched", query.Field, MaxRows, MaxBytes>>30)
		}
		version, err := p.observe(row)
		if above(version, mark) {
			mark, p.found.since = version, p.feed.Plan.Mapper.Version(row)
		}
		return err
	})
}

// observe records a row if it has changed. A row that becomes unmappable keeps its last state, since it has not been deleted.
func (p *poll) observe(row rowmap.Row) (version string, err error) {
	mapper := p.feed.Plan.Mapper
	stamp, err := mapper.Stamp(row)
	if err != nil {
		return "", p.unmappable(err)
	}
	old := p.known[stamp.Key]
	if p.sawAlready(stamp.Key) {
		return stamp.Version, nil
	}
	if old != nil {
		old.seen = p.feed.polls
	}
	hash := p.feed.hash(stamp, row, old)
	if old != nil && old.hash == hash {
		return stamp.Version, nil
	}
	if _, err := mapper.Object(row); err != nil {
		if old == nil || old.Origin != stamp.Origin {
			p.found.rows[stamp.Key], p.found.unmappable[stamp.Key] = nil, &entry{Stamp: stamp, row: row}
		}
		return stamp.Version, p.unmappable(err)
	}
	p.found.rows[stamp.Key] = &entry{Stamp: stamp, row: row, hash: hash}
	return stamp.Version, nil
}

// hash identifies a row's state. known, which may be nil, saves the work for a row that has not changed.
func (f *Feed) hash(stamp rowmap.Stamp, row rowmap.Row, known *entry) uint64 {
	state := stamp.Version
	if state == "" {
		state = f.Plan.Mapper.Content(row)
	} else if known != nil && known.Stamp == stamp {
		return known.hash
	}
	return xxhash.Sum64String(stamp.Key.Namespace + "/" + stamp.Key.Name + "\x00" + stamp.Origin + "\x00" + state)
}

func (p *poll) sawAlready(key rowmap.Key) bool {
	if old := p.known[key]; old != nil {
		return old.seen == p.feed.polls
	}
	_, found := p.found.rows[key]
	return found
}

func (p *poll) unmappable(cause error) error {
	p.feed.Series.Unmappable.Inc()
	if !p.feed.Plan.Mapper.CanSkip(cause) {
		return fmt.Errorf("%s: %w", p.feed.Plan.Watch.Poll.Field, cause)
	}
	return nil
}

// readTombstones finds deletions. It looks each row up, since the row may have been created again.
func (p *poll) readTombstones(ctx context.Context) (conclusive bool, err error) {
	query, deleted := p.feed.Plan.Watch.Deleted, map[rowmap.Key]bool{}
	if query == nil {
		return true, nil
	}
	err = p.feed.Source.Scan(ctx, query, p.since, func(row rowmap.Row) error {
		key, err := p.feed.Plan.Mapper.Key(row)
		if err != nil {
			return fmt.Errorf("%s: %w", query.Field, err)
		}
		if p.known[key] != nil || p.found.rows[key] != nil {
			deleted[key] = true
		}
		return nil
	})
	if err != nil || !p.canLookUp(len(deleted)) {
		return false, err
	}
	for key := range deleted {
		if _, exists, err := p.feed.Source.Lookup(ctx, key); exists || err != nil {
			return false, err
		}
		p.found.rows[key] = nil
	}
	return true, nil
}

func (p *poll) canLookUp(rows int) bool {
	return rows == 0 || rows <= maxLookups && p.feed.Source.LooksUpDirectly()
}

// lookUpDirty reads the rows that this server has written. An incremental query would miss deletions, and commits that are out of order.
func (p *poll) lookUpDirty(ctx context.Context) (conclusive bool, err error) {
	for key := range p.dirty {
		if _, found := p.found.rows[key]; found || p.sawAlready(key) {
			continue
		}
		if !p.canLookUp(len(p.dirty)) {
			return false, nil
		}
		row, exists, err := p.feed.Source.Lookup(ctx, key)
		if exists {
			_, err = p.observe(row)
		} else {
			p.found.rows[key] = nil
		}
		if err != nil {
			return false, err
		}
	}
	return true, nil
}

// reconcileListed handles row states that a list has returned and the poll has not seen. Each is outdated, newer than the poll, or invisible
// to the poll's query.
func (p *poll) reconcileListed(ctx context.Context) error {
	for _, listed := range p.listedStates {
		current, changed := p.found.rows[listed.Key]
		if !changed {
			current = p.known[listed.Key]
		}
		if current == nil {
			_, exists, err := p.feed.Source.Lookup(ctx, listed.Key)
			if exists {
				p.notPolled = listed
			}
			if exists || err != nil {
				return err
			}
		}
		switch {
		case p.mode == modeIncremental && current != nil && above(listed.Version, current.Version):
			p.ahead = append(p.ahead, listed)
		case current == nil || current.hash != listed.hash:
			p.found.listedOnly = append(p.found.listedOnly, listed)
		}
	}
	return nil
}
