package store

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/skein/skein/internal/kube/apply"
	"github.com/skein/skein/pkg/projection/internal/plan"
	"github.com/skein/skein/pkg/projection/internal/rowmap"
)

// edit is one request to change an object.
type edit struct {
	query      *plan.Query
	statusOnly bool
	// apply returns the object that the client wants in the place of one.
	apply  func(old *unstructured.Unstructured) (*unstructured.Unstructured, error)
	admit  rest.ValidateObjectUpdateFunc
	dryRun bool
}

func applying(ctx context.Context, info rest.UpdatedObjectInfo) func(*unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return func(old *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		obj, err := info.UpdatedObject(ctx, old)
		if err != nil {
			return nil, err
		}
		return asUnstructured(obj)
	}
}

// Update implements rest.Updater. Only an apply may create.
func (s *Store) Update(ctx context.Context, name string, info rest.UpdatedObjectInfo, admitCreate rest.ValidateObjectFunc, admit rest.ValidateObjectUpdateFunc,
	mayCreate bool, options *metav1.UpdateOptions,
) (result runtime.Object, created bool, err error) {
	e := edit{s.plan.Update, false, applying(ctx, info), admit, len(options.DryRun) > 0}
	result, err = s.modify(ctx, keyOf(ctx, name), func(old *rowmap.Stored) (*unstructured.Unstructured, error) {
		if created = old == nil && mayCreate && s.plan.Create != nil; !created {
			return s.update(ctx, name, e, old)
		}
		obj, err := e.apply(s.plan.Mapper.Blank(rowmap.Key{}))
		if err != nil {
			return nil, err
		}
		obj.SetResourceVersion("") // As in kube-apiserver, it is a precondition only for an object that exists.
		return s.create(ctx, obj, admitCreate, e.dryRun)
	})
	return result, created, err
}

// Status returns the status subresource.
func (s *Store) Status() rest.Patcher { return status{s} }

type status struct{ *Store }

func (s status) Update(ctx context.Context, name string, info rest.UpdatedObjectInfo, _ rest.ValidateObjectFunc, admit rest.ValidateObjectUpdateFunc,
	_ bool, options *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	result, err := s.edit(ctx, name, edit{s.plan.UpdateStatus, true, applying(ctx, info), admit, len(options.DryRun) > 0})
	return result, false, err
}

func (s *Store) edit(ctx context.Context, name string, e edit) (*unstructured.Unstructured, error) {
	return s.modify(ctx, keyOf(ctx, name), func(old *rowmap.Stored) (*unstructured.Unstructured, error) { return s.update(ctx, name, e, old) })
}

func (s *Store) update(ctx context.Context, name string, e edit, stored *rowmap.Stored) (*unstructured.Unstructured, error) {
	if stored == nil {
		return nil, s.notFound(name)
	}
	obj, err := e.apply(s.pruned(stored.Object))
	if err != nil {
		return nil, err
	}
	// The stored object is pruned and defaulted like the new one, so that they differ only by the client's changes.
	old := &rowmap.Stored{Row: stored.Row, Object: s.normalize(s.pruned(stored.Object))}
	if err := s.check(ctx, e, s.normalize(obj), old.Object); err != nil {
		return nil, err
	}
	v, query := verbUpdate, e.query
	if isTerminating(obj) && len(obj.GetFinalizers()) == 0 && len(old.Object.GetFinalizers()) > 0 && s.plan.Delete != nil {
		v, query = verbDelete, s.plan.Delete
	}
	switch w, err := s.prepare(ctx, v, query, obj, old); {
	case err != nil:
		return nil, err
	case !w.changes:
		return stored.Object, nil // A new version would wake the controller that sent this, for ever.
	case e.dryRun:
		return obj, nil
	default:
		return s.commit(ctx, w)
	}
}

// check validates an update, and copies the fields that the database owns from old to obj.
func (s *Store) check(ctx context.Context, e edit, obj, old *unstructured.Unstructured) error {
	version := old.GetResourceVersion()
	if wanted := obj.GetResourceVersion(); wanted == apply.AbsentVersion || s.plan.Versioned() && wanted != "" && wanted != version {
		return s.conflict(old.GetName(), "the object has been modified; please apply your changes to the latest version and try again")
	}
	isNew := func(finalizer string) bool { return !slices.Contains(old.GetFinalizers(), finalizer) }
	if isTerminating(old) && !e.statusOnly && slices.ContainsFunc(obj.GetFinalizers(), isNew) {
		return apierrors.NewForbidden(s.plan.Resource.GroupResource(), old.GetName(), errors.New("no finalizer can be added to an object that is being deleted"))
	}
	obj.SetCreationTimestamp(old.GetCreationTimestamp())
	obj.SetDeletionTimestamp(old.GetDeletionTimestamp())

	rules := s.rules.update
	if e.statusOnly {
		rules = s.rules.status
	}
	// Kubernetes' validation requires a resource version, which a row need not have.
	obj.SetResourceVersion("1")
	old.SetResourceVersion("1")
	err := rest.BeforeUpdate(rules, ctx, obj, old)
	obj.SetResourceVersion(version)
	old.SetResourceVersion(version)
	if err != nil {
		return err
	}
	obj.SetGeneration(old.GetGeneration())
	return e.admit(ctx, obj, old)
}

func isTerminating(obj *unstructured.Unstructured) bool { return obj.GetDeletionTimestamp() != nil }
