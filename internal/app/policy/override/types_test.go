package override

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	policy "github.com/skein/skein/api/policy/v1alpha1"
)

func patched(t *testing.T, object, patch string, opts Options) (*unstructured.Unstructured, Outcome, error) {
	var overriders policy.Overriders
	require.NoError(t, yaml.UnmarshalStrict([]byte("{plaintext: [{"+patch+"}]}"), &overriders), patch)
	obj := &unstructured.Unstructured{Object: fields(t, object)}
	outcome, err := Apply(obj, &overriders, opts)
	if err == nil {
		_, err = CheckTypes(obj, []Outcome{outcome}, opts)
	}
	return obj, outcome, err
}

func TestAWrongTypeIsRefused(t *testing.T) {
	// The Deployment's own paused is wrong, which is not the override's fault.
	const deployment = `apiVersion: apps/v1, kind: Deployment, metadata: {}, spec: {paused: maybe, template: {spec: {containers: [{name: a, resources: {}}]}}}`
	const widget = `apiVersion: example.com/v1, kind: Widget, metadata: {}, spec: {sizes: [1]}`
	const container = "/spec/template/spec/containers/0"
	schema := fields(t, `type: object, properties: {spec: {type: object, properties: {count: {type: integer}, ratio: {type: number},
		port: {x-kubernetes-int-or-string: true}, sizes: {type: array, items: {type: integer}}, names: {type: object, additionalProperties: {type: string}}}}}`)
	for _, c := range []struct{ object, path, value, want string }{
		{deployment, "/spec/replicas", `2`, ""},
		{deployment, "/spec/replicas", `null`, ""},
		{deployment, "/spec/replicas", `"2"`, "must be a whole number of 32 bits, but is a string"},
		{deployment, "/spec/replicas", `2.5`, "must be a whole number of 32 bits, but is a number"},
		{deployment, "/spec/strategy", `{rollingUpdate: {maxSurge: 1, maxUnavailable: 5%}}`, ""},
		{deployment, "/spec/template/spec/containers/-", `{name: b, env: [{name: A}, {name: B, value: 7}]}`, "env[1].value: must be a string, but is a number"},
		{deployment, container + "/args", `run`, "must be a list, but is a string"},
		{deployment, container + "/resources/limits", `{cpu: 1, memory: "1e-999999999"}`, ""},
		{deployment, container + "/resources/limits", `{cpu: hunter2}`, "cpu: must be a quantity, such as 500m or 2Gi"},
		{`apiVersion: v1, kind: Secret, data: {}`, "/data/0", `hunter2!`, "must be base64"},
		{widget, "/spec/count", `"2"`, "must be a whole number of 64 bits, but is a string"},
		{widget, "/spec/ratio", `2`, ""},
		{widget, "/spec/ratio", `true`, "must be a number, but is a boolean"},
		{widget, "/spec/port", `80`, ""},
		{widget, "/spec/port", `web`, ""},
		{widget, "/spec/sizes/0", `[]`, "must be a whole number of 64 bits, but is a list"},
		{widget, "/spec/names", `{a: b, c: 1}`, "c: must be a string, but is a number"},
		{widget, "/spec/other", `{a: 1}`, ""},
		{widget, "/metadata/finalizers", `a`, "must be a list, but is a string"},
	} {
		_, outcome, err := patched(t, c.object, "operator: add, path: "+c.path+", value: "+c.value, Options{Schema: schema})
		if c.want == "" {
			assert.NoError(t, err, c.value)
			assert.Empty(t, outcome.Notes, c.value)
		} else {
			assert.EqualError(t, err, "plaintext[0]: add "+c.path+": "+c.want)
		}
	}
	_, outcome, err := patched(t, deployment, "operator: add, path: /spec/replica, value: 2", Options{})
	require.NoError(t, err)
	assert.Equal(t, []string{"plaintext[0]: /spec/replica: sets a field that skein does not know in a Deployment, which a member may refuse"}, outcome.Notes)
}

func TestOnlyAWrongTypeThatRemainsIsRefused(t *testing.T) {
	const pod = `apiVersion: v1, kind: Pod, spec: {containers: [{name: a}]}`
	add := func(path, value string) string { return "operator: add, path: /spec/" + path + ", value: " + value }
	for name, c := range map[string]struct {
		patches []string
		want    string
	}{
		"replaced":              {[]string{add("priority", "later"), add("priority", "1")}, ""},
		"removed":               {[]string{add("priority", "later"), "operator: remove, path: /spec/priority"}, ""},
		"a part is replaced":    {[]string{add("containers/-", "{name: b, args: later}"), add("containers/1/args", "[a]")}, ""},
		"wrong again":           {[]string{add("priority", "later"), add("priority", "never")}, "plaintext[1]: add /spec/priority"},
		"shifted in its list":   {[]string{add("containers/0/args", "a"), add("containers/0", "{name: b}")}, "plaintext[0]: add /spec/containers/0/args"},
		"one of two is left":    {[]string{add("containers/0/args", "a"), add("containers/0/tty", "a"), add("containers/0/tty", "true")}, "plaintext[0]: add /spec/containers/0/args"},
		"beside a big quantity": {[]string{add("containers/-", `{tty: a, resources: {limits: {cpu: "1e-999999999"}}}`), add("containers/1/tty", "true")}, ""},
	} {
		_, _, err := patched(t, pod, strings.Join(c.patches, "}, {"), Options{})
		if c.want == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, c.want, name)
		}
	}
}

func TestAFieldThatAServerMayFillInIsOnlyNotedForAFile(t *testing.T) {
	const widget, service = `apiVersion: example.com/v1, kind: Widget, `, `apiVersion: v1, kind: Service, `
	for _, c := range []struct{ object, patch, want string }{
		{widget + `spec: {}`, `operator: replace, path: /spec/size, value: 2`, widget + `spec: {size: 2}`},
		{widget + `spec: {}`, `operator: remove, path: /spec/size`, widget + `spec: {}`},
		{widget + `spec: {}`, `operator: add, path: /spec/sizes/-, value: 2`, widget + `spec: {}`},
		{service + `spec: {ports: [{}]}`, `operator: replace, path: /spec/ports/0/nodePort, value: 2`, service + `spec: {ports: [{nodePort: 2}]}`},
	} {
		obj, outcome, err := patched(t, c.object, c.patch, Options{FromFile: true})
		require.NoError(t, err, c.patch)
		assert.Equal(t, fields(t, c.want), obj.Object)
		require.Len(t, outcome.Notes, 1)
		assert.Contains(t, outcome.Notes[0], "does not exist in the file")

		_, _, err = patched(t, c.object, c.patch, Options{})
		assert.ErrorIs(t, err, errMissing, c.patch)
	}
	_, _, err := patched(t, service+`spec: {}`, `operator: remove, path: /spec/selector`, Options{FromFile: true})
	assert.ErrorIs(t, err, errMissing)
}
