package v1alpha1

import apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

// Resource is what clients see. Its fields mean what they do in a CustomResourceDefinition.
type Resource struct {
	Group   string `json:"group"`
	Version string `json:"version"`
	Kind    string `json:"kind"`
	// ListKind is Kind and "List" by default.
	// +optional
	ListKind string `json:"listKind,omitempty"`
	Plural   string `json:"plural"`
	// Singular is Kind in lower case by default.
	// +optional
	Singular string `json:"singular,omitempty"`
	// +optional
	ShortNames []string `json:"shortNames,omitempty"`
	// +optional
	Categories []string `json:"categories,omitempty"`
	// Scope is Namespaced or Cluster.
	Scope apiextensionsv1.ResourceScope `json:"scope"`

	// Schema is a structural OpenAPI schema, which may have CEL rules. Give either it or SchemaFrom.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Schema *apiextensionsv1.JSONSchemaProps `json:"schema,omitempty"`
	// SchemaFrom borrows the schema of a CustomResourceDefinition, and follows its edits.
	// +optional
	SchemaFrom *SchemaReference `json:"schemaFrom,omitempty"`
	// AdditionalPrinterColumns take the place of Age.
	// +optional
	AdditionalPrinterColumns []apiextensionsv1.CustomResourceColumnDefinition `json:"additionalPrinterColumns,omitempty"`
	// SelectableFields can be used in field selectors.
	// +optional
	SelectableFields []SelectableField `json:"selectableFields,omitempty"`
	// Subresources are status and scale.
	// +optional
	Subresources *apiextensionsv1.CustomResourceSubresources `json:"subresources,omitempty"`

	// Versions are not supported.
	// +optional
	Versions []Version `json:"versions,omitempty"`
	// Conversion is not supported, but for its default, RoundTrip.
	// +optional
	Conversion string `json:"conversion,omitempty"`
}

// SchemaReference names one version of a CustomResourceDefinition.
type SchemaReference struct {
	Name string `json:"name"`
	// Version is the storage version by default.
	// +optional
	Version string `json:"version,omitempty"`
}

// SelectableField is a field that selectors may name.
type SelectableField struct {
	// JSONPath is a plain path, such as .spec.customer.
	JSONPath string `json:"jsonPath"`
	// Column hands the selector's value to the list query, as :<column> and :<column>_not.
	// +optional
	Column string `json:"column,omitempty"`
}

// Version is not supported.
type Version struct {
	Name string `json:"name"`
	// +optional
	Served *bool `json:"served,omitempty"`
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Schema *apiextensionsv1.JSONSchemaProps `json:"schema,omitempty"`
	// +optional
	SchemaFrom *SchemaReference `json:"schemaFrom,omitempty"`
	// +optional
	Mapping *Mapping `json:"mapping,omitempty"`
	// +optional
	AdditionalPrinterColumns []apiextensionsv1.CustomResourceColumnDefinition `json:"additionalPrinterColumns,omitempty"`
}
