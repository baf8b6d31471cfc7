package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	policy "github.com/skein/skein/api/policy/v1alpha1"
)

// ResourceRegistry says which kinds to cache from which clusters, for search.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=skein
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Clusters,type=integer,JSONPath=`.status.clusters`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type ResourceRegistry struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec ResourceRegistrySpec `json:"spec"`
	// +optional
	Status ResourceRegistryStatus `json:"status,omitzero"`
}

// ResourceRegistrySpec selects objects. What several registries select is cached once.
type ResourceRegistrySpec struct {
	// TargetCluster selects the clusters. {} selects all.
	TargetCluster policy.ClusterAffinity `json:"targetCluster"`
	// ResourceSelectors select the kinds.
	// +kubebuilder:validation:MaxItems=1000
	ResourceSelectors []ResourceSelector `json:"resourceSelectors"`
	// BackendStore is where the objects are indexed, besides being held in memory.
	// +optional
	BackendStore *BackendStore `json:"backendStore,omitempty"`
}

// ResourceSelector selects the objects of a kind.
type ResourceSelector struct {
	// APIVersion is the kind's, such as "apps/v1".
	// +kubebuilder:validation:MinLength=1
	APIVersion string `json:"apiVersion"`
	// Kind is such as "Deployment". The hub need not serve it.
	// +kubebuilder:validation:MinLength=1
	Kind string `json:"kind"`
	// Namespace is the only one to cache. The default is all. A cluster-scoped kind is cached whole.
	// +optional
	Namespace string `json:"namespace,omitempty"`
}

// BackendStore names an index.
type BackendStore struct {
	// OpenSearch gets a document for each object.
	// +optional
	OpenSearch *OpenSearch `json:"openSearch,omitempty"`
}

// OpenSearch says how to reach one OpenSearch cluster.
type OpenSearch struct {
	// Addresses are the http or https URLs of its nodes.
	// +kubebuilder:validation:MaxItems=100
	Addresses []string `json:"addresses"`
	// SecretRef names a Secret on the hub with "username" or "userName", "password" and, for a private CA, "ca.crt".
	SecretRef SecretReference `json:"secretRef"`
}

// SecretReference names a Secret on the hub.
type SecretReference struct {
	// Namespace is the Secret's.
	Namespace string `json:"namespace"`
	// Name is the Secret's.
	Name string `json:"name"`
}

// ResourceRegistryList is a list of ResourceRegistry.
//
// +kubebuilder:object:root=true
type ResourceRegistryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []ResourceRegistry `json:"items"`
}
