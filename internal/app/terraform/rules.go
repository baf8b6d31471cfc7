package terraform

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/app/policy/plan"
	"github.com/skein/skein/internal/app/policy/validate"
	"github.com/skein/skein/internal/yaml"
)

// rules are what an API server with a CRD asks of an object.
type rules struct {
	namespaced bool
	structure  *structural.Structural
	fields     validation.SchemaValidator
	relations  *cel.Validator
}

func newRules(crd *apiextensionsv1.CustomResourceDefinition) (r rules, err error) {
	var props apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(crd.Spec.Versions[0].Schema.OpenAPIV3Schema, &props, nil); err != nil {
		return r, err
	}
	if r.fields, _, err = validation.NewSchemaValidator(&props); err != nil {
		return r, err
	}
	if r.structure, err = structural.NewStructural(&props); err != nil {
		return r, err
	}
	r.namespaced, r.relations = crd.Spec.Scope == apiextensionsv1.NamespaceScoped, cel.NewValidator(r.structure, true, celconfig.PerCallLimit)
	return r, nil
}

// fieldErrors checks each field alone, so it can check an object that is known in part.
func (r rules) fieldErrors(obj *unstructured.Unstructured) field.ErrorList {
	return slices.Concat(
		apivalidation.ValidateObjectMetaAccessor(obj, r.namespaced, apivalidation.NameIsDNSSubdomain, field.NewPath("metadata")),
		validation.ValidateCustomResource(nil, r.defaulted(obj), r.fields),
	)
}

func (r rules) relationErrors(ctx context.Context, obj *unstructured.Unstructured) field.ErrorList {
	stored := r.defaulted(obj)
	problems, _ := r.relations.Validate(ctx, nil, r.structure, stored, nil, celconfig.RuntimeCELCostBudget)
	return append(problems, listtype.ValidateListSetsAndMaps(nil, r.structure, stored)...)
}

func (r rules) defaulted(obj *unstructured.Unstructured) map[string]any {
	stored := obj.DeepCopy().Object
	defaulting.PruneNonNullableNullsWithoutDefaults(stored, r.structure)
	defaulting.Default(stored, r.structure)
	return stored
}

// controllerErrors returns the errors that skein hub would report for an object.
func controllerErrors(obj *unstructured.Unstructured) (problems field.ErrorList, err error) {
	document := yaml.Document{Source: obj.GetKind(), Object: obj}
	if obj.GroupVersionKind().Group != search.SchemeGroupVersion.Group {
		problems, err = plan.Check(document)
	} else if registry, failure := yaml.Decode[search.ResourceRegistry](document); failure != nil {
		err = failure
	} else {
		problems = validate.Registry(&registry.Spec)
	}
	if badField, ok := errors.AsType[*yaml.FieldError](err); ok {
		return field.ErrorList{field.Invalid(badField.Path, field.OmitValueType{}, badField.Why)}, nil
	}
	return problems, err
}
