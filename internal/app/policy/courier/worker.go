package courier

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/link"
	"github.com/skein/skein/internal/loop"
	"github.com/skein/skein/internal/queue"
)

// courier is the loop.Worker at one address.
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

// Observe implements loop.Worker.
func (c courier) Observe(change loop.Change) (ordered bool) {
	c.onRoute(func(r *route) {
		delete(r.copies, change.Key())
		if obj, ok := change.Object.Shared().(*unstructured.Unstructured); ok && change.Type != loop.Delete {
			r.copies[change.Key()] = obj
		}
		ordered = r.errands[change.Key()] != nil
	})
	return ordered
}

// Unfinished implements loop.Worker.
func (c courier) Unfinished() (keys []client.ObjectKey) {
	c.onRoute(func(r *route) { keys = slices.Collect(maps.Keys(r.errands)) })
	return keys
}

func (c courier) setState(state loop.State) {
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

// Process implements loop.Worker.
func (c courier) Process(ctx context.Context, mgr manager.Manager, key client.ObjectKey) (queue.Outcome, error) {
	t := &trip{courier: c, client: mgr.GetClient(), key: key}
	c.onRoute(func(r *route) {
		if t.errand, t.live = r.errands[key], r.copies[key]; t.errand != nil {
			t.last = t.errand.outcome
		}
	})
	if t.errand == nil || t.last.Gone {
		return queue.Outcome{}, nil
	}

	outcome, err := t.run(ctx)
	if err != nil {
		if ctx.Err() != nil {
			return queue.Outcome{}, err
		}
		outcome.State, outcome.Message = explain(err, t.verb, c.gvk, key.Namespace)
	}
	if outcome.Exists = t.live != nil && !outcome.Gone; outcome.Exists {
		outcome.Healthy, outcome.Copy = ptr.To(kinds.Healthy(t.live)), t.live
	}
	c.onRoute(func(*route) { t.errand.outcome = outcome })
	if !sameNews(outcome, t.last) {
		if c.gvk.Kind == "CustomResourceDefinition" {
			c.opts.Resurvey(c.cluster)
		}
		c.opts.Reported(t.id)
	}
	if outcome.State == t.last.State && err != nil || outcome.State == placement.StateConflict || outcome.State == placement.StateUnreachable {
		return queue.Outcome{Retry: true}, nil // It is in the status, and has been logged if it is worth that.
	}
	return queue.Outcome{After: t.after}, err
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

// trip is one attempt at an errand.
type trip struct {
	courier
	*errand
	client client.Client
	key    client.ObjectKey
	last   Outcome

	// live is this hub's copy, as far as is known.
	live *unstructured.Unstructured
	// verb is the permission that the last request needed.
	verb string
	// after asks for another attempt.
	after time.Duration
}

func (t *trip) run(ctx context.Context) (Outcome, error) {
	// A client drops the namespace of a kind that has none, which would let a namespaced policy out of its namespace.
	namespaced, err := t.client.IsObjectNamespaced(t.named())
	if err != nil {
		return Outcome{}, err
	}
	switch mismatch := namespaced != (t.key.Namespace != ""); {
	case mismatch && t.Action == engine.Apply:
		return Outcome{}, fmt.Errorf("%s has a namespace on only one of the hub and this cluster", t.gvk.Kind)
	case mismatch:
		return gone(), nil
	case t.Action == engine.Apply:
		return t.apply(ctx)
	case t.Action == engine.Hold && !t.AwaitGone:
		return Outcome{State: placement.StateHeld}, nil
	default:
		return t.remove(ctx)
	}
}

func (t *trip) named() *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(t.gvk)
	obj.SetNamespace(t.key.Namespace)
	obj.SetName(t.key.Name)
	return obj
}

// look asks the server. It sets live, and returns an object that is not this hub's.
func (t *trip) look(ctx context.Context) (stranger *unstructured.Unstructured, err error) {
	obj := t.named()
	t.verb = "get"
	switch err := t.client.Get(ctx, t.key, obj); {
	case apierrors.IsNotFound(err):
		t.live = nil
	case err != nil:
		return nil, err
	case obj.GetLabels()[HubLabel] == t.opts.Hub:
		t.live = obj
	default:
		t.live, stranger = nil, obj
	}
	return stranger, nil
}

// writing comes before each write.
func (t *trip) writing(verb string) {
	t.verb = verb
	if !t.pace.Allow() {
		t.lastRush.Store(new(time.Now()))
	}
}

func gone() Outcome {
	return Outcome{State: placement.StateApplied, Observation: engine.Observation{Gone: true}}
}

// conflict is an object in the way that is not this hub's.
type conflict struct{ error }

// explain returns no state for nil. verb is what was tried.
func explain(err error, verb string, gvk schema.GroupVersionKind, namespace string) (placement.State, string) {
	_, inTheWay := errors.AsType[conflict](err)
	_, answered := errors.AsType[*apierrors.StatusError](err)
	_, unanswered := errors.AsType[*url.Error](err)
	switch {
	case err == nil:
		return "", ""
	case inTheWay:
		return placement.StateConflict, err.Error()
	case errors.Is(err, link.ErrNotConnected) || unanswered || errors.Is(err, context.DeadlineExceeded):
		return placement.StateUnreachable, "the cluster does not answer"
	case meta.IsNoMatchError(err):
		return placement.StateFailed, fmt.Sprintf("the cluster does not serve %s %s", gvk.GroupVersion(), gvk.Kind)
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), " cannot "): // As opposed to a quota or an admission policy.
		if namespace != "" {
			namespace = " in namespace " + namespace
		}
		return placement.StateForbidden, fmt.Sprintf("skein's account needs to %s %s%s: %v", verb, gvk.GroupKind(), namespace, err)
	case answered && gvk.GroupKind() == (schema.GroupKind{Kind: "Secret"}) && !apierrors.IsForbidden(err) && !apierrors.IsInvalid(err):
		return placement.StateFailed, fmt.Sprintf("the cluster refuses it (%s); its answer may quote the Secret, and is left out", apierrors.ReasonForError(err))
	default:
		return placement.StateFailed, err.Error()
	}
}
