package override

import (
	"testing"

	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/content"
)

func TestPatchesNeitherPanicNorQuoteValues(t *testing.T) {
	documents := rapid.SampledFrom([]string{`null`, `[null]`, `{"a":null}`, `{"a":[null,"hunter2"]}`, `"hunter2"`, `{"":{"a":1}}`, `[[]]`})
	rapid.Check(t, func(t *rapid.T) {
		path := rapid.StringMatching(`(/(a|0|-|-1|9|)){0,3}`).Draw(t, "path")
		operator := rapid.SampledFrom([]policy.Operator{"add", "remove", "replace"}).Draw(t, "operator")
		value := &apiextensionsv1.JSON{Raw: []byte(documents.Draw(t, "value"))}
		patches := []policy.FieldPatch{{SubPath: path, Operator: operator, Value: value}}
		text := documents.Draw(t, "document")
		for _, rule := range []policy.Overriders{
			{FieldOverrider: []policy.FieldOverrider{{FieldPath: "/text", JSON: patches}}},
			{FieldOverrider: []policy.FieldOverrider{{FieldPath: "/text", YAML: patches}}},
			{Plaintext: []policy.PlaintextOverrider{{Path: path, Operator: operator, Value: value}}},
		} {
			obj := &unstructured.Unstructured{Object: content.Fields{"text": text, "a": []any{nil, "hunter2"}}}
			if _, err := Apply(obj, &rule); err != nil {
				require.NotContains(t, err.Error(), "hunter2")
			}
		}
	})
}

func BenchmarkApply(b *testing.B) {
	rule := &policy.Overriders{
		ImageOverrider: []policy.ImageOverrider{{Component: policy.Registry, Operator: "replace", Value: "r.example"}},
		Plaintext:      []policy.PlaintextOverrider{{Path: "/spec/hostname", Operator: "add"}},
	}
	for b.Loop() {
		spec := content.Fields{"containers": []any{content.Fields{"image": "team/app:1"}}}
		_, err := Apply(&unstructured.Unstructured{Object: content.Fields{"apiVersion": "v1", "kind": "Pod", "spec": spec}}, rule)
		require.NoError(b, err)
	}
}
