package applier

import (
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/kube/origin"
)

// FieldsAnnotation holds a digest of which fields of an output were applied, and not of their values.
// After a restart it tells whether a field has been left out since.
const FieldsAnnotation = "skein.dev/applied-fields"

// manifest returns what is sent to apply the output. status is nil if none is written.
func (out Output) manifest() (_ *unstructured.Unstructured, status content.Fields, err error) {
	desired := out.Object
	if owners := OwnersOf(desired); len(owners) > 0 {
		return nil, nil, fmt.Errorf("%w: %s %s", ErrNoOwner, owners[0].GVK.Kind, owners[0].Key.Name)
	}
	fields, err := content.Of(asStored(desired))
	if err != nil {
		return nil, nil, err
	}
	if out.Status {
		status = content.Fields{}
		maps.Copy(status, content.Map(fields, "status"))
	}
	manifest := &unstructured.Unstructured{Object: content.Body(fields)}
	dropNulls(manifest.Object)
	manifest.SetGroupVersionKind(out.GVK)
	manifest.SetName(desired.GetName())
	manifest.SetNamespace(desired.GetNamespace())
	if merged := labels.Merge(desired.GetLabels(), out.Labels); len(merged) > 0 {
		manifest.SetLabels(merged)
	}
	if finalizers := desired.GetFinalizers(); len(finalizers) > 0 {
		manifest.SetFinalizers(finalizers)
	}
	if owners := desired.GetOwnerReferences(); len(owners) > 0 {
		manifest.SetOwnerReferences(owners)
	}

	annotations := labels.Merge(desired.GetAnnotations(), out.Annotations)
	annotations[FieldsAnnotation] = ""
	delete(annotations, statusAnnotation)
	delete(annotations, origin.Annotation)
	manifest.SetAnnotations(annotations)
	// Lists of the metadata are compared as sets, so their lengths would not show that an item was swapped.
	annotations[FieldsAnnotation] = content.Shape(manifest.Object, fmt.Sprint(desired.GetFinalizers(), ownerUIDs(desired)))
	manifest.SetAnnotations(annotations)
	return manifest, status, nil
}

func ownerUIDs(obj client.Object) (uids []string) {
	for _, owner := range obj.GetOwnerReferences() {
		uids = append(uids, string(owner.UID))
	}
	return uids
}

// asStored rewrites the two things that a server never stores as they were sent.
func asStored(desired client.Object) client.Object {
	switch desired := desired.(type) {
	case *corev1.Secret:
		// A key that was applied as stringData would stay when it is left out, and one whose value is nil would not be sent.
		secret := desired.DeepCopy()
		secret.Data, secret.StringData = map[string][]byte{}, nil
		for key, value := range desired.Data {
			secret.Data[key] = append([]byte{}, value...)
		}
		for key, value := range desired.StringData {
			secret.Data[key] = []byte(value)
		}
		return secret
	case *corev1.Service:
		// Go cannot leave this field out, and the server replaces its zero.
		service := desired.DeepCopy()
		for n, port := range service.Spec.Ports {
			if port.TargetPort == (intstr.IntOrString{}) {
				service.Spec.Ports[n].TargetPort = intstr.FromInt32(port.Port)
			}
		}
		return service
	default:
		return desired
	}
}

func dropNulls(value any) {
	switch value := value.(type) {
	case content.Fields:
		for key, field := range value {
			if dropNulls(field); field == nil {
				delete(value, key)
			}
		}
	case []any:
		for _, item := range value {
			dropNulls(item)
		}
	}
}
