package plan_test

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/skein/skein/internal/app/policy/plan"
)

func asIs(text string) string { return text }

func shop(t *testing.T) *plan.Result {
	return planned(t, east, west, karmadaCluster(`spec: {taints: [{key: spot, effect: NoSchedule}]}`), till, key, menu,
		pp("till", deployments, "priority: 1", "propagateDeps: true", "placement: {replicaScheduling: {}}", "suspension: {dispatchingOnClusters: {clusterNames: [west]}}"),
		pp("low", deployments), cpp("wide", deployments, "priority: 9"),
		op("word", `resourceSelectors: [{apiVersion: v1, kind: Secret}]`,
			`overrideRules: [{targetCluster: {clusterNames: [east]}, overriders: {plaintext: [{operator: replace, path: /data/word, value: bWFybGlu}]}}]`))
}

func TestTable(t *testing.T) {
	var out strings.Builder
	require.NoError(t, shop(t).WriteTable(&out, true, func(text string) string { return "<" + text + ">" }))
	assert.Equal(t, `<CLUSTER>   <NAMESPACE>   <KIND>         <NAME>   <REPLICAS>   <POLICY>         <OVERRIDES>   <NOTES>
<east>      <default>     <Deployment>   <till>   <2>          <pp/till>        <>            <>
<west>      <default>     <Deployment>   <till>   <1>          <pp/till>        <>            <held: the policy suspends it>
<east>      <default>     <Secret>       <key>    <>           <(dependency)>   <op/word>     <>
<west>      <default>     <Secret>       <key>    <>           <(dependency)>   <>            <held: what refers to it is suspended>
`, out.String())
}

func TestExplanation(t *testing.T) {
	var out strings.Builder
	require.NoError(t, shop(t).WriteExplanation(&out, asIs))
	assert.Equal(t, `ConfigMap default/menu: NotPlaced: no policy selects it, and nothing that is placed needs it

Deployment default/till: Scheduled
  policy: PropagationPolicy default/till, which selects it by kind
  lost: PropagationPolicy default/low: its priority is lower
  lost: ClusterPropagationPolicy wide: a namespaced policy comes first
  taken: east (replicas: 2): it fits the policy's placement
  taken: west (replicas: 1): it fits the policy's placement
    held: the policy suspends it
  left: north: the taint spot:NoSchedule is not tolerated

Secret default/key: Dependency
  needed by: Deployment default/till
  taken: east: something that needs it is placed there
    /data/word: changed by OverridePolicy default/word, overrideRules[0], plaintext[0]
  taken: west: something that needs it is placed there
    held: what refers to it is suspended
`, out.String())
}

func TestStructuredExplanation(t *testing.T) {
	var got struct{ Explanations []json.RawMessage }
	require.NoError(t, json.Unmarshal([]byte(asJSON(t, shop(t), true)), &got))
	require.Len(t, got.Explanations, 3)
	assert.JSONEq(t, `{"kind": "Secret", "namespace": "default", "name": "key", "reason": "Dependency", "neededBy": ["Deployment default/till"], "clusters": [
		{"name": "east", "role": "Dependency", "why": "something that needs it is placed there",
			"changes": [{"policy": "OverridePolicy default/word", "rule": "overrideRules[0]", "overrider": "plaintext[0]", "path": "/data/word"}]},
		{"name": "west", "role": "Dependency", "why": "something that needs it is placed there", "held": "what refers to it is suspended"}]}`, string(got.Explanations[2]))
}

func TestAnEmptyPlanIsAnEmptyList(t *testing.T) {
	result := planned(t, east)
	assert.Equal(t, "{\"placements\":[]}\n", asJSON(t, result, false))
	var out strings.Builder
	require.NoError(t, result.WriteYAML(&out, false))
	assert.Equal(t, "placements: []\n", out.String())
}

func TestYAMLKeepsAwkwardText(t *testing.T) {
	result := planned(t, east, strings.Replace(west, "west", `"no"`, 1), pp("all", configMaps),
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: menu}, data: {a: "  - x\n\u2028z"}, zzz: "last\n\n"}`)
	var out strings.Builder
	require.NoError(t, result.WriteYAML(&out, false))
	converted, err := yaml.YAMLToJSONStrict([]byte(out.String()))
	require.NoError(t, err)
	assert.JSONEq(t, asJSON(t, result, false), string(converted))
}

func TestAFailedWriteIsAnError(t *testing.T) {
	result := shop(t)
	reader, closed := io.Pipe()
	require.NoError(t, reader.Close())
	for _, err := range []error{result.WriteJSON(closed, false), result.WriteYAML(closed, false), result.WriteTable(closed, false, asIs), result.WriteExplanation(closed, asIs)} {
		assert.ErrorIs(t, err, io.ErrClosedPipe)
	}
}
