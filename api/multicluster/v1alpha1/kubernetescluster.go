package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// SecretAnnotation holds the namespace/name of the cluster's Secret on a KubernetesCluster that skein made.
// Such a one is deleted when its Secret is. One without the annotation is its author's, and stays.
const SecretAnnotation = "skein.dev/secret"

// ClusterNamespaceAnnotation is on a KubernetesCluster that skein made for a provider's cluster, and holds the hub's --cluster-namespace.
// Such a one is deleted when the provider removes the cluster, unless it has been given labels, other annotations or a spec.
const ClusterNamespaceAnnotation = "skein.dev/cluster-namespace"

// FromKarmadaAnnotation is "true" on a KubernetesCluster whose cluster may have Karmada's copies. skein convert sets it.
// The hub places no new template until it knows that Karmada has no copy there, or can adopt the copy.
const FromKarmadaAnnotation = "skein.dev/from-karmada"

// The states of a KubernetesCluster whose cluster the hub has no source for. The others are those of package multicluster.
const (
	// StateUnregistered means that the cluster is not in the fleet.
	StateUnregistered = "Unregistered"
	// StateMissing means that a provider gave the cluster before the hub's last start, and none has since. It is still in the fleet.
	StateMissing = "Missing"
)

// ReasonNotProvided is why a cluster in StateMissing is not ready.
const ReasonNotProvided = "NotProvided"

// The conditions of a KubernetesCluster.
const (
	// ConditionReady is True while the cluster answers, Unknown while it does not, and False when its source or its credentials are at fault.
	ConditionReady = "Ready"
	// ConditionSurveyed is True if the last attempt to read the version, the served kinds and the capacity got all three.
	// What it did not get keeps its earlier value.
	ConditionSurveyed = "Surveyed"
)

// KubernetesCluster describes the cluster of the same name. It does not register one: a Secret or a provider does.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=kc,categories=skein
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=State,type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Version,type=string,JSONPath=`.status.kubernetesVersion`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Source,type=string,JSONPath=`.status.source`,priority=1
// +kubebuilder:printcolumn:name=Provider,type=string,JSONPath=`.spec.provider`,priority=1
// +kubebuilder:printcolumn:name=Region,type=string,JSONPath=`.spec.region`,priority=1
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type KubernetesCluster struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +optional
	Spec KubernetesClusterSpec `json:"spec,omitzero"`
	// +optional
	Status KubernetesClusterStatus `json:"status,omitzero"`
}

// KubernetesClusterSpec is what people say about a cluster, for programs that choose among clusters.
type KubernetesClusterSpec struct {
	// Provider is who runs the cluster, such as "aws".
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Provider string `json:"provider,omitempty"`

	// Region is where the cluster runs.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Region string `json:"region,omitempty"`

	// Zones are the zones that the cluster spans.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=63
	Zones []string `json:"zones,omitempty"`

	// Taints mark the cluster as unfit for work that does not tolerate them.
	// +optional
	// +listType=map
	// +listMapKey=key
	// +listMapKey=effect
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:XValidation:rule="self.all(t, t.effect in ['NoSchedule', 'PreferNoSchedule', 'NoExecute'])",message="effect must be NoSchedule, PreferNoSchedule or NoExecute"
	Taints []corev1.Taint `json:"taints,omitempty"`
}

// KubernetesClusterStatus is what the hub sees of a cluster.
type KubernetesClusterStatus struct {
	// State is Connecting, Ready, Degraded, Disconnected or Invalid. It is Missing if no provider has given the cluster again since the hub
	// started, and Unregistered if the cluster is not in the fleet.
	// +optional
	State string `json:"state,omitempty"`

	// Conditions are Ready and Surveyed.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Source says what registers the cluster: a Secret, a kubeconfig file or a ClusterProfile.
	// +optional
	Source string `json:"source,omitempty"`

	// ClusterNamespace is the --cluster-namespace of the hub that has the cluster from a provider. Other hubs leave the object alone.
	// +optional
	ClusterNamespace string `json:"clusterNamespace,omitempty"`

	// SecretRef is the Secret that registers the cluster, if one does.
	// +optional
	SecretRef *corev1.SecretReference `json:"secretRef,omitempty"`

	// SecretLabels are the labels of its source, be that a Secret or not. The cluster has them too, unless its own give the key another value.
	// +optional
	SecretLabels map[string]string `json:"secretLabels,omitempty"`

	// Server is the address of the cluster's API server.
	// +optional
	Server string `json:"server,omitempty"`

	// KubernetesVersion is the API server's version.
	// +optional
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`

	// APIEnablements are the kinds that the cluster serves.
	// +optional
	// +listType=atomic
	APIEnablements []APIEnablement `json:"apiEnablements,omitempty"`

	// NodeSummary counts the cluster's nodes.
	// +optional
	NodeSummary *NodeSummary `json:"nodeSummary,omitempty"`

	// ResourceSummary is the cluster's capacity.
	// +optional
	ResourceSummary *ResourceSummary `json:"resourceSummary,omitempty"`
}

// FromProvider reports whether the cluster is in the fleet, and its source is not a Secret.
func (s *KubernetesClusterStatus) FromProvider() bool {
	// This does not go by Source, which a CRD that has not been upgraded drops.
	return s.SecretRef == nil && s.State != "" && s.State != StateUnregistered
}

// APIEnablement lists the resources of one API version.
type APIEnablement struct {
	// GroupVersion is an apiVersion, such as "apps/v1".
	GroupVersion string `json:"groupVersion"`
	// Resources leaves out subresources.
	// +optional
	// +listType=atomic
	Resources []APIResource `json:"resources,omitempty"`
}

// APIResource is one served kind.
type APIResource struct {
	// Name is the plural, such as "deployments".
	Name string `json:"name"`
	// Kind is the kind, such as "Deployment".
	Kind string `json:"kind"`
}

// NodeSummary counts nodes.
type NodeSummary struct {
	// TotalNum counts all nodes.
	// +optional
	TotalNum int32 `json:"totalNum"`
	// ReadyNum counts the nodes whose Ready condition is True.
	// +optional
	ReadyNum int32 `json:"readyNum"`
}

// ResourceSummary adds up a cluster's resources. Each list includes "pods".
type ResourceSummary struct {
	// Allocatable is the sum over all nodes.
	// +optional
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
	// Allocated is what unfinished Pods on nodes request.
	// +optional
	Allocated corev1.ResourceList `json:"allocated,omitempty"`
	// Allocating is what Pods that are waiting for a node request.
	// +optional
	Allocating corev1.ResourceList `json:"allocating,omitempty"`
}

// KubernetesClusterList is a list of KubernetesCluster.
//
// +kubebuilder:object:root=true
type KubernetesClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []KubernetesCluster `json:"items"`
}
