package broker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/skein/skein/internal/util/guard"
	"github.com/skein/skein/internal/util/logging"
	"github.com/skein/skein/pkg/broker/internal/endpoint"
	"github.com/skein/skein/pkg/broker/internal/wire"
)

func (j *job) handle(ctx context.Context, e event) error {
	if e.unjudged && !e.dropped {
		accepted, err := j.accepts(e)
		if err != nil || !accepted && e.op != Delete {
			return err
		}
		e.dropped = !accepted
	}
	if e.dropped || !j.passes(e.source) {
		j.locked(func(r *record) { j.abandonLocked(j.key, r) })
		return nil
	}
	return j.sync(ctx, e.source, e.op)
}

// repair asks the server whether the copy has drifted, and only then troubles the hooks.
func (j *job) repair(ctx context.Context) error {
	var was record
	j.locked(func(r *record) { was = *r })
	if was.synced == nil {
		return nil
	}
	target, err := was.place.collection()
	if err != nil {
		return err
	}
	current, err := target.Get(ctx, was.place.key.Name)
	if err != nil {
		return err
	}
	// After a failed attempt the copy may be whole, and a hook still owed its call.
	if current != nil && was.receipt.Holds(current) && j.attempts == 0 {
		j.locked(func(r *record) { r.receipt.Copy = current })
		return nil
	}
	j.locked(func(r *record) {
		if time.Since(r.repaired) > calmAfter {
			r.repairs = 0
		}
		r.doubt = true
		if j.attempts == 0 {
			r.repairs, r.repaired = r.repairs+1, time.Now()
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
		j.locked(func(r *record) { j.abandonLocked(j.key, r) })
		return nil
	}

	write := j.put
	if op == Delete {
		write = j.remove
	}
	counts, err := write(ctx, p)
	if err != nil {
		return fmt.Errorf("%s: %w", p.place, err)
	}
	return j.conclude(p, counts)
}

func (j *job) put(ctx context.Context, p plan) (counts bool, err error) {
	receipt, err := p.target.Put(ctx, p.manifest, j.aim(p))
	if err != nil {
		return false, err
	}
	j.locked(func(r *record) {
		j.moveLocked(j.key, r, place{p.place.shelf, receipt.Copy.Key}, p.manifest)
		r.synced, r.receipt, r.doubt = p.source, receipt, false
		// The event for a generated name may have come before the name was known.
		r.stirred = r.stirred || p.place.key.Name == "" && p.place.shelf.copies.Get(receipt.Copy.Key) != nil
	})
	return true, nil
}

// remove takes an object of another origin for no copy, and so for nothing to do.
func (j *job) remove(ctx context.Context, p plan) (found bool, err error) {
	if prior := j.aim(p); !j.wantedBySibling(p.place) {
		found, err = p.target.Remove(ctx, p.manifest, prior)
	}
	foreign := errors.Is(err, ErrOtherOrigin)
	if err != nil && !foreign {
		return false, err
	}
	j.locked(func(r *record) {
		switch {
		case p.place.key.Name == "":
			j.moveLocked(j.key, r, place{}, p.manifest) // Its labels may not have led to the copy.
		case foreign && r.receipt != nil:
			r.addChore(chore{place: p.place}) // It may be the copy from before the source changed hands.
		}
		j.releaseLocked(j.key, r)
	})
	return found, nil
}

// wantedBySibling reports whether the source has only left this pipeline's selectors, and another makes the same copy.
func (j *job) wantedBySibling(at place) bool {
	return at.shelf.anySibling(func(sibling *pipeline) bool {
		r := sibling.records[j.key]
		return sibling != j.pipeline && sibling.signature.Kind == j.signature.Kind && r != nil && r.place.key == at.key && sibling.sources.Get(j.key) != nil
	})
}

// aim claims p's place before anything is written there, and returns what is known of it.
func (j *job) aim(p plan) endpoint.Prior {
	j.mu.Lock()
	defer j.mu.Unlock()
	r, s := j.record, p.place.shelf
	watched := s.copies.Err() == nil
	prior := endpoint.Prior{Alone: watched && s.indexed && len(s.unrecorded) == 0}
	if p.place.key.Name != "" {
		j.moveLocked(j.key, r, p.place, p.manifest)
	} else if r.receipt == nil || r.place.shelf != s || r.place.key.Namespace != p.place.key.Namespace {
		if copied := s.generated[j.key]; copied.prefix == p.manifest.Draft().GetGenerateName() {
			prior.Name = copied.key.Name
		}
		return prior
	}
	prior.Name, prior.Trusted = r.place.key.Name, watched && !r.doubt
	if r.receipt != nil {
		prior.Copy, prior.Receipt = r.receipt.Copy, new(*r.receipt)
	} else if prior.Copy = s.copies.Get(r.place.key); prior.Copy == nil && s.seemsTaken(r.place.key) {
		prior.Trusted = false
	}
	return prior
}

// conclude follows a write that has succeeded.
func (j *job) conclude(p plan, counts bool) (err error) {
	if j.onSuccess != nil {
		if p.result == nil {
			if p.result, err = p.source.As(j.sourceType); err != nil {
				return hookError("on-success", err)
			}
		}
		repeat := false
		if err := guard.Run(func() { repeat = j.onSuccess(p.result, p.op) }); err != nil {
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

func (p *pipeline) countWrite(verb string) { p.series.Writes.WithLabelValues(verb).Inc() }
