package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdvalidation "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/skein/skein/api/projection/v1alpha1"
)

// Schema is one schema, in each form that Kubernetes' libraries take.
type Schema struct {
	Props      *apiextensionsv1.JSONSchemaProps
	Internal   *apiextensions.JSONSchemaProps
	Structural *structural.Structural
}

// Borrow returns the schema that a resource takes from a CRD, which is nil if it was not found.
func Borrow(resource v1alpha1.Resource, crd *apiextensionsv1.CustomResourceDefinition) (*apiextensionsv1.JSONSchemaProps, error) {
	path, from := field.NewPath("spec", "resource", "schemaFrom"), resource.SchemaFrom
	if crd == nil {
		return nil, Invalid{field.NotFound(path.Child("name"), from.Name)}
	}
	var found *apiextensionsv1.JSONSchemaProps
	for _, version := range crd.Spec.Versions {
		if version.Served && version.Name == resource.Version && crd.Spec.Group == resource.Group {
			return nil, Invalid{field.Invalid(path.Child("name"), from.Name, "that CRD itself serves the projection's group and version")}
		}
		if version.Schema != nil && (version.Name == from.Version || from.Version == "" && version.Storage) {
			found = version.Schema.OpenAPIV3Schema
		}
	}
	if found == nil {
		return nil, Invalid{field.Invalid(path.Child("version"), from.Version, "the CRD has no schema at that version")}
	}
	return found, nil
}

func (c *compiler) schema(ctx context.Context, resource *field.Path, borrowed *apiextensionsv1.JSONSchemaProps) {
	r, path := c.Spec.Resource, resource.Child("schema")
	c.requireIf(r.Schema == nil && r.SchemaFrom == nil, path, "give either it or schemaFrom")
	c.forbidIf(r.Schema != nil && r.SchemaFrom != nil, resource.Child("schemaFrom"), "give either it or schema")
	compiled := &Schema{Props: r.Schema, Internal: &apiextensions.JSONSchemaProps{}}
	if r.Schema == nil && r.SchemaFrom != nil {
		c.requireIf(r.SchemaFrom.Name == "", resource.Child("schemaFrom", "name"), "")
		compiled.Props, path = borrowed, resource.Child("schemaFrom")
	}
	if compiled.Props == nil {
		return
	}
	err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(compiled.Props, compiled.Internal, nil)
	if err == nil {
		if errs := checkAsCRD(ctx, path, compiled.Internal); len(errs) > 0 {
			c.addError(errs...)
			return
		}
		compiled.Structural, err = structural.NewStructural(compiled.Internal)
	}
	if err == nil {
		compiled.Structural = compiled.Structural.DeepCopy()
		err = defaulting.PruneDefaults(compiled.Structural)
	}
	if err != nil {
		c.addError(field.Invalid(path, field.OmitValueType{}, err.Error()))
		return
	}
	c.Schema = compiled
}

// checkAsCRD validates a schema, with its defaults and its CEL, by the API server's own rules. Those need a whole CRD.
func checkAsCRD(ctx context.Context, path *field.Path, schema *apiextensions.JSONSchemaProps) field.ErrorList {
	errs := crdvalidation.ValidateCustomResourceDefinition(ctx, &apiextensions.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: "rows.skein.dev"},
		Spec: apiextensions.CustomResourceDefinitionSpec{
			Group: "skein.dev", Scope: apiextensions.NamespaceScoped, PreserveUnknownFields: ptr.To(false),
			Names:      apiextensions.CustomResourceDefinitionNames{Plural: "rows", Singular: "row", Kind: "Row", ListKind: "RowList"},
			Versions:   []apiextensions.CustomResourceDefinitionVersion{{Name: "v1", Served: true, Storage: true}},
			Validation: &apiextensions.CustomResourceValidation{OpenAPIV3Schema: schema},
		},
		Status: apiextensions.CustomResourceDefinitionStatus{StoredVersions: []string{"v1"}},
	})
	for _, fieldErr := range errs {
		fieldErr.Field = strings.Replace(fieldErr.Field, "spec.validation.openAPIV3Schema", path.String(), 1)
		if _, plain := fieldErr.BadValue.(string); !plain {
			fieldErr.BadValue = field.OmitValueType{}
		}
	}
	return errs
}

// whyPruned returns why a write would prune a mapped path, and so empty its column, or "" if it would not.
func whyPruned(schema *structural.Structural, steps []string, as v1alpha1.FieldType) string {
	for _, step := range steps {
		property, declared := schema.Properties[step]
		switch extra := schema.AdditionalProperties; {
		case declared:
			schema = &property
		case extra != nil && extra.Structural != nil:
			schema = extra.Structural
		case schema.XPreserveUnknownFields, extra != nil && extra.Bool:
			return ""
		default:
			return fmt.Sprintf("the schema does not describe %q, so every write would drop it", step)
		}
	}
	for schema.Items != nil && !schema.XPreserveUnknownFields {
		schema = schema.Items
	}
	opaque := schema.Type == "object" && len(schema.Properties) == 0 && schema.AdditionalProperties == nil && !schema.XPreserveUnknownFields
	if opaque && as == v1alpha1.TypeJSON {
		return "the schema neither describes the object's content nor has x-kubernetes-preserve-unknown-fields, so every write would drop it"
	}
	return ""
}

// CRD returns an equivalent CustomResourceDefinition, from which the projection's OpenAPI is built.
func (p *Plan) CRD() *apiextensionsv1.CustomResourceDefinition {
	r := p.Spec.Resource
	version := apiextensionsv1.CustomResourceDefinitionVersion{
		Name: r.Version, Served: true, Storage: true, Subresources: r.Subresources,
		Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: p.Schema.Props},
	}
	for _, each := range r.SelectableFields {
		version.SelectableFields = append(version.SelectableFields, apiextensionsv1.SelectableField{JSONPath: each.JSONPath})
	}
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: p.Resource.GroupResource().String()},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: r.Group, Scope: r.Scope, Versions: []apiextensionsv1.CustomResourceDefinitionVersion{version},
			Names: apiextensionsv1.CustomResourceDefinitionNames{
				Plural: r.Plural, Singular: r.Singular, Kind: r.Kind, ListKind: r.ListKind, ShortNames: slices.Clone(r.ShortNames),
			},
		},
	}
}
