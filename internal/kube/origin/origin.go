// Package origin keeps the name of an object's cluster on the object, and off the server.
package origin

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Annotation holds the name. The hub's objects do not have it.
const Annotation = "skein.dev/cluster"

// Named is an object, or a reference to one.
type Named interface {
	GetName() string
	GetNamespace() string
}

// Of returns the cluster of an object or a reference.
func Of(id Named) string {
	switch id := id.(type) {
	case interface{ GetAnnotations() map[string]string }:
		return id.GetAnnotations()[Annotation]
	case interface{ GetClusterName() string }:
		return id.GetClusterName()
	default:
		return ""
	}
}

// Set names obj's cluster. It leaves the old map of annotations alone, since objects often share one.
func Set(obj metav1.Object, cluster string) {
	old := obj.GetAnnotations()
	if current, present := old[Annotation]; current == cluster && present == (cluster != "") {
		return
	}
	annotations := make(map[string]string, len(old)+1)
	maps.Copy(annotations, old)
	annotations[Annotation] = cluster
	if cluster == "" {
		delete(annotations, Annotation)
	}
	if len(annotations) == 0 {
		annotations = nil
	}
	obj.SetAnnotations(annotations)
}
