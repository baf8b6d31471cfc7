package terraform

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// jsonSuffix names a second attribute for a field that takes any JSON. The first is a map of strings as in the provider metio/k8s.
const jsonSuffix = "_json"

// shape is what a part of a CRD's schema is in Terraform.
type shape struct {
	// field is its name in the API, and attribute in Terraform.
	field, attribute string
	description      string
	required         bool
	// encoded marks a string that holds JSON.
	encoded bool

	// One of these is set: for an object, a list, a map or a scalar.
	members        []shape
	items, entries *shape
	scalar         attr.Type
}

func shapeOf(props *apiextensionsv1.JSONSchemaProps) shape {
	s := shape{description: strings.ReplaceAll(props.Description, "\n", " ")}
	switch {
	case props.Items != nil:
		s.items = new(shapeOf(props.Items.Schema))
	case props.AdditionalProperties != nil:
		s.entries = new(shapeOf(props.AdditionalProperties.Schema))
	case props.Type == "object":
		s.members = membersOf(props)
	case props.Type == "integer":
		s.scalar = types.Int64Type
	case props.Type == "boolean":
		s.scalar = types.BoolType
	default: // Also a quantity, for which Terraform turns a number into text.
		s.scalar = types.StringType
	}
	return s
}

func membersOf(object *apiextensionsv1.JSONSchemaProps) []shape {
	members := []shape{}
	for _, name := range slices.Sorted(maps.Keys(object.Properties)) {
		props := object.Properties[name]
		member := shapeOf(&props)
		member.field, member.attribute = name, snakeCase(name)
		member.required = slices.Contains(object.Required, name) && props.Default == nil
		if props.Type == "" && props.XPreserveUnknownFields != nil {
			alternative := member
			alternative.attribute, alternative.encoded, alternative.description = member.attribute+jsonSuffix, true, "Any JSON, as jsonencode writes it, in place of "+member.attribute+"."
			member.scalar, member.entries = nil, &shape{scalar: types.StringType}
			members = append(members, alternative)
		}
		members = append(members, member)
	}
	return members
}

func snakeCase(name string) string {
	var snake strings.Builder
	for n, letter := range name {
		if unicode.IsUpper(letter) && n > 0 && !unicode.IsUpper(rune(name[n-1])) {
			snake.WriteByte('_')
		}
		snake.WriteRune(unicode.ToLower(letter))
	}
	return snake.String()
}

// attributes returns the schema of a manifestShape.
func (s shape) attributes() map[string]schema.Attribute {
	metadata, spec := s.members[0], s.members[1]
	naming := map[string]schema.Attribute{}
	for _, member := range metadata.members {
		if member.entries != nil {
			naming[member.attribute] = schema.MapAttribute{ElementType: types.StringType, Description: member.description, Optional: true}
		} else {
			naming[member.attribute] = schema.StringAttribute{Description: member.description, Required: true}
		}
	}
	return map[string]schema.Attribute{
		metadata.attribute: schema.SingleNestedAttribute{Attributes: naming, Description: metadata.description, Required: true},
		// If this had a type, OpenTofu would drop a misspelt attribute before the provider could refuse it.
		spec.attribute: schema.DynamicAttribute{Description: spec.description, Required: true},
	}
}

// manifestShape has the spec, and the part of the metadata that users write.
func manifestShape(crd *apiextensionsv1.CustomResourceDefinition) shape {
	type props = apiextensionsv1.JSONSchemaProps
	pairs := &apiextensionsv1.JSONSchemaPropsOrBool{Schema: &props{Type: "string"}}
	metadata := props{Type: "object", Description: "What names the object.", Required: []string{"name", "namespace"}, Properties: map[string]props{
		"name":        {Type: "string", Description: "The object's name."},
		"namespace":   {Type: "string", Description: "The object's namespace."},
		"labels":      {Type: "object", Description: "The object's labels.", AdditionalProperties: pairs},
		"annotations": {Type: "object", Description: "The object's annotations.", AdditionalProperties: pairs},
	}}
	if crd.Spec.Scope == apiextensionsv1.ClusterScoped {
		delete(metadata.Properties, "namespace")
	}
	root := crd.Spec.Versions[0].Schema.OpenAPIV3Schema
	return shapeOf(&props{
		Type: "object", Description: root.Description, Required: []string{"metadata", "spec"},
		Properties: map[string]props{"metadata": metadata, "spec": root.Properties["spec"]},
	})
}
