package v1alpha1

// Mapping turns a row into an object, and back. Its values name the columns of a query's result.
type Mapping struct {
	// Name holds a DNS subdomain. Give either it or NameColumns.
	// +optional
	Name string `json:"name,omitempty"`
	// NameColumns are joined into the name.
	// +optional
	NameColumns []string `json:"nameColumns,omitempty"`
	// NameSeparator stands between them, and in none of them. It is "-" by default.
	// +optional
	NameSeparator string `json:"nameSeparator,omitempty"`
	// Namespace is required for a namespaced resource.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// UID is derived from the kind, the name and the creation time if it is not mapped.
	// +optional
	UID string `json:"uid,omitempty"`
	// ResourceVersion must change with every write to the row.
	// +optional
	ResourceVersion string `json:"resourceVersion,omitempty"`
	// +optional
	CreationTimestamp string `json:"creationTimestamp,omitempty"`
	// +optional
	DeletionTimestamp string `json:"deletionTimestamp,omitempty"`
	// +optional
	Generation string `json:"generation,omitempty"`
	// Labels has a column for each key.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations has a column for each key.
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
	// LabelsFrom holds the other labels, as a JSON object.
	// +optional
	LabelsFrom string `json:"labelsFrom,omitempty"`
	// AnnotationsFrom holds the other annotations, as a JSON object.
	// +optional
	AnnotationsFrom string `json:"annotationsFrom,omitempty"`
	// Finalizers holds a JSON array. It needs DeletionTimestamp, and the queries update and markDeleted.
	// +optional
	Finalizers string `json:"finalizers,omitempty"`
	// OwnerReferences holds a JSON array.
	// +optional
	OwnerReferences string `json:"ownerReferences,omitempty"`
	// Fields are the rest of the object.
	// +optional
	Fields []Field `json:"fields,omitempty"`
	// OnUnmappableRow is Skip, the default, or Fail.
	// +optional
	OnUnmappableRow UnmappableRowPolicy `json:"onUnmappableRow,omitempty"`
	// ManagedFields is not supported.
	// +optional
	ManagedFields string `json:"managedFields,omitempty"`
}

// UnmappableRowPolicy says what a list or a poll does with a row that gives no valid object.
type UnmappableRowPolicy string

// The policies for an unmappable row.
const (
	// SkipRow leaves the row out, with a warning.
	SkipRow UnmappableRowPolicy = "Skip"
	// FailRead fails the whole read.
	FailRead UnmappableRowPolicy = "Fail"
)

// Field puts a column into the object.
type Field struct {
	Column string `json:"column"`
	// Path is such as spec.customer, with no leading dot.
	Path string `json:"path"`
	// Type is string, the default, or integer, number, boolean, timestamp or json.
	// +optional
	Type FieldType `json:"type,omitempty"`
	// OmitEmpty leaves the field out for NULL, which otherwise gives null.
	// +optional
	OmitEmpty bool `json:"omitEmpty,omitempty"`
}

// FieldType is the JSON type that a column is read as.
type FieldType string

// The types of a field.
const (
	TypeString    FieldType = "string"
	TypeInteger   FieldType = "integer"
	TypeNumber    FieldType = "number"
	TypeBoolean   FieldType = "boolean"
	TypeTimestamp FieldType = "timestamp"
	TypeJSON      FieldType = "json"
)
