package override

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	policy "github.com/skein/skein/api/policy/v1alpha1"
)

func TestApply(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("a", 64)
	for _, c := range []struct {
		rule, path string
		want       any
		err        string
	}{
		{`imageOverrider: [{component: Registry, operator: replace, value: r.io}]`, "/spec/containers/0/image", "r.io/team/app:1" + digest, ""},
		{`imageOverrider: [{component: Tag, operator: add, value: -eu}]`, "/spec/containers/0/image", "team/app:1-eu", ""},
		{`argsOverrider: [{containerName: a, operator: add, value: [x]}]`, "/spec/containers/0/args", []any{"x"}, ""},
		{`labelsOverrider: [{operator: add, value: {a/b: c}}]`, "/metadata/labels/a~1b", "c", ""},
		{`plaintext: [{path: /big, operator: add, value: 9007199254740993}]`, "/big", int64(9007199254740993), ""},
		{`fieldOverrider: [{fieldPath: /json, json: [{subPath: /b, operator: add, value: 1}]}]`, "/json", `{"a":"<","b":1}`, ""},
		{`fieldOverrider: [{fieldPath: /yaml, yaml: [{subPath: /a, operator: add, value: "no"}]}]`, "/yaml", "a: \"no\"\non: 0755\n", ""},
		{rule: `fieldOverrider: [{fieldPath: /two, yaml: [{subPath: /a, operator: remove}]}]`, err: "fieldOverrider[0].yaml[0]: /two: holds more"},
		{rule: `fieldOverrider: [{fieldPath: /loop, yaml: [{subPath: /0, operator: remove}]}]`, err: "aliases expand too far"},
		{rule: `plaintext: [{path: /metadata/name, operator: remove}]`, err: "plaintext[0]: /metadata/name: may not"},
		{rule: `plaintext: [{path: /spec/x, operator: replace}]`, err: "/spec/x: does not exist"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			obj := &unstructured.Unstructured{}
			require.NoError(t, yaml.Unmarshal([]byte(`{apiVersion: v1, kind: Pod, metadata: {name: p}, json: '{"a": "<"}', yaml: "on: 0755",
 two: "a: 1\n---\nb: 2", loop: "&a [*a, *a]", spec: {containers: [{name: a, image: "team/app:1`+digest+`"}]}}`), obj))
			var overriders policy.Overriders
			require.NoError(t, yaml.UnmarshalStrict([]byte(c.rule), &overriders))
			outcome, err := Apply(obj, &overriders)
			if c.err != "" {
				require.ErrorContains(t, err, c.err)
				return
			}
			require.NoError(t, err)
			require.Equal(t, c.path, outcome.Changes[0].Path)
			got, err := find(obj.Object, c.path)
			require.NoError(t, err)
			require.Equal(t, c.want, got.value)
		})
	}
}
