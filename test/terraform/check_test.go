package terraform_test

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFaultFailsThePlanWithTheAttributesPath(t *testing.T) {
	t.Parallel()
	const propagation, override, quota = "propagation_policy", "override_policy", "federated_resource_quota"
	placing := func(placement string) string { return deployments + ", placement = {" + placement + "}" }
	cases := []struct{ kind, metadata, spec, complaint string }{
		{propagation, `name = "Shop", namespace = "a"`, deployments, "Invalid metadata.name: "},
		{propagation, `name = "", namespace = "a"`, deployments, "Invalid metadata.name: "},
		{propagation, `name = "a", namespace = "a.b"`, deployments, "Invalid metadata.namespace: "},
		{propagation, `name = "a", namespace = "a", labels = {a = "b c"}`, deployments, "Invalid metadata.labels: "},
		{propagation, `name = "a"`, deployments, `attribute "metadata": attribute "namespace" is required`},
		{propagation, "", `resource_selectors = [{api_version = "v1"}]`, `"resource_selectors": element 0: attribute "kind" is required`},
		{propagation, "", `resource_selectors = [{api_version = "v1", kind = null}]`, "spec.resource_selectors[0].kind"},
		{propagation, "", deployments + `, preemption = "Sometimes"`, `Invalid spec.preemption: Unsupported value: "Sometimes": supported values: "Never", "Always"`},
		{propagation, "", deployments + `, preemption = "Always"`, "Invalid spec.resource_selectors[0].name: "},
		{propagation, "", deployments + `, priority = 3000000000`, "Invalid spec.priority: "},
		{propagation, "", deployments + `, priority = 1.5`, "spec.priority"},
		{propagation, "", placing(`cluster_affinity = {cluster_names = ["a", null]}`), "Invalid spec.placement.cluster_affinity.cluster_names[1]: "},
		{propagation, "", placing(`cluster_affinities = [{affinity_name = "a"}, {affinity_name = "a"}]`), "Invalid spec.placement.cluster_affinities[1].affinity_name: Duplicate"},
		{propagation, "", placing(`replica_scheduling = {weight_preference = {static_weight_list = [{target_cluster = {}, weight = 0}]}}`), "static_weight_list[0].weight: "},
		{override, "", overriding(`plaintext = [{path = "/a", operator = "add", value = {}, value_json = "1"}]`), "plaintext[0].value_json: cannot go with value"},
		{override, "", overriding(`plaintext = [{path = "/a", operator = "add", value_json = "{"}]`), "plaintext[0].value_json: must be JSON"},
		{override, "", overriding(`plaintext = [{path = "/a", operator = "add", value = {"<<" = "a"}}]`), "plaintext[0].value: an object has the key <<"},
		{override, "", overriding(`field_overrider = [{field_path = "/a"}]`), "Invalid spec.override_rules[0].overriders.field_overrider[0]: "},
		{quota, "", `overall = {"requests.cpu" = "many"}`, `Invalid spec.overall["requests.cpu"]: Invalid value: must be a quantity`},
		{quota, "", `overall = {cpu = 1}, static_assignments = [{cluster_name = "a", hard = {cpu = 2}}]`, `Invalid spec.overall["cpu"]: `},
		{"resource_registry", "", `target_cluster = {}, resource_selectors = [{api_version = "a/b/c", kind = "A"}]`, "Invalid spec.resource_selectors[0].api_version: "},
		// What is known is judged, though the rest is not.
		{propagation, `name = terraform_data.later.id, namespace = "a"`, deployments + `, conflict_resolution = "Fight"`, "Invalid spec.conflict_resolution: "},
	}
	body := `resource "terraform_data" "later" {}` + "\n"
	for n, c := range cases {
		body += manifest(c.kind, fmt.Sprint("case", n), c.metadata, c.spec)
	}
	planned := newModule(t, built, body).outcomeOf("plan")
	for n, c := range cases {
		assert.Contains(t, planned.errors[fmt.Sprint("case", n)], c.complaint)
	}
}

func TestUnknownValuesAreJudgedAtApply(t *testing.T) {
	t.Parallel()
	const later = "terraform_data.later.output"
	m := newModule(t, built, `resource "terraform_data" "later" { input = "East" }`+"\n"+
		manifest("propagation_policy", "sound", `name = lower(`+later+`), namespace = lower(`+later+`), labels = {a = `+later+`}`,
			`preemption = "Always", resource_selectors = [{api_version = "v1", kind = `+later+`, name = lower(`+later+`)}],
			placement = {cluster_affinity = {cluster_names = ["a", lower(`+later+`)]}}`)+
		manifest("override_policy", "patch", "", overriding(`plaintext = [{path = "/a", operator = "add", value_json = jsonencode(`+later+`)}]`))+
		manifest("propagation_policy", "wrong", `name = `+later+`, namespace = "a"`, deployments)+
		manifest("propagation_policy", "idle", "", "resource_selectors = []"))

	planned := m.outcomeOf("plan")
	assert.Empty(t, planned.errors)
	assert.Contains(t, planned.warnings["idle"], "Empty spec.resource_selectors")
	applied := m.outcomeOf("apply", "-auto-approve")
	assert.Len(t, applied.errors, 1)
	assert.Contains(t, applied.errors["wrong"], `Invalid metadata.name: Invalid value: "East"`)
}

type block struct {
	Attributes map[string]struct {
		NestedType block `json:"nested_type"`
	}
}

func TestEveryAttributeOfThePeerIsThere(t *testing.T) {
	t.Parallel()
	stdout, code := newModule(t, built, "").run("providers", "schema", "-json")
	require.Zero(t, code)
	var published struct {
		Providers map[string]struct {
			Sources map[string]struct{ Block block } `json:"data_source_schemas"`
		} `json:"provider_schemas"`
	}
	require.NoError(t, json.Unmarshal([]byte(stdout), &published))
	table, err := os.ReadFile("../../internal/app/policy/testdata/fields.tsv")
	require.NoError(t, err)
	rows := strings.Split(strings.TrimSpace(string(table)), "\n")[1:]
	require.NotEmpty(t, rows)
	require.Len(t, published.Providers, 1)

	for _, provider := range published.Providers {
		assert.Len(t, provider.Sources, 7)
		for _, row := range rows {
			cells := strings.Split(row, "\t")
			at := provider.Sources[typeOf(strings.ToLower(regexp.MustCompile(`\B[A-Z]`).ReplaceAllString(cells[0], "_$0")))].Block
			for name := range strings.SplitSeq(cells[2], ".") {
				require.Contains(t, at.Attributes, name, row)
				at = at.Attributes[name].NestedType
			}
		}
	}
}
