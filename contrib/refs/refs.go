// Package refs has references to objects, for use in the types of CRDs.
//
// Their JSON is that of core.skv2.solo.io/v1, so stored objects read as they are. Every getter accepts a nil receiver.
// For a .proto file, contrib/proto/core/v1 has them as messages.
//
// +kubebuilder:object:generate=true
package refs

// ObjectRef refers to an object whose kind and cluster are known.
type ObjectRef struct {
	// Name is the object's name.
	Name string `json:"name,omitempty"`
	// Namespace is the object's namespace, if it has one.
	Namespace string `json:"namespace,omitempty"`
}

// ObjectRefList is a list of references.
type ObjectRefList struct {
	// Refs are the references.
	Refs []*ObjectRef `json:"refs,omitempty"`
}

// ClusterObjectRef refers to an object whose kind is known, in any cluster.
type ClusterObjectRef struct {
	// Name is the object's name.
	Name string `json:"name,omitempty"`
	// Namespace is the object's namespace, if it has one.
	Namespace string `json:"namespace,omitempty"`
	// ClusterName is the object's cluster, or empty for the hub.
	ClusterName string `json:"clusterName,omitempty"`
}

// TypedObjectRef refers to an object of any kind, whose cluster is known.
type TypedObjectRef struct {
	// APIGroup is the group of the object's kind, and empty for the core group.
	APIGroup *string `json:"apiGroup,omitempty"`
	// Kind is the object's kind.
	Kind *string `json:"kind,omitempty"`
	// Name is the object's name.
	Name string `json:"name,omitempty"`
	// Namespace is the object's namespace, if it has one.
	Namespace string `json:"namespace,omitempty"`
}

// TypedClusterObjectRef refers to an object of any kind, in any cluster.
type TypedClusterObjectRef struct {
	// APIGroup is the group of the object's kind, and empty for the core group.
	APIGroup *string `json:"apiGroup,omitempty"`
	// Kind is the object's kind.
	Kind *string `json:"kind,omitempty"`
	// Name is the object's name.
	Name string `json:"name,omitempty"`
	// Namespace is the object's namespace, if it has one.
	Namespace string `json:"namespace,omitempty"`
	// ClusterName is the object's cluster, or empty for the hub.
	ClusterName string `json:"clusterName,omitempty"`
}

// PolicyTargetReference refers to what a policy is attached to, as in the Gateway API.
type PolicyTargetReference struct {
	// Group is the group of the target's kind.
	Group string `json:"group,omitempty"`
	// Kind is the target's kind.
	Kind string `json:"kind,omitempty"`
	// Name is the target's name.
	Name string `json:"name,omitempty"`
	// Namespace is the target's namespace. The default is the policy's.
	Namespace *string `json:"namespace,omitempty"`
}

// PolicyTargetReferenceWithSectionName refers to a part of what a policy is attached to.
type PolicyTargetReferenceWithSectionName struct {
	PolicyTargetReference `json:",inline"`
	// SectionName is the part, such as a listener or a port. The default is the whole.
	SectionName *string `json:"sectionName,omitempty"`
}
