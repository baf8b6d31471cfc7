package live

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/core/applier"
	"github.com/skein/skein/internal/kube/content"
)

// inUseInterval is how often a Namespace that is to go checks whether it still holds copies.
const inUseInterval = 2 * time.Second

// remove deletes, releases or retains the copy or, for a Hold, sees whether it has gone.
func (a *attempt) remove(ctx context.Context) (outcome Outcome, err error) {
	// The cache may lag behind the last apply, or behind somebody who has taken the copy.
	read := a.live == nil
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if read {
			found, err := a.writer.Get(ctx, a.ref)
			if err != nil {
				return err
			}
			a.setLive(found)
		}
		read = true
		outcome, err = a.removeLive(ctx)
		return err
	})
	return outcome, err
}

func (a *attempt) removeLive(ctx context.Context) (Outcome, error) {
	var err error
	switch isNamespace := a.GVK == namespaceKind; {
	case a.live == nil:
	case a.Action == engine.Retain && a.live.GetLabels()[retainedLabel] == "":
		return Outcome{State: placement.StateHeld}, a.patchMetadata(ctx, content.Fields{"labels": content.Fields{retainedLabel: "true"}})
	case a.Action == engine.Hold, a.Action == engine.Retain, a.KeepFinished && kinds.Finished(a.live) != "", a.KeepData && kinds.HoldsData(a.live):
		return Outcome{State: placement.StateHeld}, nil
	case a.Action == engine.Release, isNamespace && !a.madeByHub(a.live):
		err = a.release(ctx)
	case isNamespace && a.copies.opts.InUse(a.cluster, a.ref.Key.Name):
		a.after = inUseInterval
		return Outcome{State: placement.StateWaiting, Message: "it is deleted when it holds no more copies"}, nil
	default:
		err = a.delete(ctx)
	}
	if err != nil {
		return Outcome{}, err
	}
	return gone(), nil
}

func (a *attempt) delete(ctx context.Context) error {
	if a.live.GetDeletionTimestamp() != nil {
		return nil
	}
	_, err := a.writer.Delete(ctx, &applier.Record{}, a.live)
	return err
}

// keepNamespace stops the namespace of a preserved copy from being deleted as skein's own.
func (a *attempt) keepNamespace(ctx context.Context) error {
	if a.ref.Key.Namespace == "" {
		return nil
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: a.ref.Key.Namespace}}
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:null}}}`, makerAnnotation))
	// An account that may not patch Namespaces cannot have applied one as a template, so it deletes none.
	if err := a.writer.Client.Patch(ctx, namespace, patch, client.FieldOwner(engine.FieldManager)); !apierrors.IsForbidden(err) {
		return client.IgnoreNotFound(err)
	}
	return nil
}

func (a *attempt) release(ctx context.Context) error {
	if err := a.keepNamespace(ctx); err != nil {
		return err
	}
	return client.IgnoreNotFound(a.patchMetadata(ctx, content.Fields{
		"labels": content.Fields{HubLabel: nil, retainedLabel: nil},
		"annotations": content.Fields{
			templateAnnotation: nil, shapeAnnotation: nil, makerAnnotation: nil,
			kinds.HubSecretsAnnotation: nil, kinds.HubPullSecretsAnnotation: nil,
		},
	}))
}

// patchMetadata merges fields into the metadata of live, unless that has changed.
func (a *attempt) patchMetadata(ctx context.Context, fields content.Fields) error {
	fields["resourceVersion"] = a.live.GetResourceVersion()
	patch, err := json.Marshal(content.Fields{"metadata": fields})
	if err != nil {
		return err
	}
	a.onRequest("patch")
	patched := a.ref.Object()
	if err := a.writer.Client.Patch(ctx, patched, client.RawPatch(types.MergePatchType, patch), client.FieldOwner(engine.FieldManager)); err != nil {
		return err
	}
	a.live = patched
	return nil
}
