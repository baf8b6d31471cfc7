package courier

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/kube/content"
)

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

// patchMetadata merges fields into the metadata of live, unless that has changed.
func (t *trip) patchMetadata(ctx context.Context, fields content.Fields) error {
	fields["resourceVersion"] = t.live.GetResourceVersion()
	patch, err := json.Marshal(content.Fields{"metadata": fields})
	if err != nil {
		return err
	}
	t.writing("patch")
	patched := t.named()
	if err := t.client.Patch(ctx, patched, client.RawPatch(types.MergePatchType, patch), client.FieldOwner(engine.FieldManager)); err != nil {
		return err
	}
	t.live = patched
	return nil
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
