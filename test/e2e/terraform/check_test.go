package terraform_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestProblemFailsThePlanWithTheAttributesPath(t *testing.T) {
	t.Parallel()
	const propagation, override, quota = "propagation_policy", "override_policy", "federated_resource_quota"
	placing := func(placement string) string { return deployments + ", placement = {" + placement + "}" }
	cases := []struct{ kind, metadata, spec, complaint string }{
		{propagation, `name = "Shop", namespace = "a"`, deployments, "Invalid metadata.name: "},
		{propagation, `name = "", namespace = "a"`, deployments, "Invalid metadata.name: "},
		{propagation, `name = "a", namespace = "a.b"`, deployments, "Invalid metadata.namespace: "},
		{propagation, `name = "a", namespace = "a", labels = {a = "b c"}`, deployments, "Invalid metadata.labels: "},
		{propagation, `name = "a"`, deployments, `attribute "metadata": attribute "namespace" is required`},
		{propagation, "", `resource_selectors = [{api_version = "v1"}]`, "Invalid spec.resource_selectors[0].kind: it is required"},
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
		// Dropped in silence, these would send a workload everywhere, select every Deployment, and lift a limit.
		{propagation, "", placing(`cluster_afinity = {cluster_names = ["a"]}`), "Invalid spec.placement.cluster_afinity: there is no such attribute; the ones here are cluster_affinities, "},
		{propagation, "", `resource_selectors = [{api_version = "apps/v1", kind = "Deployment", namme = "a"}]`, "Invalid spec.resource_selectors[0].namme: "},
		{quota, "", `overall = {cpu = 4}, static_assignment = [{cluster_name = "a", hard = {cpu = 2}}]`, "Invalid spec.static_assignment: "},
		{propagation, "", deployments + `, placement = ["a"]`, "Invalid spec.placement: must be an object"},
		{propagation, "", placing(`cluster_affinity = {cluster_names = "a"}`), "cluster_names: must be a list"},
		{propagation, "", deployments + `, propagate_deps = "yes"`, "Invalid spec.propagate_deps: must be true or false"},
		{propagation, "", deployments + `, priority = "high"`, "Invalid spec.priority: must be a whole number"},
		{quota, "", `overall = {cpu = [1]}`, `Invalid spec.overall["cpu"]: must be a string`},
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
