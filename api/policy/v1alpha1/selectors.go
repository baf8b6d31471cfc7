package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ResourceSelector selects templates, which are ordinary objects on the hub.
type ResourceSelector struct {
	// APIVersion must be the template's exactly, such as "apps/v1".
	APIVersion string `json:"apiVersion"`
	// Kind is the template's, such as "Deployment".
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
	ClusterNames []string `json:"clusterNames,omitempty"`
	// ExcludeClusters are never selected.
	// +optional
	ExcludeClusters []string `json:"exclude,omitempty"`
}

// FieldSelector selects clusters by their spec.
type FieldSelector struct {
	// MatchExpressions must all hold. The keys are provider, region and zone, and the operators In and NotIn.
	// A cluster is In if any of its zones is listed.
	// +optional
	MatchExpressions []corev1.NodeSelectorRequirement `json:"matchExpressions,omitempty"`
}
