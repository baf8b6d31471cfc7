package refs

import "k8s.io/utils/ptr"

// GetName returns the object's name.
func (r *ObjectRef) GetName() string { return ptr.Deref(r, ObjectRef{}).Name }

// GetNamespace returns the object's namespace.
func (r *ObjectRef) GetNamespace() string { return ptr.Deref(r, ObjectRef{}).Namespace }

// GetName returns the object's name.
func (r *ClusterObjectRef) GetName() string { return ptr.Deref(r, ClusterObjectRef{}).Name }

// GetNamespace returns the object's namespace.
func (r *ClusterObjectRef) GetNamespace() string { return ptr.Deref(r, ClusterObjectRef{}).Namespace }

// GetClusterName returns the object's cluster.
func (r *ClusterObjectRef) GetClusterName() string {
	return ptr.Deref(r, ClusterObjectRef{}).ClusterName
}

// GetName returns the object's name.
func (r *TypedObjectRef) GetName() string { return ptr.Deref(r, TypedObjectRef{}).Name }

// GetNamespace returns the object's namespace.
func (r *TypedObjectRef) GetNamespace() string { return ptr.Deref(r, TypedObjectRef{}).Namespace }

// GetName returns the object's name.
func (r *TypedClusterObjectRef) GetName() string { return ptr.Deref(r, TypedClusterObjectRef{}).Name }

// GetNamespace returns the object's namespace.
func (r *TypedClusterObjectRef) GetNamespace() string {
	return ptr.Deref(r, TypedClusterObjectRef{}).Namespace
}

// GetClusterName returns the object's cluster.
func (r *TypedClusterObjectRef) GetClusterName() string {
	return ptr.Deref(r, TypedClusterObjectRef{}).ClusterName
}
