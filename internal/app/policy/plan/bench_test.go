package plan_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/skein/skein/internal/app/policy/plan"
	"github.com/skein/skein/internal/yaml"
)

// BenchmarkPlan goes from YAML to JSON, in turns with a baseline that only decodes that YAML and encodes that JSON.
// The baseline gains most from a small output, so the placements come both wide and narrow.
func BenchmarkPlan(b *testing.B) {
	for _, reach := range []struct {
		name     string
		selector func(team int) string
	}{
		{"wide", func(int) string { return "{env: prod}" }},                              // 80 of the 100 clusters
		{"narrow", func(team int) string { return fmt.Sprintf("{cell: c%d}", team%20) }}, // 5 of them
	} {
		for _, teams := range []int{10, 100} {
			b.Run(fmt.Sprintf("%s/templates=%d", reach.name, 100*teams), func(b *testing.B) {
				compare(b, fleetYAML(teams, reach.selector), 100*teams)
			})
		}
	}
}

type plainOutput struct {
	Placements []plainPlacement `json:"placements"`
}

type plainPlacement struct {
	Cluster string         `json:"cluster"`
	Object  map[string]any `json:"object"`
}

func compare(b *testing.B, input []byte, templates int) {
	ours, theirs := sha256.New(), sha256.New()
	result := planBytes(b, input, ours)
	require.Empty(b, result.Failures)
	var output plainOutput
	for _, p := range result.Placements {
		output.Placements = append(output.Placements, plainPlacement{p.Cluster, p.Object.Object})
	}
	decodeAndEncode(b, input, output, theirs)
	require.Equal(b, theirs.Sum(nil), ours.Sum(nil), "the two write different bytes")

	timed := func(work func()) time.Duration {
		runtime.GC()
		start := time.Now()
		work()
		return time.Since(start)
	}
	var planning, baseline time.Duration
	for b.Loop() {
		planning += timed(func() { planBytes(b, input, io.Discard) })
		baseline += timed(func() { decodeAndEncode(b, input, output, io.Discard) })
	}
	runs := float64(b.N)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(planning.Seconds()*1e3/runs, "plan-ms")
	b.ReportMetric(baseline.Seconds()*1e3/runs, "baseline-ms")
	b.ReportMetric(planning.Seconds()/baseline.Seconds(), "ratio")
	b.ReportMetric(planning.Seconds()*1e6/runs/float64(templates), "µs/template")
	b.ReportMetric(float64(len(output.Placements)), "placements")
}

func planBytes(b *testing.B, input []byte, w io.Writer) *plan.Result {
	documents, err := yaml.ReadManifests([]string{"-"}, false, bytes.NewReader(input))
	require.NoError(b, err)
	result, err := plan.Make(documents, plan.Options{})
	require.NoError(b, err)
	require.NoError(b, result.WriteJSON(w, false))
	return result
}

func decodeAndEncode(b *testing.B, input []byte, output plainOutput, w io.Writer) {
	decoder := utilyaml.NewYAMLOrJSONDecoder(bytes.NewReader(input), 4096)
	for {
		var document map[string]any
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			b.Fatal(err)
		}
	}
	require.NoError(b, json.NewEncoder(w).Encode(output))
}

// fleetYAML has 100 clusters. Each team has a namespace with 100 templates, 7 propagation policies and 3 override policies.
func fleetYAML(teams int, selector func(team int) string) []byte {
	var out bytes.Buffer
	for n := range 100 {
		env := "prod"
		if n >= 80 {
			env = "staging"
		}
		fmt.Fprintf(&out, benchCluster, n, env, n%20, n/20, 4000+100*n)
	}
	for team := range teams {
		placements := []string{
			"replicaScheduling: {replicaSchedulingType: Duplicated}",
			`replicaScheduling: {weightPreference: {staticWeightList: [{targetCluster: {labelSelector: {}}, weight: 1},
      {targetCluster: {fieldSelector: {matchExpressions: [{key: region, operator: In, values: [r0]}]}}, weight: 3}]}}`,
			"replicaScheduling: {weightPreference: {dynamicWeight: AvailableReplicas}}",
			"replicaScheduling: {replicaDivisionPreference: Aggregated}",
			"spreadConstraints: [{spreadByField: region, minGroups: 2, maxGroups: 3}, {spreadByField: cluster, minGroups: 3, maxGroups: 4}]",
			"spreadConstraints: [{spreadByField: cluster, minGroups: 2, maxGroups: 3}]\n    replicaScheduling: {weightPreference: {dynamicWeight: AvailableReplicas}}",
		}
		inTeam := strings.NewReplacer("TEAM", fmt.Sprint("team-", team), "CLUSTERS", selector(team)).Replace
		for tier, placement := range placements {
			fmt.Fprintf(&out, inTeam(benchPolicy), tier, placement)
		}
		out.WriteString(inTeam(benchOtherPolicies))
		for app := range 25 {
			fmt.Fprintf(&out, inTeam(benchApp), app, app%len(placements), 3+app)
		}
	}
	return out.Bytes()
}

const benchCluster = `---
apiVersion: multicluster.skein.dev/v1alpha1
kind: KubernetesCluster
metadata:
  name: member-%d
  labels: {env: %s, cell: c%d}
spec: {provider: metal, region: r%d}
status:
  conditions: [{type: Ready, status: "True"}]
  apiEnablements:
  - {groupVersion: apps/v1, resources: [{name: deployments, kind: Deployment}]}
  - {groupVersion: v1, resources: [{name: services, kind: Service}, {name: configmaps, kind: ConfigMap}, {name: secrets, kind: Secret}]}
  resourceSummary:
    allocatable: {cpu: "%d", memory: 16Ti, pods: "50000"}
    allocated: {cpu: "300", memory: 1Ti, pods: "900"}
`

const benchPolicy = `---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: tier-%[1]d, namespace: TEAM}
spec:
  resourceSelectors:
  - {apiVersion: apps/v1, kind: Deployment, labelSelector: {matchLabels: {tier: t%[1]d}}}
  propagateDeps: true
  placement:
    clusterAffinity: {labelSelector: {matchLabels: CLUSTERS}}
    %[2]s
`

const benchOtherPolicies = `---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: rest, namespace: TEAM}
spec:
  resourceSelectors: [{apiVersion: v1, kind: Service}, {apiVersion: apps/v1, kind: Deployment}]
  placement:
    clusterAffinity: {labelSelector: {matchLabels: CLUSTERS}}
---
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata: {name: mirrors, namespace: TEAM}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}]
  overrideRules:
  - targetCluster: {fieldSelector: {matchExpressions: [{key: region, operator: In, values: [r0, r1]}]}}
    overriders: {imageOverrider: [{component: Registry, operator: replace, value: eu.example.com}]}
  - targetCluster: {fieldSelector: {matchExpressions: [{key: region, operator: In, values: [r2]}]}}
    overriders: {imageOverrider: [{component: Registry, operator: replace, value: asia.example.com}]}
---
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata: {name: owner, namespace: TEAM}
spec:
  overrideRules:
  - overriders: {labelsOverrider: [{operator: add, value: {owner: TEAM}}]}
---
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata: {name: debug, namespace: TEAM}
spec:
  resourceSelectors: [{apiVersion: v1, kind: ConfigMap}]
  overrideRules:
  - targetCluster: {fieldSelector: {matchExpressions: [{key: region, operator: In, values: [r3]}]}}
    overriders: {plaintext: [{operator: replace, path: /data/level, value: debug}]}
`

const benchApp = `---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app-%[1]d
  namespace: TEAM
  labels: {app: app-%[1]d, tier: t%[2]d}
spec:
  replicas: %[3]d
  selector:
    matchLabels: {app: app-%[1]d}
  template:
    metadata:
      labels: {app: app-%[1]d}
    spec:
      containers:
      - name: main
        image: images.example.com/TEAM/app-%[1]d:1.0
        ports:
        - containerPort: 8080
        envFrom:
        - configMapRef: {name: app-%[1]d}
        - secretRef: {name: app-%[1]d}
        resources:
          requests: {cpu: 100m, memory: 128Mi}
---
apiVersion: v1
kind: Service
metadata: {name: app-%[1]d, namespace: TEAM}
spec:
  selector: {app: app-%[1]d}
  ports:
  - {port: 80, targetPort: 8080}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: app-%[1]d, namespace: TEAM}
data: {level: info, listen: ":8080"}
---
apiVersion: v1
kind: Secret
metadata: {name: app-%[1]d, namespace: TEAM}
stringData: {token: token-%[1]d}
`
