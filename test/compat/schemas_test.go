package compat_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// schemaFacts has a line for each thing that the CRDs accept, and one for each field that they require.
func schemaFacts() (facts []string) {
	var describe func(path string, s apiextensionsv1.JSONSchemaProps)
	describe = func(path string, s apiextensionsv1.JSONSchemaProps) {
		facts = append(facts, path+" is "+cmp.Or(s.Type, "any"))
		if ptr.Deref(s.XPreserveUnknownFields, false) {
			facts = append(facts, path+" keeps unknown fields")
		}
		if s.Default != nil {
			facts = append(facts, fmt.Sprintf("%s defaults to %s", path, s.Default.Raw))
		}
		for _, value := range s.Enum {
			facts = append(facts, fmt.Sprintf("%s allows %s", path, value.Raw))
		}
		for _, name := range s.Required {
			facts = append(facts, path+" requires "+name)
		}
		for name, field := range s.Properties {
			describe(path+"."+name, field)
		}
		if s.Items != nil && s.Items.Schema != nil {
			describe(path+"[]", *s.Items.Schema)
		}
		if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
			describe(path+".*", *s.AdditionalProperties.Schema)
		}
	}
	for _, crd := range definitions {
		for _, version := range crd.Spec.Versions {
			kind := crd.Spec.Names.Kind + "/" + version.Name
			facts = append(facts, fmt.Sprintf("%s has name %s, scope %s, served %t", kind, crd.Name, crd.Spec.Scope, version.Served))
			describe(kind, *version.Schema.OpenAPIV3Schema)
		}
	}
	slices.Sort(facts)
	return facts
}

// brokenSchemas returns the changes that stored objects would not survive, and the changed defaults that the changelog does not name.
func brokenSchemas(then, today sets.Set[string], changes breakingChanges) (broken []string) {
	for _, fact := range sets.List(then.Difference(today)) {
		path, _, isDefault := strings.Cut(fact, " defaults to ")
		if announced := isDefault && changes.name(path); !announced && !strings.Contains(fact, " requires ") {
			broken = append(broken, fact)
		}
	}
	for _, fact := range sets.List(today.Difference(then)) {
		if path, _, required := strings.Cut(fact, " requires "); required && then.Has(path+" is object") {
			broken = append(broken, "stored objects may lack it, and now "+fact)
		}
	}
	return broken
}

// No sample has every field, so the schemas are compared too.
func TestCRDsAcceptAllThatTheyDid(t *testing.T) {
	today := sets.New(schemaFacts()...)
	eachRelease(t, func(t *testing.T, r release) {
		assert.Empty(t, brokenSchemas(r.lines("schemas.txt"), today, breakingChangesAfter(t, r)), "see docs/compatibility.md")
	})
}
