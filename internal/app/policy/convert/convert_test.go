package convert_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein/skein/internal/app/policy/convert"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/yaml"
)

func parse(t *testing.T, items string) []yaml.Document {
	t.Helper()
	documents, err := yaml.ParseManifests("test", strings.NewReader("apiVersion: v1\nkind: List\nitems:"+items))
	require.NoError(t, err)
	return documents
}

func TestAnExportBecomesManifests(t *testing.T) {
	manifests, warnings := convert.FromKarmada(parse(t, `
- apiVersion: batch/v1
  kind: Job
  metadata: {name: running, namespace: shop, uid: u, resourceVersion: "7", labels: {propagationpolicy.karmada.io/permanent-id: i}}
  spec: {ttlSecondsAfterFinished: 5, selector: {matchLabels: {batch.kubernetes.io/controller-uid: u}}}
  status: {active: 1}
- {apiVersion: batch/v1, kind: Job, metadata: {name: done, namespace: shop}, status: {conditions: [{type: Complete, status: "True"}]}}
- {apiVersion: v1, kind: Service, metadata: {name: till, namespace: shop}, spec: {clusterIP: 10.96.0.9, ports: [{port: 80, nodePort: 30080}]}}
- {apiVersion: v1, kind: Service, metadata: {name: kubernetes, namespace: default}}
- {apiVersion: v1, kind: Secret, metadata: {name: east, namespace: karmada-cluster}}
- {apiVersion: v1, kind: Secret, metadata: {name: going, namespace: shop, deletionTimestamp: "2030-01-01T00:00:00Z"}}
- {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: overridepolicies.policy.karmada.io}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: karmada-view, labels: {karmada.io/system: "true"}}}
- {apiVersion: policy.karmada.io/v1alpha1, kind: ClusterTaintPolicy, metadata: {name: t}}
- {apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {name: p, namespace: shop, finalizers: [karmada.io/propagation-policy-controller]}}
- apiVersion: cluster.karmada.io/v1alpha1
  kind: Cluster
  metadata: {name: east, labels: {env: prod}}
  spec:
    region: r
    zone: z
    proxyHeader: {Authorization: secret}
    taints: [{key: cluster.karmada.io/not-ready, effect: NoSchedule}, {key: own, effect: NoSchedule}]
- {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
`), engine.Options{})

	var want []*unstructured.Unstructured
	for _, document := range parse(t, `
- {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
- {apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {name: p, namespace: shop}}
- apiVersion: multicluster.skein.dev/v1alpha1
  kind: KubernetesCluster
  metadata: {name: east, labels: {env: prod}, annotations: {skein.dev/from-karmada: "true"}}
  spec: {region: r, zones: [z], taints: [{key: own, effect: NoSchedule}]}
- {apiVersion: batch/v1, kind: Job, metadata: {name: running, namespace: shop}, spec: {ttlSecondsAfterFinished: 5}}
- {apiVersion: v1, kind: Service, metadata: {name: till, namespace: shop}, spec: {ports: [{port: 80, nodePort: 30080}]}}
`) {
		want = append(want, document.Object)
	}
	assert.Equal(t, want, manifests)
	assert.Equal(t, []string{
		"Job shop/done is left out, since it has ended and must not run again",
		"Secret shop/going is left out, since it is being deleted",
		"ClusterTaintPolicy t is left out, since skein has no such kind",
	}, warnings)
}
