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
// +kubebuilder:printcolumn:name=Healthy,type=string,JSONPath=`.status.conditions[?(@.type=="Healthy")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.status=="False")].message`,priority=1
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
// +kubebuilder:printcolumn:name=Healthy,type=string,JSONPath=`.status.conditions[?(@.type=="Healthy")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.status=="False")].message`,priority=1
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
//
// +kubebuilder:validation:XValidation:rule="self.preemption != 'Always' || self.resourceSelectors.all(s, has(s.name) && size(s.name) > 0)",message="preemption Always needs a name in every selector",fieldPath=".resourceSelectors"
// +kubebuilder:validation:XValidation:rule="!has(self.failover) || !has(self.failover.application) || (has(self.propagateDeps) && self.propagateDeps) || self.resourceSelectors.exists(s, s.apiVersion == 'multicluster.x-k8s.io/v1alpha1' && s.kind == 'ServiceImport')",message="must be true for failover.application",fieldPath=".propagateDeps"
type PropagationSpec struct {
	// ResourceSelectors select the templates.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=1000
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
	// +kubebuilder:default=Never
	// +kubebuilder:validation:Enum=Never;Always;""
	Preemption Preemption `json:"preemption,omitempty"`
	// DependentOverrides names override policies of the same scope. Nothing is written until they exist.
	// +optional
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MinLength=1
	DependentOverrides []string `json:"dependentOverrides,omitempty"`
	// SchedulerName is who places the templates. Under another name than the default they are claimed, and left alone. It cannot be changed.
	// +optional
	// +kubebuilder:default=default-scheduler
	// +kubebuilder:validation:XValidation:rule="self == oldSelf || [self, oldSelf].all(name, name == '' || name == 'default-scheduler')",message="is immutable"
	SchedulerName string `json:"schedulerName,omitempty"`
	// Failover moves a workload away from where it fails.
	// +optional
	Failover *Failover `json:"failover,omitempty"`
	// ConflictResolution is Overwrite to take over an object that a member has already. The default is Abort.
	// +optional
	// +kubebuilder:default=Abort
	// +kubebuilder:validation:Enum=Abort;Overwrite;""
	ConflictResolution ConflictResolution `json:"conflictResolution,omitempty"`
	// ActivationPreference is Lazy for a policy that takes effect on a template only at the template's next edit.
	// +optional
	// +kubebuilder:validation:Enum=Lazy;""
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
//
// +kubebuilder:validation:XValidation:rule="!(has(self.dispatching) && self.dispatching && has(self.dispatchingOnClusters) && (has(self.dispatchingOnClusters.clusterNames) && size(self.dispatchingOnClusters.clusterNames) > 0))",message="cannot go with dispatching: true, which suspends all clusters",fieldPath=".dispatchingOnClusters.clusterNames"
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
	// +kubebuilder:validation:MaxItems=10000
	ClusterNames []string `json:"clusterNames,omitempty"`
}

// SchedulePriority is the place in Karmada's scheduling queue.
type SchedulePriority struct {
	// PriorityClassSource is KubePriorityClass.
	// +kubebuilder:validation:Enum=KubePriorityClass
	PriorityClassSource string `json:"priorityClassSource"`
	// PriorityClassName names the class.
	// +kubebuilder:validation:MinLength=1
	PriorityClassName string `json:"priorityClassName"`
}
