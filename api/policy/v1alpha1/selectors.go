package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ResourceSelector selects templates, which are ordinary objects on the hub.
type ResourceSelector struct {
	// APIVersion must be the template's exactly, such as "apps/v1".
	// +kubebuilder:validation:MinLength=1
	APIVersion string `json:"apiVersion"`
	// Kind is the template's, such as "Deployment".
	// +kubebuilder:validation:MinLength=1
	Kind string `json:"kind"`
	// Namespace is, in a namespaced policy, always the policy's own. Otherwise the default is all.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// Name selects one template. LabelSelector is then ignored.
	// +optional
	Name string `json:"name,omitempty"`
	// LabelSelector selects by labels.
	// +optional
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`
}

// ClusterAffinity selects the clusters for which all of its parts hold.
type ClusterAffinity struct {
	// LabelSelector selects by the labels of the KubernetesCluster.
	// +optional
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`
	// FieldSelector selects by provider, region or zone.
	// +optional
	FieldSelector *FieldSelector `json:"fieldSelector,omitempty"`
	// ClusterNames, unless empty, are the only ones that may be selected.
	// +optional
	// +kubebuilder:validation:MaxItems=10000
	ClusterNames []string `json:"clusterNames,omitempty"`
	// ExcludeClusters are never selected.
	// +optional
	// +kubebuilder:validation:MaxItems=10000
	ExcludeClusters []string `json:"exclude,omitempty"`
}

// FieldSelector selects clusters by their spec.
type FieldSelector struct {
	// MatchExpressions must all hold. The keys are provider, region and zone, and the operators In and NotIn.
	// A cluster is In if any of its zones is listed.
	// +optional
	// +kubebuilder:validation:items:XValidation:rule="self.key in ['provider', 'region', 'zone']",message="must be provider, region or zone",fieldPath=".key"
	// +kubebuilder:validation:items:XValidation:rule="self.operator in ['In', 'NotIn']",message="must be In or NotIn",fieldPath=".operator"
	MatchExpressions []corev1.NodeSelectorRequirement `json:"matchExpressions,omitempty"`
}
