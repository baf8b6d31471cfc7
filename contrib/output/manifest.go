package output

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/content"
	"github.com/skein/skein/internal/origin"
)

// manifestOf returns what is sent to apply wanted on cluster.
func manifestOf(wanted client.Object, gvk schema.GroupVersionKind, cluster string) (*unstructured.Unstructured, error) {
	fields, err := content.Of(asStored(wanted))
	if err != nil {
		return nil, err
	}
	manifest := &unstructured.Unstructured{Object: content.Body(fields)}
	dropNulls(manifest.Object)
	manifest.SetGroupVersionKind(gvk)
	manifest.SetName(wanted.GetName())
	manifest.SetNamespace(wanted.GetNamespace())
	manifest.SetLabels(labels.Merge(wanted.GetLabels(), labels.Set{ClusterLabel: cluster}))
	if finalizers := wanted.GetFinalizers(); len(finalizers) > 0 {
		manifest.SetFinalizers(finalizers)
	}
	if owners := wanted.GetOwnerReferences(); len(owners) > 0 {
		manifest.SetOwnerReferences(owners)
	}

	annotations := labels.Merge(wanted.GetAnnotations(), labels.Set{FieldsAnnotation: ""})
	delete(annotations, origin.Annotation)
	manifest.SetAnnotations(annotations)
	shape := sha256.New()
	writeShape(shape, manifest.Object)
	// Lists of the metadata are compared as sets, so their lengths would not show that an item was swapped.
	_, _ = fmt.Fprint(shape, wanted.GetFinalizers(), ownerUIDs(wanted)) // A hash never fails.
	annotations[FieldsAnnotation] = hex.EncodeToString(shape.Sum(nil)[:16])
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
func asStored(wanted client.Object) client.Object {
	switch wanted := wanted.(type) {
	case *corev1.Secret:
		// A key that was applied as stringData would stay when it is left out, and one whose value is nil would not be sent.
		secret := wanted.DeepCopy()
		secret.Data, secret.StringData = map[string][]byte{}, nil
		for key, value := range wanted.Data {
			secret.Data[key] = append([]byte{}, value...)
		}
		for key, value := range wanted.StringData {
			secret.Data[key] = []byte(value)
		}
		return secret
	case *corev1.Service:
		// Go cannot leave this field out, and the server replaces its zero.
		service := wanted.DeepCopy()
		for n, port := range service.Spec.Ports {
			if port.TargetPort == (intstr.IntOrString{}) {
				service.Spec.Ports[n].TargetPort = intstr.FromInt32(port.Port)
			}
		}
		return service
	default:
		return wanted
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

// writeShape writes the names of the fields in value, and none of their values: those of a Secret could be guessed from a digest.
func writeShape(to hash.Hash, value any) {
	write := func(text string) { _, _ = fmt.Fprintf(to, "%q", text) } // A hash never fails.
	switch value := value.(type) {
	case content.Fields:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			write("." + key)
			writeShape(to, value[key])
		}
	case []any:
		for _, item := range value {
			write("-")
			writeShape(to, item)
		}
	}
	write(";")
}

// covers reports whether stored has every field of wanted, with the same value. A list must have the same items, in order.
func covers(stored, wanted any) bool {
	switch wanted := wanted.(type) {
	case content.Fields:
		fields, present := stored.(content.Fields)
		for key, field := range wanted {
			if !covers(fields[key], field) {
				return false
			}
		}
		return present
	case []any:
		items, _ := stored.([]any)
		return slices.EqualFunc(items, wanted, covers)
	default:
		return stored == wanted
	}
}

// coversMetadata is covers for the metadata, to whose lists others add. It takes in FieldsAnnotation, and so fails if a field was left out.
func coversMetadata(stored, manifest *unstructured.Unstructured) bool {
	has := content.Map(stored.Object, "metadata")
	for key, field := range content.Map(manifest.Object, "metadata") {
		items, isList := field.([]any)
		if !isList && !covers(has[key], field) {
			return false
		}
		present, _ := has[key].([]any)
		for _, item := range items {
			if !slices.ContainsFunc(present, func(candidate any) bool { return covers(candidate, item) }) {
				return false
			}
		}
	}
	return true
}
