package store

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/skein/skein/api/projection/v1alpha1"
	"github.com/skein/skein/pkg/projection/internal/database"
	"github.com/skein/skein/pkg/projection/internal/plan"
	"github.com/skein/skein/pkg/projection/internal/rowmap"
)

// Collection serves the verbs list and deletecollection.
type Collection interface {
	rest.Lister
	rest.CollectionDeleter
}

// ForNamespaceDeletion returns the collection as Kubernetes' namespace controller sees it. That controller deletes the collection, and
// finishes the namespace once a list is empty. Retained rows are hidden from it, so the database need not be up.
func (s *Store) ForNamespaceDeletion() Collection { return namespaceContent{s} }

type namespaceContent struct{ *Store }

// List returns some of the objects that are left, since the controller cannot page and needs no more.
func (s namespaceContent) List(ctx context.Context, _ *internalversion.ListOptions) (runtime.Object, error) {
	return s.first(ctx, func(*unstructured.Unstructured) bool { return true })
}

// DeleteCollection works in batches, so a request that runs out of time has still made progress.
func (s namespaceContent) DeleteCollection(ctx context.Context, admit rest.ValidateObjectFunc, options *metav1.DeleteOptions, _ *internalversion.ListOptions) (runtime.Object, error) {
	// A list may still show a row after a delete query that is an UPDATE.
	tried := sets.New[string]()
	for {
		batch, err := s.first(ctx, func(obj *unstructured.Unstructured) bool { return !isTerminating(obj) && !tried.Has(obj.GetName()) })
		if err != nil || len(batch.Items) == 0 {
			return batch, err
		}
		for n := range batch.Items {
			tried.Insert(batch.Items[n].GetName())
		}
		if err := s.deleteEach(ctx, batch, admit, options); err != nil {
			return nil, err
		}
	}
}

// first returns the first objects of the namespace that are wanted, up to the list's limits. The SQL need not be able to page.
func (s namespaceContent) first(ctx context.Context, wanted func(*unstructured.Unstructured) bool) (*unstructured.UnstructuredList, error) {
	list, q, key := s.newList(), s.plan.List, keyOf(ctx, "")
	if s.plan.Spec.NamespaceDeletionPolicy != v1alpha1.NamespaceDeletionDelete {
		return list, nil
	}
	return run(ctx, s.Store, verbList, "", func() (*unstructured.UnstructuredList, error) {
		for limit := int64(q.MaxRows); ; limit *= 2 {
			var read, bytes int64
			err := stream(ctx, s.db.Session(), q, requestFor(ctx, key, database.Values{plan.Limit: limit}), func(row rowmap.Row) error {
				read++
				if obj, err := s.plan.Mapper.Object(row); errors.Is(err, rowmap.ErrNoColumn) {
					return err
				} else if err == nil && obj.GetNamespace() == key.Namespace && wanted(obj) {
					list.Items, bytes = append(list.Items, *obj), bytes+row.Size()
				}
				if len(list.Items) == q.MaxRows || bytes > q.MaxBytes {
					return database.ErrEnough
				}
				return nil
			})
			if err != nil || len(list.Items) > 0 || read != limit {
				return list, err
			}
		}
	})
}
