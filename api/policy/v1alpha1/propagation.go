package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PropagationPolicy sends templates of its own namespace to clusters.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=pp,categories=skein
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Valid,type=string,JSONPath=`.status.conditions[?(@.type=="Valid")].status`
// +kubebuilder:printcolumn:name=Matched,type=integer,JSONPath=`.status.matched`
// +kubebuilder:printcolumn:name=Applied,type=integer,JSONPath=`.status.applied`
// +kubebuilder:printcolumn:name=Satisfied,type=string,JSONPath=`.status.conditions[?(@.type=="Satisfied")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type PropagationPolicy struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec PropagationSpec `json:"spec"`
	// +optional
	Status PolicyStatus `json:"status,omitzero"`
}

// PropagationPolicyList is a list of PropagationPolicy.
//
// +kubebuilder:object:root=true
type PropagationPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []PropagationPolicy `json:"items"`
}

// ClusterPropagationPolicy sends templates of any namespace, or of none, to clusters. Any PropagationPolicy comes before it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=cpp,categories=skein
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Valid,type=string,JSONPath=`.status.conditions[?(@.type=="Valid")].status`
// +kubebuilder:printcolumn:name=Matched,type=integer,JSONPath=`.status.matched`
// +kubebuilder:printcolumn:name=Applied,type=integer,JSONPath=`.status.applied`
// +kubebuilder:printcolumn:name=Satisfied,type=string,JSONPath=`.status.conditions[?(@.type=="Satisfied")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type ClusterPropagationPolicy struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec PropagationSpec `json:"spec"`
	// +optional
	Status PolicyStatus `json:"status,omitzero"`
}

// ClusterPropagationPolicyList is a list of ClusterPropagationPolicy.
//
// +kubebuilder:object:root=true
type ClusterPropagationPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []ClusterPropagationPolicy `json:"items"`
}

// DefaultScheduler is the SchedulerName of the policies that skein carries out.
const DefaultScheduler = "default-scheduler"

// PropagationSpec says which templates go where.
type PropagationSpec struct {
	// ResourceSelectors select the templates.
	ResourceSelectors []ResourceSelector `json:"resourceSelectors"`
	// Association is deprecated, and has no effect. Use PropagateDeps.
	// +optional
	Association bool `json:"association,omitempty"`
	// PropagateDeps also sends the ConfigMaps, Secrets, ServiceAccount and claims that a template refers to.
	// +optional
	PropagateDeps bool `json:"propagateDeps,omitempty"`
	// Placement chooses the clusters. The default is all.
	// +optional
	Placement Placement `json:"placement,omitzero"`
	// Priority decides among the policies that select an unclaimed template. The highest wins.
	// +optional
	Priority int32 `json:"priority,omitempty"`
	// Preemption is Always for a policy that takes templates from those of lower priority. The default is Never.
	// +optional
	Preemption Preemption `json:"preemption,omitempty"`
	// DependentOverrides names override policies of the same scope. Nothing is written until they exist.
	// +optional
	DependentOverrides []string `json:"dependentOverrides,omitempty"`
	// SchedulerName is who places the templates. Under another name than the default they are claimed, and left alone.
	// +optional
	SchedulerName string `json:"schedulerName,omitempty"`
	// Failover moves a workload away from where it fails.
	// +optional
	Failover *Failover `json:"failover,omitempty"`
	// ConflictResolution is Overwrite to take over an object that a member has already. The default is Abort.
	// +optional
	ConflictResolution ConflictResolution `json:"conflictResolution,omitempty"`
	// ActivationPreference is Lazy for a policy that takes effect on a template only at the template's next edit.
	// +optional
	ActivationPreference ActivationPreference `json:"activationPreference,omitempty"`
	// Suspension stops creates, updates and repairs.
	// +optional
	Suspension *Suspension `json:"suspension,omitempty"`
	// PreserveResourcesOnDeletion leaves a copy in place, without its marks, when it would be deleted.
	// +optional
	PreserveResourcesOnDeletion bool `json:"preserveResourcesOnDeletion,omitempty"`
	// SchedulePriority is accepted, and reported as having no effect.
	// +optional
	SchedulePriority *SchedulePriority `json:"schedulePriority,omitempty"`
}

// Preemption says whether a policy takes templates that are claimed.
type Preemption string

// The values of Preemption.
const (
	PreemptNever  Preemption = "Never"
	PreemptAlways Preemption = "Always"
)

// ConflictResolution says what happens to an object that skein did not make.
type ConflictResolution string

// The values of ConflictResolution.
const (
	ConflictAbort     ConflictResolution = "Abort"
	ConflictOverwrite ConflictResolution = "Overwrite"
)

// ActivationPreference says when a policy takes effect.
type ActivationPreference string

// The values of ActivationPreference.
const (
	LazyActivation ActivationPreference = "Lazy"
)

// Suspension has one of its two fields.
type Suspension struct {
	// Dispatching suspends all clusters.
	// +optional
	Dispatching bool `json:"dispatching,omitempty"`
	// DispatchingOnClusters suspends some.
	// +optional
	DispatchingOnClusters *SuspendedClusters `json:"dispatchingOnClusters,omitempty"`
}

// SuspendedClusters names clusters.
type SuspendedClusters struct {
	// ClusterNames are the names.
	// +optional
	ClusterNames []string `json:"clusterNames,omitempty"`
}

// SchedulePriority is the place in Karmada's scheduling queue.
type SchedulePriority struct {
	// PriorityClassSource is KubePriorityClass.
	PriorityClassSource string `json:"priorityClassSource"`
	// PriorityClassName names the class.
	PriorityClassName string `json:"priorityClassName"`
}
