package plan_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Where nothing is said, v0.1.0 printed the same.
func TestAnObjectHasOnlyTheDefaultsThatItsMemberWouldFillInOtherwise(t *testing.T) {
	const container = "/spec/template/spec/containers/"
	const tag = `imageOverrider: [{component: Tag, operator: replace, value: "2"}]`
	const label = `labelsOverrider: [{operator: add, value: {c: d}}]`
	object := func(kind, metadata, rest string) string {
		version := map[string]string{"Deployment": "apps/v1", "Job": "batch/v1", "Secret": "v1"}[kind]
		return `{apiVersion: ` + version + `, kind: ` + kind + `, metadata: {name: a, namespace: default, ` + metadata + `}, ` + rest + `}`
	}
	web := func(containers string) string {
		return object("Deployment", "", `spec: {replicas: 1, template: {spec: {containers: [`+containers+`]}}}`)
	}
	job := func(metadata, spec string) string {
		return object("Job", metadata, `spec: {template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a}]}}, `+spec+`}`)
	}
	plaintext := func(operator, path, value string) string {
		return "plaintext: [{operator: " + operator + ", path: " + path + ", value: " + value + "}]"
	}
	all := pp("all", `resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}, {apiVersion: batch/v1, kind: Job}, {apiVersion: v1, kind: Secret}]`)
	for name, c := range map[string]struct{ template, overriders, want string }{
		"a tag":                 {web(`{name: a, image: "a:1"}`), tag, web(`{name: a, image: "a:2"}`)},
		"a registry":            {web(`{name: a, image: a}`), `imageOverrider: [{component: Registry, operator: replace, value: r.example}]`, web(`{name: a, image: r.example/a}`)},
		"a default that is set": {web(`{name: a}`), plaintext("add", container+"0/imagePullPolicy", "IfNotPresent"), web(`{name: a, imagePullPolicy: IfNotPresent}`)},
		"another container":     {web(`{name: a}`), plaintext("add", container+"-", "{name: b}"), web(`{name: a}, {name: b}`)},
		"a Job":                 {job("", ""), "", job("", "parallelism: 1")},
		"a Secret":              {object("Secret", "", "stringData: {a: b}"), label, object("Secret", "labels: {c: d}", "stringData: {a: b}")},

		"v0.1.0 lacked the pull policy of an image with no tag": {web(`{name: a, image: a}`), tag, web(`{name: a, image: "a:2", imagePullPolicy: Always}`)},
		"v0.1.0 lacked the labels that a Job takes":             {job("", ""), label, job("labels: {a: b, c: d}", "parallelism: 1")},
		"v0.1.0 lacked the completions of a parallel Job":       {job("", ""), plaintext("add", "/spec/parallelism", "3"), job("", "parallelism: 3, completions: 1")},
		"v0.1.0 failed to replace a default":                    {web(`{name: a}`), plaintext("replace", container+"0/imagePullPolicy", "Never"), web(`{name: a, imagePullPolicy: Never}`)},
		"v0.1.0 failed to replace what was in stringData": {
			object("Secret", "", "stringData: {a: b}"), plaintext("replace", "/data/a", "Yw=="), object("Secret", "", "type: Opaque, data: {a: Yw==}"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			documents := []string{east, west, all, c.template}
			if c.overriders != "" {
				documents = append(documents, op("o", "overriders: {"+c.overriders+"}"))
			}
			result := planned(t, documents...)
			require.Len(t, result.Placements, 2, "%v", result.Failures)
			assert.Equal(t, read(t, c.want)[0].Object, result.Placements[0].Object)
			assert.Same(t, result.Placements[0].Object, result.Placements[1].Object)
		})
	}
}
