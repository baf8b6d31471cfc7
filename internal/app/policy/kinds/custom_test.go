package kinds

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestACustomWorkloadHasOnePodOfEachTemplate(t *testing.T) {
	const pod = "{spec: {containers: [{resources: {requests: {cpu: 1}}, envFrom: [{secretRef: {name: s}}]}]}}"
	obj := parse(t, "Pool spec: {replicas: 3, size: {now: 5}, leader: "+pod+", workers: [{template: "+pod+"}]}")
	for scalePath, want := range map[string]int32{"": 3, ".spec.size.now": 5} {
		workload, err := WorkloadOf(obj, scalePath)
		require.NoError(t, err)
		assert.Equal(t, want, workload.Replicas)
		assert.Equal(t, "2", workload.Request.Cpu().String())
	}
	dependencies, err := Dependencies(obj)
	require.NoError(t, err)
	assert.Equal(t, []Dependency{{Kind: "Secret", Name: "s"}}, dependencies)

	for _, text := range []string{"Pool spec: {replicas: 3}", "Pool spec: {template: " + pod + "}", "DaemonSet spec: {replicas: 3, template: " + pod + "}"} {
		workload, err := WorkloadOf(parse(t, text), "")
		require.NoError(t, err)
		assert.Nil(t, workload, text)
	}
}

func TestACustomKindIsHealthyByConvention(t *testing.T) {
	for text, want := range map[string]*bool{
		"": new(true),
		"status: {conditions: [{type: Ready, status: 'True'}, {type: Stalled, status: 'False'}]}": new(true),
		"status: {conditions: [{type: Ready, status: Unknown}]}":                                  new(false),
		"status: {conditions: [{type: Reconciling, status: 'True'}]}":                             new(false),
		"metadata: {generation: 2}, status: {observedGeneration: 1}":                              new(false),
		"metadata: {generation: 2}, status: {observedGeneration: abc, conditions: none}":          new(true),
		"spec: {template: {spec: {containers: []}}}":                                              nil,
	} {
		assert.Equal(t, want, Health(parse(t, "Pool "+text), ""), text)
	}
	for status, want := range map[string]*bool{
		"":                 nil,
		"replicas: 2":      nil,
		"readyReplicas: 1": new(false),
		"readyReplicas: 2": new(true),
		"replicas: 2, conditions: [{type: Available, status: 'False'}]": new(false),
		"replicas: 2, conditions: [{type: Ready, status: 'True'}]":      new(true),
	} {
		assert.Equal(t, want, Health(parse(t, "Pool spec: {size: 2}, status: {"+status+"}"), ".spec.size"), status)
	}
}

func TestWhichWorkloadsHoldData(t *testing.T) {
	const deletes = "persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}"
	for text, want := range map[string]bool{
		"StatefulSet spec: {volumeClaimTemplates: [{}], " + deletes + "}": true,
		"StatefulSet spec: {volumeClaimTemplates: [{}]}":                  false,
		"StatefulSet spec: {" + deletes + "}":                             false,
		"Pool spec: {nodes: [{volumeClaimTemplates: []}]}":                true,
		"Pool spec: {volumes: [{ephemeral: {volumeClaimTemplate: {}}}]}":  false,
	} {
		assert.Equal(t, want, HoldsData(parse(t, text)), text)
	}
}
