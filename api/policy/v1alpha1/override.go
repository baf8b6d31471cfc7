package v1alpha1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// OverridePolicy changes the copies of templates in its own namespace, after all ClusterOverridePolicies.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=op,categories=skein
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Valid,type=string,JSONPath=`.status.conditions[?(@.type=="Valid")].status`
// +kubebuilder:printcolumn:name=Matched,type=integer,JSONPath=`.status.matched`
// +kubebuilder:printcolumn:name=Applied,type=integer,JSONPath=`.status.applied`
// +kubebuilder:printcolumn:name=Satisfied,type=string,JSONPath=`.status.conditions[?(@.type=="Satisfied")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.status=="False")].message`,priority=1
type OverridePolicy struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec OverrideSpec `json:"spec"`
	// +optional
	Status PolicyStatus `json:"status,omitzero"`
}

// OverridePolicyList is a list of OverridePolicy.
//
// +kubebuilder:object:root=true
type OverridePolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []OverridePolicy `json:"items"`
}

// ClusterOverridePolicy changes the copies of any template.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=cop,categories=skein
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Valid,type=string,JSONPath=`.status.conditions[?(@.type=="Valid")].status`
// +kubebuilder:printcolumn:name=Matched,type=integer,JSONPath=`.status.matched`
// +kubebuilder:printcolumn:name=Applied,type=integer,JSONPath=`.status.applied`
// +kubebuilder:printcolumn:name=Satisfied,type=string,JSONPath=`.status.conditions[?(@.type=="Satisfied")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.status=="False")].message`,priority=1
type ClusterOverridePolicy struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec OverrideSpec `json:"spec"`
	// +optional
	Status PolicyStatus `json:"status,omitzero"`
}

// ClusterOverridePolicyList is a list of ClusterOverridePolicy.
//
// +kubebuilder:object:root=true
type ClusterOverridePolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []ClusterOverridePolicy `json:"items"`
}

// OverrideSpec says which copies change, and how. Policies run from the loosest selector to the most specific, and then by name.
//
// +kubebuilder:validation:XValidation:rule="!((has(self.overrideRules) && size(self.overrideRules) > 0) && has(self.targetCluster))",message="cannot go with overrideRules: move it into a rule",fieldPath=".targetCluster"
// +kubebuilder:validation:XValidation:rule="!((has(self.overrideRules) && size(self.overrideRules) > 0) && has(self.overriders) && ((has(self.overriders.imageOverrider) && size(self.overriders.imageOverrider) > 0) || (has(self.overriders.commandOverrider) && size(self.overriders.commandOverrider) > 0) || (has(self.overriders.argsOverrider) && size(self.overriders.argsOverrider) > 0) || (has(self.overriders.labelsOverrider) && size(self.overriders.labelsOverrider) > 0) || (has(self.overriders.annotationsOverrider) && size(self.overriders.annotationsOverrider) > 0) || (has(self.overriders.fieldOverrider) && size(self.overriders.fieldOverrider) > 0) || (has(self.overriders.plaintext) && size(self.overriders.plaintext) > 0)))",message="cannot go with overrideRules: move it into a rule",fieldPath=".overriders"
type OverrideSpec struct {
	// ResourceSelectors select the templates. The default is all.
	// +optional
	// +kubebuilder:validation:MaxItems=1000
	ResourceSelectors []ResourceSelector `json:"resourceSelectors,omitempty"`
	// OverrideRules run in order, each on the clusters that it selects.
	// +optional
	// +kubebuilder:validation:MaxItems=1000
	OverrideRules []OverrideRule `json:"overrideRules,omitempty"`
	// TargetCluster and Overriders are an older way to write one rule. They cannot go with OverrideRules.
	// +optional
	TargetCluster *ClusterAffinity `json:"targetCluster,omitempty"`
	// Overriders goes with TargetCluster.
	// +optional
	Overriders Overriders `json:"overriders,omitzero"`
}

// OverrideRule changes the copies on some clusters.
type OverrideRule struct {
	// TargetCluster selects them. The default is all.
	// +optional
	TargetCluster *ClusterAffinity `json:"targetCluster,omitempty"`
	// Overriders are the changes.
	// +optional
	Overriders Overriders `json:"overriders"`
}

// Overriders run in the order of these fields.
type Overriders struct {
	// ImageOverrider changes parts of image names.
	// +optional
	// +kubebuilder:validation:MaxItems=1000
	ImageOverrider []ImageOverrider `json:"imageOverrider,omitempty"`
	// CommandOverrider changes containers' commands.
	// +optional
	// +kubebuilder:validation:MaxItems=1000
	CommandOverrider []CommandArgsOverrider `json:"commandOverrider,omitempty"`
	// ArgsOverrider changes containers' arguments.
	// +optional
	// +kubebuilder:validation:MaxItems=1000
	ArgsOverrider []CommandArgsOverrider `json:"argsOverrider,omitempty"`
	// LabelsOverrider changes the object's own labels.
	// +optional
	// +kubebuilder:validation:MaxItems=1000
	LabelsOverrider []LabelAnnotationOverrider `json:"labelsOverrider,omitempty"`
	// AnnotationsOverrider changes the object's own annotations.
	// +optional
	// +kubebuilder:validation:MaxItems=1000
	AnnotationsOverrider []LabelAnnotationOverrider `json:"annotationsOverrider,omitempty"`
	// FieldOverrider patches JSON or YAML that is held in a string.
	// +optional
	// +kubebuilder:validation:MaxItems=100
	FieldOverrider []FieldOverrider `json:"fieldOverrider,omitempty"`
	// Plaintext is a JSON patch.
	// +optional
	Plaintext []PlaintextOverrider `json:"plaintext,omitempty"`
}

// Operator says what an overrider does with its value.
//
// +kubebuilder:validation:Enum=add;remove;replace
type Operator string

// The values of Operator.
const (
	OperatorAdd     Operator = "add"
	OperatorRemove  Operator = "remove"
	OperatorReplace Operator = "replace"
)

// ImageOverrider changes one part of images.
type ImageOverrider struct {
	// Predicate points at one image. The default is those of a workload's containers, but not of its init containers.
	// +optional
	Predicate *ImagePredicate `json:"predicate,omitempty"`
	// Component is the part.
	Component ImageComponent `json:"component"`
	// Operator is add to append to the part, remove or replace.
	Operator Operator `json:"operator"`
	// Value is for add and replace.
	// +optional
	Value string `json:"value,omitempty"`
}

// ImagePredicate points at an image.
type ImagePredicate struct {
	// Path is a JSON pointer.
	// +kubebuilder:validation:Pattern=`^/([^~]|~[01])*$`
	Path string `json:"path"`
}

// ImageComponent is a part of [registry/]repository[:tag][@digest]. Tag stands for the digest too.
//
// +kubebuilder:validation:Enum=Registry;Repository;Tag
type ImageComponent string

// The values of ImageComponent.
const (
	Registry   ImageComponent = "Registry"
	Repository ImageComponent = "Repository"
	Tag        ImageComponent = "Tag"
)

// CommandArgsOverrider changes a container's command or arguments.
type CommandArgsOverrider struct {
	// ContainerName names the container.
	// +kubebuilder:validation:MinLength=1
	ContainerName string `json:"containerName"`
	// Operator is add to append the values, or remove.
	// +kubebuilder:validation:Pattern=`^(add|remove)$`
	Operator Operator `json:"operator"`
	// Value holds whole items.
	// +optional
	Value []string `json:"value,omitempty"`
}

// LabelAnnotationOverrider changes labels or annotations.
type LabelAnnotationOverrider struct {
	// Operator is add to set the keys, or replace or remove for those that exist.
	Operator Operator `json:"operator"`
	// Value holds the keys and their values.
	// +optional
	Value map[string]string `json:"value,omitempty"`
}

// FieldOverrider patches a document in a string. It has one of JSON and YAML.
//
// +kubebuilder:validation:XValidation:rule="(has(self.json) && size(self.json) > 0) != (has(self.yaml) && size(self.yaml) > 0)",message="give exactly one of json and yaml"
type FieldOverrider struct {
	// FieldPath is a JSON pointer to the string.
	// +kubebuilder:validation:Pattern=`^/([^~]|~[01])*$`
	FieldPath string `json:"fieldPath"`
	// JSON patches it as JSON.
	// +optional
	// +kubebuilder:validation:MaxItems=1000
	JSON []FieldPatch `json:"json,omitempty"`
	// YAML patches it as YAML, which loses its comments and the order of its keys.
	// +optional
	// +kubebuilder:validation:MaxItems=1000
	YAML []FieldPatch `json:"yaml,omitempty"`
}

// FieldPatch is one operation on a document.
type FieldPatch struct {
	// SubPath is a JSON pointer into it.
	// +kubebuilder:validation:Pattern=`^/([^~]|~[01])*$`
	SubPath string `json:"subPath"`
	// Operator is as in a JSON patch.
	Operator Operator `json:"operator"`
	// Value is any JSON. It is required for add and replace, and forbidden for remove.
	// +optional
	Value *apiextensionsv1.JSON `json:"value,omitempty"`
}

// PlaintextOverrider is one operation of a JSON patch.
//
// +kubebuilder:validation:XValidation:rule="!(self.path in ['/apiVersion', '/kind', '/metadata', '/metadata/name', '/metadata/namespace'])",message="an override cannot change apiVersion, kind, metadata.name or metadata.namespace",fieldPath=".path"
type PlaintextOverrider struct {
	// Path is a JSON pointer.
	// +kubebuilder:validation:Pattern=`^/([^~]|~[01])*$`
	Path string `json:"path"`
	// Operator is the operation.
	Operator Operator `json:"operator"`
	// Value is any JSON. The default is null.
	// +optional
	Value *apiextensionsv1.JSON `json:"value,omitempty"`
}
