package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/core/applier"
	"github.com/skein/skein/internal/core/workqueue"
)

// copyWork is the applier.Work of one Work.
type copyWork struct {
	Work
	copies  *Copies
	id      engine.ID
	cluster string
	ref     applier.Ref
	// outcome is written by Process alone, under Copies.mu.
	outcome Outcome

	// Only Process uses these.
	record  applier.Record
	written bool
	// unlabelled is whether Karmada's label has been taken off the copy.
	unlabelled bool
	reverts    reverts
}

// attempt is one call of Process.
type attempt struct {
	*copyWork
	writer applier.Writer
	// live is this hub's copy as last seen, or nil.
	live *unstructured.Unstructured
	// verb is the permission that the last request needed.
	verb string
	// after asks for another attempt.
	after time.Duration
}

// WatchChanged implements applier.Work.
func (w *copyWork) WatchChanged() { w.copies.opts.Reported(w.id) }

// Process implements applier.Work.
func (w *copyWork) Process(ctx context.Context, c client.Client, seen applier.Observed) (workqueue.Outcome, error) {
	last := w.outcome
	if last.Gone {
		return workqueue.Outcome{}, nil
	}
	a := &attempt{copyWork: w, live: seen.Cached}
	a.writer = applier.Writer{Client: c, FieldManager: engine.FieldManager, OnRequest: a.onRequest}
	outcome, err := a.run(ctx)
	if err != nil {
		if ctx.Err() != nil {
			return workqueue.Outcome{}, err
		}
		outcome.State, outcome.Message = stateOf(err, a.verb, w.GVK, w.id.Namespace)
	}
	outcome.Known, outcome.Exists = outcome.State != placement.StateUnreachable, a.live != nil && !outcome.Gone
	if outcome.Exists {
		outcome.Healthy, outcome.Replicas, outcome.Copy = kinds.Health(a.live, w.ReplicasPath), kinds.RetainedReplicas(a.live), a.live
		outcome.Finished, outcome.Template, outcome.HoldsData = kinds.Finished(a.live), templateOf(a.live), kinds.HoldsData(a.live)
		outcome.Description = kinds.Describe(a.live, w.ReplicasPath)
	}
	if left := w.reverts.reportFor(); left > 0 && err == nil {
		outcome.ScalingReverted, a.after = true, cmp.Or(a.after, left)
	}
	// A Job may end and be deleted between two attempts. Its last state then tells how it ended.
	if outcome.Finished == kinds.OutcomeUnknown {
		outcome.Finished = cmp.Or(w.endOf(cmp.Or(seen.Cached, seen.Deleted)), kinds.OutcomeUnknown)
	}
	w.copies.mu.Lock()
	w.outcome = outcome
	w.copies.mu.Unlock()

	if !sameReport(outcome, last) {
		if w.GVK.Kind == crdKind.Kind {
			w.copies.opts.Resurvey(w.cluster)
		}
		w.copies.opts.Reported(w.id)
	}
	switch known := outcome.State == last.State || outcome.State == placement.StateConflict || outcome.State == placement.StateUnreachable; {
	case err == nil:
		return workqueue.Outcome{After: a.after}, nil
	case known: // It is in the status, and has been logged if it is worth that.
		return workqueue.Outcome{Retry: true}, nil
	default: // Unlike err, the message quotes no Secret.
		return workqueue.Outcome{}, errors.New(outcome.Message)
	}
}

// endOf returns how this template's Job has ended, by its last state, which may be nil, or else by the last outcome.
func (w *copyWork) endOf(final *unstructured.Unstructured) (finished string) {
	if final != nil && templateOf(final) == w.Template {
		finished = kinds.Finished(final)
	}
	if finished == "" && w.outcome.Template == w.Template {
		finished = w.outcome.Finished
	}
	return finished
}

func (a *attempt) run(ctx context.Context) (Outcome, error) {
	// A client drops the namespace of a kind that has none, which would let a namespaced policy out of its namespace.
	namespaced, err := a.writer.Client.IsObjectNamespaced(a.ref.Object())
	if err != nil {
		return Outcome{}, err
	}
	switch mismatch := namespaced != (a.id.Namespace != ""); {
	case mismatch && a.Action == engine.Apply:
		return Outcome{}, fmt.Errorf("%s has a namespace on only one of the hub and this cluster", a.GVK.Kind)
	case mismatch:
		return gone(), nil
	case a.Action == engine.Apply:
		return a.apply(ctx)
	case a.Action == engine.Hold && !a.AwaitGone:
		return Outcome{State: placement.StateHeld}, nil
	default:
		return a.remove(ctx)
	}
}

// setLive takes the object that has the copy's name, or nil.
func (a *attempt) setLive(obj *unstructured.Unstructured) {
	if a.live = nil; obj != nil && metadataValue(obj, "labels", HubLabel) == a.copies.opts.Hub {
		a.live = obj
	}
}

func (a *attempt) onRequest(verb string) {
	if a.verb = verb; verb != "get" && !a.copies.writes.Allow() {
		a.copies.lastBusy.Store(new(time.Now()))
	}
}

func gone() Outcome {
	return Outcome{State: placement.StateApplied, Observation: engine.Observation{Gone: true}}
}

// sameReport reports whether the hub's statuses would be the same for both outcomes.
func sameReport(a, b Outcome) bool {
	status := func(o Outcome) any {
		if o.Copy == nil {
			return nil
		}
		return o.Copy.Object["status"]
	}
	return a.State == b.State && a.Message == b.Message && a.ScalingReverted == b.ScalingReverted &&
		reflect.DeepEqual(a.Observation, b.Observation) && reflect.DeepEqual(a.Description, b.Description) && reflect.DeepEqual(status(a), status(b))
}
