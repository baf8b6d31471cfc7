// Package ezkube names objects across clusters, and compares and converts the names.
//
// An object in a set or a snapshot names its cluster in the annotation [ClusterAnnotation]. It is
// in memory only: typed clients, multicluster.NewClient, upserts and output snapshots do not write it.
package ezkube

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/contrib/refs"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/kube/origin"
)

// ClusterAnnotation holds the name of an object's cluster. The hub's objects do not have it.
const ClusterAnnotation = origin.Annotation

// Object is a Kubernetes object.
type Object = client.Object

// ResourceId is an object, or a reference to one.
type ResourceId interface { //nolint:revive // The name is skv2's.
	GetName() string
	GetNamespace() string
}

// ClusterResourceId is a [ResourceId] whose cluster matters. See [GetClusterName].
type ClusterResourceId = ResourceId //nolint:revive // The name is skv2's.

// GetClusterName returns an object's [ClusterAnnotation], or what a reference's own GetClusterName method returns.
// It is empty for the hub.
func GetClusterName(id ClusterResourceId) string {
	if kind.IsNil(id) {
		return ""
	}
	return origin.Of(id)
}

// SetClusterName sets obj's [ClusterAnnotation], or removes it for the hub. Objects that share a map of annotations are not affected.
func SetClusterName(obj metav1.Object, cluster string) { origin.Set(obj, cluster) }

// MakeObjectRef returns a reference to id without its cluster, or nil for nil.
func MakeObjectRef(id ResourceId) *refs.ObjectRef {
	if kind.IsNil(id) {
		return nil
	}
	return &refs.ObjectRef{Name: id.GetName(), Namespace: id.GetNamespace()}
}

// MakeClusterObjectRef returns a reference to id, or nil for nil.
func MakeClusterObjectRef(id ClusterResourceId) *refs.ClusterObjectRef {
	if kind.IsNil(id) {
		return nil
	}
	return &refs.ClusterObjectRef{Name: id.GetName(), Namespace: id.GetNamespace(), ClusterName: origin.Of(id)}
}

// MakeClientObjectKey returns the key by which a client gets id.
func MakeClientObjectKey(id ResourceId) client.ObjectKey {
	if kind.IsNil(id) {
		return client.ObjectKey{}
	}
	return client.ObjectKey{Namespace: id.GetNamespace(), Name: id.GetName()}
}

// RefsMatch reports whether a and b have the same name and namespace. Nil matches nothing.
func RefsMatch(a, b ResourceId) bool {
	return !kind.IsNil(a) && !kind.IsNil(b) && MakeClientObjectKey(a) == MakeClientObjectKey(b)
}

// ClusterRefsMatch reports whether a and b have the same name, namespace and cluster. Nil matches nothing.
func ClusterRefsMatch(a, b ClusterResourceId) bool {
	return RefsMatch(a, b) && origin.Of(a) == origin.Of(b)
}

// KeyWithSeparator joins id's name, namespace and cluster, in that order.
func KeyWithSeparator(id ResourceId, separator string) string {
	key := MakeClientObjectKey(id)
	return key.Name + separator + key.Namespace + separator + GetClusterName(id)
}
