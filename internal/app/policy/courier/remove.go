package courier

import (
	"context"
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/content"
)

// inUseInterval is how often a Namespace that is to go checks whether it still holds copies.
const inUseInterval = 2 * time.Second

// remove deletes or releases the copy or, for a Hold, sees whether it has gone.
func (t *trip) remove(ctx context.Context) (Outcome, error) {
	if t.live == nil || t.last.State == placement.StateFailed {
		// The cache may lag behind the last apply.
		if _, err := t.look(ctx); err != nil {
			return Outcome{}, err
		}
	}
	var err error
	switch isNamespace := t.gvk == namespaceKind; {
	case t.live == nil:
	case t.Action == engine.Hold:
		return Outcome{State: placement.StateHeld}, nil
	case t.Action == engine.Release, isNamespace && !t.madeByHub(t.live):
		err = t.release(ctx)
	case isNamespace && t.opts.InUse(t.cluster, t.key.Name):
		t.after = inUseInterval
		return Outcome{State: placement.StateWaiting, Message: "it is deleted when it holds no more copies"}, nil
	default:
		err = t.delete(ctx)
	}
	if err != nil {
		return Outcome{}, err
	}
	return gone(), nil
}

func (t *trip) delete(ctx context.Context) error {
	if t.live.GetDeletionTimestamp() != nil {
		return nil
	}
	t.writing("delete")
	err := t.client.Delete(ctx, t.named(), client.Preconditions{UID: new(t.live.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	return client.IgnoreNotFound(err)
}

func (t *trip) release(ctx context.Context) error {
	patch, err := json.Marshal(content.Fields{"metadata": content.Fields{
		"uid":         t.live.GetUID(),
		"labels":      content.Fields{HubLabel: nil},
		"annotations": content.Fields{templateAnnotation: nil, shapeAnnotation: nil, makerAnnotation: nil},
	}})
	if err != nil {
		return err
	}
	t.writing("patch")
	return client.IgnoreNotFound(t.client.Patch(ctx, t.named(), client.RawPatch(types.MergePatchType, patch), client.FieldOwner(FieldManager)))
}
