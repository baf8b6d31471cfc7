package controller

import "sync/atomic"

// budget is the memory that one handler's backlogs share.
type budget struct {
	max          int64
	total, users atomic.Int64
}

// usage is one cluster's part of a budget.
type usage struct {
	budget *budget
	bytes  atomic.Int64
}

func (u *usage) add(bytes int64) {
	if bytes == 0 {
		return
	}
	u.budget.total.Add(bytes)
	switch u.bytes.Add(bytes) {
	case bytes:
		u.budget.users.Add(1)
	case 0:
		u.budget.users.Add(-1)
	}
}

func (u *usage) release() { u.add(-u.bytes.Load()) }

// over reports whether the budget is spent, and bytes are more than an equal share of it. A cluster that takes little is not made to pay for another.
func (u *usage) over(bytes int64) bool {
	return u.budget.total.Load() > u.budget.max && bytes > u.share()
}

func (u *usage) share() int64 { return u.budget.max / max(u.budget.users.Load(), 1) }

// The methods below need b.mu.

// enforceBudget starts merging when the backlog is over its budget, and stops at half its share, so that it does not go back and forth.
func (b *Backlog) enforceBudget() {
	switch {
	case b.merging:
		b.merging = b.bytes() > b.usage.share()/2
	case b.usage.over(b.bytes()):
		b.merging = true
		for key, line := range b.lines {
			b.setLine(key, b.mergeAll(line))
		}
	}
}

// measure counts the state that only the event keeps in memory. An object's newest state is the cache's.
func (b *Backlog) measure(event *queued) {
	if event.size != 0 || event.Type == Create {
		return
	}
	held := event.Object
	if event.Type == Update {
		held = event.Old
	}
	event.size = int64(held.Size()) + eventOverhead
	b.count(event, event.size)
}

func (b *Backlog) drop(event *queued) {
	b.count(event, -event.size)
	*event = queued{}
}

func (b *Backlog) count(event *queued, bytes int64) {
	b.usage.add(bytes)
	if event.Type == Delete {
		b.deletions += bytes
	}
}

func (b *Backlog) mergeAll(line []queued) (merged []queued) {
	for _, event := range line {
		merged = b.mergeLast(append(merged, event))
	}
	return merged
}

// mergeLast replaces the last two events of a line by their net effect, if they have one and the handler is not at work on them.
func (b *Backlog) mergeLast(line []queued) []queued {
	n := len(line)
	if n < 2 {
		return line
	}
	earlier, later := &line[n-2], &line[n-1]
	switch {
	case earlier.running || earlier.Object.UID != later.Object.UID || earlier.Type != Create && earlier.Type != Update:
		return line
	case later.Type == Update:
		earlier.Object = later.Object
		b.drop(later)
		return line[:n-1]
	case later.Type == Delete && earlier.Type == Create:
		b.drop(earlier)
		b.drop(later)
		return line[:n-2]
	case later.Type == Delete:
		b.drop(earlier)
		*earlier, *later = *later, queued{}
		return b.mergeLast(line[:n-1])
	default:
		return line
	}
}
