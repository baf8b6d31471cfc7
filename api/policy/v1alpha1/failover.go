package v1alpha1

// Failover says when a copy is evicted, and placed elsewhere.
type Failover struct {
	// Application evicts a copy that stays unhealthy. It needs propagateDeps.
	// +optional
	Application *ApplicationFailover `json:"application,omitempty"`
	// Cluster evicts from a cluster that has not been ready for 300 s, and says how NoExecute taints evict.
	// +optional
	Cluster *ClusterFailover `json:"cluster,omitempty"`
}

// ApplicationFailover evicts unhealthy copies.
//
// +kubebuilder:validation:XValidation:rule="!has(self.gracePeriodSeconds) || !(self.purgeMode in ['Directly', 'Immediately', 'Never'])",message="is only for purgeMode Gracefully",fieldPath=".gracePeriodSeconds"
type ApplicationFailover struct {
	// DecisionConditions say when.
	DecisionConditions *DecisionConditions `json:"decisionConditions"`
	// PurgeMode says when the old copy goes. The default is Gracefully.
	// +optional
	// +kubebuilder:default=Gracefully
	// +kubebuilder:validation:Enum=Gracefully;Directly;Never;Graciously;Immediately;""
	PurgeMode PurgeMode `json:"purgeMode,omitempty"`
	// GracePeriodSeconds is the longest that the old copy stays, if it goes gracefully. The default is 600.
	// +optional
	// +kubebuilder:validation:Minimum=1
	GracePeriodSeconds *int32 `json:"gracePeriodSeconds,omitempty"`
	// StatePreservation is accepted, and reported as having no effect.
	// +optional
	StatePreservation *StatePreservation `json:"statePreservation,omitempty"`
}

// DecisionConditions say when a copy has failed.
type DecisionConditions struct {
	// TolerationSeconds is how long it may be unhealthy. The default is 300.
	// +optional
	// +kubebuilder:default=300
	// +kubebuilder:validation:Minimum=0
	TolerationSeconds *int32 `json:"tolerationSeconds,omitempty"`
}

// ClusterFailover evicts from failed clusters.
type ClusterFailover struct {
	// PurgeMode is Gracefully, the default, or Directly.
	// +optional
	// +kubebuilder:default=Gracefully
	// +kubebuilder:validation:Enum=Gracefully;Directly;Graciously;Immediately;""
	PurgeMode PurgeMode `json:"purgeMode,omitempty"`
	// StatePreservation is accepted, and reported as having no effect.
	// +optional
	StatePreservation *StatePreservation `json:"statePreservation,omitempty"`
}

// PurgeMode says when an evicted copy is deleted.
type PurgeMode string

// The values of PurgeMode.
const (
	// PurgeGracefully deletes it when the new placement is healthy, or the grace period has passed.
	PurgeGracefully PurgeMode = "Gracefully"
	// PurgeDirectly deletes it before a new copy is made.
	PurgeDirectly PurgeMode = "Directly"
	// PurgeNever leaves it to be deleted by hand.
	PurgeNever PurgeMode = "Never"

	// PurgeGraciously and PurgeImmediately are older names of the first two.
	PurgeGraciously  PurgeMode = "Graciously"
	PurgeImmediately PurgeMode = "Immediately"
)

// StatePreservation is Karmada's way to pass values from an old copy's status to the new copy.
type StatePreservation struct {
	// Rules name the values.
	// +kubebuilder:validation:MaxItems=1000
	Rules []StatePreservationRule `json:"rules"`
}

// StatePreservationRule names one value.
type StatePreservationRule struct {
	// AliasLabelName is the label that takes it.
	// +kubebuilder:validation:MinLength=1
	AliasLabelName string `json:"aliasLabelName"`
	// JSONPath finds it in the status.
	// +kubebuilder:validation:MinLength=1
	JSONPath string `json:"jsonPath"`
}
