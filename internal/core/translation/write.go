package translation

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/skein/skein/internal/core/applier"
	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/kube/content"
)

// action is what is to be done about an output.
type action int

const (
	apply action = iota
	// verify confirms a held output if it is as desired, and writes nothing.
	verify
	// compare looks at someone's change of an output. If that matters, the key runs again, since what it made was not kept.
	compare
	// awaitOwner and unwanted are not queued. A run ends the first, and pruneUnwanted turns the second into prune.
	awaitOwner
	unwanted
	prune
)

// write is what is kept of an output from when something is to be done about it, until the cache shows that it is.
type write struct {
	action  action
	desired *desired
	// before is the object as it was when it was last up to date, if someone has changed it since.
	before *object.Stored
	// differs is set if desired is known not to be what was last applied, until its first attempt.
	differs bool
	// changes counts the calls of setWrite, so that a writer can tell whether its work is still the latest.
	changes int
	running bool
	// record is nil until the first attempt. Only the running attempt uses what it points to.
	record *applier.OutputRecord
	// uid and version are the server's after an attempt that succeeded, until the cache shows them.
	uid     types.UID
	version string
	// since is when the action last changed.
	since time.Time
	// appliedAt is when desired was first applied, or zero.
	appliedAt time.Time
	// keepUntil follows a repair, so that the record can space out the next ones.
	keepUntil time.Time
	failure   *failure
}

// sent reports whether a request may have been made. w may be nil.
func (w *write) sent() bool { return w != nil && w.record != nil }

func (w *write) shownBy(obj *object.Stored) bool {
	return w.uid != "" && w.uid == obj.UID && w.version == obj.Version
}

func (w *write) newerThan(obj *object.Stored) bool {
	return w.uid != "" && w.uid == obj.UID && content.CompareVersions(w.version, obj.Version) > 0
}

// setWrite replaces what is to be done about an output, and queues it.
func (t *Translation) setWrite(o *output, a action, d *desired) *write {
	w := o.write()
	if w == nil {
		if w = (&write{since: time.Now()}); o.target.writes == nil {
			o.target.writes = map[*output]*write{}
		}
		o.target.writes[o] = w
	}
	if w.action != a {
		t.setFailure(&w.failure, nil)
		w.since = time.Now()
	}
	w.action, w.desired, w.uid, w.appliedAt = a, d, "", time.Time{}
	w.differs = a == apply && o.digest != digest{} && o.digest != d.digest && w.before == nil
	w.changes++
	switch a {
	case apply:
		o.digest = d.digest
	case compare:
	default:
		o.digest = digest{}
	}
	t.enqueueWrite(o)
	return w
}

func (t *Translation) enqueueWrite(o *output) {
	if queue := t.writers[o.target.cluster]; queue != nil && o.write().due() {
		queue.Add(job{output: o.ref()})
	}
}

// due reports whether a writer has something to do. w may be nil.
func (w *write) due() bool { return w != nil && w.action != awaitOwner && w.action != unwanted }

func (t *Translation) endWrite(o *output) {
	if w := o.write(); w != nil {
		t.setFailure(&w.failure, nil)
		t.dependentChanged(o.key)
		if delete(o.target.writes, o); len(o.target.writes) == 0 {
			o.target.writes = nil // A map never gives memory back, and at the start it has every output.
		}
	}
}

// settle is for an output that the cache shows to be up to date.
func (t *Translation) settle(o *output) {
	w := o.write()
	t.setResult(o, nil)
	if w.uid = ""; !time.Now().Before(w.keepUntil) {
		t.endWrite(o)
	}
}

// setFailure records the result of an attempt in *f, and keeps the count of failing writes.
func (t *Translation) setFailure(f **failure, err error) {
	if (*f).counts() {
		t.failingWrites--
	}
	if err == nil {
		*f = nil
	} else {
		*f = (*f).next(err)
	}
	if (*f).counts() {
		t.failingWrites++
	}
}

// counts reports whether f, which may be nil, is a failure and no mere wait.
func (f *failure) counts() bool { return f != nil && !isWaiting(f.err) }
