package v1

import (
	"google.golang.org/protobuf/types/known/wrapperspb"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein/skein/contrib/ezkube"
	"github.com/skein/skein/internal/kube/kind"
)

// MakeObjectRef returns a reference to id without its cluster, or nil for nil.
func MakeObjectRef(id ezkube.ResourceId) *ObjectRef {
	if kind.IsNil(id) {
		return nil
	}
	return &ObjectRef{Name: id.GetName(), Namespace: id.GetNamespace()}
}

// MakeClusterObjectRef returns a reference to id, or nil for nil.
func MakeClusterObjectRef(id ezkube.ClusterResourceId) *ClusterObjectRef {
	if kind.IsNil(id) {
		return nil
	}
	return &ClusterObjectRef{Name: id.GetName(), Namespace: id.GetNamespace(), ClusterName: ezkube.GetClusterName(id)}
}

// MakeTypedObjectRef returns a reference to id without its cluster, or nil for nil.
// It is given the kind, since a typed object that a client has read often does not name its own.
func MakeTypedObjectRef(id ezkube.ResourceId, of schema.GroupKind) *TypedObjectRef {
	if kind.IsNil(id) {
		return nil
	}
	return &TypedObjectRef{ApiGroup: wrapperspb.String(of.Group), Kind: wrapperspb.String(of.Kind), Name: id.GetName(), Namespace: id.GetNamespace()}
}

// MakeTypedClusterObjectRef is [MakeTypedObjectRef] with id's cluster.
func MakeTypedClusterObjectRef(id ezkube.ClusterResourceId, of schema.GroupKind) *TypedClusterObjectRef {
	if kind.IsNil(id) {
		return nil
	}
	return &TypedClusterObjectRef{
		ApiGroup: wrapperspb.String(of.Group), Kind: wrapperspb.String(of.Kind),
		Name: id.GetName(), Namespace: id.GetNamespace(), ClusterName: ezkube.GetClusterName(id),
	}
}
