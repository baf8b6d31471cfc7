package translation

import (
	"fmt"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/sets"
)

// conflict is a key's output that another key had first.
type conflict struct {
	since  time.Time
	logged bool
}

// conflictWith returns an error if another key than k has the object.
func (r ref) conflictWith(k *keyState) error {
	if o := r.find(); o != nil && o.key != k && !o.released() {
		return fmt.Errorf("%w: %s and %s", ErrConflict, o.key.key, k.key)
	}
	return nil
}

// setConflicts replaces the outputs that k makes and other keys have.
func (t *Translation) setConflicts(k *keyState, conflicting []ref) {
	earlier := t.conflicts[k]
	for at := range earlier {
		if t.conflictingKeys[at].Delete(k).Len() == 0 {
			delete(t.conflictingKeys, at)
		}
		if o := at.find(); o != nil && o.released() { // Its prune may have waited for k.
			t.enqueuePrune(o.key.key)
		} else if o != nil && o.key == k {
			t.enqueueConflictingKeys(at) // Their errors name its former key.
		}
	}
	delete(t.conflicts, k)
	if len(conflicting) > 0 {
		t.conflicts[k] = map[ref]*conflict{}
	}
	for _, at := range conflicting {
		if t.conflictingKeys[at] == nil {
			t.conflictingKeys[at] = sets.New[*keyState]()
		}
		t.conflictingKeys[at].Insert(k)
		if t.conflicts[k][at] = earlier[at]; earlier[at] == nil {
			t.conflicts[k][at], k.pruneAfter = &conflict{since: time.Now()}, t.runsQueued
		}
	}
}

func (t *Translation) enqueueConflictingKeys(at ref) {
	for k := range t.conflictingKeys[at] {
		t.enqueue(k.key)
	}
}

func (t *Translation) logConflicts(k *keyState) {
	for at, c := range t.conflicts[k] {
		if err := at.conflictWith(k); err != nil && !c.logged {
			c.logged = true
			t.log.Error("Two keys make one object; it stays the first one's", zap.Stringer("output", at), zap.Error(err))
		}
	}
}
