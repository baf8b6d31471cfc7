package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skein/skein/internal/app/policy/plan"
	"github.com/skein/skein/internal/yaml"
)

const (
	east = `{apiVersion: multicluster.skein.dev/v1alpha1, kind: KubernetesCluster, metadata: {name: east}}`
	west = `{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: west}, spec: {zone: a}}`
	menu = `{apiVersion: v1, kind: ConfigMap, metadata: {name: menu}}`
	till = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: till}, spec: {replicas: 3, template: {spec: {containers: [
  {name: main, image: "till:1", envFrom: [{secretRef: {name: key}}]}]}}}}`
	// key's value is a word that nothing else has.
	key = `{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {word: swordfish}}`

	configMaps  = `resourceSelectors: [{apiVersion: v1, kind: ConfigMap}]`
	deployments = `resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}]`
)

func policyOf(kind, name string, spec ...string) string {
	return fmt.Sprintf(`{apiVersion: policy.karmada.io/v1alpha1, kind: %s, metadata: {name: %s}, spec: {%s}}`, kind, name, strings.Join(spec, ", "))
}

func pp(name string, spec ...string) string { return policyOf("PropagationPolicy", name, spec...) }
func op(name string, spec ...string) string { return policyOf("OverridePolicy", name, spec...) }
func cpp(name string, spec ...string) string {
	return policyOf("ClusterPropagationPolicy", name, spec...)
}

func karmadaCluster(rest string) string {
	return `{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: north}, ` + rest + `}`
}

func read(t testing.TB, documents ...string) []yaml.Document {
	t.Helper()
	parsed, err := yaml.ReadManifests([]string{"-"}, false, strings.NewReader(strings.Join(documents, "\n---\n")))
	require.NoError(t, err)
	return parsed
}

func planned(t *testing.T, documents ...string) *plan.Result {
	t.Helper()
	result, err := plan.Make(read(t, documents...), plan.Options{})
	require.NoError(t, err)
	return result
}

// places has the form "east default/menu".
func places(result *plan.Result) (all []string) {
	for _, p := range result.Placements {
		all = append(all, fmt.Sprintf("%s %s/%s", p.Cluster, p.Object.GetNamespace(), p.Object.GetName()))
	}
	return all
}

func asJSON(t *testing.T, result *plan.Result, explain bool) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, result.WriteJSON(&out, explain))
	return out.String()
}
