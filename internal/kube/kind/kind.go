// Package kind identifies a Kubernetes kind together with the Go form its objects take.
package kind

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

type form int

const (
	typed form = iota
	untyped
	metadataOnly
)

// Kind is comparable. Two values are equal when one informer can serve both.
type Kind struct {
	GVK    schema.GroupVersionKind
	form   form
	scheme *runtime.Scheme
}

// Of returns the kind of obj. An unstructured or metadata-only object must state its own.
func Of(obj client.Object, scheme *runtime.Scheme) (Kind, error) {
	if IsNil(obj) {
		return Kind{}, errors.New("the object that names the kind is nil")
	}
	return identify(obj, scheme)
}

// OfList returns the kind of list's items.
func OfList(list client.ObjectList, scheme *runtime.Scheme) (Kind, error) {
	k, err := identify(list, scheme)
	k.GVK.Kind = strings.TrimSuffix(k.GVK.Kind, "List")
	return k, err
}

// For returns the kind of T. Only an unstructured or metadata-only T needs gvk.
func For[T client.Object](scheme *runtime.Scheme, gvk schema.GroupVersionKind) (Kind, error) {
	pointer := reflect.TypeFor[T]()
	if pointer.Kind() != reflect.Pointer {
		return Kind{}, fmt.Errorf("%v is not a pointer to a Kubernetes type", pointer)
	}
	obj, _ := reflect.TypeAssert[T](reflect.New(pointer.Elem()))
	if formOf(obj) != typed && (gvk.Kind == "" || gvk.Version == "") {
		return Kind{}, fmt.Errorf("%v can be of any kind: set the version and kind in the option GVK", pointer)
	}
	obj.GetObjectKind().SetGroupVersionKind(gvk)
	k, err := Of(obj, scheme)
	if err == nil && !gvk.Empty() && k.GVK != gvk {
		return Kind{}, fmt.Errorf("the option GVK says %s, but %v is %s", Kind{GVK: gvk}, pointer, k)
	}
	return k, err
}

// IsNil reports whether value is nil, or a nil pointer or function in an interface.
func IsNil[T any](value T) bool {
	v := reflect.ValueOf(value)
	return !v.IsValid() || (v.Kind() == reflect.Pointer || v.Kind() == reflect.Func) && v.IsNil()
}

// Check returns an error unless the scheme can make both objects and lists of this kind.
func (k Kind) Check() error {
	_, objErr := k.New()
	_, listErr := k.NewList()
	return errors.Join(objErr, listErr)
}

// New returns an empty object.
func (k Kind) New() (client.Object, error) {
	return instance[client.Object](k, k.GVK, &unstructured.Unstructured{}, &metav1.PartialObjectMetadata{})
}

// NewList returns an empty list.
func (k Kind) NewList() (client.ObjectList, error) {
	gvk := k.GVK.GroupVersion().WithKind(k.GVK.Kind + "List")
	return instance[client.ObjectList](k, gvk, &unstructured.UnstructuredList{}, &metav1.PartialObjectMetadataList{})
}

// Describe is String, with the Go form unless that is the typed one.
func (k Kind) Describe() string {
	return k.String() + [...]string{untyped: " (unstructured)", metadataOnly: " (metadata)"}[k.form]
}

// Metadata returns the metadata-only form of k.
func (k Kind) Metadata() Kind {
	k.form = metadataOnly
	return k
}

// String returns a name such as "apps/v1 Deployment".
func (k Kind) String() string { return k.GVK.GroupVersion().String() + " " + k.GVK.Kind }

func identify(obj runtime.Object, scheme *runtime.Scheme) (Kind, error) {
	k := Kind{form: formOf(obj), scheme: scheme}
	var err error
	k.GVK, err = apiutil.GVKForObject(obj, scheme)
	switch {
	case runtime.IsNotRegisteredError(err):
		return k, fmt.Errorf("%T is not in the scheme; call its package's AddToScheme: %w", obj, err)
	case err != nil:
		return k, fmt.Errorf("finding the kind of %T: %w", obj, err)
	}
	return k, nil
}

func formOf(obj runtime.Object) form {
	switch obj.(type) {
	case runtime.Unstructured:
		return untyped
	case *metav1.PartialObjectMetadata, *metav1.PartialObjectMetadataList:
		return metadataOnly
	default:
		return typed
	}
}

func instance[T runtime.Object](k Kind, gvk schema.GroupVersionKind, ifUntyped, ifMetadataOnly T) (T, error) {
	obj := ifUntyped
	switch k.form {
	case untyped:
	case metadataOnly:
		obj = ifMetadataOnly
	case typed:
		made, err := k.scheme.New(gvk)
		if err != nil {
			return obj, fmt.Errorf("%s is not in the scheme: %w", gvk.Kind, err)
		}
		var ok bool
		if obj, ok = made.(T); !ok {
			return obj, fmt.Errorf("%T has no Kubernetes metadata", made)
		}
	}
	obj.GetObjectKind().SetGroupVersionKind(gvk)
	return obj, nil
}
