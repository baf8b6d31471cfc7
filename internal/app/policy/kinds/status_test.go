package kinds

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	day1 = `"2026-01-01T00:00:00Z"`
	day2 = `"2026-01-02T00:00:00Z"`
	day3 = `"2026-01-03T00:00:00Z"`

	noCopy = "no copy"
)

// aggregation is a template, the status of each of its copies, and the expected result.
type aggregation struct {
	template string
	statuses []string
	want     string
}

func copiesWith(t *testing.T, statuses ...string) []*unstructured.Unstructured {
	copies := make([]*unstructured.Unstructured, len(statuses))
	for i, status := range statuses {
		if status != noCopy {
			copies[i] = parse(t, `Copy metadata: {generation: 7}, status: {`+status+`}`)
		}
	}
	return copies
}

func aggregations() map[string]aggregation {
	twice := func(status string) []string { return []string{status, status} }
	terminal := func(first, second, at, cause string) string {
		rest := `, status: "True", lastProbeTime: ` + at + `, lastTransitionTime: ` + at + cause + `}`
		return `conditions: [{type: ` + first + rest + `, {type: ` + second + rest + `]`
	}
	const (
		complete  = `succeeded: 1, conditions: [{type: Complete, status: "True"}], `
		addresses = `loadBalancer: {ingress: [{ip: 192.0.2.2}, {hostname: a.example}]}`
		others    = `loadBalancer: {ingress: [{ip: 192.0.2.2}, {ip: 192.0.2.1}]}`
	)
	return map[string]aggregation{
		"deployment": {`Deployment`, twice(`replicas: 5, readyReplicas: 4, updatedReplicas: 3, availableReplicas: 2, unavailableReplicas: 1, conditions: [{type: Available}]`),
			`replicas: 10, readyReplicas: 8, updatedReplicas: 6, availableReplicas: 4, unavailableReplicas: 2`},
		"idle-deployment": {`Deployment`, []string{noCopy}, ``},
		"huge-deployment": {`Deployment`, twice(`replicas: 2147483647`), `replicas: 2147483647`},
		"statefulset": {`StatefulSet`, twice(`replicas: 5, readyReplicas: 4, updatedReplicas: 3, availableReplicas: 2, currentReplicas: 1`),
			`replicas: 10, readyReplicas: 8, updatedReplicas: 6, availableReplicas: 4, currentReplicas: 2`},
		"idle-statefulset": {`StatefulSet`, []string{noCopy}, `replicas: 0, availableReplicas: 0`},
		"replicaset":       {`ReplicaSet`, twice(`replicas: 3, readyReplicas: 2, availableReplicas: 1`), `replicas: 6, readyReplicas: 4, availableReplicas: 2`},
		"idle-replicaset":  {`ReplicaSet`, []string{noCopy}, `replicas: 0`},
		"daemonset": {`DaemonSet`, twice(`desiredNumberScheduled: 7, currentNumberScheduled: 6, numberReady: 5, updatedNumberScheduled: 4, numberAvailable: 3, numberUnavailable: 2, numberMisscheduled: 1`),
			`desiredNumberScheduled: 14, currentNumberScheduled: 12, numberReady: 10, updatedNumberScheduled: 8, numberAvailable: 6, numberUnavailable: 4, numberMisscheduled: 2`},
		"idle-daemonset": {`DaemonSet`, []string{noCopy}, `desiredNumberScheduled: 0, currentNumberScheduled: 0, numberReady: 0, numberMisscheduled: 0`},
		"budget": {`PodDisruptionBudget`, twice(`expectedPods: 4, currentHealthy: 3, desiredHealthy: 2, disruptionsAllowed: 1`),
			`expectedPods: 8, currentHealthy: 6, desiredHealthy: 4, disruptionsAllowed: 2`},
		"autoscaler":         {`HorizontalPodAutoscaler`, twice(`currentReplicas: 1, desiredReplicas: 2`), `currentReplicas: 2, desiredReplicas: 4`},
		"idle-autoscaler":    {`HorizontalPodAutoscaler`, []string{noCopy}, `desiredReplicas: 0`},
		"idle-autoscaler-v1": {`HorizontalPodAutoscaler apiVersion: autoscaling/v1`, []string{noCopy}, `currentReplicas: 0, desiredReplicas: 0`},
		"cronjob": {`CronJob`, []string{`active: [{name: a}], lastScheduleTime: ` + day3 + `, lastSuccessfulTime: ` + day1, noCopy, `active: [{name: b}], lastScheduleTime: ` + day2 + `, lastSuccessfulTime: ` + day2},
			`active: [{name: a}, {name: b}], lastScheduleTime: ` + day3 + `, lastSuccessfulTime: ` + day2},
		"running-job":             {`Job`, []string{`active: 2, ready: 1, failed: 1, startTime: ` + day2, complete + `startTime: ` + day1}, `active: 2, ready: 1, succeeded: 1, failed: 1, startTime: ` + day1},
		"job-with-a-copy-to-come": {`Job`, []string{complete + `startTime: ` + day1, noCopy}, `succeeded: 1, startTime: ` + day1},
		"complete-job": {`Job`, []string{complete + `startTime: ` + day2 + `, completionTime: ` + day3, complete + `startTime: ` + day1 + `, completionTime: ` + day2},
			`succeeded: 2, startTime: ` + day1 + `, completionTime: ` + day3 + `, ` + terminal("SuccessCriteriaMet", "Complete", day3, ``)},
		"failed-job": {`Job`, []string{`active: 1, startTime: ` + day1, `failed: 1, conditions: [{type: Failed, status: "True", reason: Late, lastTransitionTime: ` + day2 + `}]`},
			`failed: 1, startTime: ` + day1 + `, ` + terminal("FailureTarget", "Failed", day2, `, reason: Late`)},
		"balancer": {`Service spec: {type: LoadBalancer, ports: [{port: 80}]}`, []string{addresses, others},
			`loadBalancer: {ingress: [{hostname: a.example}, {ip: 192.0.2.1, ipMode: VIP}, {ip: 192.0.2.2, ipMode: VIP}]}`},
		"inner-service":  {`Service spec: {ports: [{port: 80}]}`, []string{addresses}, `loadBalancer: {}`},
		"ingress":        {`Ingress`, []string{addresses, others}, `loadBalancer: {ingress: [{hostname: a.example}, {ip: 192.0.2.1}, {ip: 192.0.2.2}]}`},
		"failed-pod":     {`Pod`, []string{`phase: Pending`, `phase: Failed`}, `phase: Failed`},
		"unreported-pod": {`Pod`, []string{`phase: Running`, noCopy}, `phase: Pending`},
		"running-pod":    {`Pod`, []string{`phase: Succeeded`, `phase: Running`}, `phase: Running`},
		"finished-pod":   {`Pod`, twice(`phase: Succeeded`), `phase: Succeeded`},
		"lost-claim":     {`PersistentVolumeClaim`, []string{`phase: Pending`, `phase: Lost`}, `phase: Lost`},
		"pending-claim":  {`PersistentVolumeClaim`, []string{`phase: Bound`, `phase: Pending`}, `phase: Pending`},
		"bound-claim":    {`PersistentVolumeClaim`, twice(`phase: Bound`), `phase: Bound`},
	}
}

func (g aggregation) check(t *testing.T, current bool) {
	template := parse(t, g.template)
	require.True(t, HasStatus(kindOf(template)))
	status, err := Aggregate(template, copiesWith(t, g.statuses...), current)
	require.NoError(t, err)
	assert.Equal(t, fields(t, g.want), status)
}

func TestAggregate(t *testing.T) {
	for name, g := range aggregations() {
		t.Run(name, func(t *testing.T) { g.check(t, true) })
	}
}

func TestAggregateRespectsTheStoredStatus(t *testing.T) {
	const (
		failed    = `failed: 1, conditions: [{type: Failed, status: "True"}]`
		completed = `succeeded: 1, conditions: [{type: Complete, status: "True"}]`
	)
	for name, g := range map[string]aggregation{
		"a failed Job is frozen":   {`Job status: {` + failed + `}`, []string{completed}, failed},
		"a complete Job is frozen": {`Job status: {` + completed + `}`, []string{`active: 1`}, completed},
		"a Job never goes back":    {`Job status: {succeeded: 3, failed: 2, startTime: ` + day2 + `}`, []string{`succeeded: 1, startTime: ` + day1}, `succeeded: 3, failed: 2, startTime: ` + day2},
		"collisions stay":          {`Deployment status: {replicas: 1, collisionCount: 2}`, []string{noCopy}, `collisionCount: 2`},
		"a Pod's class stays":      {`Pod status: {qosClass: Burstable}`, []string{`phase: Running`}, `qosClass: Burstable, phase: Running`},
		"an address goes":          {`Ingress status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}`, []string{``}, `loadBalancer: {}`},
	} {
		t.Run(name, func(t *testing.T) { g.check(t, true) })
	}
}

func TestObservedGeneration(t *testing.T) {
	const template, seen = `Deployment metadata: {generation: 3}, status: {observedGeneration: 2}`, `observedGeneration: 7`
	for name, c := range map[string]struct {
		second  string
		current bool
		want    string
	}{
		"all have seen it":    {seen, true, "3"},
		"a copy is old":       {seen, false, "2"},
		"a member is behind":  {`observedGeneration: 6`, true, "2"},
		"a copy is not there": {noCopy, true, "2"},
	} {
		t.Run(name, func(t *testing.T) {
			aggregation{template, []string{seen, c.second}, `observedGeneration: ` + c.want}.check(t, c.current)
		})
	}
}

func TestAJobsFailureIsGatheredWithoutCredentials(t *testing.T) {
	status, err := Aggregate(parse(t, `Job`), copiesWith(t, `conditions: [{type: Failed, status: "True", message: "bad token=hunter2"}]`), true)
	require.NoError(t, err)
	assert.Contains(t, fmt.Sprint(status), "bad token=[redacted]")
	assert.NotContains(t, fmt.Sprint(status), "hunter2")
}

func TestAggregateErrors(t *testing.T) {
	for want, g := range map[string]aggregation{
		"the status of a ConfigMap cannot be gathered":         {template: `ConfigMap`},
		"status: must be an object":                            {template: `Pod status: []`},
		"copy 2 of 2: status.replicas: must be a whole number": {template: `Deployment`, statuses: []string{``, `replicas: many`}},
		"copy 1 of 1: status.startTime: must be a time":        {template: `Job`, statuses: []string{`startTime: noon`}},
	} {
		_, err := Aggregate(parse(t, g.template), copiesWith(t, g.statuses...), true)
		assert.EqualError(t, err, want)
	}
}
