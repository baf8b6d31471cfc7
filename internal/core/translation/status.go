package translation

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/kube/status"
	"github.com/skein/skein/internal/util/goroutine"
)

// statusWrite is a status that a run has set on an input. It lasts until it is written, or the key's next run is committed.
type statusWrite struct {
	input   *Input
	cluster string
	// base is the object that the run has read.
	base   *object.Stored
	wanted client.Object
	// first is set if base has no status.
	first   bool
	failure *failure
}

// SetStatus has obj's status written, if it differs from that of the object which the run has read.
func (in *Input) SetStatus(r *Run, cluster string, obj client.Object) {
	if kind.IsNil(obj) || obj.GetUID() == "" {
		r.mistake = errors.Join(r.mistake, fmt.Errorf("SetStatus was given a %s for %s that was not read from its input", in.kind.GVK.Kind, transport.Describe(cluster)))
		return
	}
	name := client.ObjectKeyFromObject(obj)
	r.lock(in.t)
	base, runsAgain := in.get(cluster, name).Stored, r.state.next != nil
	r.t.mu.Unlock()
	r.setsStatus = true
	r.statuses = slices.DeleteFunc(r.statuses, func(s *statusWrite) bool { return s.input == in && s.cluster == cluster && s.base.Key == name })
	if (base == nil || base.UID != obj.GetUID()) && !runsAgain {
		r.mistake = errors.Join(r.mistake, fmt.Errorf("SetStatus was given a %s %s that was not read from %s", in.kind.GVK.Kind, name, transport.Describe(cluster)))
		return
	}
	if base == nil || base.UID != obj.GetUID() || base.Version != obj.GetResourceVersion() {
		r.missedStatus = true
		return // It has changed since it was read, so the key runs again.
	}
	if read := base.Shared(); !reflect.DeepEqual(read, obj) && !content.Same(read, obj, content.Status) {
		first := content.Same(read, content.Empty(read), content.Status)
		r.statuses = append(r.statuses, &statusWrite{input: in, cluster: cluster, base: base, wanted: content.Copy(obj), first: first})
	}
}

// commitStatuses replaces the key's status writes, and returns why some are held.
//
// A status stores no sources, so it may have come from anything that the run has missed, unless an earlier run has made it without that.
func (t *Translation) commitStatuses(r *Run, outputsHeld bool) (causes []string) {
	k := r.state
	for _, s := range k.statuses {
		t.endStatus(s)
	}
	k.statuses = nil
	missed := r.missedForStatuses()
	rewrites := r.missedStatus || slices.ContainsFunc(r.statuses, func(s *statusWrite) bool { return !s.first })
	if len(missed) == 0 || r.setsStatus && !rewrites {
		k.statusesConfirmed = true
	}
	for _, s := range r.statuses {
		if !s.first && (outputsHeld || len(missed) > 0) {
			causes = missed
			continue
		}
		k.statuses = append(k.statuses, s)
		t.statuses.Insert(s)
		if queue := t.writers[s.cluster]; queue != nil {
			queue.Add(job{status: s})
		}
	}
	return causes
}

// missedForStatuses leaves out the objects that cannot be read, which hold up nothing but what is known to come from them.
func (r *Run) missedForStatuses() (causes []string) {
	confirmed := r.state.statusesConfirmed
	if r.incomplete && !confirmed {
		causes = append(causes, "the list of clusters may be incomplete")
	}
	for _, u := range r.unread {
		if u.covers(u.namespace) && (u.lost || !confirmed) {
			causes = append(causes, u.cause(false))
		}
	}
	return causes
}

func (t *Translation) endStatus(s *statusWrite) {
	t.setFailure(&s.failure, nil)
	t.statuses.Delete(s)
}

// current reports whether s is still to be written. If its object has changed, its key is about to run again.
func (t *Translation) current(s *statusWrite) bool {
	now := s.input.get(s.cluster, s.base.Key).Stored
	if now == nil || now.UID != s.base.UID || now.Version != s.base.Version {
		t.endStatus(s)
	}
	return t.statuses.Has(s)
}

func (c *connection) writeStatus(ctx context.Context, s *statusWrite) workqueue.Outcome {
	t := c.t
	t.mu.Lock()
	current := t.current(s)
	t.unlock()
	if !current {
		return workqueue.Outcome{}
	}
	var changed bool
	err := goroutine.Recover(func() error {
		written, err := status.ByUpdate(c.applier.Client, client.FieldOwner(t.name)).Write(ctx, s.base.Shared(), s.wanted)
		changed = written != nil && written.GetResourceVersion() != s.base.Version
		if apierrors.IsNotFound(err) {
			if _, err = content.Live(ctx, c.applier.Client, s.wanted); err == nil {
				err = errors.New("its CRD has no status subresource")
			}
		}
		return err
	})

	t.mu.Lock()
	defer t.unlock()
	switch {
	case !t.current(s) || ctx.Err() != nil:
		return workqueue.Outcome{}
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err) || err == nil && changed:
		// The cache is about to show a change, which runs the key again.
		t.setFailure(&s.failure, nil)
		return workqueue.Outcome{After: recheckAfter}
	case err == nil:
		t.endStatus(s)
		return workqueue.Outcome{}
	}
	err = fmt.Errorf("writing the status of %s: %w", s.input.kind.GVK.Kind, err)
	t.setFailure(&s.failure, err)
	logFailure(ctx, err, zap.Stringer("object", s.base.Key))
	return workqueue.Outcome{Retry: true}
}
