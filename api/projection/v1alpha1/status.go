package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The conditions that say whether a projection works.
const (
	// ConditionReady is True while the current spec is served, also while its database is down.
	ConditionReady = "Ready"
	// ConditionRegistered is True while the cluster routes the group version to the server.
	ConditionRegistered = "Registered"
	// ConditionDataSourceConnected is True while the database answers.
	ConditionDataSourceConnected = "DataSourceConnected"
	// ConditionSchemaResolved is True if the schema was found and is valid.
	ConditionSchemaResolved = "SchemaResolved"
)

// The conditions that warn of a projection that is served. Each is present only while it is False.
const (
	// ConditionWritesGuarded is False if an update's SQL does not check the version.
	ConditionWritesGuarded = "WritesGuarded"
	// ConditionWatchComplete is False if watches miss rows or deletions.
	ConditionWatchComplete = "WatchComplete"
	// ConditionReplicaSafe is False if the server's replicas can disagree.
	ConditionReplicaSafe = "ReplicaSafe"
)

// ProjectionStatus says whether and where a projection is served.
type ProjectionStatus struct {
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// ServedPaths are such as /apis/store.example.com/v1/orders.
	// +optional
	// +listType=atomic
	ServedPaths []string `json:"servedPaths,omitempty"`
	// LastValid is the last spec that was served, with a borrowed schema written out. It serves while an edit is broken or held, also after a restart.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	LastValid *ProjectionSpec `json:"lastValid,omitempty"`
}
