package kinds

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHealthy(t *testing.T) {
	const (
		two      = ` metadata: {generation: 2}, spec: {replicas: 2}, `
		balancer = `Service spec: {type: LoadBalancer}, `
	)
	cases := map[string]bool{
		`Deployment status: {}`:                                           false,
		`Deployment spec: {replicas: 0}`:                                  true,
		`Deployment spec: {replicas: 0}, status: {updatedReplicas: none}`: false,

		`ReplicaSet` + two + `status: {observedGeneration: 2, availableReplicas: 2}`: true,
		`ReplicaSet` + two + `status: {observedGeneration: 1, availableReplicas: 2}`: false,
		`ReplicaSet` + two + `status: {observedGeneration: 2, availableReplicas: 1}`: false,

		`DaemonSet status: {desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 2}`: true,
		`DaemonSet status: {desiredNumberScheduled: 2, updatedNumberScheduled: 1, numberAvailable: 2}`: false,
		`DaemonSet status: {desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 1}`: false,
		`DaemonSet metadata: {generation: 1}`: false,

		`Service spec: {type: ClusterIP}`:                                    true,
		balancer + `status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}`:    true,
		balancer + `status: {loadBalancer: {ingress: [{}]}}`:                 false,
		`Ingress status: {loadBalancer: {ingress: [{hostname: a.example}]}}`: true,
		`Ingress status: {loadBalancer: {}}`:                                 false,

		`Pod status: {phase: Succeeded}`:                                                                                  true,
		`Pod status: {phase: Running, conditions: [{type: Ready, status: "True"}]}`:                                       true,
		`Pod status: {phase: Failed, conditions: [{type: Ready, status: "True"}]}`:                                        false,
		`Pod status: {phase: Running, conditions: [{type: Initialized, status: "True"}, {type: Ready, status: "False"}]}`: false,

		`PersistentVolumeClaim status: {phase: Bound}`:                       true,
		`PersistentVolumeClaim status: {phase: Pending}`:                     false,
		`PodDisruptionBudget status: {currentHealthy: 2, desiredHealthy: 2}`: true,
		`PodDisruptionBudget status: {currentHealthy: 1, desiredHealthy: 2}`: false,

		`Job status: {conditions: [{type: Failed, status: "True"}]}`: true,
		`CronJob`:                 true,
		`HorizontalPodAutoscaler`: true,
		`Widget status: broken`:   true,
	}
	for _, kind := range []string{"Deployment", "StatefulSet"} {
		cases[kind+two+`status: {observedGeneration: 2, updatedReplicas: 2, availableReplicas: 2}`] = true
		cases[kind+two+`status: {observedGeneration: 1, updatedReplicas: 2, availableReplicas: 2}`] = false
		cases[kind+two+`status: {observedGeneration: 2, updatedReplicas: 1, availableReplicas: 2}`] = false
		cases[kind+two+`status: {observedGeneration: 2, updatedReplicas: 3, availableReplicas: 2}`] = false
	}
	for object, want := range cases {
		assert.Equal(t, want, Healthy(parse(t, object)), object)
	}
	assert.False(t, Healthy(nil))
}
