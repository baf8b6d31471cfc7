package translation

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein/skein/internal/core/transport"
)

// reviewWait is how long a prune waits for a run that may be about to make the object again.
const reviewWait = time.Second

// commit makes what a run has added the key's outputs.
func (t *Translation) commit(r *Run) {
	k, heldBefore := r.state, t.heldOutputs
	var lost []ref
	var waitsFor []string
	// An output for a cluster that is not registered may be a slip for one that is.
	var misdirected map[ref]string

	for _, d := range r.added {
		if t.members[d.cluster] == nil {
			if misdirected == nil {
				misdirected = map[ref]string{}
			}
			misdirected[ref{kind: d.kind, name: d.name}] = d.cluster
		}
		if o := t.claim(d.ref, k); o == nil {
			lost = append(lost, d.ref)
		} else {
			waitsFor = append(waitsFor, t.keep(r, o, d)...)
		}
	}
	t.setConflicts(k, lost)

	review := len(lost) > 0
	for _, o := range slices.Clone(k.outputs) {
		if r.byRef[o.ref()] != nil {
			continue
		}
		o.set(wanted, false)
		causes := r.holdOf(o).causes
		if cluster, is := misdirected[ref{kind: o.target.kind, name: o.obj.Key}]; is && o.exists() {
			causes = append(causes, notRegistered(cluster))
		}
		switch w := o.write(); {
		case len(causes) > 0:
			t.hold(o)
			waitsFor = append(waitsFor, causes...)
		case !o.exists() && !w.sent():
			t.drop(o)
		case w == nil || w.action != prune && w.action != unwanted:
			t.setHeld(o, false)
			t.setWrite(o, unwanted, nil)
			t.enqueueRivals(o.ref())
			review = true
		default:
			review = review || w.action == unwanted
		}
	}
	if review {
		t.queue.Add(task{key: k.key, review: true})
	}

	waitsFor = append(waitsFor, t.commitStatuses(r, len(waitsFor) > 0)...)
	slices.Sort(waitsFor)
	if t.held[k] = slices.Clone(slices.Compact(waitsFor)); len(waitsFor) == 0 {
		delete(t.held, k)
	}
	if heldBefore == 0 && t.heldOutputs > 0 {
		t.log.Info("Holding outputs until their sources have been read", zap.Stringer("key", k.key), zap.Strings("causes", t.held[k]))
	}
	if r.sawUntried && t.allTried(k) {
		t.enqueue(k.key)
	}
}

// claim returns k's output of that name, or nil if another key has it.
func (t *Translation) claim(at ref, k *keyState) *output {
	o := at.find()
	switch {
	case o == nil:
		if t.members[at.cluster] == nil && at.kind.targets[at.cluster] == nil {
			t.log.Error("An output is for a cluster that is not registered", zap.Stringer("key", k.key), zap.Stringer("output", at))
		}
		return t.newOutput(at, k)
	case o.key == k:
		return o
	case !o.released():
		return nil
	}
	former := o.key
	former.outputs = remove(former.outputs, o)
	t.forgetIfUnused(former)
	o.key, o.flags, k.outputs = k, confirmed, append(k.outputs, o)
	t.notify(at.kind.table, AllClusters, k.key)
	return o
}

// released reports whether the output's key has no more use for it.
func (o *output) released() bool {
	w := o.write()
	return w != nil && (w.action == unwanted || w.action == prune)
}

// keep brings about an output that the run has added, or returns why it is held.
func (t *Translation) keep(r *Run, o *output, d *desired) (causes []string) {
	o.set(wanted, true)
	if w := o.write(); d.noOwner == nil && o.digest == d.digest && (w == nil || w.action == apply) {
		return nil
	}
	h := r.holdOf(o)
	if len(h.causes) > 0 {
		t.hold(o)
		// If it is as this run has made it, it does not come from the invalid object after all.
		if h.onlyInvalid && d.noOwner == nil {
			t.setWrite(o, verify, d)
		}
		return h.causes
	}
	t.setHeld(o, false)
	o.set(confirmed, true)
	if d.noOwner != nil {
		t.setWrite(o, awaitOwner, d)
	} else {
		t.setWrite(o, apply, d)
	}
	return nil
}

func (t *Translation) hold(o *output) {
	t.endWrite(o)
	t.setHeld(o, true)
	o.digest = digest{}
}

// hold is why an output must be left as it is.
type hold struct {
	causes []string
	// onlyInvalid is set if each cause is an object that cannot be read.
	onlyInvalid bool
}

// holdOf compares an output's stored sources with what the run may have missed.
func (r *Run) holdOf(o *output) hold {
	h := hold{onlyInvalid: true}
	counts := func(u unread) bool { return u.lost || !o.is(confirmed) }
	unnamed := r.incomplete && !o.is(confirmed)
	// A view can show a cluster that has just joined before its status does. Its inputs are then unread, and have no gaps yet.
	if o.exists() && r.t.members[o.target.cluster] == nil {
		return hold{causes: []string{notRegistered(o.target.cluster)}}
	}
	if !o.exists() || !unnamed && !slices.ContainsFunc(r.unread, counts) {
		return h
	}
	for _, s := range parseSources(o.obj.Shared().GetAnnotations()[SourcesAnnotation]) {
		if unnamed && r.t.members[s.cluster] == nil {
			h.causes, h.onlyInvalid = append(h.causes, notRegistered(s.cluster)+", and the list of clusters may be incomplete"), false
		}
		for _, u := range r.unread {
			if hides, byInvalid := u.hides(s); hides && counts(u) {
				h.causes, h.onlyInvalid = append(h.causes, u.cause(byInvalid)), h.onlyInvalid && byInvalid
			}
		}
	}
	return h
}

func notRegistered(cluster string) string { return transport.Describe(cluster) + " is not registered" }

func (u unread) cause(byInvalid bool) string {
	where := u.kind + " on " + transport.Describe(u.cluster)
	switch {
	case byInvalid:
		return "a " + where + " cannot be read"
	case u.whole:
		return where + " has not been read"
	case len(u.unlisted) > 0:
		return fmt.Sprintf("%s has not been read in the namespaces %q", where, u.unlisted)
	default:
		return fmt.Sprintf("%s is read only in the namespaces %q, one of which is not found", where, u.confinedTo)
	}
}

// review prunes the key's unwanted outputs, and logs its conflicts. One change can move an object from one key to another,
// so it follows the runs that were queued with the key's. The object is then neither deleted on the way nor a conflict.
func (t *Translation) review(ctx context.Context, key Key) {
	t.mu.Lock()
	running := slices.Collect(maps.Values(t.running))
	t.mu.Unlock()
	for _, r := range running {
		select {
		case <-r.done:
		case <-time.After(time.Until(r.began.Add(reviewWait))):
		case <-ctx.Done():
		}
	}

	t.mu.Lock()
	defer t.unlock()
	k := t.states[key]
	if k == nil || t.ended() {
		return
	}
	// The key's next run may make the object again, and is followed by another review.
	runsAgain := k.queued || t.running[k] != nil
	for _, o := range k.outputs {
		if w := o.write(); w != nil && w.action == unwanted && t.rivals[o.ref()] == nil && (!runsAgain || time.Since(w.since) >= reviewWait) {
			t.setWrite(o, prune, nil)
		}
	}
	for at, c := range t.conflicts[k] {
		if err := at.conflictWith(k); err != nil && !c.logged {
			c.logged = true
			t.log.Error("Two keys make one object; it stays the first one's", zap.Stringer("output", at), zap.Error(err))
		}
	}
}

// conflict is one key's wish for an object that another has.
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

// setConflicts replaces the objects that k makes in vain.
func (t *Translation) setConflicts(k *keyState, lost []ref) {
	earlier := t.conflicts[k]
	for at := range earlier {
		if t.rivals[at].Delete(k).Len() == 0 {
			delete(t.rivals, at)
		}
		if o := at.find(); o != nil && o.released() { // Its prune may have waited for k.
			t.queue.Add(task{key: o.key.key, review: true})
		} else if o != nil && o.key == k {
			t.enqueueRivals(at) // Their errors name its former key.
		}
	}
	delete(t.conflicts, k)
	if len(lost) > 0 {
		t.conflicts[k] = map[ref]*conflict{}
	}
	for _, at := range lost {
		if t.rivals[at] == nil {
			t.rivals[at] = sets.New[*keyState]()
		}
		t.rivals[at].Insert(k)
		if t.conflicts[k][at] = earlier[at]; earlier[at] == nil {
			t.conflicts[k][at] = &conflict{since: time.Now()}
		}
	}
}

func (t *Translation) enqueueRivals(at ref) {
	for k := range t.rivals[at] {
		t.enqueue(k.key)
	}
}
