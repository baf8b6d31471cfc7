package workqueue

import (
	"cmp"
	"container/heap"
	"time"
)

// starvedAfter is how long retries wait behind first attempts before they get every other turn.
// Without it, a queue that is never empty would never retry.
const starvedAfter = time.Minute

// class says why a key is waiting. Within one priority, the lower comes first.
type class int8

const (
	notWaiting class = iota
	added
	deferred
	retried
)

// place is where an item stands in a line.
type place struct {
	class    class
	priority int
	arrival  uint64
	index    int
}

// line holds the items that are waiting for a worker.
type line[K comparable] struct {
	first, retries itemHeap[K]
	arrivals       uint64
	// retriesSince is when the retries last had none waiting.
	retriesSince time.Time
	tookRetry    bool
}

func (l *line[K]) len() int { return len(l.first) + len(l.retries) }

func (l *line[K]) heapOf(c class) *itemHeap[K] {
	if c == retried {
		return &l.retries
	}
	return &l.first
}

// put reports whether the item is new to the line. One that is there already only ever moves forward.
func (l *line[K]) put(it *item[K], c class) (isNew bool) {
	if isNew = it.class == notWaiting; !isNew {
		if it.class <= c {
			heap.Fix(l.heapOf(it.class), it.index) // Its priority may have risen.
			return false
		}
		heap.Remove(l.heapOf(it.class), it.index)
	}
	if c == retried && len(l.retries) == 0 {
		l.retriesSince = time.Now()
	}
	l.arrivals++
	it.class, it.arrival = c, l.arrivals
	heap.Push(l.heapOf(c), it)
	return isNew
}

func (l *line[K]) take() *item[K] {
	switch {
	case len(l.first) == 0 || len(l.retries) == 0:
		l.tookRetry = len(l.first) == 0
	case l.retries[0].priority != l.first[0].priority:
		l.tookRetry = l.retries[0].priority > l.first[0].priority
	default:
		l.tookRetry = !l.tookRetry && time.Since(l.retriesSince) > starvedAfter
	}
	from := &l.first
	if l.tookRetry {
		from = &l.retries
	}
	it := (*from)[0]
	heap.Pop(from)
	it.class = notWaiting
	return it
}

// itemHeap implements heap.Interface.
type itemHeap[K comparable] []*item[K]

func (h itemHeap[K]) Len() int { return len(h) }

func (h itemHeap[K]) Less(i, j int) bool {
	a, b := h[i], h[j]
	return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.class, b.class), cmp.Compare(a.arrival, b.arrival)) < 0
}

func (h itemHeap[K]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *itemHeap[K]) Push(element any) {
	it := element.(*item[K]) //nolint:forcetypeassert // container/heap is untyped, and only put calls this.
	it.index = len(*h)
	*h = append(*h, it)
}

func (h *itemHeap[K]) Pop() any {
	last := len(*h) - 1
	(*h)[last] = nil
	*h = (*h)[:last]
	return nil
}
