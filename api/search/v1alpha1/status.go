package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The conditions of a ResourceRegistry.
const (
	// ConditionReady is True if the others are and the search API has published its address. Otherwise it has the reason.
	ConditionReady = "Ready"
	// ConditionValid is False if a field is wrong. The registry then selects what LastValid does.
	ConditionValid = "Valid"
	// ConditionSynced is True while every kind is followed on every cluster that serves it, and some cluster serves each.
	ConditionSynced = "Synced"
	// ConditionBackendReady is True while the backend answers and has been brought up to date, or if there is none.
	ConditionBackendReady = "BackendReady"
)

// ResourceRegistryStatus says how far search can be trusted.
type ResourceRegistryStatus struct {
	// Conditions are Ready, Valid, Synced and BackendReady.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Clusters counts the clusters that are selected.
	// +optional
	Clusters int32 `json:"clusters"`
	// Kinds says how each kind is doing.
	// +optional
	// +listType=atomic
	Kinds []KindStatus `json:"kinds,omitempty"`
	// Indexed lists where this registry may have documents. They are found by it after an edit or a deletion.
	// +optional
	// +listType=atomic
	Indexed []Indexed `json:"indexed,omitempty"`
	// LastValid is the last spec that took full effect. What it selects is kept while an edit is invalid, or names something that matches nothing.
	// +optional
	LastValid *ResourceRegistrySpec `json:"lastValid,omitempty"`
}

// Kind names a kind at one version.
type Kind struct {
	// APIVersion is such as "apps/v1".
	APIVersion string `json:"apiVersion"`
	// Kind is such as "Deployment".
	Kind string `json:"kind"`
}

// KindStatus sorts the selected clusters by their state for one kind. Each list has the first 20 names.
type KindStatus struct {
	Kind `json:",inline"`
	// Synced counts the clusters on which it is followed.
	Synced int32 `json:"synced"`
	// Stale are those whose objects are the last known ones.
	// +optional
	Stale []string `json:"stale,omitempty"`
	// Missing are those whose objects have not been read.
	// +optional
	Missing []string `json:"missing,omitempty"`
	// NotServed are those that lack the kind.
	// +optional
	NotServed []string `json:"notServed,omitempty"`
}

// Indexed is an OpenSearch cluster that has answered, and the kinds that may have been written to it.
type Indexed struct {
	OpenSearch `json:",inline"`
	// ClusterUUID tells which registries share the cluster, whatever addresses they give.
	ClusterUUID string `json:"clusterUUID"`
	// Kinds are recorded before their first document is written, and until their last one is deleted.
	// +optional
	Kinds []Kind `json:"kinds,omitempty"`
}
