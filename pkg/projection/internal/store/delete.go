package store

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/utils/ptr"

	"github.com/skein/skein/pkg/projection/internal/rowmap"
)

// Delete implements rest.GracefulDeleter.
func (s *Store) Delete(ctx context.Context, name string, admit rest.ValidateObjectFunc, options *metav1.DeleteOptions) (result runtime.Object, gone bool, err error) {
	obj, err := s.delete(ctx, keyOf(ctx, name), admit, options)
	return obj, err == nil && len(obj.GetFinalizers()) == 0, err
}

func (s *Store) delete(ctx context.Context, key rowmap.Key, admit rest.ValidateObjectFunc, options *metav1.DeleteOptions) (*unstructured.Unstructured, error) {
	finalizer, err := s.finalizerFor(options)
	if err != nil {
		return nil, err
	}
	return s.modify(ctx, key, func(old *rowmap.Stored) (*unstructured.Unstructured, error) {
		if old == nil {
			return nil, s.notFound(key.Name)
		}
		if err := s.checkPreconditions(old.Object, options.Preconditions); err != nil {
			return nil, err
		}
		if err := admit(ctx, old.Object); err != nil || isTerminating(old.Object) {
			return old.Object, err
		}
		if len(options.DryRun) > 0 {
			return asIfDeleted(old.Object, finalizer), nil
		}
		if finalizer != "" && !slices.Contains(old.Object.GetFinalizers(), finalizer) {
			if old, err = s.addFinalizer(ctx, old, finalizer); err != nil {
				return nil, err
			}
		}
		query := s.plan.Delete
		if len(old.Object.GetFinalizers()) > 0 {
			query = s.plan.MarkDeleted
		}
		w, err := s.prepare(ctx, verbDelete, query, old.Object, old)
		if err != nil {
			return nil, err
		}
		return s.commit(ctx, w)
	})
}

// finalizerFor returns the finalizer that has the garbage collector carry out a propagation policy, if it needs one.
//
//nolint:staticcheck // Clients still send OrphanDependents.
func (s *Store) finalizerFor(options *metav1.DeleteOptions) (finalizer string, err error) {
	switch policy := ptr.Deref(options.PropagationPolicy, ""); {
	case policy == metav1.DeletePropagationForeground:
		finalizer = metav1.FinalizerDeleteDependents
	case policy == metav1.DeletePropagationOrphan, ptr.Deref(options.OrphanDependents, false):
		finalizer = metav1.FinalizerOrphanDependents
	}
	if finalizer != "" && s.plan.Spec.Mapping.Finalizers == "" {
		return "", apierrors.NewBadRequest("only background deletion is served, since the projection has no column for finalizers")
	}
	return finalizer, nil
}

func (s *Store) checkPreconditions(obj *unstructured.Unstructured, wanted *metav1.Preconditions) error {
	switch {
	case wanted == nil:
		return nil
	case ptr.Deref(wanted.UID, obj.GetUID()) != obj.GetUID():
		return s.conflict(obj.GetName(), "the UID in the precondition is not the object's, which may have been deleted and made again")
	case s.plan.Versioned() && ptr.Deref(wanted.ResourceVersion, obj.GetResourceVersion()) != obj.GetResourceVersion():
		return s.conflict(obj.GetName(), "the resource version in the precondition is not the object's, which has been modified")
	default:
		return nil
	}
}

func asIfDeleted(obj *unstructured.Unstructured, finalizer string) *unstructured.Unstructured {
	if finalizer != "" && !slices.Contains(obj.GetFinalizers(), finalizer) {
		obj.SetFinalizers(append(obj.GetFinalizers(), finalizer))
	}
	if len(obj.GetFinalizers()) > 0 {
		obj.SetDeletionTimestamp(ptr.To(metav1.Now()))
	}
	return obj
}

func (s *Store) addFinalizer(ctx context.Context, old *rowmap.Stored, finalizer string) (*rowmap.Stored, error) {
	obj := old.Object.DeepCopy()
	obj.SetFinalizers(append(obj.GetFinalizers(), finalizer))
	w, err := s.prepare(ctx, verbDelete, s.plan.Update, obj, old)
	if err == nil {
		_, err = s.commit(ctx, w)
	}
	if err != nil {
		return nil, err
	}
	return s.current(ctx, w.key())
}

// DeleteCollection implements rest.CollectionDeleter. It lists every page first, since deleting would shift an offset.
func (s *Store) DeleteCollection(ctx context.Context, admit rest.ValidateObjectFunc, options *metav1.DeleteOptions, listing *internalversion.ListOptions) (runtime.Object, error) {
	if _, err := s.finalizerFor(options); err != nil {
		return nil, err
	}
	s.cache.drop(keyOf(ctx, "").Namespace)
	list, err := s.list(ctx, listing)
	if err != nil {
		return nil, err
	}
	return list, s.deleteEach(ctx, list, admit, options)
}

// deleteEach replaces each item with the object as it was deleted.
func (s *Store) deleteEach(ctx context.Context, list *unstructured.UnstructuredList, admit rest.ValidateObjectFunc, options *metav1.DeleteOptions) error {
	// At most half of the query slots are used, so that other requests can proceed.
	const maxConcurrent = 4
	deleting, ctx := errgroup.WithContext(ctx)
	if deleting.SetLimit(maxConcurrent); s.slots != nil {
		deleting.SetLimit(min(max(cap(s.slots)/2, 1), maxConcurrent))
	}
	for n := range list.Items {
		deleting.Go(func() error {
			item := &list.Items[n]
			deleted, err := s.delete(ctx, rowmap.Key{Namespace: item.GetNamespace(), Name: item.GetName()}, admit, options)
			if err == nil {
				*item = *deleted
			} else if !apierrors.IsNotFound(err) {
				return err
			}
			return nil
		})
	}
	return deleting.Wait()
}
