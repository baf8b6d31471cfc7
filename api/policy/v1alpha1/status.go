package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The conditions of a policy or a quota.
const (
	// ConditionValid is False while a field is wrong. The last valid spec then holds, if there was one.
	ConditionValid = "Valid"
	// ConditionEffective is False if a field that it sets has no effect.
	ConditionEffective = "Effective"
	// ConditionMatched is False if a policy selects no template, or names a kind that the hub cannot watch.
	ConditionMatched = "Matched"
	// ConditionSatisfied is False if it cannot be carried out for a template, or on a cluster.
	ConditionSatisfied = "Satisfied"
	// ConditionHealthy is True if a propagation policy has claimed templates, and all their copies are known to be healthy.
	ConditionHealthy = "Healthy"
)

// PolicyStatus says whether a policy takes effect. Each template's Placement has the details.
type PolicyStatus struct {
	// Conditions are Valid, Effective, Matched, Satisfied and, for a propagation policy, Healthy.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Matched counts the templates that it selects. An override policy counts only those that are placed.
	// +optional
	Matched int32 `json:"matched"`
	// Claimed counts those that a propagation policy has claimed, or that an override policy has a rule for on one of their clusters.
	// +optional
	Claimed int32 `json:"claimed,omitempty"`
	// Applied counts the claimed ones whose copies are all as they should be. One with a copy that is refused, or cannot be read, does not count.
	// +optional
	Applied int32 `json:"applied"`
	// LastValid is the spec in force. It holds through an edit that is not valid.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	LastValid *ValidSpec `json:"lastValid,omitempty"`
}

// ValidSpec is the spec of a policy or a quota, under the field for its kind.
type ValidSpec struct {
	Propagation *PropagationSpec            `json:"propagation,omitempty"`
	Override    *OverrideSpec               `json:"override,omitempty"`
	Quota       *FederatedResourceQuotaSpec `json:"quota,omitempty"`
}
