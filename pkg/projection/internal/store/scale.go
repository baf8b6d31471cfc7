package store

import (
	"context"
	"fmt"
	"math"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/skein/skein/pkg/projection/internal/plan"
	"github.com/skein/skein/pkg/projection/internal/rowmap"
)

// Scale returns the scale subresource.
func (s *Store) Scale() rest.Patcher { return scale{s} }

type scale struct{ store *Store }

func (scale) New() runtime.Object { return &autoscalingv1.Scale{} }

func (s scale) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	obj, err := s.store.Get(ctx, name, options)
	if err != nil {
		return nil, err
	}
	return s.of(obj)
}

func (s scale) Update(ctx context.Context, name string, info rest.UpdatedObjectInfo, _ rest.ValidateObjectFunc, admit rest.ValidateObjectUpdateFunc,
	_ bool, options *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	obj, err := s.store.edit(ctx, name, edit{
		query: s.store.plan.Update, dryRun: len(options.DryRun) > 0,
		apply: func(old *unstructured.Unstructured) (*unstructured.Unstructured, error) {
			return s.apply(ctx, info, old)
		},
		admit: func(ctx context.Context, obj, old runtime.Object) error {
			before, err := s.of(old)
			if err != nil {
				return err
			}
			after, err := s.of(obj)
			if err != nil {
				return err
			}
			return admit(ctx, after, before)
		},
	})
	if err != nil {
		return nil, false, err
	}
	result, err := s.of(obj)
	return result, false, err
}

func (s scale) apply(ctx context.Context, info rest.UpdatedObjectInfo, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	current, err := s.of(obj)
	if err != nil {
		return nil, err
	}
	updated, err := info.UpdatedObject(ctx, current)
	if err != nil {
		return nil, err
	}
	wanted, ok := updated.(*autoscalingv1.Scale)
	if !ok {
		return nil, apierrors.NewBadRequest("the request must have a Scale")
	}
	obj.SetResourceVersion(wanted.ResourceVersion)
	obj.SetUID(wanted.UID)
	path := plan.Steps(s.store.plan.Subresources().Scale.SpecReplicasPath)
	return obj, unstructured.SetNestedField(s.store.normalize(obj).Object, int64(wanted.Spec.Replicas), path...)
}

func (s scale) of(from runtime.Object) (*autoscalingv1.Scale, error) {
	obj, err := asUnstructured(from)
	if err != nil {
		return nil, err
	}
	result := &autoscalingv1.Scale{ObjectMeta: metav1.ObjectMeta{
		Name: obj.GetName(), Namespace: obj.GetNamespace(), UID: obj.GetUID(),
		ResourceVersion: obj.GetResourceVersion(), CreationTimestamp: obj.GetCreationTimestamp(),
	}}
	result.SetGroupVersionKind(autoscalingv1.SchemeGroupVersion.WithKind("Scale"))
	paths := s.store.plan.Subresources().Scale
	if paths.LabelSelectorPath != nil {
		result.Status.Selector = rowmap.Text(rowmap.At(obj.Object, plan.Steps(*paths.LabelSelectorPath)))
	}
	if result.Spec.Replicas, err = replicas(obj, paths.SpecReplicasPath); err == nil {
		result.Status.Replicas, err = replicas(obj, paths.StatusReplicasPath)
	}
	return result, err
}

func replicas(obj *unstructured.Unstructured, path string) (int32, error) {
	value := rowmap.At(obj.Object, plan.Steps(path))
	count, err := rowmap.Integer(value)
	if value != nil && (err != nil || count < 0 || count > math.MaxInt32) {
		return 0, apierrors.NewInternalError(fmt.Errorf("%s of %s is not a count from 0 to %d", path, obj.GetName(), math.MaxInt32))
	}
	return int32(count), nil
}
