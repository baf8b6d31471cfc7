package broker

import (
	"context"
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
	"github.com/skein/skein/pkg/broker/internal/endpoint"
	"github.com/skein/skein/pkg/broker/internal/wire"
)

func (j *job) handle(ctx context.Context, e event) error {
	if e.filterFailed && !e.dropped {
		accepted, err := j.accepts(e)
		if err != nil || !accepted && e.op != Delete {
			return err
		}
		e.dropped = !accepted
	}
	if e.dropped || !j.passes(e.source) {
		j.locked(func(r *record) { j.stopTrackingLocked(j.key, r) })
		return nil
	}
	return j.sync(ctx, e.source, e.op)
}

// repair reads the copy from the server, and runs the hooks only if it has drifted.
func (j *job) repair(ctx context.Context) error {
	var was record
	j.locked(func(r *record) { was = *r })
	if was.synced == nil {
		return nil
	}
	target, err := was.location.collection()
	if err != nil {
		return err
	}
	current, err := target.Get(ctx, was.location.key.Name)
	if err != nil {
		return err
	}
	// After a failed attempt the copy may be correct although the on-success hook has not been called yet.
	if current != nil && was.lastWrite.Matches(current) && j.attempts == 0 {
		j.locked(func(r *record) { r.lastWrite.Copy = current })
		return nil
	}
	j.locked(func(r *record) {
		r.needsRead = true
		if j.attempts == 0 {
			r.repairs.Repaired()
			logging.From(ctx).Info("Repairing a copy", zap.Stringer("object", j.key), zap.Bool("missing", current == nil))
		}
	})
	if current == nil {
		return j.sync(ctx, was.synced, Create)
	}
	return j.sync(ctx, was.synced, Update)
}

func (j *job) sync(ctx context.Context, source *wire.Object, op Operation) error {
	p, err := j.plan(source, op)
	switch {
	case err != nil:
		return err
	case p.manifest == nil:
		j.locked(func(r *record) { j.stopTrackingLocked(j.key, r) })
		return nil
	}

	write := j.put
	if op == Delete {
		write = j.remove
	}
	counts, err := write(ctx, p)
	if err != nil {
		return fmt.Errorf("%s: %w", p.location, err)
	}
	return j.afterWrite(p, counts)
}

func (j *job) put(ctx context.Context, p plan) (counts bool, err error) {
	lastWrite, err := p.target.Put(ctx, p.manifest, j.reserve(p))
	if err != nil {
		return false, err
	}
	j.locked(func(r *record) {
		j.moveLocked(j.key, r, location{p.location.targetIndex, lastWrite.Copy.Key}, p.manifest)
		r.synced, r.lastWrite, r.needsRead = p.source, lastWrite, false
		// The event for a generated name may have come before the name was known.
		r.dirty = r.dirty || p.location.key.Name == "" && p.location.targetIndex.copies.Get(lastWrite.Copy.Key) != nil
	})
	return true, nil
}

// remove deletes the copy. If an object of another origin has its name, there is nothing to delete.
func (j *job) remove(ctx context.Context, p plan) (found bool, err error) {
	if prior := j.reserve(p); !j.wantedBySibling(p.location) {
		found, err = p.target.Remove(ctx, p.manifest, prior)
	}
	foreign := errors.Is(err, ErrOtherOrigin)
	if err != nil && !foreign {
		return false, err
	}
	j.locked(func(r *record) {
		switch {
		case p.location.key.Name == "":
			j.moveLocked(j.key, r, location{}, p.manifest) // Its labels may not have led to the copy.
		case foreign && r.lastWrite != nil:
			r.addCleanup(cleanup{location: p.location}) // It may be the copy from before the source changed its origin.
		}
		j.releaseLocked(j.key, r)
	})
	return found, nil
}

// wantedBySibling reports whether the source has only left this pipeline's selectors, and another makes the same copy.
func (j *job) wantedBySibling(at location) bool {
	return at.targetIndex.anySibling(func(sibling *pipeline) bool {
		r := sibling.records[j.key]
		return sibling != j.pipeline && sibling.sourceTemplate.Kind == j.sourceTemplate.Kind && r != nil && r.location.key == at.key && sibling.sources.Get(j.key) != nil
	})
}

// reserve records p's location as the source's before anything is written there, and returns what is known of the copy.
func (j *job) reserve(p plan) endpoint.Prior {
	j.mu.Lock()
	defer j.mu.Unlock()
	r, s := j.record, p.location.targetIndex
	watched := s.copies.Err() == nil
	prior := endpoint.Prior{NoOtherCopies: watched && s.indexed && len(s.unrecorded) == 0}
	if p.location.key.Name != "" {
		j.moveLocked(j.key, r, p.location, p.manifest)
	} else if r.lastWrite == nil || r.location.targetIndex != s || r.location.key.Namespace != p.location.key.Namespace {
		if copied := s.generated[j.key]; copied.prefix == p.manifest.Desired().GetGenerateName() {
			prior.Name = copied.key.Name
		}
		return prior
	}
	prior.Name, prior.Trusted = r.location.key.Name, watched && !r.needsRead
	if r.lastWrite != nil {
		prior.Copy, prior.LastWrite = r.lastWrite.Copy, new(*r.lastWrite)
	} else if prior.Copy = s.copies.Get(r.location.key); prior.Copy == nil && s.seemsTaken(r.location.key) {
		prior.Trusted = false
	}
	return prior
}

// afterWrite runs the on-success hook and counts the sync.
func (j *job) afterWrite(p plan, counts bool) (err error) {
	if j.onSuccess != nil {
		if p.result == nil {
			if p.result, err = p.source.As(j.sourceType); err != nil {
				return hookError("on-success", err)
			}
		}
		repeat := false
		if err := goroutine.RecoverFunc(func() { repeat = j.onSuccess(p.result, p.op) }); err != nil {
			return hookError("on-success", err)
		}
		if repeat {
			return errRequeued
		}
	}
	if counts && j.counter != nil {
		j.counter.WithLabelValues(p.op.String()).Inc()
	}
	if p.retry {
		return errRequeued
	}
	return nil
}

func (p *pipeline) countWrite(verb string) { p.series.writes.WithLabelValues(verb).Inc() }
