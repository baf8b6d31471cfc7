package output

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/kube/origin"
)

// manifestOf returns what is sent to apply desired on cluster.
func manifestOf(desired client.Object, gvk schema.GroupVersionKind, cluster string) (*unstructured.Unstructured, error) {
	fields, err := content.Of(asStored(desired))
	if err != nil {
		return nil, err
	}
	manifest := &unstructured.Unstructured{Object: content.Body(fields)}
	dropNulls(manifest.Object)
	manifest.SetGroupVersionKind(gvk)
	manifest.SetName(desired.GetName())
	manifest.SetNamespace(desired.GetNamespace())
	manifest.SetLabels(labels.Merge(desired.GetLabels(), labels.Set{ClusterLabel: cluster}))
	if finalizers := desired.GetFinalizers(); len(finalizers) > 0 {
		manifest.SetFinalizers(finalizers)
	}
	if owners := desired.GetOwnerReferences(); len(owners) > 0 {
		manifest.SetOwnerReferences(owners)
	}

	annotations := labels.Merge(desired.GetAnnotations(), labels.Set{fieldsAnnotation: ""})
	delete(annotations, origin.Annotation)
	manifest.SetAnnotations(annotations)
	// Lists of the metadata are compared as sets, so their lengths would not show that an item was swapped.
	annotations[fieldsAnnotation] = content.Shape(manifest.Object, fmt.Sprint(desired.GetFinalizers(), ownerUIDs(desired)))
	manifest.SetAnnotations(annotations)
	return manifest, nil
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
