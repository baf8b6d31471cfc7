package terraform_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func planOf(t *testing.T, name, more string) string {
	examples, err := filepath.Abs("../../../examples/policy")
	require.NoError(t, err)
	return fmt.Sprintf("data \"skein_plan\" %q {\n  namespace = \"shop\"\n  manifests = [file(%q), file(%q), %s]\n}\n", name, examples+"/clusters.yaml", examples+"/shop.yaml", more)
}

func TestPlanReturnsThePlacements(t *testing.T) {
	t.Parallel()
	applied := newModule(t, built, manifest("cluster_propagation_policy", "keys", "",
		`resource_selectors = [{api_version = "v1", kind = "Secret"}], placement = {cluster_affinity = {cluster_names = ["west", "south"]}}`)+
		planOf(t, "shop", "data."+typeOf("cluster_propagation_policy")+`.keys.yaml,
			jsonencode({apiVersion = "v1", kind = "Secret", metadata = {name = "key"}, data = {a = "c2VjcmV0"}})`)+`
		output "placements" { value = data.skein_plan.shop.placements }
		output "secrets" { value = nonsensitive(data.skein_plan.shop.secrets) }
		output "sensitive" { value = issensitive(data.skein_plan.shop.secrets) }
	`).outcomeOf("apply", "-auto-approve")

	placements := output[[]struct {
		Cluster, Kind, Name, YAML string
		Replicas                  int
	}](t, applied, "placements")
	var rows []string
	for _, p := range placements {
		rows = append(rows, fmt.Sprint(p.Cluster, " ", p.Kind, " ", p.Name, " ", p.Replicas))
	}
	require.Equal(t, []string{
		"east ConfigMap prices 0", "north ConfigMap prices 0", "west ConfigMap prices 0",
		"east Deployment till 4", "north Deployment till 2", "west Deployment till 2", "west Secret key 0",
	}, rows)
	assert.Contains(t, placements[4].YAML, "image: mirror.example.com/till:1.0")
	assert.Empty(t, placements[6].YAML)
	assert.Contains(t, output[map[string]string](t, applied, "secrets")["west/shop/key"], "c2VjcmV0")
	assert.True(t, output[bool](t, applied, "sensitive"))
	assert.Contains(t, applied.warnings["shop"], "south")
}

func TestWhatCannotBeReadFailsThePlan(t *testing.T) {
	t.Parallel()
	planned := newModule(t, built, planOf(t, "unreadable", `"kind: [a"`)+planOf(t, "null", "null")+
		planOf(t, "invalid", `"{apiVersion: policy.karmada.io/v1alpha1, kind: OverridePolicy, metadata: {name: a}, spec: {overideRules: []}}"`)+
		planOf(t, "unmet", `"{apiVersion: policy.karmada.io/v1alpha1, kind: FederatedResourceQuota, metadata: {name: tight}, spec: {overall: {cpu: 1}}}"`),
	).outcomeOf("plan")
	assert.Contains(t, planned.errors["unreadable"], "Invalid manifests[2]")
	assert.Contains(t, planned.errors["null"], "Invalid manifests[2]")
	assert.Regexp(t, `manifests\[2\].*overideRules`, planned.errors["invalid"])
	assert.Regexp(t, "cannot be met.*tight", planned.errors["unmet"])
}
