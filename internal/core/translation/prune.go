package translation

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein/skein/internal/core/workqueue"
)

// maxPruneWait is how long one run can keep a prune waiting.
const maxPruneWait = time.Second

// pendingRun lasts from the change that queues a key until the run that follows has been committed, or has failed.
//
// One change can move an object from one key to another. So a prune waits for the runs that were pending when it was decided,
// and the object is neither deleted on the way nor a conflict.
type pendingRun struct {
	number uint64
	// began is zero while the key is queued.
	began time.Time
	done  bool
	// prunes are the keys whose prunes wait for it.
	prunes []Key
}

func (t *Translation) newPendingRun() *pendingRun {
	t.runsQueued++
	t.pending = append(t.pending, &pendingRun{number: t.runsQueued})
	return t.pending[len(t.pending)-1]
}

// endPendingRun takes nil for a retry, which no change has queued.
func (t *Translation) endPendingRun(p *pendingRun) {
	if p != nil {
		for _, key := range p.prunes {
			t.enqueuePrune(key)
		}
		p.done, p.prunes = true, nil
		t.oldestPendingRun()
	}
}

// oldestPendingRun forgets those that are done or slow, and returns nil if none is left.
func (t *Translation) oldestPendingRun() *pendingRun {
	for ; len(t.pending) > 0; t.pending = t.pending[1:] {
		if p := t.pending[0]; !p.done && (p.began.IsZero() || time.Since(p.began) < maxPruneWait) {
			return p
		}
		t.pending[0] = nil
	}
	t.pending = nil
	return nil
}

func (t *Translation) enqueuePrune(key Key) { t.queue.Add(task{key: key, prune: true}) }

// pruneUnwanted also logs the key's conflicts, since the same runs may end those.
func (t *Translation) pruneUnwanted(key Key) workqueue.Outcome {
	t.mu.Lock()
	defer t.unlock()
	k := t.states[key]
	if k == nil || t.ended() {
		return workqueue.Outcome{}
	}
	if p := t.oldestPendingRun(); p != nil && p.number <= k.pruneAfter {
		p.prunes = append(p.prunes, key)
		return workqueue.Outcome{After: maxPruneWait}
	}
	// The key's next run may make the object again. If it does not, it queues another prune.
	runsAgain := k.next != nil || t.running[k] != nil
	needed := k.neededOwners()
	k.keepsOwners = false
	for _, o := range k.outputs {
		switch w := o.write(); {
		case w == nil || w.action != unwanted:
		case needed(o):
			k.keepsOwners = true
		case t.conflictingKeys[o.ref()] == nil && (!runsAgain || time.Since(w.since) >= maxPruneWait):
			t.setWrite(o, prune, nil)
		}
	}
	t.logConflicts(k)
	return workqueue.Outcome{}
}

// neededOwners finds the outputs that may still own one that is held, or has yet to be rewritten. The garbage collector would delete that with them.
func (k *keyState) neededOwners() (needed func(*output) bool) {
	var staying []*output
	byUID, unlisted := map[types.UID]*output{}, sets.New[string]()
	for _, o := range k.outputs {
		switch w := o.write(); {
		case o.released():
			byUID[o.obj.UID] = o
		case o.exists() && (o.is(held) || w != nil):
			staying = append(staying, o)
		case w != nil && w.desired != nil && len(w.desired.owners) > 0 && o.ref().mayBeHidden():
			unlisted.Insert(o.target.cluster)
		}
	}
	owners := sets.New[*output]()
	for n := 0; n < len(staying) && len(byUID) > 0; n++ {
		for _, reference := range staying[n].obj.Shared().GetOwnerReferences() {
			if owner := byUID[reference.UID]; owner != nil && !owners.Has(owner) {
				owners.Insert(owner)
				staying = append(staying, owner)
			}
		}
	}
	return func(o *output) bool { return owners.Has(o) || unlisted.Has(o.target.cluster) }
}

// dependentChanged is for a change of an output, which may have been the last to need an owner.
func (t *Translation) dependentChanged(k *keyState) {
	if k.keepsOwners {
		t.enqueuePrune(k.key)
	}
}
