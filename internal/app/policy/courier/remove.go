package courier

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/kube/content"
)

// inUseInterval is how often a Namespace that is to go checks whether it still holds copies.
const inUseInterval = 2 * time.Second

// removeAttempts bounds how often a removal that has met a change of the copy is made again at once.
const removeAttempts = 5

// remove deletes, releases or retains the copy or, for a Hold, sees whether it has gone.
func (t *trip) remove(ctx context.Context) (outcome Outcome, err error) {
	// The cache may lag behind the last apply, or behind somebody who has taken the copy.
	for doubt, attempts := t.live == nil, removeAttempts; attempts > 0; doubt, attempts = true, attempts-1 {
		if doubt {
			if _, err := t.look(ctx); err != nil {
				return Outcome{}, err
			}
		}
		if outcome, err = t.removeLive(ctx); !apierrors.IsConflict(err) {
			break
		}
	}
	return outcome, err
}

func (t *trip) removeLive(ctx context.Context) (Outcome, error) {
	var err error
	switch isNamespace := t.gvk == namespaceKind; {
	case t.live == nil:
	case t.Action == engine.Retain && t.live.GetLabels()[retainedLabel] == "":
		return Outcome{State: placement.StateHeld}, t.patchMetadata(ctx, content.Fields{"labels": content.Fields{retainedLabel: "true"}})
	case t.Action == engine.Hold, t.Action == engine.Retain, t.SpareFinished && kinds.Finished(t.live) != "", t.SpareData && kinds.HoldsData(t.live):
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
	err := t.client.Delete(ctx, t.named(), client.Preconditions{UID: new(t.live.GetUID()), ResourceVersion: new(t.live.GetResourceVersion())}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	return client.IgnoreNotFound(err)
}

// spareNamespace keeps the namespace of a preserved copy from being deleted as skein's own.
func (t *trip) spareNamespace(ctx context.Context) error {
	if t.key.Namespace == "" {
		return nil
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: t.key.Namespace}}
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:null}}}`, makerAnnotation))
	// An account that may not patch Namespaces cannot have applied one as a template, so it deletes none.
	if err := t.client.Patch(ctx, namespace, patch, client.FieldOwner(engine.FieldManager)); !apierrors.IsForbidden(err) {
		return client.IgnoreNotFound(err)
	}
	return nil
}

func (t *trip) release(ctx context.Context) error {
	if err := t.spareNamespace(ctx); err != nil {
		return err
	}
	return client.IgnoreNotFound(t.patchMetadata(ctx, content.Fields{
		"labels": content.Fields{HubLabel: nil, retainedLabel: nil},
		"annotations": content.Fields{
			templateAnnotation: nil, shapeAnnotation: nil, makerAnnotation: nil,
			kinds.HubSecretsAnnotation: nil, kinds.HubPullSecretsAnnotation: nil,
		},
	}))
}
