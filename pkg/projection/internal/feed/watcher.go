package feed

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/pkg/projection/internal/rowmap"
)

// maxBacklog is the number of changes that a client may be behind before its watch is ended.
const maxBacklog = 10_000

// watcher is one watch. It builds the objects on its own goroutine, so that a slow client does not delay polls.
type watcher struct {
	Start
	feed   *Feed
	events chan watch.Event
	wake   goroutine.Signal
	stop   context.CancelFunc
	// initial has the rows, or first has the changes, that are sent to bring the client to the position at.
	initial []*entry
	first   []change
	at      position

	// These are under the feed's lock.
	batches [][]change
	backlog int
	overrun bool
}

func newWatcher(f *Feed, start Start) *watcher {
	return &watcher{Start: start, feed: f, events: make(chan watch.Event), wake: goroutine.NewSignal()}
}

func (w *watcher) ResultChan() <-chan watch.Event { return w.events }
func (w *watcher) Stop()                          { w.stop() }

func (w *watcher) enqueue(batch []change) {
	if w.overrun = w.overrun || w.backlog > maxBacklog; w.overrun {
		w.batches = nil
	} else {
		w.batches, w.backlog = append(w.batches, batch), w.backlog+len(batch)
	}
	w.wake.Raise()
}

func (w *watcher) take() (batches [][]change, ok bool) {
	w.feed.mu.Lock()
	defer w.feed.mu.Unlock()
	batches, w.batches, w.backlog = w.batches, nil, 0
	return batches, !w.overrun
}

func (w *watcher) run(ctx context.Context) {
	defer close(w.events)
	defer w.feed.remove(w)
	defer w.stop()

	var ticks <-chan time.Time
	if interval := w.feed.Plan.Watch.BookmarkInterval; interval > 0 {
		ticks = time.Tick(interval)
	}
	for open := w.sendFirst(ctx); open; {
		select {
		case <-w.wake:
			open = w.sendBatches(ctx)
		case <-ticks:
			open = w.bookmark(ctx, nil)
		case <-w.feed.stopped:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (w *watcher) sendFirst(ctx context.Context) (open bool) {
	sortByVersion(w.initial)
	for _, each := range w.initial {
		w.first = append(w.first, change{next: each, after: w.at})
	}
	sent, open := w.sendAll(ctx, w.first)
	if w.initial, w.first = nil, nil; open && w.MarkInitial {
		return w.bookmark(ctx, map[string]string{metav1.InitialEventsAnnotationKey: "true"})
	}
	return open && (!sent || w.bookmark(ctx, nil))
}

// sendBatches ends each batch with a bookmark, so that the client resumes from a position and not from a row's version.
func (w *watcher) sendBatches(ctx context.Context) bool {
	batches, ok := w.take()
	for _, batch := range batches {
		sent, open := w.sendAll(ctx, batch)
		if w.at = batch[len(batch)-1].after; !open || sent && !w.bookmark(ctx, nil) {
			return false
		}
	}
	return ok
}

func (w *watcher) sendAll(ctx context.Context, changes []change) (sent, open bool) {
	for _, each := range changes {
		if event, relevant := w.eventFor(each); relevant {
			if sent = true; !w.send(ctx, event) {
				return sent, false
			}
		}
	}
	return sent, true
}

func (w *watcher) eventFor(c change) (event watch.Event, relevant bool) {
	if !w.covers(c.key()) {
		return event, false
	}
	old, next := w.object(c.old), w.object(c.next)
	had, has := old != nil && w.Matches(old), next != nil && w.Matches(next)
	if c.listedOnly && has {
		return event, false
	}
	if !has {
		next = old
	}
	if (had || has) && (!has || !w.feed.Plan.Versioned()) {
		next.SetResourceVersion(c.after.String())
	}
	return watch.Event{Type: eventType(had, has), Object: next}, had || has
}

func (w *watcher) object(of *entry) *unstructured.Unstructured {
	if of == nil {
		return nil
	}
	if obj, err := w.feed.Plan.Mapper.Object(of.row); err == nil {
		return obj
	}
	return w.feed.Plan.Mapper.Identity(of.Key, of.row)
}

func eventType(had, has bool) watch.EventType {
	switch {
	case !had:
		return watch.Added
	case !has:
		return watch.Deleted
	default:
		return watch.Modified
	}
}

func (w *watcher) bookmark(ctx context.Context, annotations map[string]string) (open bool) {
	if !w.Bookmarks {
		return true
	}
	obj := w.feed.Plan.Mapper.Blank(rowmap.Key{})
	obj.SetResourceVersion(w.at.String())
	obj.SetAnnotations(annotations)
	return w.send(ctx, watch.Event{Type: watch.Bookmark, Object: obj})
}

func (w *watcher) send(ctx context.Context, event watch.Event) (open bool) {
	select {
	case w.events <- event:
		return true
	case <-w.feed.stopped:
		return false
	case <-ctx.Done():
		return false
	}
}
