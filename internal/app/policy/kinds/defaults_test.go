package kinds

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/pkg/fleettest"
)

// fullPodSpec has each part of a Pod spec that has defaults.
const fullPodSpec = `serviceAccountName: default, automountServiceAccountToken: false,
initContainers: [{name: a, image: "r.example:5000/a"}, {name: b, image: "a:latest"}],
containers: [
  {name: c, image: "a@sha256:0123456789012345678901234567890123456789012345678901234567890123", imagePullPolicy: ""},
  {name: d, image: "a:1", ports: [{containerPort: 80}], resources: {limits: {cpu: "2", memory: 1Gi}, requests: {cpu: "1"}},
    env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, {name: B, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}],
    lifecycle: {postStart: {httpGet: {port: 80}}, preStop: {httpGet: {port: 80}}},
    livenessProbe: {httpGet: {port: 80}}, readinessProbe: {grpc: {port: 80}}, startupProbe: {exec: {command: [a]}, periodSeconds: 1}}],
volumes: [{name: a}, {name: b, configMap: {name: a}}, {name: c, secret: {secretName: a}}, {name: d, hostPath: {path: /a}},
  {name: f, downwardAPI: {items: [{path: a, fieldRef: {fieldPath: metadata.name}}]}},
  {name: g, projected: {sources: [{serviceAccountToken: {path: a}}, {downwardAPI: {items: [{path: b, fieldRef: {fieldPath: metadata.name}}]}}]}},
  {name: h, ephemeral: {volumeClaimTemplate: {spec: $claim}}}]`

// The table must fill in all that the server does, and nothing else.
func testDefaults(t *testing.T, fleet *fleettest.Fleet) {
	const claim = `{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`
	const small = `containers: [{name: a, image: "a:1"}]`
	expand := strings.NewReplacer(
		"$full", strings.ReplaceAll(fullPodSpec, "$claim", claim), "$claim", claim,
		"$pods", `selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {`+small+`}}`,
		"$once", `template: {spec: {restartPolicy: Never, `+small+`}}`,
	).Replace
	untested := len(defaults)
	for kind, bodies := range map[string][]string{
		"ConfigMap":  {`data: {a: b}`},
		"Secret":     {`data: {a: Yg==, c: Yg==}, stringData: {c: d}`},
		"Pod":        {`spec: {$full}`, `spec: {hostNetwork: true, serviceAccount: default, automountServiceAccountToken: false, containers: [{name: a, image: a, ports: [{containerPort: 80}]}]}`},
		"ReplicaSet": {`spec: {$pods}`},
		"Deployment": {`spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {$full}}}`, `spec: {$pods, replicas: 0, strategy: {type: Recreate}}`},
		"DaemonSet":  {`spec: {$pods}`, `spec: {$pods, updateStrategy: {type: OnDelete}}`},
		"StatefulSet": {
			`spec: {$pods, volumeClaimTemplates: [{metadata: {name: a}, spec: $claim}]}`, `spec: {$pods, updateStrategy: {type: RollingUpdate}}`,
		},
		"Job": {
			`spec: {$once}`, `spec: {parallelism: 2, template: {metadata: {labels: {a: b}}, spec: {restartPolicy: Never, ` + small + `}}}`,
			`spec: {$once, completions: 2, completionMode: Indexed, backoffLimitPerIndex: 1, podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}}`,
		},
		"CronJob": {`spec: {schedule: "@daily", jobTemplate: {spec: {$once}}}`},
		"Service": {
			`spec: {ports: [{port: 80}]}`, `spec: {type: NodePort, sessionAffinity: ClientIP, ports: [{port: 80, targetPort: web}]}`, `spec: {type: LoadBalancer, ports: [{port: 80}]}`,
			`spec: {externalIPs: [192.0.2.1], ports: [{port: 80}]}`, `spec: {type: ExternalName, externalName: a.example}`,
		},
	} {
		untested--
		for _, body := range bodies {
			given := parse(t, kind+" metadata: {name: defaulted, namespace: "+fleet.Namespace+"}, "+expand(body))
			stored := given.DeepCopy()
			if !assert.NoError(t, fleet.Hub.Client().Apply(t.Context(), client.ApplyConfigurationFromUnstructured(stored), client.FieldOwner("test"), client.DryRunAll), body) {
				continue
			}
			want := Strip(stored)
			DropHubDefaults(want, stored)
			if kind == "Pod" { // Admission adds these.
				drop(read(want).at("spec").object(), "tolerations")
			}
			assert.Equal(t, want.Object, Strip(WithDefaults(given)).Object, "%s %s", kind, body)
		}
	}
	assert.Zero(t, untested)
}

func TestDefaultsLeaveTheOriginalAndWrongTypesAlone(t *testing.T) {
	const text = `Deployment spec: {replicas: many, strategy: 1, template: {spec: {containers: [7, {image: 1, ports: x}], volumes: {}}}}`
	given := parse(t, text)
	filled := read(WithDefaults(given)).at("spec")
	assert.Equal(t, parse(t, text), given)
	assert.Equal(t, "many", filled.at("replicas").value)
	assert.Equal(t, int64(1), filled.at("strategy").value)
	assert.Equal(t, int64(600), filled.at("progressDeadlineSeconds").value)
}
