// Package content copies and compares objects by what a server would store of them.
//
// Go's own comparisons do not do: a protobuf message has private state, and one quantity or time has many forms.
package content

import (
	"maps"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/origin"
)

// Fields is a JSON object.
type Fields = map[string]any

// Copy returns a deep copy of obj.
func Copy[T runtime.Object](obj T) T {
	return obj.DeepCopyObject().(T) //nolint:forcetypeassert // That is the contract of DeepCopyObject.
}

// Empty returns a new object of like's Go type. like may be a nil pointer.
func Empty[T runtime.Object](like T) T {
	empty, _ := reflect.TypeAssert[T](reflect.New(reflect.TypeOf(like).Elem()))
	return empty
}

// Overwrite makes to a shallow copy of from, which has the same Go type.
func Overwrite[T runtime.Object](to, from T) {
	reflect.ValueOf(to).Elem().Set(reflect.ValueOf(from).Elem())
}

// Of returns obj's fields, in maps of their own.
func Of(obj runtime.Object) (Fields, error) {
	if untyped, ok := obj.(runtime.Unstructured); ok {
		return runtime.DeepCopyJSON(untyped.UnstructuredContent()), nil
	}
	return runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
}

// Unstructured returns obj's fields as an object of the given kind.
func Unstructured(obj runtime.Object, gvk schema.GroupVersionKind) (*unstructured.Unstructured, error) {
	fields, err := Of(obj)
	if err != nil {
		return nil, err
	}
	untyped := &unstructured.Unstructured{Object: fields}
	untyped.SetGroupVersionKind(gvk)
	return untyped, nil
}

// As returns fields as a new object of like's Go type.
func As[T runtime.Object](like T, fields Fields) (T, error) {
	obj := Empty(like)
	return obj, runtime.DefaultUnstructuredConverter.FromUnstructured(fields, obj)
}

// Map returns the object at path itself, not a copy, or nil.
func Map(fields Fields, path ...string) Fields {
	for _, key := range path {
		fields, _ = fields[key].(Fields)
	}
	return fields
}

// Body returns the fields besides the kind, the metadata and the status.
func Body(fields Fields) Fields {
	body := maps.Clone(fields)
	for _, key := range []string{"apiVersion", "kind", "metadata", "status"} {
		delete(body, key)
	}
	return body
}

// Status returns the status alone.
func Status(fields Fields) Fields { return Fields{"status": fields["status"]} }

// view is Of for a caller that only reads. It does not copy an unstructured object.
func view(obj runtime.Object) (Fields, error) {
	if untyped, ok := obj.(runtime.Unstructured); ok {
		return untyped.UnstructuredContent(), nil
	}
	return Of(obj)
}

// Same reports whether a and b agree in the part that part picks, which must not change its argument.
// An object that cannot be encoded agrees with nothing.
func Same(a, b runtime.Object, part func(Fields) Fields) bool {
	ofA, errA := view(a)
	ofB, errB := view(b)
	return errA == nil && errB == nil && reflect.DeepEqual(part(ofA), part(ofB))
}

// SameMetadata reports whether a and b have the same name, namespace, labels and annotations, whatever their clusters.
func SameMetadata(a, b metav1.Object) bool {
	stored := func(obj metav1.Object) map[string]string {
		annotations := maps.Clone(obj.GetAnnotations())
		delete(annotations, origin.Annotation)
		return annotations
	}
	return a.GetName() == b.GetName() && a.GetNamespace() == b.GetNamespace() &&
		maps.Equal(a.GetLabels(), b.GetLabels()) && maps.Equal(stored(a), stored(b))
}

// Equal reports whether a and b have the same Go type, SameMetadata and the same Body.
func Equal(a, b client.Object) bool {
	return reflect.TypeOf(a) == reflect.TypeOf(b) && SameMetadata(a, b) && Same(a, b, Body)
}
