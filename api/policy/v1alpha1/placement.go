package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
)

// Placement chooses clusters and divides replicas among them.
type Placement struct {
	// ClusterAffinity selects the candidates. It cannot go with ClusterAffinities.
	// +optional
	ClusterAffinity *ClusterAffinity `json:"clusterAffinity,omitempty"`
	// ClusterAffinities are tried in order, and the first that works is used alone.
	// +optional
	ClusterAffinities []ClusterAffinityTerm `json:"clusterAffinities,omitempty"`
	// ClusterTolerations let a template go to, and stay on, tainted clusters.
	// +optional
	ClusterTolerations []corev1.Toleration `json:"clusterTolerations,omitempty"`
	// SpreadConstraints bound how many clusters, regions and so on are chosen.
	// +optional
	SpreadConstraints []SpreadConstraint `json:"spreadConstraints,omitempty"`
	// ReplicaScheduling divides the replicas. Without it, each cluster gets all.
	// +optional
	ReplicaScheduling *ReplicaScheduling `json:"replicaScheduling,omitempty"`
	// WorkloadAffinity is accepted, and reported as having no effect.
	// +optional
	WorkloadAffinity *WorkloadAffinity `json:"workloadAffinity,omitempty"`
}

// ClusterAffinityTerm is one choice of candidates.
type ClusterAffinityTerm struct {
	// AffinityName is unique in the list.
	AffinityName    string `json:"affinityName"`
	ClusterAffinity `json:",inline"`
	// OverflowAffinities is accepted, and reported as having no effect.
	// +optional
	OverflowAffinities []OverflowAffinity `json:"overflowAffinities,omitempty"`
}

// OverflowAffinity is where Karmada sends what a term has no room for.
type OverflowAffinity struct {
	// AffinityName names it.
	AffinityName    string `json:"affinityName"`
	ClusterAffinity `json:",inline"`
}

// SpreadConstraint bounds the number of groups that the chosen clusters form.
type SpreadConstraint struct {
	// SpreadByField groups by a field. The default, without SpreadByLabel, is cluster.
	// +optional
	SpreadByField SpreadField `json:"spreadByField,omitempty"`
	// SpreadByLabel groups by the value of a label.
	// +optional
	SpreadByLabel string `json:"spreadByLabel,omitempty"`
	// MaxGroups is the most. 0 is no limit.
	// +optional
	MaxGroups int32 `json:"maxGroups,omitempty"`
	// MinGroups is the fewest. 0 counts as 1.
	// +optional
	MinGroups int32 `json:"minGroups,omitempty"`
}

// SpreadField is a field by which clusters are grouped.
type SpreadField string

// The values of SpreadField.
const (
	SpreadByCluster  SpreadField = "cluster"
	SpreadByRegion   SpreadField = "region"
	SpreadByZone     SpreadField = "zone"
	SpreadByProvider SpreadField = "provider"
)

// ReplicaScheduling says how many replicas each chosen cluster gets.
type ReplicaScheduling struct {
	// ReplicaSchedulingType is Divided, the default, or Duplicated.
	// +optional
	ReplicaSchedulingType ReplicaSchedulingType `json:"replicaSchedulingType,omitempty"`
	// ReplicaDivisionPreference is Weighted, the default, or Aggregated for as few clusters as have room.
	// +optional
	ReplicaDivisionPreference ReplicaDivisionPreference `json:"replicaDivisionPreference,omitempty"`
	// WeightPreference gives the weights. Without it they are equal.
	// +optional
	WeightPreference *WeightPreference `json:"weightPreference,omitempty"`
}

// ReplicaSchedulingType says whether replicas are divided.
type ReplicaSchedulingType string

// The values of ReplicaSchedulingType.
const (
	Duplicated ReplicaSchedulingType = "Duplicated"
	Divided    ReplicaSchedulingType = "Divided"
)

// ReplicaDivisionPreference says how replicas are divided.
type ReplicaDivisionPreference string

// The values of ReplicaDivisionPreference.
const (
	Weighted   ReplicaDivisionPreference = "Weighted"
	Aggregated ReplicaDivisionPreference = "Aggregated"
)

// WeightPreference weighs clusters.
type WeightPreference struct {
	// StaticWeightList gives a cluster the largest weight of the entries that select it.
	// +optional
	StaticWeightList []StaticWeight `json:"staticWeightList,omitempty"`
	// DynamicWeight is AvailableReplicas to weigh by free capacity. It beats the list.
	// +optional
	DynamicWeight DynamicWeight `json:"dynamicWeight,omitempty"`
}

// DynamicWeight is a measure of a cluster.
type DynamicWeight string

// The values of DynamicWeight.
const (
	AvailableReplicas DynamicWeight = "AvailableReplicas"
)

// StaticWeight weighs some clusters.
type StaticWeight struct {
	// TargetCluster selects them.
	TargetCluster ClusterAffinity `json:"targetCluster"`
	// Weight is that of each.
	Weight int64 `json:"weight"`
}

// WorkloadAffinity is Karmada's way to keep templates together or apart.
type WorkloadAffinity struct {
	// Affinity keeps them together.
	// +optional
	Affinity *WorkloadGroup `json:"affinity,omitempty"`
	// AntiAffinity keeps them apart.
	// +optional
	AntiAffinity *WorkloadGroup `json:"antiAffinity,omitempty"`
}

// WorkloadGroup groups templates.
type WorkloadGroup struct {
	// GroupByLabelKey is the label whose value they share.
	GroupByLabelKey string `json:"groupByLabelKey"`
}
