package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
)

// Placement chooses clusters and divides replicas among them.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.clusterAffinity) && (has(self.clusterAffinities) && size(self.clusterAffinities) > 0))",message="cannot go with clusterAffinity",fieldPath=".clusterAffinities"
type Placement struct {
	// ClusterAffinity selects the candidates. It cannot go with ClusterAffinities.
	// +optional
	ClusterAffinity *ClusterAffinity `json:"clusterAffinity,omitempty"`
	// ClusterAffinities are tried in order, and the first that works is used alone.
	// +optional
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:XValidation:rule="self.all(a, self.exists_one(b, a.affinityName == b.affinityName))",message="each affinityName must be unique"
	ClusterAffinities []ClusterAffinityTerm `json:"clusterAffinities,omitempty"`
	// ClusterTolerations let a template go to, and stay on, tainted clusters.
	// +optional
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:XValidation:rule="!has(self.operator) || self.operator in ['Equal', 'Exists', '']",message="must be Equal or Exists",fieldPath=".operator"
	// +kubebuilder:validation:items:XValidation:rule="!has(self.effect) || self.effect in ['NoSchedule', 'PreferNoSchedule', 'NoExecute', '']",message="must be NoSchedule, PreferNoSchedule or NoExecute",fieldPath=".effect"
	ClusterTolerations []corev1.Toleration `json:"clusterTolerations,omitempty"`
	// SpreadConstraints bound how many clusters, regions and so on are chosen.
	// +optional
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:XValidation:rule="self.filter(c, !(has(c.spreadByLabel) && size(c.spreadByLabel) > 0) && (!has(c.spreadByField) || c.spreadByField in ['cluster', ''])).size() == (self.all(c, (has(c.spreadByLabel) && size(c.spreadByLabel) > 0)) ? 0 : 1)",message="constraints by field need exactly one with spreadByField: cluster"
	// +kubebuilder:validation:XValidation:rule="['region', 'zone', 'provider'].all(f, self.filter(c, has(c.spreadByField) && c.spreadByField == f).size() <= 1)",message="each field may be given once"
	// +kubebuilder:validation:XValidation:rule="self.all(a, !(has(a.spreadByLabel) && size(a.spreadByLabel) > 0) || self.exists_one(b, has(b.spreadByLabel) && a.spreadByLabel == b.spreadByLabel))",message="each label may be given once"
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
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=32
	AffinityName    string `json:"affinityName"`
	ClusterAffinity `json:",inline"`
	// OverflowAffinities is accepted, and reported as having no effect.
	// +optional
	// +kubebuilder:validation:MaxItems=100
	OverflowAffinities []OverflowAffinity `json:"overflowAffinities,omitempty"`
}

// OverflowAffinity is where Karmada sends what a term has no room for.
type OverflowAffinity struct {
	// AffinityName names it.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=32
	AffinityName    string `json:"affinityName"`
	ClusterAffinity `json:",inline"`
}

// SpreadConstraint bounds the number of groups that the chosen clusters form.
//
// +kubebuilder:validation:XValidation:rule="!((has(self.spreadByField) && size(self.spreadByField) > 0) && (has(self.spreadByLabel) && size(self.spreadByLabel) > 0))",message="cannot go with spreadByField",fieldPath=".spreadByLabel"
// +kubebuilder:validation:XValidation:rule="!has(self.maxGroups) || self.maxGroups == 0 || self.maxGroups >= self.minGroups",message="must be at least minGroups, or 0 for no limit",fieldPath=".maxGroups"
type SpreadConstraint struct {
	// SpreadByField groups by a field. The default, without SpreadByLabel, is cluster.
	// +optional
	// +kubebuilder:validation:Enum=cluster;region;zone;provider;""
	SpreadByField SpreadField `json:"spreadByField,omitempty"`
	// SpreadByLabel groups by the value of a label.
	// +optional
	// +kubebuilder:validation:MaxLength=317
	SpreadByLabel string `json:"spreadByLabel,omitempty"`
	// MaxGroups is the most. 0 is no limit.
	// +optional
	// +kubebuilder:validation:Minimum=0
	MaxGroups int32 `json:"maxGroups,omitempty"`
	// MinGroups is the fewest. 0 counts as 1.
	// +optional
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=0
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
	// +kubebuilder:default=Divided
	// +kubebuilder:validation:Enum=Divided;Duplicated;""
	ReplicaSchedulingType ReplicaSchedulingType `json:"replicaSchedulingType,omitempty"`
	// ReplicaDivisionPreference is Weighted, the default, or Aggregated for as few clusters as have room.
	// +optional
	// +kubebuilder:validation:Enum=Weighted;Aggregated;""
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
	// +kubebuilder:validation:MaxItems=10000
	StaticWeightList []StaticWeight `json:"staticWeightList,omitempty"`
	// DynamicWeight is AvailableReplicas to weigh by free capacity. It beats the list.
	// +optional
	// +kubebuilder:validation:Enum=AvailableReplicas;""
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
	// TargetCluster selects them. The default is all.
	// +optional
	TargetCluster ClusterAffinity `json:"targetCluster"`
	// Weight is that of each.
	// +kubebuilder:validation:Minimum=1
	Weight int64 `json:"weight"`
}

// WorkloadAffinity is Karmada's way to keep templates together or apart.
//
// +kubebuilder:validation:XValidation:rule="!has(self.affinity) || !has(self.antiAffinity) || self.affinity.groupByLabelKey != self.antiAffinity.groupByLabelKey",message="must differ from that of affinity",fieldPath=".antiAffinity.groupByLabelKey"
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
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	GroupByLabelKey string `json:"groupByLabelKey"`
}
