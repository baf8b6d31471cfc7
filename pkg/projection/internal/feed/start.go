package feed

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/skein/skein/pkg/projection/internal/rowmap"
)

// ErrExpired means that a watch from the given version could miss changes.
var ErrExpired = errors.New("the changes since that version are not known; list again")

// Start says what a watch is to see.
type Start struct {
	// Within has the namespace and the name that every object must have, where they are not empty.
	Within  rowmap.Key
	Matches func(*unstructured.Unstructured) bool
	// Version is where to resume. With none, the watch starts now.
	Version string
	// Initial sends every object first. MarkInitial then sends the bookmark that ends the initial events.
	Initial, MarkInitial bool
	Bookmarks            bool
	// Unmappable adds the name and UID of each unmappable row to the initial objects.
	Unmappable bool
}

func (s Start) covers(key rowmap.Key) bool {
	return (s.Within.Namespace == "" || s.Within.Namespace == key.Namespace) && (s.Within.Name == "" || s.Within.Name == key.Name)
}

// Watch lasts until ctx ends, it is stopped, the feed stops, or its client falls too far behind.
func (f *Feed) Watch(ctx context.Context, start Start) (watch.Interface, error) {
	w := newWatcher(f, start)
	pending := f.resumeOrRequestPoll(w)
	if pending != nil {
		if err := f.await(ctx, pending); err != nil {
			return nil, err
		}
		if err := f.startAfterPoll(w); err != nil {
			return nil, err
		}
	}
	ctx, w.stop = context.WithCancel(ctx)
	go w.run(ctx)
	return w, nil
}

func (f *Feed) resumeOrRequestPoll(w *watcher) *request {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.used = time.Now()
	if f.table != nil && f.resume(w) {
		return nil
	}
	pending := f.requestPoll(everything)
	pending.forWatch = true
	return pending
}

func (f *Feed) resume(w *watcher) bool {
	if w.Initial || w.Version == "" {
		return false
	}
	missed, known := f.table.replay(w.Version, w.Bookmarks)
	if known {
		f.add(w, missed)
	}
	return known
}

// startAfterPoll fails with ErrExpired for a version that is not in the history. Tombstones cannot fill the gap: they may have been pruned,
// and a late commit may have a version below the client's.
func (f *Feed) startAfterPoll(w *watcher) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.resume(w):
		return nil
	case w.Version != "" && !w.Initial:
		return ErrExpired
	}
	// The watcher is added under the same lock as its initial objects are copied, so that it misses no change.
	f.add(w, nil)
	for key, each := range f.table.entries {
		if w.Initial && w.covers(key) {
			w.initial = append(w.initial, each)
		}
	}
	for key, each := range f.table.unmappable {
		if w.Initial && w.Unmappable && w.covers(key) {
			w.initial = append(w.initial, each)
		}
	}
	return nil
}

func (f *Feed) add(w *watcher, missed []change) {
	w.first, w.at = missed, f.table.now
	f.watchers[w] = true
	f.Series.Watchers.Inc()
	if len(f.watchers) == 1 && time.Since(f.polled) > f.lastTook {
		f.pollBy(time.Now()) // The table was not polled while nobody watched.
	}
	f.wake.Raise()
}

func (f *Feed) remove(w *watcher) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.watchers[w] {
		delete(f.watchers, w)
		f.Series.Watchers.Dec()
		f.used = time.Now()
		f.wake.Raise()
	}
}
