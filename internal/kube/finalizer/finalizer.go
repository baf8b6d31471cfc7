// Package finalizer adds and removes finalizers without touching anything else.
package finalizer

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// Editor edits the finalizers of one kind.
type Editor struct {
	GVK schema.GroupVersionKind
	// Live must not be backed by a cache.
	Live   client.Reader
	Writer client.Writer
}

// Add puts the finalizer on obj, unless obj is gone or on its way out.
func (e Editor) Add(ctx context.Context, obj client.Object, name string) error {
	err := e.edit(ctx, obj, func(meta client.Object) bool {
		return meta.GetDeletionTimestamp() == nil && controllerutil.AddFinalizer(meta, name)
	})
	if err != nil {
		return fmt.Errorf("adding finalizer %s: %w", name, err)
	}
	return nil
}

// Remove takes the finalizer off obj, unless obj is gone.
func (e Editor) Remove(ctx context.Context, obj client.Object, name string) error {
	err := e.edit(ctx, obj, func(meta client.Object) bool { return controllerutil.RemoveFinalizer(meta, name) })
	if err != nil {
		return fmt.Errorf("removing finalizer %s: %w", name, err)
	}
	return nil
}

// edit patches the list under the resource version that it was read at, so a concurrent change is never overwritten.
func (e Editor) edit(ctx context.Context, obj client.Object, change func(meta client.Object) bool) error {
	known := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Namespace:         obj.GetNamespace(),
		Name:              obj.GetName(),
		UID:               obj.GetUID(),
		ResourceVersion:   obj.GetResourceVersion(),
		DeletionTimestamp: obj.GetDeletionTimestamp(),
		Finalizers:        slices.Clone(obj.GetFinalizers()),
	}}
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		known.SetGroupVersionKind(e.GVK)
		wanted := known.DeepCopy()
		if known.UID != obj.GetUID() || !change(wanted) {
			return nil
		}
		err := e.Writer.Patch(ctx, wanted, client.MergeFromWithOptions(known, client.MergeFromWithOptimisticLock{}))
		if apierrors.IsConflict(err) {
			if err := e.Live.Get(ctx, client.ObjectKeyFromObject(obj), known); err != nil {
				return err
			}
		}
		return err
	})
	return client.IgnoreNotFound(err)
}
