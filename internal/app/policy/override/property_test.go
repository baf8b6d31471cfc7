package override

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/kube/content"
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
			if _, err := Apply(obj, &rule, Options{}); err != nil {
				require.NotContains(t, err.Error(), "hunter2")
			}
		}
	})
}

func TestContainerAndMetadataOverridersTakeAnyShape(t *testing.T) {
	var anything *rapid.Generator[any]
	inner := rapid.Deferred(func() *rapid.Generator[any] { return anything })
	object := func(value *rapid.Generator[any], keys ...string) *rapid.Generator[any] {
		return rapid.MapOfN(rapid.SampledFrom(keys), value, 1, 2).AsAny()
	}
	anything = rapid.OneOf(rapid.SampledFrom([]any{nil, "a", "hunter2 ", int64(1)}), rapid.Just[any](nil), object(inner, "a"), rapid.SliceOfN(inner, 0, 1).AsAny())
	containers := rapid.OneOf(anything, rapid.SliceOfN(object(anything, "name", "image", "args"), 0, 2).AsAny())
	rapid.Check(t, func(t *rapid.T) {
		spec := rapid.OneOf(anything, object(containers, "containers", "initContainers")).Draw(t, "spec")
		metadata := rapid.OneOf(anything, object(anything, "name", "labels")).Draw(t, "metadata")
		operator := rapid.SampledFrom([]policy.Operator{"add", "remove"}).Draw(t, "operator")
		for _, rule := range []policy.Overriders{
			{ImageOverrider: []policy.ImageOverrider{{Component: policy.Tag, Operator: operator, Value: "1"}}},
			{ArgsOverrider: []policy.CommandArgsOverrider{{ContainerName: "a", Operator: operator, Value: []string{"a"}}}},
			{LabelsOverrider: []policy.LabelAnnotationOverrider{{Operator: operator, Value: map[string]string{"a": "b"}}}},
		} {
			before := &unstructured.Unstructured{Object: content.Fields{"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}}
			after := before.DeepCopy()
			if outcome, err := Apply(after, &rule, Options{}); err != nil {
				require.NotContains(t, err.Error(), "hunter2")
			} else {
				require.Equal(t, len(outcome.Changes) == 0, reflect.DeepEqual(before, after))
			}
		}
	})
}

func TestYAMLKeepsEveryString(t *testing.T) {
	texts := rapid.StringOfN(rapid.SampledFrom([]rune("a1 \t\n\n#:-'")), 0, 5, -1)
	rapid.Check(t, func(t *rapid.T) {
		text := texts.Draw(t, "text")
		want := content.Fields{"a": text, "b": []any{text, content.Fields{text: []any{text}}}}
		value, err := json.Marshal(content.Fields{"added": want})
		require.NoError(t, err)
		document, err := patchYAML("{}", policy.FieldPatch{SubPath: "/a", Operator: "add", Value: &apiextensionsv1.JSON{Raw: value}})
		require.NoError(t, err)
		// The second patch meets the strings as the first has spelled them.
		document, err = patchYAML(document, policy.FieldPatch{SubPath: "/b", Operator: "add"})
		require.NoError(t, err)
		var got content.Fields
		require.NoError(t, yaml.Unmarshal([]byte(document), &got), document)
		require.Equal(t, want, content.Map(got, "a", "added"), document)
	})
}

func BenchmarkApply(b *testing.B) {
	rule := &policy.Overriders{
		ImageOverrider: []policy.ImageOverrider{{Component: policy.Registry, Operator: "replace", Value: "r.example"}},
		Plaintext:      []policy.PlaintextOverrider{{Path: "/spec/hostname", Operator: "add"}},
	}
	for b.Loop() {
		spec := content.Fields{"containers": []any{content.Fields{"image": "team/app:1"}}}
		_, err := Apply(&unstructured.Unstructured{Object: content.Fields{"apiVersion": "v1", "kind": "Pod", "spec": spec}}, rule, Options{})
		require.NoError(b, err)
	}
}
