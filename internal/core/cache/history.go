package cache

import (
	"slices"

	"github.com/skein/skein/internal/kube/content"
)

// maxRecent is how many objects a history remembers, so that one is left after the newer ones are deleted.
const maxRecent = 16

// history has the latest changes that a store was given. A restore that has undone any change has undone those.
type history struct {
	// newest is the last change. Its version is empty for a deletion.
	newest Identity
	// recent are the objects that were written last and still exist, oldest first.
	recent []Identity
	// idle is whether the last watch ran for its whole time with no change.
	idle   bool
	checks int
}

// listed takes the objects of a list, in any order.
func (h *history) listed(id Identity) {
	n := 0
	for n < len(h.recent) && content.CompareVersions(id.Version, h.recent[n].Version) >= 0 {
		n++
	}
	h.insert(n, id)
}

func (h *history) written(id Identity) {
	h.forget(id)
	h.insert(len(h.recent), id)
}

func (h *history) deleted(id Identity) {
	h.forget(id)
	h.newest = Identity{Key: id.Key, UID: id.UID}
}

func (h *history) forget(id Identity) {
	h.recent = slices.DeleteFunc(h.recent, func(other Identity) bool { return other.Key == id.Key })
}

func (h *history) insert(n int, id Identity) {
	if h.recent = slices.Insert(h.recent, n, id); len(h.recent) > maxRecent {
		h.recent = slices.Delete(h.recent, 0, 1)
	}
	h.newest = h.recent[len(h.recent)-1]
}

// nextCheck returns the changes to ask the server about. A deletion is not enough: an object that was
// created after the backup is missing from the restored server too. For an idle kind, the two take turns.
func (h *history) nextCheck() []Identity {
	if h.newest.Version != "" || len(h.recent) == 0 {
		return []Identity{h.newest}
	}
	both := []Identity{h.newest, h.recent[len(h.recent)-1]}
	if h.checks++; h.idle {
		return []Identity{both[h.checks%2]}
	}
	return both
}
