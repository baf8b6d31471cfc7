package inmemory

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	builtin "k8s.io/client-go/kubernetes/scheme"
)

func (k kind) empty() *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(k.GroupVersionKind)
	return obj
}

// decode returns an object in the form in which it is stored, with the request's kind and namespace.
func (r request) decode(encoded []byte) (*unstructured.Unstructured, error) {
	obj := r.kind.empty()
	if err := json.Unmarshal(encoded, &obj.Object); err != nil {
		return nil, badRequest(err)
	}
	return obj, r.normalize(obj)
}

func (r request) normalize(obj *unstructured.Unstructured) error {
	if err := r.kind.throughGoType(obj); err != nil {
		return badRequest(err)
	}
	if r.kind.namespaced && cmp.Or(obj.GetNamespace(), r.key.Namespace) != r.key.Namespace || r.key.Name != "" && obj.GetName() != r.key.Name {
		return apierrors.NewBadRequest(fmt.Sprintf("the object %s/%s is not the one in the path %s", obj.GetNamespace(), obj.GetName(), r.URL.Path))
	}
	obj.SetGroupVersionKind(r.kind.GroupVersionKind)
	obj.SetNamespace(r.key.Namespace)
	return nil
}

// throughGoType drops unknown and empty fields, and writes quantities in one way. Of a custom kind it touches only the metadata.
func (k kind) throughGoType(obj *unstructured.Unstructured) (err error) {
	var typed runtime.Object = &metav1.PartialObjectMetadata{}
	if k.builtIn {
		if typed, err = builtin.Scheme.New(k.GroupVersionKind); err != nil {
			return err
		}
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, typed); err != nil {
		return err
	}
	if secret, ok := typed.(*corev1.Secret); ok {
		moveStringData(secret)
	}
	known, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if k.builtIn || obj.Object == nil {
		obj.Object = known
	} else {
		maps.Copy(obj.Object, known)
	}
	return err
}

func moveStringData(secret *corev1.Secret) {
	for key, value := range secret.StringData {
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		secret.Data[key] = []byte(value)
	}
	secret.StringData = nil
}

// validate checks the metadata alone. old is nil for a create.
func (k kind) validate(old, next *unstructured.Unstructured) error {
	validName := validation.NameIsDNSSubdomain
	if k.Group == rbacv1.GroupName || k.builtIn && k.Kind == "Event" {
		validName = func(name string, _ bool) []string { return content.IsPathSegmentName(name) }
	}
	path := field.NewPath("metadata")
	faults := validation.ValidateObjectMetaAccessor(next, k.namespaced, validName, path)
	if len(faults) == 0 && old != nil {
		faults = validation.ValidateObjectMetaAccessorUpdate(next, old, path)
	}
	if len(faults) > 0 {
		return apierrors.NewInvalid(k.GroupKind(), next.GetName(), faults)
	}
	return nil
}

// copyField also copies that a field is not set.
func copyField(to, from *unstructured.Unstructured, name string) {
	if value, found := from.Object[name]; found {
		to.Object[name] = runtime.DeepCopyJSONValue(value)
	} else {
		delete(to.Object, name)
	}
}

// sameSpec compares all that counts for the generation.
func sameSpec(a, b *unstructured.Unstructured) bool {
	spec := func(obj *unstructured.Unstructured) map[string]any {
		fields := maps.Clone(obj.Object)
		delete(fields, "metadata")
		delete(fields, status)
		return fields
	}
	return reflect.DeepEqual(spec(a), spec(b))
}

// same ignores the times of the managed fields, since a write that changes only those is not stored.
func same(a, b *unstructured.Unstructured) bool {
	timeless := func(obj *unstructured.Unstructured) *unstructured.Unstructured {
		entries := obj.GetManagedFields()
		for n := range entries {
			entries[n].Time = nil
		}
		slices.SortFunc(entries, func(a, b metav1.ManagedFieldsEntry) int {
			return cmp.Or(cmp.Compare(a.Manager, b.Manager), cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Subresource, b.Subresource))
		})
		obj = obj.DeepCopy()
		obj.SetManagedFields(entries)
		return obj
	}
	return reflect.DeepEqual(timeless(a), timeless(b))
}
