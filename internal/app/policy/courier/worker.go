package courier

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/core/workqueue"
)

// courier is the controller.Worker at one address.
type courier struct {
	*Couriers
	address
	loop context.Context
}

// onRoute does nothing once the loop has been stopped, since the route may be its successor's.
func (c courier) onRoute(use func(r *route)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.loop.Err() == nil {
		use(c.routeLocked(c.address))
	}
}

// Observe implements controller.Worker.
func (c courier) Observe(change controller.Change) (ordered bool) {
	c.onRoute(func(r *route) {
		delete(r.copies, change.Key())
		obj, ok := change.Object.Shared().(*unstructured.Unstructured)
		if ok && change.Type != controller.Delete {
			r.copies[change.Key()] = obj
		}
		// The end of a Job is noted here, since it may be deleted before a worker gets to it.
		e := r.errands[change.Key()]
		if ordered = e != nil; ordered && ok {
			e.ended.note(obj)
		}
	})
	return ordered
}

// Unfinished implements controller.Worker.
func (c courier) Unfinished() (keys []client.ObjectKey) {
	c.onRoute(func(r *route) { keys = slices.Collect(maps.Keys(r.errands)) })
	return keys
}

func (c courier) setState(state controller.State) {
	var affected []engine.ID
	c.onRoute(func(r *route) {
		before, _ := explain(r.state.Err, "", c.gvk, "")
		after, _ := explain(state.Err, "", c.gvk, "")
		if state.Err == nil && !state.Live && r.state.Err != nil {
			state.Err, after = r.state.Err, before // A new attempt is no recovery yet.
		}
		r.state = state
		if before != after {
			for _, e := range r.errands {
				affected = append(affected, e.id)
			}
		}
	})
	for _, id := range affected {
		c.opts.Reported(id)
	}
}

// Process implements controller.Worker.
func (c courier) Process(ctx context.Context, mgr manager.Manager, key client.ObjectKey) (workqueue.Outcome, error) {
	t := &trip{courier: c, client: mgr.GetClient(), key: key}
	c.onRoute(func(r *route) {
		if t.errand, t.live = r.errands[key], r.copies[key]; t.errand != nil {
			t.last = t.outcome
			t.ended.note(t.live)
		}
	})
	if t.errand == nil || t.last.Gone {
		return workqueue.Outcome{}, nil
	}

	outcome, err := t.run(ctx)
	if err != nil {
		if ctx.Err() != nil {
			return workqueue.Outcome{}, err
		}
		outcome.State, outcome.Message = explain(err, t.verb, c.gvk, key.Namespace)
	}
	outcome.Known, outcome.Exists = outcome.State != placement.StateUnreachable, t.live != nil && !outcome.Gone
	if outcome.Exists {
		outcome.Healthy, outcome.Replicas, outcome.Copy = kinds.Health(t.live, t.ReplicasPath), kinds.RetainedReplicas(t.live), t.live
		outcome.Finished, outcome.Template, outcome.HoldsData = kinds.Finished(t.live), templateOf(t.live), kinds.HoldsData(t.live)
	}
	c.onRoute(func(*route) {
		if t.ended.note(t.live); outcome.Finished == kinds.Vanished && t.ended.template == t.Template {
			outcome.Finished = cmp.Or(t.ended.outcome, outcome.Finished)
		}
		t.outcome = outcome
	})
	if !sameNews(outcome, t.last) {
		if c.gvk.Kind == "CustomResourceDefinition" {
			c.opts.Resurvey(c.cluster)
		}
		c.opts.Reported(t.id)
	}
	switch known := outcome.State == t.last.State || outcome.State == placement.StateConflict || outcome.State == placement.StateUnreachable; {
	case err == nil:
		return workqueue.Outcome{After: t.after}, nil
	case known: // It is in the status, and has been logged if it is worth that.
		return workqueue.Outcome{Retry: true}, nil
	default: // Unlike err, the message quotes no Secret.
		return workqueue.Outcome{}, errors.New(outcome.Message)
	}
}

func sameNews(a, b Outcome) bool {
	status := func(o Outcome) any {
		if o.Copy == nil {
			return nil
		}
		return o.Copy.Object["status"]
	}
	return a.State == b.State && a.Message == b.Message && reflect.DeepEqual(a.Observation, b.Observation) && reflect.DeepEqual(status(a), status(b))
}
