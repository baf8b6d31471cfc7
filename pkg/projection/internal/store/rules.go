package store

import (
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apiextensions-apiserver/pkg/crdserverscheme"
	"k8s.io/apiextensions-apiserver/pkg/registry/customresource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/skein/skein/pkg/projection/internal/plan"
)

// rules are a CRD's own: its schema, its CEL with transition rules and ratcheting, and the split between spec and status.
type rules struct {
	create         rest.RESTCreateStrategy
	update, status rest.RESTUpdateStrategy
}

func newRules(p *plan.Plan) (rules, error) {
	whole, _, err := validation.NewSchemaValidator(p.Schema.Internal)
	if err != nil {
		return rules{}, err
	}
	var status *apiextensions.CustomResourceSubresourceStatus
	var ofStatus validation.SchemaValidator
	if p.Subresources().Status != nil {
		status = &apiextensions.CustomResourceSubresourceStatus{}
		if schema, described := p.Schema.Internal.Properties["status"]; described {
			ofStatus, _, err = validation.NewSchemaValidator(&schema)
		}
	}
	scale := (*apiextensions.CustomResourceSubresourceScale)(p.Subresources().Scale)
	strategy := customresource.NewStrategy(crdserverscheme.NewUnstructuredObjectTyper(), p.Namespaced(), p.Kind, whole, ofStatus, p.Schema.Structural, status, scale, nil)
	return rules{strategy, strategy, customresource.NewStatusStrategy(strategy)}, err
}

// pruned returns a copy without the fields that the schema does not describe. Reads return such fields, and they must not make a patch fail.
func (s *Store) pruned(obj *unstructured.Unstructured) *unstructured.Unstructured {
	obj = obj.DeepCopy()
	pruning.Prune(obj.Object, s.plan.Schema.Structural, true)
	return obj
}

// normalize drops managed fields and the nulls from NULL columns, which validation does not expect, and applies the schema's defaults.
func (s *Store) normalize(obj *unstructured.Unstructured) *unstructured.Unstructured {
	obj.SetManagedFields(nil)
	defaulting.PruneNonNullableNullsWithoutDefaults(obj.Object, s.plan.Schema.Structural)
	defaulting.Default(obj.Object, s.plan.Schema.Structural)
	return obj
}
