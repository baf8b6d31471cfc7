// Package controllerutils writes single objects only when they have changed, and compares objects.
//
// Objects are compared by what a server would store, so protobuf specs, quantities and times compare correctly.
package controllerutils

import (
	"context"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/kube/origin"
	"github.com/skein/skein/internal/kube/status"
	"github.com/skein/skein/internal/kube/trim"
)

// TransitionFunc carries over to desired what an update must keep of existing, such as a Service's cluster IP.
// It may be called again, with a fresh desired, after a conflict.
type TransitionFunc[T client.Object] = func(existing, desired T) error

// Upsert creates obj, or replaces the object of its name unless [ObjectsEqual] says that there is no need.
// Afterwards obj holds what was written, or else what is there.
//
// Fields that T lacks are kept, as are others' finalizers, and the owner references if obj has none. A conflict is retried.
// A field that the server fills in counts as a change, unless a transition carries it over. "No need" goes by
// what c reads, so a cache that lags can hide the undoing of a write just made. Package output has neither trouble.
func Upsert[T client.Object](ctx context.Context, c client.Client, obj T, transitions ...TransitionFunc[T]) (controllerutil.OperationResult, error) {
	c = origin.Strip(c)
	var stored T
	result, read := controllerutil.OperationResultNone, cached[T]
	raced := func(err error) bool {
		return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) && result == controllerutil.OperationResultUpdated
	}
	err := retry.OnError(retry.DefaultBackoff, raced, func() error {
		existing, err := read(ctx, c, obj)
		read, stored = content.Live[T], content.Copy(obj)
		if apierrors.IsNotFound(err) {
			stored.SetResourceVersion("")
			result = controllerutil.OperationResultCreated
			return c.Create(ctx, stored)
		}
		if err == nil {
			err = carryOver(existing, stored, transitions)
		}
		if err != nil {
			return err
		}
		if sameTies(existing, stored) && ObjectsEqual(existing, stored) {
			result, stored = controllerutil.OperationResultNone, existing
			return nil
		}
		result = controllerutil.OperationResultUpdated
		// Only an object that was read, or that a transition has filled from one, can lack what a cache trims.
		source := obj
		if len(transitions) > 0 {
			source = existing
		}
		return update(ctx, c, source, stored)
	})
	if err != nil {
		return controllerutil.OperationResultNone, fmt.Errorf("upserting %T %s: %w", obj, client.ObjectKeyFromObject(obj), err)
	}
	adopt(obj, stored)
	return result, nil
}

// UpsertImmutable is [Upsert] that leaves obj as it is.
func UpsertImmutable[T client.Object](ctx context.Context, c client.Client, obj T, transitions ...TransitionFunc[T]) (controllerutil.OperationResult, error) {
	return Upsert(ctx, c, content.Copy(obj), transitions...)
}

// update replaces the fields that source's Go type has, and that the cache has not trimmed from it. Afterwards desired holds the result.
func update(ctx context.Context, c client.Client, source, desired client.Object) error {
	state, err := trim.Read(ctx, c, source)
	if err != nil {
		return err
	}
	merged, err := state.With(desired)
	if err != nil {
		return err
	}
	if err := c.Update(ctx, merged); err != nil {
		return err
	}
	return content.Load(desired, merged)
}

func carryOver[T client.Object](existing, desired T, transitions []TransitionFunc[T]) error {
	own := desired.GetFinalizers()
	desired.SetFinalizers(append([]string(nil), existing.GetFinalizers()...))
	for _, finalizer := range own {
		controllerutil.AddFinalizer(desired, finalizer)
	}
	if len(desired.GetOwnerReferences()) == 0 {
		desired.SetOwnerReferences(existing.GetOwnerReferences())
	}
	desired.SetUID(existing.GetUID())
	desired.SetResourceVersion(existing.GetResourceVersion())
	desired.SetManagedFields(nil)
	for _, transition := range transitions {
		if err := transition(existing, desired); err != nil {
			return err
		}
	}
	return nil
}

func sameTies(a, b metav1.Object) bool {
	return reflect.DeepEqual(a.GetFinalizers(), b.GetFinalizers()) && reflect.DeepEqual(a.GetOwnerReferences(), b.GetOwnerReferences())
}

// UpdateStatus stores obj's status, unless the object has it already. If it does write, obj holds the result.
// Fields that obj's Go type lacks, or that a cache transform has removed, stay as they are.
//
// An obj with a resource version says which state its status was worked out from. If the object
// has changed since, the error is a conflict, and nothing is lost. One without replaces whatever status is there.
func UpdateStatus(ctx context.Context, c client.Client, obj client.Object) (controllerutil.OperationResult, error) {
	written, err := writeStatus(ctx, c, obj)
	if err == nil && written != nil {
		err = content.Load(obj, written)
	}
	switch {
	case err != nil:
		return controllerutil.OperationResultNone, fmt.Errorf("updating the status of %T %s: %w", obj, client.ObjectKeyFromObject(obj), err)
	case written == nil:
		return controllerutil.OperationResultNone, nil
	default:
		return controllerutil.OperationResultUpdated, nil
	}
}

// UpdateStatusImmutable is [UpdateStatus] that leaves obj as it is.
func UpdateStatusImmutable(ctx context.Context, c client.Client, obj client.Object) (controllerutil.OperationResult, error) {
	return UpdateStatus(ctx, c, content.Copy(obj))
}

func writeStatus(ctx context.Context, c client.Client, obj client.Object) (*unstructured.Unstructured, error) {
	version := obj.GetResourceVersion()
	base, err := cached(ctx, c, obj)
	if apierrors.IsNotFound(err) || err == nil && version != base.GetResourceVersion() {
		var live trim.State
		live, err = trim.Read(ctx, c, obj)
		base = live.Seen
	}
	if err != nil {
		return nil, err
	}
	if version != "" && version != base.GetResourceVersion() && !ObjectStatusesEqual(base, obj) {
		return status.ByUpdate(c).Replace(ctx, obj) // It reports the conflict.
	}
	return status.ByUpdate(c).Write(ctx, base, obj)
}

func cached[T client.Object](ctx context.Context, c client.Client, like T) (T, error) {
	obj := content.Empty(like)
	obj.GetObjectKind().SetGroupVersionKind(like.GetObjectKind().GroupVersionKind())
	return obj, c.Get(ctx, client.ObjectKeyFromObject(like), obj)
}

// adopt makes obj hold stored, and still name its cluster.
func adopt[T client.Object](obj, stored T) {
	origin.Set(stored, origin.Of(obj))
	content.Overwrite(obj, stored)
}

// ObjectsEqual reports whether a and b have the same Go type, [ObjectMetasEqual], and agree in every field but the metadata and the status.
func ObjectsEqual(a, b client.Object) bool { return content.Equal(a, b) }

// ObjectMetasEqual reports whether a and b have the same name, namespace, labels and annotations, whatever their clusters.
func ObjectMetasEqual(a, b metav1.Object) bool { return content.SameMetadata(a, b) }

// ObjectStatusesEqual reports whether a and b have the same status.
func ObjectStatusesEqual(a, b client.Object) bool { return content.Same(a, b, content.Status) }
