package projection

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// get returns nil for an object that does not exist.
func get[T any](ctx context.Context, from dynamic.ResourceInterface, name string) (*T, error) {
	found, err := from.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	typed := new(T)
	return typed, runtime.DefaultUnstructuredConverter.FromUnstructured(found.Object, typed)
}

// save creates an object that has no version, and updates one that has.
func save(ctx context.Context, to dynamic.ResourceInterface, obj client.Object) error {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return err
	}
	if obj.GetResourceVersion() == "" {
		_, err = to.Create(ctx, &unstructured.Unstructured{Object: content}, metav1.CreateOptions{})
	} else {
		_, err = to.Update(ctx, &unstructured.Unstructured{Object: content}, metav1.UpdateOptions{})
	}
	return err
}
