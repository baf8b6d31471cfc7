package engine

import (
	"maps"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein/skein/internal/kube/content"
)

// Template is an object on the hub. Nobody may change it.
type Template struct {
	*unstructured.Unstructured
	// FromFile is set for one that has yet to be applied to the hub. It is newer than every policy, and may lack a server's defaults.
	FromFile bool
	// SeenAt is when a watch reported its creation, if one did. It is used for a kind that has no creation time.
	SeenAt time.Time
	// Karmada is nil unless the decision must take Karmada's copies into account.
	Karmada *Adoption
}

// EditOf returns a value that changes with each edit of obj, but not with its status or with Karmada's own labels and annotations.
func EditOf(obj *unstructured.Unstructured) (string, error) {
	if obj.GroupVersionKind().GroupKind() == (schema.GroupKind{Kind: "Secret"}) {
		return "v" + obj.GetResourceVersion(), nil // A short value could be guessed from a digest.
	}
	ownLabels, annotations := obj.GetLabels(), obj.GetAnnotations()
	for _, marks := range []map[string]string{ownLabels, annotations} {
		maps.DeleteFunc(marks, func(key, _ string) bool { return isKarmadaKey(key) })
	}
	edit := content.Body(obj.Object)
	edit["metadata"] = []map[string]string{{"uid": string(obj.GetUID())}, orNil(ownLabels), orNil(annotations)}
	return shortDigest(edit)
}

// WithKarmadaKeys returns obj with those labels and annotations of from that EditOf passes over, in place of its own.
func WithKarmadaKeys(obj, from *unstructured.Unstructured) *unstructured.Unstructured {
	merge := func(own, others map[string]string) map[string]string {
		maps.DeleteFunc(own, func(key, _ string) bool { return isKarmadaKey(key) })
		maps.DeleteFunc(others, func(key, _ string) bool { return !isKarmadaKey(key) })
		return orNil(labels.Merge(own, others))
	}
	obj = obj.DeepCopy()
	obj.SetLabels(merge(obj.GetLabels(), from.GetLabels()))
	obj.SetAnnotations(merge(obj.GetAnnotations(), from.GetAnnotations()))
	return obj
}

func isKarmadaKey(key string) bool { return strings.Contains(key, ".karmada.io") }

func orNil(values map[string]string) map[string]string {
	if len(values) == 0 {
		return nil
	}
	return values
}
