package engine

import (
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein/skein/internal/kube/content"
)

// Template is an object on the hub. Nobody may change it.
type Template struct {
	*unstructured.Unstructured
	// Version is the resource version of its last edit. It is empty offline, where every template counts as newer than the policies.
	Version string
	// EditObserved is whether a watch saw that edit. Otherwise Version may be that of a later change of the status.
	EditObserved bool
	// Karmada is nil unless Karmada's copies are adopted. It then has the answer of each cluster that was asked for one.
	Karmada map[string]Lookup
}

// EditOf returns a value that changes with each edit of obj, but not with its status or with Karmada's own labels and annotations.
func EditOf(obj *unstructured.Unstructured) (string, error) {
	if obj.GroupVersionKind().GroupKind() == (schema.GroupKind{Kind: "Secret"}) {
		return "v" + obj.GetResourceVersion(), nil // A short value could be guessed from a digest.
	}
	labels, annotations := obj.GetLabels(), obj.GetAnnotations()
	for _, marks := range []map[string]string{labels, annotations} {
		maps.DeleteFunc(marks, func(key, _ string) bool { return strings.Contains(key, ".karmada.io") })
	}
	edit := content.Body(obj.Object)
	edit["metadata"] = []map[string]string{{"uid": string(obj.GetUID())}, orNil(labels), orNil(annotations)}
	return shortDigest(edit)
}

func orNil(values map[string]string) map[string]string {
	if len(values) == 0 {
		return nil
	}
	return values
}
