package catalog

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/object"
)

// journalSize is how many of a kind's changes may pass between a list and the watch that goes on from it.
const journalSize = 1024

// ErrExpired means that a watch cannot go on from a version, and must begin anew.
var ErrExpired = errors.New("the resource version is too old, or is not that of a list from this search API")

// Change takes a name from one state to another. Old is nil for an addition and New for a deletion. Their UIDs may differ.
type Change struct {
	Cluster  string
	Old, New *object.Stored
}

// Position returns the name that has changed.
func (c Change) Position() Position { return Position{c.Cluster, cmp.Or(c.New, c.Old).Key} }

// Position is an object's place in the order of results.
type Position struct {
	Cluster string
	client.ObjectKey
}

type journal struct {
	version uint64
	recent  []Change
}

// Feed is one reader's queue of a kind's changes. It merges changes to the same name, so it holds at most one for each object.
type Feed struct {
	kind  *Kind
	wants func(at Position, followed bool) bool
	ready func()

	// The kind's lock guards the fields below. missed are the changes from before the feed began. They are not merged, since a later page of a
	// list may have shown any of the intermediate states.
	missed        []Change
	pending       map[Position]Change
	order         []Position // may have names that are no longer pending
	statusChanged bool
	drained       uint64
}

// publish adds a change to the journal and the feeds. The caller holds the lock. followed is true for a watch event after a member's first
// list, and false for changes from that list or from a new scope.
func (k *Kind) publish(change Change, followed bool) {
	if change.Old == change.New {
		return
	}
	// Later, the same version comes again only from a restored server, with other content.
	if !followed && change.Old != nil && change.New != nil && change.Old.SameState(change.New) {
		return
	}
	k.journal.version++
	k.journal.recent = append(k.journal.recent, change)
	if len(k.journal.recent) > journalSize {
		k.journal.recent[0] = Change{}
		k.journal.recent = k.journal.recent[1:]
	}
	for f := range k.feeds {
		f.offer(change, followed)
	}
}

func (k *Kind) notifyFeeds() {
	for f := range k.feeds {
		f.statusChanged = true
		f.ready()
	}
}

func (k *Kind) newFeed(wants func(Position, bool) bool, ready func()) *Feed {
	f := &Feed{kind: k, wants: wants, ready: ready, pending: map[Position]Change{}}
	k.feeds[f] = struct{}{}
	return f
}

// Follow returns a feed of the changes after each member's first list. Feed.Snapshot gives the rest. ready must not block.
func (k *Kind) Follow(ready func()) *Feed {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.newFeed(func(_ Position, followed bool) bool { return followed }, ready)
}

// Watch returns the present view of a query, and a feed of all changes in its clusters and namespace.
// The feed begins at the view, or at an earlier view's version unless since is 0. ready must not block.
func (k *Kind) Watch(q *Query, since uint64, ready func()) (*View, *Feed, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	view, err := k.view(q)
	if err != nil {
		return nil, nil, err
	}
	j := k.journal
	if since = cmp.Or(since, j.version); since > j.version || j.version-since > uint64(len(j.recent)) {
		return nil, nil, ErrExpired
	}
	f := k.newFeed(func(at Position, _ bool) bool { return q.reaches(at) }, ready)
	for _, change := range j.recent[uint64(len(j.recent))-(j.version-since):] {
		if q.reaches(change.Position()) {
			f.missed = append(f.missed, change)
			ready()
		}
	}
	f.drained = since
	return view, f, nil
}

func (f *Feed) offer(change Change, followed bool) {
	at := change.Position()
	if !f.wants(at, followed) {
		return
	}
	if earlier, waiting := f.pending[at]; waiting {
		change.Old = earlier.Old
	} else {
		f.order = append(f.order, at)
	}
	if change.Old == nil && change.New == nil {
		delete(f.pending, at)
		if len(f.order) > 2*len(f.pending)+journalSize {
			f.compact()
		}
		return
	}
	f.pending[at] = change
	f.ready()
}

// compact removes duplicates from the order, and names that were created and deleted before the reader saw them.
func (f *Feed) compact() {
	kept := sets.New[Position]()
	f.order = slices.DeleteFunc(f.order, func(at Position) bool {
		_, waiting := f.pending[at]
		repeated := kept.Has(at)
		kept.Insert(at)
		return !waiting || repeated
	})
}

// Batch is the result of one Take.
type Batch struct {
	Changes []Change
	// More is whether changes are left.
	More bool
	// Version is one from which a watch would miss nothing.
	Version uint64
	// StatusChanged is whether a source's status or the scope may have changed since the last batch.
	StatusChanged bool
}

// Take removes the changes that were missed, and then the oldest ones, up to limit.
func (f *Feed) Take(limit int) Batch {
	f.kind.mu.Lock()
	defer f.kind.mu.Unlock()
	batch := Batch{Changes: f.missed, StatusChanged: f.statusChanged}
	f.missed, f.statusChanged = nil, false
	for ; len(f.order) > 0 && len(batch.Changes) < limit; f.order = f.order[1:] {
		if change, waiting := f.pending[f.order[0]]; waiting {
			batch.Changes = append(batch.Changes, change)
			delete(f.pending, f.order[0])
		}
	}
	if batch.More = len(f.pending) > 0; !batch.More {
		f.pending, f.order, f.drained = map[Position]Change{}, nil, f.kind.journal.version
	}
	batch.Version = f.drained
	return batch
}

// Snapshot returns a cluster's objects, and drops that cluster's pending changes, which the snapshot includes.
func (f *Feed) Snapshot(cluster string) Snapshot {
	f.kind.mu.Lock()
	defer f.kind.mu.Unlock()
	maps.DeleteFunc(f.pending, func(at Position, _ Change) bool { return at.Cluster == cluster })
	return f.kind.snapshot(cluster)
}

// Close ends the feed.
func (f *Feed) Close() {
	f.kind.mu.Lock()
	defer f.kind.mu.Unlock()
	delete(f.kind.feeds, f)
}
