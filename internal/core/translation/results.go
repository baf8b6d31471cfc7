package translation

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein/skein/internal/core/applier"
	"github.com/skein/skein/internal/core/cluster"
)

// Errors that package translate exports and explains.
var (
	ErrConflict = errors.New("two keys make it")
	ErrNotOwned = errors.New("an object of that name exists, and is not this translation's; delete it, or set Overwrite")
)

var (
	errIsInput     = errors.New("the key has read that object as an input, and would lose it by taking it over; leave its cluster out")
	errLeaving     = errors.New("the cluster is leaving")
	errNotRead     = errors.New("the cluster's objects of that kind have not been read yet")
	errRefused     = errors.New("the cluster does not serve the kind, or refuses to list it there; see its status")
	errNotSelected = errors.New("the output's option Clusters rejects the cluster")
)

func isWaiting(err error) bool {
	return applier.IsWaiting(err) || errors.Is(err, errNotRead) || errors.Is(err, errLeaving)
}

// unlisted reports whether the object may exist although the view has not shown it.
func (r ref) unlisted() bool {
	state := r.kind.states[r.cluster]
	return !state.Read || slices.Contains(state.unlisted, r.name.Namespace)
}

// mayBeHidden is unlisted, but for the clusters on which the kind will never be read.
func (r ref) mayBeHidden() bool {
	m, state := r.kind.t.members[r.cluster], r.kind.states[r.cluster]
	return m != nil && !m.skipped.Has(&r.kind.view) && (state.Missing(m.leaving, r.kind.Optional) || slices.Contains(state.unlisted, r.name.Namespace))
}

// unwritable returns why no request may be made for the output, or nil. Before its object has been read, nobody knows whether that is held.
func (r ref) unwritable() error {
	m, state := r.kind.t.members[r.cluster], r.kind.states[r.cluster]
	switch {
	case m == nil:
		return cluster.ErrNotFound
	case m.skipped.Has(&r.kind.view):
		return errNotSelected
	case m.leaving:
		return errLeaving
	case !r.unlisted():
		return nil
	case state.Read || state.Refused:
		return errRefused
	default:
		return errNotRead
	}
}

// err returns why an output is not as its key has made it, as far as is known.
func (o *output) err() error {
	w := o.write()
	if w == nil || o.is(held) {
		return nil
	}
	switch err := o.ref().unwritable(); {
	case err != nil:
		return err
	case w.action == awaitOwner:
		return w.desired.noOwner
	case w.failure != nil:
		return w.failure.err
	default:
		return nil
	}
}

func (o *output) untried() bool { return !o.is(tried|held) && o.err() == nil }

// OutputError is why one output is not as its key has made it. Package translate explains the fields.
type OutputError struct {
	Cluster string
	Kind    schema.GroupVersionKind
	Name    Key
	Waiting bool
	Err     error
}

// Errors reads the results of the outputs that the run has added so far.
func (r *Run) Errors() (failed []OutputError, allTried bool) {
	r.lock(r.t)
	defer r.t.mu.Unlock()
	k := r.state
	r.readErrors, k.readsErrors, allTried = true, true, true
	for _, d := range r.added {
		o := d.find()
		err := d.conflictWith(k)
		switch {
		case err != nil:
		case d.noOwner != nil:
			err = d.noOwner
		case o == nil || o.key != k || o.untried() || o.write() != nil && o.write().action == awaitOwner:
			allTried, r.sawUntried = false, true
		default:
			err = o.err()
		}
		if err != nil && !errors.Is(err, errLeaving) {
			failed = append(failed, OutputError{d.cluster, d.kind.kind.GVK, d.name, isWaiting(err), err})
		}
	}
	return failed, allTried
}

func (t *Translation) allTried(k *keyState) bool {
	return !slices.ContainsFunc(k.outputs, func(o *output) bool { return o.is(wanted) && o.untried() })
}

// setResult records how an attempt has ended.
func (t *Translation) setResult(o *output, err error) {
	k, w := o.key, o.write()
	var earlier error
	if w.failure != nil {
		earlier = w.failure.err
	}
	first := !o.is(tried)
	o.set(tried, true)
	t.setFailure(&w.failure, err)
	if k.readsErrors && o.is(wanted) && (fmt.Sprint(earlier) != fmt.Sprint(err) || first && t.allTried(k)) {
		t.enqueue(k.key)
	}
}

func (t *Translation) errorsChanged(k *keyState) {
	if k.readsErrors {
		t.enqueue(k.key)
	}
}
