package feed

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/skein/skein/pkg/projection/internal/rowmap"
)

// entry is one state of one row. Only seen ever changes, and only the polling goroutine uses that.
type entry struct {
	rowmap.Stamp
	row  rowmap.Row
	hash uint64
	seen uint64
}

// change is a row's transition. old is nil for a new row, and next for a deleted one.
type change struct {
	old, next *entry
	// listedOnly means that old is a state which only a list has returned. Watchers whose selector does not match next get a deletion.
	listedOnly bool
	after      position
}

func (c change) key() rowmap.Key { return cmp.Or(c.next, c.old).Key }

// table is the rows as the polls have found them, and the latest changes.
type table struct {
	entries map[rowmap.Key]*entry
	// unmappable are the rows that exist, but give no object.
	unmappable map[rowmap.Key]*entry
	now        position
	// since is now.mark in the database's own type, for binding.
	since any

	history []change
	// base is the position before the oldest change in history. baseVersion is the version of the change that led to base, and floor is the
	// highest version up to base.
	base               position
	baseVersion, floor string
}

// pollResult has the changes that one poll has found. A nil entry is a deleted row.
type pollResult struct {
	rows map[rowmap.Key]*entry
	// listedOnly are outdated states that a list has returned and no poll has seen.
	listedOnly []*entry
	// unmappable has all unmappable rows if the poll is complete, and otherwise those that it has newly found.
	unmappable map[rowmap.Key]*entry
	complete   bool
	since      any
}

func newTable(found pollResult, start position) *table {
	t := &table{entries: found.rows, unmappable: found.unmappable, now: start, since: found.since}
	for key, each := range t.entries {
		if each == nil {
			delete(t.entries, key)
		} else {
			t.now.digest += each.hash
		}
	}
	t.now.mark = rowmap.Text(found.since)
	t.base, t.baseVersion, t.floor = t.now, t.now.mark, t.now.mark
	return t
}

// apply updates the table, and returns the changes: new states in the order of their versions, and then deletions.
func (t *table) apply(found pollResult, historySize int) (changes []change) {
	if found.complete || t.unmappable == nil {
		t.unmappable = map[rowmap.Key]*entry{}
	}
	var written, gone []*entry
	for key, next := range found.rows {
		delete(t.unmappable, key)
		if next != nil {
			written = append(written, next)
		} else if old := t.entries[key]; old != nil {
			gone = append(gone, old)
		}
	}
	maps.Copy(t.unmappable, found.unmappable)
	sortByVersion(written)
	sortByVersion(gone)
	for _, next := range written {
		if old := t.entries[next.Key]; old != nil && old.Origin != next.Origin {
			changes = append(changes, t.replace(old, nil))
		}
		changes = append(changes, t.replace(t.entries[next.Key], next))
	}
	for _, old := range gone {
		changes = append(changes, t.replace(old, nil))
	}
	for _, old := range found.listedOnly {
		left := t.replace(old, nil)
		left.next, left.listedOnly = t.entries[old.Key], true
		changes = append(changes, left)
	}
	t.since, t.now.mark = found.since, rowmap.Text(found.since)
	if len(changes) > 0 {
		changes[len(changes)-1].after = t.now
	}
	t.remember(changes, historySize)
	return changes
}

func (t *table) replace(old, next *entry) change {
	if old != nil && t.entries[old.Key] == old {
		delete(t.entries, old.Key)
		t.now.digest -= old.hash
	}
	if next != nil {
		t.entries[next.Key] = next
		t.now.digest += next.hash
	}
	if t.now.counter != 0 {
		t.now.counter++
	}
	return change{old: old, next: next, after: t.now}
}

func (t *table) remember(changes []change, size int) {
	t.history = append(t.history, changes...)
	dropped := max(len(t.history)-size, 0)
	for _, each := range t.history[:dropped] {
		t.base, t.baseVersion, t.floor = each.after, versionOf(each), Later(t.floor, versionOf(each))
	}
	if t.history = t.history[dropped:]; dropped > size {
		t.history = slices.Clone(t.history) // One large batch would otherwise stay reachable.
	}
}

// replay returns the changes that a client at a version has not seen. A client that takes bookmarks is sent positions, so a row's version from
// it is accepted only if the history has that write.
func (t *table) replay(version string, takesBookmarks bool) (missed []change, known bool) {
	if t.now.counter != 0 {
		counter, err := strconv.ParseInt(version, 10, 64)
		if err != nil || counter < t.base.counter || counter > t.now.counter {
			return nil, false
		}
		return t.history[counter-t.base.counter:], true
	}
	if at, isPosition := parsePosition(version); isPosition {
		return t.replayFromPosition(at)
	}
	return t.replayFromRow(version, takesBookmarks)
}

// replayFromPosition finds a position in the history. A row that was created and deleted leaves two positions with the same digest. If the
// mark does not tell them apart, the earlier one is used, which is safe.
func (t *table) replayFromPosition(at position) (missed []change, known bool) {
	if at.layout != t.now.layout {
		return nil, false
	}
	for n := range len(t.history) + 1 {
		before := t.base
		if n > 0 {
			before = t.history[n-1].after
		}
		if before == at {
			return t.history[n:], true
		}
		if before.digest == at.digest && !known {
			missed, known = t.history[n:], true
		}
	}
	return missed, known
}

func versionOf(c change) string {
	if c.next == nil || c.listedOnly {
		return ""
	}
	return c.next.Version
}

func (t *table) replayFromRow(version string, takesBookmarks bool) (missed []change, known bool) {
	if order, ordered := compare(version, t.floor); ordered && order <= 0 {
		return t.history, !takesBookmarks && version == t.baseVersion && order == 0
	}
	start := 0
	for n, each := range t.history {
		switch written := versionOf(each); {
		case written == version:
			return t.history[n+1:], true
		case above(written, version):
			return t.history[start:], !takesBookmarks || slices.ContainsFunc(t.history[n:], func(c change) bool { return versionOf(c) == version })
		case written != "":
			start = n + 1
		}
	}
	return nil, false
}

func sortByVersion(entries []*entry) {
	slices.SortFunc(entries, func(a, b *entry) int {
		order, _ := compare(a.Version, b.Version)
		return cmp.Or(order, cmp.Compare(a.Key.Namespace, b.Key.Namespace), cmp.Compare(a.Key.Name, b.Key.Name))
	})
}
