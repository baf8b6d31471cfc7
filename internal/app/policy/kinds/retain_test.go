package kinds

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/pkg/fleettest"
)

func TestRetain(t *testing.T) {
	for _, c := range []struct{ desired, live, want string }{
		{`Service spec: {clusterIP: a, healthCheckNodePort: 1}`, `spec: {clusterIP: b, clusterIPs: [b], healthCheckNodePort: 2}`, `Service spec: {clusterIP: b, healthCheckNodePort: 2}`},
		{`Job spec: {manualSelector: true, selector: {matchLabels: {a: b}}}`, `spec: {selector: {}}`, `Job spec: {manualSelector: true, selector: {matchLabels: {a: b}}}`},
		{`PersistentVolume spec: {claimRef: {name: a}}`, `spec: {claimRef: {name: b, uid: u}}`, `PersistentVolume spec: {claimRef: {name: b, uid: u}}`},
		{`ServiceAccount metadata: {}`, `imagePullSecrets: [{name: own}]`, `ServiceAccount metadata: {}`},
		{`Pod spec: {tolerations: [{key: a}, {key: b}], containers: [{name: a}], initContainers: [{name: b}]}`,
			`spec: {nodeName: a, serviceAccountName: s, volumes: [{name: v}], tolerations: [{key: own}, {key: a}],
				containers: [{name: own, volumeMounts: [{name: w}]}, {name: a, volumeMounts: [{name: v}]}], initContainers: [{name: b, volumeMounts: [{name: v}]}]}`,
			`Pod spec: {nodeName: a, serviceAccountName: s, volumes: [{name: v}], tolerations: [{key: own}, {key: a}, {key: b}],
				containers: [{name: a, volumeMounts: [{name: v}]}], initContainers: [{name: b, volumeMounts: [{name: v}]}]}`},
	} {
		desired := parse(t, c.desired)
		require.True(t, Retains(kindOf(desired)))
		Retain(desired, parse(t, desired.GetKind()+" "+c.live))
		assert.Equal(t, parse(t, c.want), desired, c.desired)
	}
}

func TestAWorkloadThatLacksReplicasKeepsTheMembers(t *testing.T) {
	for _, c := range []struct{ desired, path, live, want string }{
		{`StatefulSet spec: {}`, "", `spec: {replicas: 5}`, `spec: {replicas: 5}`},
		{`Deployment spec: {replicas: null}`, "", `spec: {replicas: 0}`, `spec: {replicas: 0}`},
		{`Job spec: {}`, "", `spec: {parallelism: 5}`, `spec: {parallelism: 5}`},
		{`Pool spec: {nodes: {}}`, ".spec.nodes.size", `spec: {nodes: {size: 5}}`, `spec: {nodes: {size: 5}}`},
		{`Pool spec: {}`, ".spec.nodes.size", `spec: {nodes: {size: 5}}`, `spec: {}`},
	} {
		desired := parse(t, c.desired)
		require.True(t, LacksReplicas(desired, c.path), c.desired)
		KeepReplicas(desired, parse(t, desired.GetKind()+" "+c.live), c.path)
		assert.Equal(t, parse(t, desired.GetKind()+" "+c.want), desired, c.desired)
	}
	for _, desired := range []string{`StatefulSet spec: {replicas: 0}`, `DaemonSet spec: {}`, `Pool spec: {}`} {
		assert.False(t, LacksReplicas(parse(t, desired), ""), desired)
	}
}

// deliver writes a template's copy as the controller does, and checks that it would not do so again.
func deliver(t *testing.T, fleet *fleettest.Fleet, template, live *unstructured.Unstructured) *unstructured.Unstructured {
	stored := Strip(template)
	Retain(stored, live)
	sent := stored.DeepCopy()
	require.NoError(t, fleet.Hub.Client().Apply(t.Context(), client.ApplyConfigurationFromUnstructured(stored), client.FieldOwner("skein"), client.ForceOwnership))
	next := Strip(template)
	Retain(next, stored)
	require.True(t, content.Covers(stored.Object, next.Object), "%v\ndoes not cover\n%v", stored.Object, next.Object)
	if live != nil {
		require.Equal(t, sent, next)
	}
	return stored
}

// retainStep is a change to the member's copy and one to the template, both as merge patches, and what the copy then holds.
type retainStep struct{ member, hub, want string }

func testRetain(t *testing.T, fleet *fleettest.Fleet) {
	const (
		edit       = `metadata: {labels: {edited: "true"}}`
		local      = `spec: {type: LoadBalancer, externalTrafficPolicy: Local}`
		retainThem = `metadata: {labels: {resourcetemplate.karmada.io/retain-replicas: "true"}}, spec: {replicas: 2}`
	)
	accountSteps := func(key string) []retainStep {
		return []retainStep{
			{``, key + `: [{name: a}, {name: b}]`, key + `: [{name: a}, {name: b}]`},
			{key + `: [{name: own}, {name: a}]`, ``, key + `: [{name: own}, {name: a}, {name: b}]`},
			{``, key + `: [{name: b}, {name: c}]`, key + `: [{name: own}, {name: b}, {name: c}]`},
			{``, key + `: null`, key + `: [{name: own}]`},
			{``, edit, key + `: [{name: own}]`},
		}
	}
	for name, c := range map[string]struct {
		kind, template string
		steps          []retainStep
		// unchanged names fields of the spec that the server has filled in.
		unchanged []string
	}{
		"replicas":          {kind: "Deployment", template: `spec: {replicas: 2}`, steps: []retainStep{{`spec: {replicas: 5}`, ``, `spec: {replicas: 2}`}}},
		"retained-replicas": {kind: "Deployment", template: retainThem, steps: []retainStep{{``, ``, `spec: {replicas: 2}`}, {`spec: {replicas: 5}`, `spec: {replicas: 3}`, `spec: {replicas: 5}`}}},
		"service": {"Service", local, []retainStep{{``, `spec: {clusterIP: 10.0.0.1, healthCheckNodePort: 1, sessionAffinity: ClientIP}`, `spec: {sessionAffinity: ClientIP}`}},
			[]string{"clusterIP", "clusterIPs", "healthCheckNodePort"}},
		"job":          {"Job", ``, []retainStep{{``, edit, edit}}, []string{"selector", "template"}},
		"job-selector": {"Job", `spec: {selector: {matchLabels: {job-name: job-selector}}}`, []retainStep{{``, edit, edit}}, []string{"selector", "template"}},
		"claim":        {kind: "PersistentVolumeClaim", steps: []retainStep{{`spec: {volumeName: own}`, `spec: {volumeName: other}`, `spec: {volumeName: own}`}}},
		"secrets":      {kind: "ServiceAccount", steps: accountSteps("secrets")},
		"pull-secrets": {kind: "ServiceAccount", steps: accountSteps("imagePullSecrets")},
		"last-pull-secret": {kind: "ServiceAccount", template: `imagePullSecrets: [{name: a}, {name: b}]`,
			steps: []retainStep{{`imagePullSecrets: [{name: b}]`, `imagePullSecrets: null`, `imagePullSecrets: []`}}},
		"tolerations": {kind: "Pod", template: `spec: {tolerations: [{key: a}, {key: node.kubernetes.io/not-ready}, {key: node.kubernetes.io/unreachable}]}`, steps: []retainStep{{
			`spec: {tolerations: [{key: own}, {key: a}, {key: node.kubernetes.io/not-ready}, {key: node.kubernetes.io/unreachable}]}`,
			`spec: {containers: [{name: a, image: b}]}`,
			`spec: {containers: [{image: b}], tolerations: [{key: own}, {key: a}, {}, {}]}`}}},
		"gates": {kind: "Pod", template: `spec: {schedulingGates: [{name: a}, {name: b}, {name: c}]}`, steps: []retainStep{
			{`spec: {schedulingGates: [{name: b}, {name: c}]}`, edit, `spec: {schedulingGates: [{name: b}, {name: c}]}`},
			{``, `spec: {schedulingGates: [{name: a}, {name: c}]}`, `spec: {schedulingGates: [{name: c}]}`},
			{``, `spec: {schedulingGates: null}`, `spec: {schedulingGates: []}`},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			template := parse(t, c.kind+` metadata: {namespace: `+fleet.Namespace+`, name: `+name+`}`)
			if c.kind != serviceAccount.Kind {
				template.Object["spec"] = validSpec(t, c.kind)
			}
			merge(template.Object, fields(t, c.template))
			live := deliver(t, fleet, template, nil)
			first := content.Map(live.DeepCopy().Object, "spec")
			for i, step := range c.steps {
				patch, err := json.Marshal(fields(t, step.member))
				require.NoError(t, err)
				require.NoError(t, fleet.Hub.Client().Patch(t.Context(), live, client.RawPatch(types.MergePatchType, patch), client.FieldOwner("member")))
				merge(template.Object, fields(t, step.hub))
				live = deliver(t, fleet, template, live)
				require.True(t, content.Covers(live.Object, fields(t, step.want)), "step %d: %v", i, content.Body(live.Object))
			}
			for _, key := range c.unchanged {
				require.NotNil(t, first[key], key)
				require.Equal(t, first[key], content.Map(live.Object, "spec")[key], key)
			}
		})
	}
}

func merge(into, patch content.Fields) {
	for key, value := range patch {
		switch inner := content.Map(into, key); {
		case value == nil:
			delete(into, key)
		case inner != nil:
			merge(inner, content.Map(patch, key))
		default:
			into[key] = value
		}
	}
}
