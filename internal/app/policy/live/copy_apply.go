package live

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/core/applier"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/kube/content"
)

// Reasons not to write a copy that are no failures.
var (
	errReplaced = errors.New("the copy of the template's predecessor is being deleted")
	errStarted  = errors.New("it may have run already")
)

func (a *attempt) apply(ctx context.Context) (Outcome, error) {
	cached := a.live
	if cached != nil && metadataValue(cached, "labels", retainedLabel) != "" {
		if err := ignoreConflict(a.patchMetadata(ctx, content.Fields{"labels": content.Fields{retainedLabel: nil}})); err != nil {
			return Outcome{}, err
		}
	}
	memberScales := cached != nil && (kinds.LacksReplicas(a.Object, a.ReplicasPath) || kinds.RetainedReplicas(a.Object) != nil)
	req := applier.Request{
		Ref: a.ref, Cached: a.live, OwnExclusively: a.Overwrite,
		// The cache holds only this hub's copies. A name that has been taken, or whose copy the cache has yet to show, is read first.
		ExpectAbsent: !a.written && !a.Started && a.outcome.State != placement.StateConflict,
		// A Namespace's makerAnnotation may just have been taken off, and replicas from a stale cache would undo the member's scaling.
		LockVersion: a.GVK == namespaceKind || memberScales,
		Manifest: func(existing *unstructured.Unstructured) (*unstructured.Unstructured, error) {
			return a.manifest(ctx, existing)
		},
	}
	a.takeOverFromKarmada(&req)
	result, err := a.writer.Apply(ctx, &a.record, req)
	if apierrors.IsNotFound(err) && a.id.Namespace != "" {
		if err = a.createNamespace(ctx); err == nil {
			result, err = a.writer.Apply(ctx, &a.record, req)
		}
	}
	a.setLive(result.Object)
	a.written = a.written || result.Written
	if result.Written && cached != nil && a.live != nil && !memberScales && a.outcome.State != placement.StatePending {
		a.reverts.note(cached, a.live, a.ReplicasPath)
	}

	switch damped, isDamped := errors.AsType[applier.DampedError](err); {
	case errors.Is(err, errStarted):
		return Outcome{State: placement.StateHeld, Observation: engine.Observation{Finished: kinds.OutcomeUnknown, Template: a.Template}}, nil
	case isDamped:
		if a.after = damped.Delay; a.live != nil && karmadaLabel.On(a.live) && a.AdoptKarmada {
			err = fmt.Errorf("stop Karmada, which keeps writing it: %w", err)
		}
	case errors.Is(err, applier.ErrTerminating), errors.Is(err, errReplaced):
		a.after = workqueue.DefaultMaxBackoff // An object that the cache lacks goes with no event.
	case memberScales && apierrors.IsConflict(err):
		a.after = time.Second // Its status changes often during a rollout, which is no failure.
	case err != nil:
		return Outcome{}, err
	default:
		if err := a.removeKarmadaLabel(ctx); err != nil {
			return Outcome{}, err
		}
		if cached == nil || a.record.NewerThan(cached) {
			a.after = workqueue.DefaultMaxBackoff // If the server is restored before the cache shows the write, no event comes.
		}
		return Outcome{State: placement.StateApplied, Observation: engine.Observation{Current: true}}, nil
	}
	return Outcome{State: placement.StateWaiting, Message: err.Error()}, nil
}

// manifest returns what to apply over existing, which may be nil.
func (a *attempt) manifest(ctx context.Context, existing *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	switch a.setLive(existing); {
	case existing == nil && (a.Started || a.written && kinds.RunsOnce(a.Object)):
		return nil, errStarted
	case existing != nil && a.live == nil:
		if err := a.mayOverwrite(existing); err != nil {
			return nil, err
		}
	case a.live != nil && a.Replaces != "" && templateOf(a.live) == a.Replaces && a.GVK != namespaceKind:
		if err := a.delete(ctx); err != nil {
			return nil, err
		}
		return nil, errReplaced
	}
	obj, keepsReplicas := a.Object, existing != nil && kinds.LacksReplicas(a.Object, a.ReplicasPath)
	if keepsReplicas || kinds.Retains(a.GVK.GroupKind()) {
		obj = obj.DeepCopy()
		kinds.Retain(obj, existing)
	}
	// Later writes leave the replicas alone, or they would fight the member's autoscaler.
	if replicas := kinds.RetainedReplicas(obj); replicas != nil && *replicas < a.RaiseTo && !a.written {
		kinds.SetReplicas(obj, "", a.RaiseTo)
	}
	manifest := marked(obj, a.copies.opts.Hub, a.Template, a.GVK == namespaceKind && (existing == nil || a.madeByHub(existing)))
	if keepsReplicas { // This comes after the marks, so that the shape is the same as when the copy was created.
		kinds.KeepReplicas(manifest, existing, a.ReplicasPath)
	}
	return manifest, nil
}

// mayOverwrite takes an object that is not this hub's copy.
func (a *attempt) mayOverwrite(unmanaged *unstructured.Unstructured) error {
	switch hub := unmanaged.GetLabels()[HubLabel]; {
	case unmanaged.GetUID() == a.Template:
		return conflict{errors.New("the object there is the template itself, since the cluster is the hub")}
	case a.GVK == namespaceKind && a.madeByHub(unmanaged), a.AdoptKarmada && managedByKarmada(unmanaged):
		return nil
	case managedByKarmada(unmanaged) && (a.KeepKarmada || !a.Overwrite):
		return conflict{errors.New("the object there is Karmada's copy; to take it over, stop Karmada and start skein hub with --adopt-karmada")}
	case a.Overwrite:
		return nil
	case hub != "":
		return conflict{fmt.Errorf("the object there belongs to the hub %s; set conflictResolution to Overwrite to take it", hub)}
	default:
		return conflict{errors.New("the cluster has an object of this name that skein did not make; set conflictResolution to Overwrite to take it")}
	}
}

func (a *attempt) madeByHub(namespace *unstructured.Unstructured) bool {
	return metadataValue(namespace, "annotations", makerAnnotation) == a.copies.opts.Hub
}

func (a *attempt) createNamespace(ctx context.Context) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: a.id.Namespace, Annotations: map[string]string{makerAnnotation: a.copies.opts.Hub}}}
	a.onRequest("create the Namespace for")
	return client.IgnoreAlreadyExists(a.writer.Client.Create(ctx, namespace, client.FieldOwner(engine.FieldManager)))
}
