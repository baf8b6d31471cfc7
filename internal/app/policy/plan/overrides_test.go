package plan_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skein/skein/internal/app/policy/plan"
)

const (
	allWidgets = `resourceSelectors: [{apiVersion: example.com/v1, kind: Widget}]`
	aWidget    = `{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, namespace: default}, spec: {}}`
)

func patch(operation string) string { return op("o", "overriders: {plaintext: [{"+operation+"}]}") }

func TestOverridesSeeTheServersDefaults(t *testing.T) {
	all := pp("all", deployments)
	result := planned(t, east, till, all, patch(`operator: replace, path: /spec/template/spec/containers/0/imagePullPolicy, value: Always`))
	assert.Empty(t, result.Failures)
	assert.Empty(t, result.Warnings)
	assert.Contains(t, asJSON(t, result, false), `"imagePullPolicy":"Always"`)

	// The hub has filled in the target port from the template's port.
	result = planned(t, east, `{apiVersion: v1, kind: Service, metadata: {name: till}, spec: {ports: [{port: 80}]}}`,
		pp("all", `resourceSelectors: [{apiVersion: v1, kind: Service}]`), patch(`operator: replace, path: /spec/ports/0/port, value: 81`))
	assert.Contains(t, asJSON(t, result, false), `{"port":81,"targetPort":80}`)

	assert.NotContains(t, asJSON(t, planned(t, east, till, all), false), "imagePullPolicy", "with no override, the member fills in the same")
	assert.Len(t, planned(t, east, till, all, patch(`operator: replace, path: /spec/paused, value: true`)).Failures, 1, "that has no default")
}

func TestAJobIsSelectedByTheLabelsOfItsPods(t *testing.T) {
	result := planned(t, east, `{apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {template: {metadata: {labels: {a: b}}}}}`,
		pp("all", `resourceSelectors: [{apiVersion: batch/v1, kind: Job, labelSelector: {matchLabels: {a: b}}}]`))
	assert.Equal(t, []string{"east default/once"}, places(result))
	assert.Empty(t, result.Warnings)
}

func TestAMissingPathInAnotherKindIsAWarning(t *testing.T) {
	result := planned(t, east, aWidget, pp("all", allWidgets), patch(`operator: replace, path: /spec/size, value: 2`))
	assert.Empty(t, result.Failures)
	assert.Equal(t, []string{"east default/w"}, places(result))
	require.Len(t, result.Warnings, 1)
	assert.Contains(t, result.Warnings[0], "plaintext[0]: /spec/size: does not exist in the file")
}

func TestAnOverrideOfTheWrongTypeFails(t *testing.T) {
	const definition = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com}, spec: {group: example.com,
  names: {kind: Widget}, versions: [{name: v1, schema: {openAPIV3Schema: {properties: {spec: {properties: {replicas: {type: integer}}}}}}}]}}`
	result := planned(t, east, till, aWidget, definition, pp("a", deployments), pp("b", allWidgets), patch(`operator: add, path: /spec/replicas, value: "2"`))
	assert.Empty(t, result.Placements)
	require.Len(t, result.Failures, 2)
	for _, failure := range result.Failures {
		assert.ErrorContains(t, failure, `cluster "east": OverridePolicy default/o: overriders: plaintext[0]: add /spec/replicas: must be a whole number`)
	}
}

func TestALaterPolicyMayReplaceAValueOfTheWrongType(t *testing.T) {
	result := planned(t, east, west, till, pp("all", deployments), patch(`operator: add, path: /spec/replicas, value: unset`),
		op("p", `targetCluster: {clusterNames: [east]}, overriders: {plaintext: [{operator: replace, path: /spec/replicas, value: 2}]}`),
		op("q", `overriders: {labelsOverrider: [{operator: add, value: {a: b}}]}`))
	assert.Equal(t, []string{"east default/till"}, places(result))
	require.Len(t, result.Failures, 1)
	assert.ErrorContains(t, result.Failures[0], `cluster "west": OverridePolicy default/o: overriders: plaintext[0]: add /spec/replicas: must be`)
}

func TestOverridersThatChangeNothingShareOneLine(t *testing.T) {
	idle := strings.Repeat(`{operator: remove, value: {x: z}}, `, 5)
	result := planned(t, east, menu, till, pp("a", configMaps), pp("b", deployments), op("o", "overriders: {labelsOverrider: ["+idle+"]}"))
	require.Len(t, result.Warnings, 1)
	assert.Contains(t, result.Warnings[0], "labelsOverrider[2] and 2 more: changed nothing in 10 cases")
}

func TestOtherKindsOfKarmadasAreLeftOut(t *testing.T) {
	result := planned(t, east, menu, pp("all", configMaps), policyOf("ClusterTaintPolicy", "a", "addOnConditions: []"), policyOf("Novelty", "b"),
		`{apiVersion: config.karmada.io/v1alpha1, kind: ResourceInterpreterCustomization, metadata: {name: c}}`)
	assert.Equal(t, []string{"east default/menu"}, places(result))
	assert.Equal(t, []string{"ClusterTaintPolicy a, Novelty b, ResourceInterpreterCustomization c: left out, since skein's policies do not read this kind of Karmada's"}, result.Warnings)
}

func TestMisspellingsGetTheNearestNames(t *testing.T) {
	for want, documents := range map[string][]string{
		`there is no cluster "eats" (did you mean east?)`:   {pp("all", configMaps, `placement: {clusterAffinity: {clusterNames: [east, eats]}}`)},
		`"eats" to assign to (did you mean east?)`:          {policyOf("FederatedResourceQuota", "q", `overall: {cpu: 1}, staticAssignments: [{clusterName: eats, hard: {cpu: 1}}]`)},
		"selects nothing; did you mean Deployment?":         {pp("all", strings.Replace(deployments, "Deployment", "Deploymnet", 1))},
		"selects nothing; did you mean menu?":               {pp("all", strings.Replace(configMaps, "}", ", name: meun}", 1))},
		"Secret default/key is missing; did you mean keys?": {till, strings.Replace(key, "key", "keys", 1), pp("all", deployments, "propagateDeps: true")},
	} {
		warnings := planned(t, append(documents, east, menu)...).Warnings
		require.Len(t, warnings, 1, want)
		assert.Contains(t, warnings[0], want)
	}
	_, err := plan.Make(read(t, east, policyOf("OveridePolicy", "a")), plan.Options{})
	assert.ErrorContains(t, err, "did you mean OverridePolicy?")
}
