package store

import (
	"cmp"
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Create implements rest.Creater.
func (s *Store) Create(ctx context.Context, given runtime.Object, admit rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	obj, err := asUnstructured(given)
	if err != nil {
		return nil, err
	}
	dryRun := len(options.DryRun) > 0
	switch {
	case obj.GetName() != "":
		return s.create(ctx, obj, admit, dryRun)
	case obj.GetGenerateName() == "":
		return nil, apierrors.NewBadRequest("metadata.name or metadata.generateName is required")
	case len(s.plan.Mapper.NameColumns()) > 1:
		return nil, apierrors.NewBadRequest("metadata.generateName cannot make a name that is several columns")
	}
	for attempt := 1; ; attempt++ {
		named := obj.DeepCopy()
		named.SetName(s.rules.create.GenerateName(obj.GetGenerateName()))
		created, err := s.create(ctx, named, admit, dryRun)
		if !apierrors.IsAlreadyExists(err) || attempt == attempts {
			return created, err
		}
	}
}

func (s *Store) create(ctx context.Context, obj *unstructured.Unstructured, admit rest.ValidateObjectFunc, dryRun bool) (*unstructured.Unstructured, error) {
	if obj.GetResourceVersion() != "" {
		return nil, apierrors.NewBadRequest("metadata.resourceVersion must not be set on an object that is created")
	}
	rest.WipeObjectMetaSystemFields(obj)
	rest.FillObjectMetaSystemFields(obj)
	if err := rest.BeforeCreate(s.rules.create, ctx, s.normalize(obj)); err != nil {
		return nil, err
	}
	// A status that was dropped gets its defaults, as a CRD's does when it is read.
	w, err := s.prepare(ctx, verbCreate, s.plan.Create, s.normalize(obj), nil)
	if err == nil {
		err = admit(ctx, obj)
	}
	if err != nil {
		return nil, err
	}
	if dryRun {
		return obj, s.checkFree(ctx, w)
	}
	created, err := s.commit(ctx, w)
	if !errors.As(err, &unmatched{}) {
		return created, err
	}
	// The SQL may have ON CONFLICT DO NOTHING, or select from something that is not there.
	missing := apierrors.NewNotFound(s.plan.Resource.GroupResource(), obj.GetName())
	missing.ErrStatus.Message = err.Error()
	return nil, cmp.Or[error](s.checkFree(ctx, w), missing)
}

func (s *Store) checkFree(ctx context.Context, w write) error {
	_, err := s.current(ctx, w.key())
	if err == nil {
		return apierrors.NewAlreadyExists(s.plan.Resource.GroupResource(), w.obj.GetName())
	}
	return client.IgnoreNotFound(err)
}
