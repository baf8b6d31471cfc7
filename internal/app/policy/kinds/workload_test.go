package kinds

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skein/skein/internal/kube/content"
)

func TestReplicas(t *testing.T) {
	for object, want := range map[string]int32{
		`Deployment`:                                 1,
		`Deployment spec: {replicas: null}`:          1,
		`Deployment spec: {replicas: 0}`:             0,
		`ReplicaSet spec: {replicas: 3}`:             3,
		`StatefulSet spec: {replicas: 2147483647}`:   2147483647,
		`Pod spec: {replicas: 3}`:                    1,
		`Job`:                                        1,
		`Job spec: {parallelism: 4}`:                 4,
		`Job spec: {completions: 4}`:                 1,
		`Job spec: {parallelism: 4, completions: 2}`: 2,
		`Job spec: {parallelism: 4, completions: 9}`: 4,
	} {
		workload, err := WorkloadOf(parse(t, object), "")
		require.NoError(t, err, object)
		assert.Equal(t, want, workload.Replicas, object)
	}
}

func TestKindsWithoutReplicas(t *testing.T) {
	for _, object := range []string{`DaemonSet`, `CronJob`, `ConfigMap`, `Deployment apiVersion: example.com/v1, spec: {replicas: 2}`} {
		workload, err := WorkloadOf(parse(t, object), "")
		require.NoError(t, err, object)
		assert.Nil(t, workload, object)
	}
}

func TestRequest(t *testing.T) {
	asks := func(requests string) string { return `{resources: {requests: {` + requests + `}}}` }
	const sidecar = `{restartPolicy: Always, resources: {requests: {cpu: 2}}}`
	for name, c := range map[string]struct{ podSpec, want string }{
		"nothing":             {`containers: [{}]`, ``},
		"sum":                 {`containers: [` + asks(`cpu: 100m, memory: 1Gi`) + `, ` + asks(`cpu: 0.5`) + `]`, `cpu: 600m, memory: 1Gi`},
		"limit stands in":     {`containers: [{resources: {requests: {cpu: 1}, limits: {cpu: 2, a.io/gpu: 3}}}]`, `cpu: "1", a.io/gpu: "3"`},
		"zero beats a limit":  {`containers: [{resources: {requests: {cpu: 0}, limits: {cpu: 2}}}]`, `cpu: "0"`},
		"largest init":        {`containers: [` + asks(`cpu: 1, memory: 2Gi`) + `], initContainers: [` + asks(`cpu: 3, memory: 1Gi`) + `, ` + asks(`cpu: 2`) + `]`, `cpu: "3", memory: 2Gi`},
		"limit of an init":    {`initContainers: [{resources: {limits: {cpu: 3}}}]`, `cpu: "3"`},
		"sidecar":             {`containers: [` + asks(`cpu: 1`) + `], initContainers: [` + sidecar + `]`, `cpu: "3"`},
		"init after sidecar":  {`initContainers: [` + sidecar + `, ` + asks(`cpu: 5`) + `]`, `cpu: "7"`},
		"init before sidecar": {`initContainers: [` + asks(`cpu: 5`) + `, ` + sidecar + `]`, `cpu: "5"`},
		"overhead":            {`overhead: {cpu: 250m}, initContainers: [` + asks(`cpu: 1`) + `]`, `cpu: 1250m`},
		"the Pod's request":   {`resources: {requests: {cpu: 4}}, containers: [` + asks(`cpu: 1`) + `]`, `cpu: "4"`},
		"the Pod's limit":     {`resources: {limits: {cpu: 4, memory: 1Gi}}, containers: [` + asks(`cpu: 1`) + `]`, `cpu: "1", memory: 1Gi`},
		"pods":                {`containers: [` + asks(`pods: 2`) + `]`, ``},
	} {
		for _, object := range []string{`Pod spec: {` + c.podSpec + `}`, `Job spec: {template: {spec: {` + c.podSpec + `}}}`} {
			workload, err := WorkloadOf(parse(t, object), "")
			require.NoError(t, err, name)
			got := content.Fields{}
			for resource, quantity := range workload.Request {
				got[string(resource)] = quantity.String()
			}
			assert.Equal(t, fields(t, c.want), got, name)
		}
	}
}

func TestUnreadableWorkloads(t *testing.T) {
	for object, want := range map[string]string{
		`Deployment spec: {replicas: -1}`:         "spec.replicas: must be from 0 to 2147483647",
		`Deployment spec: {replicas: 2147483648}`: "spec.replicas: must be from 0 to 2147483647",
		`Deployment spec: {replicas: 1.5}`:        "spec.replicas: must be a whole number",
		`Deployment spec: {replicas: "2"}`:        "spec.replicas: must be a whole number",
		`Deployment spec: []`:                     "spec: must be an object",
		`Job spec: {completions: -1}`:             "spec.completions: must be from 0 to 2147483647",
		`Pod spec: {containers: {}}`:              "spec.containers: must be a list",
		`Pod spec: {overhead: {cpu: -1}}`:         "spec.overhead.cpu: must be a quantity of 0 or more",
		`Pod spec: {overhead: {cpu: "1e-99999"}}`: "spec.overhead.cpu: must be a quantity of 0 or more",

		`Pod spec: {containers: [{}, {resources: {limits: {cpu: lots}}}]}`: "spec.containers[1].resources.limits.cpu: must be a quantity of 0 or more",
	} {
		_, err := WorkloadOf(parse(t, object), "")
		assert.EqualError(t, err, want, object)
	}
}

func TestSetters(t *testing.T) {
	for object, want := range map[string]string{
		`Deployment`:                       `Deployment spec: {replicas: 2}`,
		`ReplicaSet spec: {replicas: 9}`:   `ReplicaSet spec: {replicas: 2}`,
		`StatefulSet spec: {paused: true}`: `StatefulSet spec: {paused: true, replicas: 2}`,
		`Job spec: {completions: 9}`:       `Job spec: {parallelism: 2, completions: 5}`,
		`Deployment spec: text`:            `Deployment spec: text`,
		`Pod spec: {}`:                     `Pod spec: {}`,
		`DaemonSet`:                        `DaemonSet`,
	} {
		obj := parse(t, object)
		SetReplicas(obj, "", 2)
		SetCompletions(obj, 5)
		assert.Equal(t, parse(t, want), obj, object)
	}
}

func TestCompletions(t *testing.T) {
	for object, want := range map[string][]any{
		`Job spec: {completions: 3}`:        {int32(3), true},
		`Job spec: {completions: 0}`:        {int32(0), true},
		`Job spec: {completions: -1}`:       {int32(0), false},
		`Job spec: {parallelism: 3}`:        {int32(0), false},
		`Deployment spec: {completions: 3}`: {int32(0), false},
	} {
		count, has := Completions(parse(t, object))
		assert.Equal(t, want, []any{count, has}, object)
	}
}
