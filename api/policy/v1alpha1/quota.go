package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// FederatedResourceQuota limits what the workloads of its namespace may request, over the whole fleet and on single clusters.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=frq,categories=skein
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Valid,type=string,JSONPath=`.status.conditions[?(@.type=="Valid")].status`
// +kubebuilder:printcolumn:name=Satisfied,type=string,JSONPath=`.status.conditions[?(@.type=="Satisfied")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.status=="False")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="metadata.name may have at most 63 characters"
type FederatedResourceQuota struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec FederatedResourceQuotaSpec `json:"spec"`
	// +optional
	Status FederatedResourceQuotaStatus `json:"status,omitzero"`
}

// FederatedResourceQuotaList is a list of FederatedResourceQuota.
//
// +kubebuilder:object:root=true
type FederatedResourceQuotaList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []FederatedResourceQuota `json:"items"`
}

// FederatedResourceQuotaSpec gives the limits.
type FederatedResourceQuotaSpec struct {
	// Overall is for the fleet. A placement that would exceed it is refused.
	// +kubebuilder:validation:MaxProperties=1000
	// +kubebuilder:validation:XValidation:rule="self.all(k, k.matches('/|^(requests[.])?hugepages-|^((requests|limits)[.])?(cpu|memory|ephemeral-storage)$|^(requests[.]storage|pods|resourcequotas|replicationcontrollers|secrets|configmaps|persistentvolumeclaims|services([.](nodeports|loadbalancers))?)$'))",message="each key must be a resource of a ResourceQuota, such as cpu, limits.memory, pods or count/jobs.batch"
	Overall corev1.ResourceList `json:"overall"`
	// StaticAssignments each become a ResourceQuota on a cluster. Together they must not exceed Overall.
	// +optional
	// +kubebuilder:validation:MaxItems=10000
	// +listType=map
	// +listMapKey=clusterName
	StaticAssignments []StaticAssignment `json:"staticAssignments,omitempty"`
}

// StaticAssignment is one cluster's part.
type StaticAssignment struct {
	// ClusterName names the cluster.
	// +kubebuilder:validation:MinLength=1
	ClusterName string `json:"clusterName"`
	// Hard is that of its ResourceQuota.
	Hard corev1.ResourceList `json:"hard"`
}

// FederatedResourceQuotaStatus says how much is used.
type FederatedResourceQuotaStatus struct {
	// Conditions are Valid, Effective and Satisfied.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Overall repeats the spec in force.
	// +optional
	Overall corev1.ResourceList `json:"overall,omitempty"`
	// OverallUsed sums what the clusters' ResourceQuotas report. Without assignments it is Placed.
	// +optional
	OverallUsed corev1.ResourceList `json:"overallUsed,omitempty"`
	// Placed is what the placed replicas request, which is what Overall limits.
	// +optional
	Placed corev1.ResourceList `json:"placed,omitempty"`
	// AggregatedStatus is sorted by cluster.
	// +optional
	AggregatedStatus []ClusterQuotaStatus `json:"aggregatedStatus,omitempty"`
	// LastValid is the spec in force. It holds through an edit that is not valid.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	LastValid *ValidSpec `json:"lastValid,omitempty"`
}

// ClusterQuotaStatus is the status of one cluster's ResourceQuota.
type ClusterQuotaStatus struct {
	// ClusterName names the cluster.
	ClusterName                string `json:"clusterName"`
	corev1.ResourceQuotaStatus `json:",inline"`
}
