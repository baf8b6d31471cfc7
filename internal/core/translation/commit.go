package translation

import (
	"slices"

	"go.uber.org/zap"
)

// commit makes what a run has added the key's outputs.
func (t *Translation) commit(r *Run) {
	k, heldBefore := r.state, t.heldOutputs
	var conflicting []ref
	var waitsFor []string
	// An output for a cluster that is not registered may be meant for one that is.
	var misdirected map[ref]string

	for _, d := range r.added {
		if t.members[d.cluster] == nil {
			if misdirected == nil {
				misdirected = map[ref]string{}
			}
			misdirected[ref{kind: d.kind, name: d.name}] = d.cluster
		}
		if o := t.claim(d.ref, k); o == nil {
			conflicting = append(conflicting, d.ref)
		} else {
			waitsFor = append(waitsFor, t.keep(r, o, d)...)
		}
	}
	t.setConflicts(k, conflicting)

	prunes := len(conflicting) > 0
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
			t.enqueueConflictingKeys(o.ref())
			prunes, k.pruneAfter = true, t.runsQueued
		default:
			prunes = prunes || w.action == unwanted
		}
	}
	if prunes {
		t.enqueuePrune(k.key)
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
