package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// CustomResourceProjection serves the rows of a SQL query as a Kubernetes resource.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=crp;crps
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Resource,type=string,JSONPath=`.spec.resource.plural`
// +kubebuilder:printcolumn:name=Group,type=string,JSONPath=`.spec.resource.group`
// +kubebuilder:printcolumn:name=Driver,type=string,JSONPath=`.spec.dataSource.driver`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type CustomResourceProjection struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ProjectionSpec `json:"spec"`
	// +optional
	Status ProjectionStatus `json:"status,omitempty"`
}

// CustomResourceProjectionList is a list of CustomResourceProjections.
//
// +kubebuilder:object:root=true
type CustomResourceProjectionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []CustomResourceProjection `json:"items"`
}

// ProjectionSpec says where the rows are, what they are served as, and how the one becomes the other.
type ProjectionSpec struct {
	// DataSource is the database.
	DataSource DataSource `json:"dataSource"`
	// Resource is what clients see.
	Resource Resource `json:"resource"`
	// Queries has the SQL for each verb. A verb with none is not served.
	Queries Queries `json:"queries"`
	// Mapping turns a row into an object, and back.
	Mapping Mapping `json:"mapping"`
	// Watch says how changes are found. By default the list query runs every 5s while someone watches.
	// +optional
	Watch *Watch `json:"watch,omitempty"`
	// CacheTTL is how long the result of a get or a list is reused. By default it is not.
	// +optional
	CacheTTL *metav1.Duration `json:"cacheTTL,omitempty"`
	// NamespaceDeletionPolicy says what becomes of the rows of a namespace that is deleted. It is Retain by default.
	// +optional
	NamespaceDeletionPolicy NamespaceDeletionPolicy `json:"namespaceDeletionPolicy,omitempty"`
}

// NamespaceDeletionPolicy is Retain or Delete.
//
// +kubebuilder:validation:Enum=Retain;Delete
type NamespaceDeletionPolicy string

const (
	// NamespaceDeletionRetain lets the namespace go, and leaves its rows in the database.
	NamespaceDeletionRetain NamespaceDeletionPolicy = "Retain"
	// NamespaceDeletionDelete runs the delete query on each row, and the namespace waits for that.
	NamespaceDeletionDelete NamespaceDeletionPolicy = "Delete"
)

// Watch says how changes are found.
type Watch struct {
	// Disabled removes the verb. It must be true if what a list returns depends on the caller.
	// +optional
	Disabled bool `json:"disabled,omitempty"`
	// PollInterval is 5s by default.
	// +optional
	PollInterval *metav1.Duration `json:"pollInterval,omitempty"`
	// BookmarkInterval is 1m by default. With 0s, an idle watch gets no bookmarks.
	// +optional
	BookmarkInterval *metav1.Duration `json:"bookmarkInterval,omitempty"`
	// HistorySize is the number of changes that are kept for watches that resume, 1000 by default.
	// +optional
	HistorySize *int32 `json:"historySize,omitempty"`
	// Query reads the rows whose version is above :since, or all of them when that is NULL.
	// +optional
	Query *Query `json:"query,omitempty"`
	// FullResyncInterval is how often Query reads all rows, 1m by default. 0s turns that off, and needs DeletedQuery.
	// +optional
	FullResyncInterval *metav1.Duration `json:"fullResyncInterval,omitempty"`
	// DeletedQuery reads the rows that were deleted after :since: their name and namespace columns at least.
	// +optional
	DeletedQuery *Query `json:"deletedQuery,omitempty"`
	// Notify has PostgreSQL say when to poll.
	// +optional
	Notify *Notify `json:"notify,omitempty"`
	// FollowerPollInterval is not supported.
	// +optional
	FollowerPollInterval *metav1.Duration `json:"followerPollInterval,omitempty"`
}

// Notify names a channel to LISTEN on.
type Notify struct {
	// Channel is an identifier. Any notification on it starts a poll.
	Channel string `json:"channel"`
}
