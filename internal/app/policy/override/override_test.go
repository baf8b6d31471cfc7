package override

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/kube/content"
)

const aPod = `apiVersion: v1, kind: Pod, `

// fields parses the inside of a YAML flow mapping.
func fields(t *testing.T, text string) content.Fields {
	var parsed content.Fields
	require.NoError(t, yaml.Unmarshal([]byte("{"+text+"}"), &parsed), text)
	return parsed
}

// apply changes object.
func apply(t *testing.T, object content.Fields, rule string) (Outcome, error) {
	var overriders policy.Overriders
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+rule+"}"), &overriders), rule)
	return Apply(&unstructured.Unstructured{Object: object}, &overriders, Options{})
}

func assertResult(t *testing.T, object, rule, want string) Outcome {
	t.Helper()
	got := fields(t, object)
	outcome, err := apply(t, got, rule)
	assert.NoError(t, err, rule)
	assert.Equal(t, fields(t, want), got, rule)
	return outcome
}

func assertError(t *testing.T, object, rule, want string) {
	t.Helper()
	outcome, err := apply(t, fields(t, object), rule)
	assert.EqualError(t, err, want, rule)
	assert.Zero(t, outcome, rule)
}

func TestOrderWithinARule(t *testing.T) {
	outcome := assertResult(t, aPod+`metadata: {}, spec: {containers: [{name: a, image: app}]}`, `
		plaintext: [{path: /metadata/labels/a, operator: replace, value: last}],
		fieldOverrider: [{fieldPath: /metadata/annotations/a~1b, json: [{subPath: /-, operator: add, value: 1}, {subPath: /-, operator: add, value: 2}]}],
		annotationsOverrider: [{operator: add, value: {a/b: "[]"}}],
		labelsOverrider: [{operator: add, value: {a: first}}],
		argsOverrider: [{containerName: a, operator: add, value: [b]}],
		commandOverrider: [{containerName: a, operator: add, value: [c]}],
		imageOverrider: [{component: Tag, operator: replace, value: v1}, {component: Tag, operator: add, value: -eu}]`,
		aPod+`metadata: {labels: {a: last}, annotations: {a/b: "[1,2]"}}, spec: {containers: [{name: a, image: "app:v1-eu", command: [c], args: [b]}]}`)
	assert.Equal(t, Outcome{Changes: []Change{
		{"imageOverrider[0]", "/spec/containers/0/image"},
		{"imageOverrider[1]", "/spec/containers/0/image"},
		{"commandOverrider[0]", "/spec/containers/0/command"},
		{"argsOverrider[0]", "/spec/containers/0/args"},
		{"labelsOverrider[0]", "/metadata/labels/a"},
		{"annotationsOverrider[0]", "/metadata/annotations/a~1b"},
		{"fieldOverrider[0].json[0]", "/metadata/annotations/a~1b"},
		{"fieldOverrider[0].json[1]", "/metadata/annotations/a~1b"},
		{"plaintext[0]", "/metadata/labels/a"},
	}}, outcome)
}

func TestOverridersThatChangeNothingAreNoted(t *testing.T) {
	const object = aPod + `metadata: {name: p, labels: {a: b}}, text: '{"a":1}', spec: {containers: [{name: a, image: "app:1", args: [b]}]}`
	for _, rule := range []string{
		`imageOverrider: [{component: Registry, operator: remove}]`,
		`imageOverrider: [{component: Tag, operator: replace, value: "not a tag"}]`,
		`commandOverrider: [{containerName: unknown, operator: add, value: [b]}]`,
		`commandOverrider: [{containerName: a, operator: remove, value: [b]}]`,
		`argsOverrider: [{containerName: a, operator: add}]`,
		`labelsOverrider: [{operator: add, value: {a: b}}]`,
		`annotationsOverrider: [{operator: replace, value: {a: b}}]`,
		`plaintext: [{path: /metadata/name, operator: replace, value: p}]`,
		`plaintext: [{path: /spec/containers/0/args/0, operator: replace, value: b}]`,
	} {
		name, _, _ := strings.Cut(rule, ":")
		assert.Equal(t, Outcome{Notes: []string{name + "[0]: changed nothing"}}, assertResult(t, object, rule, object), rule)
	}
	outcome := assertResult(t, object, `fieldOverrider: [{fieldPath: /text, json: [{subPath: /a, operator: replace, value: 1}]}]`, object)
	assert.Equal(t, Outcome{Notes: []string{"fieldOverrider[0].json[0]: changed nothing"}}, outcome)
}

func TestIdentityMayNotChange(t *testing.T) {
	for patch, path := range map[string]string{
		`path: /apiVersion, operator: replace, value: v2`:      "/apiVersion",
		`path: /kind, operator: remove`:                        "/kind",
		`path: /metadata/name, operator: replace, value: q`:    "/metadata/name",
		`path: /metadata, operator: replace, value: {}`:        "/metadata/name",
		`path: /metadata/namespace, operator: add, value: a`:   "/metadata/namespace",
		`path: /metadata/namespace, operator: add, value: [a]`: "/metadata/namespace",
	} {
		assertError(t, aPod+`metadata: {name: p}`, `plaintext: [{`+patch+`}]`, "plaintext[0]: "+path+": may not be changed")
	}
	assertError(t, aPod+`metadata: {name: p}`, `imageOverrider: [{component: Repository, operator: add, value: q, predicate: {path: /metadata/name}}]`,
		"imageOverrider[0]: /metadata/name: may not be changed")
}

func TestLabelsAndAnnotations(t *testing.T) {
	for _, key := range []string{"labels", "annotations"} {
		object := func(entries string) string {
			return `metadata: {` + key + `: {` + entries + `}}, spec: {template: {metadata: {` + key + `: {a: old}}}}`
		}
		for operator, want := range map[string]string{"add": `a: new, b: old, c: ""`, "replace": `a: new, b: old`, "remove": `b: old`} {
			assertResult(t, object(`a: old, b: old`), key+`Overrider: [{operator: `+operator+`, value: {a: new, c: ""}}]`, object(want))
		}
		assertError(t, object(``), `plaintext: [{path: /metadata/`+key+`/a, operator: add, value: 1}]`, "plaintext[0]: /metadata/"+key+"/a: must be a string")
	}
}

func TestPlaintext(t *testing.T) {
	const object = `list: [a, b], map: {a/b: 1, empty: null}`
	for patch, want := range map[string]string{
		`path: /list/-, operator: add, value: c`:                  `list: [a, b, c], map: {a/b: 1, empty: null}`,
		`path: /list/1, operator: add, value: {c: 1}`:             `list: [a, {c: 1}, b], map: {a/b: 1, empty: null}`,
		`path: /list/0, operator: replace, value: 1.5`:            `list: [1.5, b], map: {a/b: 1, empty: null}`,
		`path: /list/0, operator: remove`:                         `list: [b], map: {a/b: 1, empty: null}`,
		`path: /map/a~1b, operator: add, value: 9007199254740993`: `list: [a, b], map: {a/b: 9007199254740993, empty: null}`,
		`path: /map/a~1b, operator: replace`:                      `list: [a, b], map: {a/b: null, empty: null}`,
		`path: /map/a~1b, operator: remove`:                       `list: [a, b], map: {empty: null}`,
		`path: /map/empty, operator: replace, value: [true]`:      `list: [a, b], map: {a/b: 1, empty: [true]}`,
		`path: /map/~01, operator: add, value: c`:                 `list: [a, b], map: {a/b: 1, empty: null, "~1": c}`,
	} {
		assertResult(t, object, `plaintext: [{`+patch+`}]`, want)
	}
	for patch, want := range map[string]string{
		`path: /none/a, operator: add`:      "add /none/a: /none: does not exist",
		`path: /map/empty/a, operator: add`: "add /map/empty/a: has no object or list to be added to",
		`path: /list/3, operator: add`:      "add /list/3: is not an index within the list",
		`path: /list/2, operator: remove`:   "remove /list/2: is not an index within the list",
		`path: /list/2, operator: replace`:  "replace /list/2: does not exist",
		`path: /none, operator: replace`:    "replace /none: does not exist",
		`path: /none, operator: remove`:     "remove /none: does not exist",
		`path: list, operator: remove`:      `"list": must be a JSON pointer to a field`,
	} {
		assertError(t, object, `plaintext: [{path: /first, operator: add}, {`+patch+`}, {path: /also/missing, operator: remove}]`, "plaintext[1]: "+want)
	}
}
