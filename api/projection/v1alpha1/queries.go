package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Queries has the SQL for each verb.
type Queries struct {
	// List reads the rows of :namespace, or all rows when that is NULL. It pages if it names :after or :offset.
	List Query `json:"list"`
	// Get reads one row. Without it, List is searched for the name.
	// +optional
	Get *Query `json:"get,omitempty"`
	// Count returns the number of rows that List has in all. It gives a page its remainingItemCount.
	// +optional
	Count *Query `json:"count,omitempty"`
	// +optional
	Create *Query `json:"create,omitempty"`
	// Update also serves patches.
	// +optional
	Update *Query `json:"update,omitempty"`
	// UpdateStatus is Update by default.
	// +optional
	UpdateStatus *Query `json:"updateStatus,omitempty"`
	// Delete also serves deletecollection.
	// +optional
	Delete *Query `json:"delete,omitempty"`
	// MarkDeleted sets the deletion timestamp of a row that has finalizers.
	// +optional
	MarkDeleted *Query `json:"markDeleted,omitempty"`
	// DeleteCollection is not supported.
	// +optional
	DeleteCollection *Query `json:"deleteCollection,omitempty"`
}

// Query is SQL with parameters such as :name. Their values are bound, and never written into the text.
type Query struct {
	// SQL is one statement.
	// +optional
	SQL string `json:"sql,omitempty"`
	// Statements take the place of SQL in a write, and run in one transaction.
	// +optional
	Statements []string `json:"statements,omitempty"`
	// Parameters are added to the built-in ones.
	// +optional
	Parameters []Parameter `json:"parameters,omitempty"`
	// Timeout is 10s by default.
	// +optional
	Timeout *metav1.Duration `json:"timeout,omitempty"`
	// MaxRows is 5000 by default. A larger result is read in pages if the SQL can page, and otherwise fails.
	// +optional
	MaxRows *int32 `json:"maxRows,omitempty"`
	// MaxBytes is 64Mi by default. It bounds a result as MaxRows does.
	// +optional
	MaxBytes *resource.Quantity `json:"maxBytes,omitempty"`
	// KeysetColumn is the column that List orders by and compares with :after. It is the name column by default.
	// +optional
	KeysetColumn string `json:"keysetColumn,omitempty"`
	// ResultFormat is not supported, but for its default, Rows.
	// +optional
	ResultFormat string `json:"resultFormat,omitempty"`
}

// ParameterSource says where a declared parameter gets its value.
type ParameterSource string

// The sources of a parameter.
const (
	FromValue             ParameterSource = "Value"
	FromRequestNamespace  ParameterSource = "RequestNamespace"
	FromRequestName       ParameterSource = "RequestName"
	FromRequestUser       ParameterSource = "RequestUser"
	FromRequestUserUID    ParameterSource = "RequestUserUID"
	FromRequestUserGroups ParameterSource = "RequestUserGroups"
	FromRequestUserExtra  ParameterSource = "RequestUserExtra"
	FromLabelSelector     ParameterSource = "LabelSelector"
	FromField             ParameterSource = "Field"
)

// Parameter declares a parameter of one query.
type Parameter struct {
	Name string `json:"name"`
	// From is Value, Field, LabelSelector, RequestNamespace, RequestName, RequestUser, RequestUserUID, RequestUserGroups or RequestUserExtra.
	From ParameterSource `json:"from"`
	// Value is the constant, for From: Value.
	// +optional
	Value string `json:"value,omitempty"`
	// Path is in the object that is written, for From: Field.
	// +optional
	Path string `json:"path,omitempty"`
	// Type is that of Value or of the field.
	// +optional
	Type FieldType `json:"type,omitempty"`
}
