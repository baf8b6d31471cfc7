package terraform_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/cli/crds"
	skeinyaml "github.com/skein/skein/internal/yaml"
	"github.com/skein/skein/pkg/fleettest"
)

func TestRenderedObjectsAreAcceptedByAServer(t *testing.T) {
	t.Parallel()
	cases := map[string]struct{ kind, metadata, spec, want string }{
		"explicit_zeros": {"propagation_policy", `name = "a", namespace = "default", labels = {}, annotations = {gone = null}`,
			deployments + `, propagate_deps = false, priority = 0, dependent_overrides = [], placement = {cluster_affinity = {}}, preemption = null`,
			`spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}], propagateDeps: false, priority: 0, dependentOverrides: [], placement: {clusterAffinity: {}}},
			metadata: {name: a, namespace: default}`},
		"old_purge_mode": {"cluster_propagation_policy", `name = "a", labels = {"example.com/camelCase" = 1}`,
			deployments + `, propagate_deps = true, failover = {application = {purge_mode = "Graciously", decision_conditions = {}}}`,
			`spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}], propagateDeps: true, failover: {application: {purgeMode: Graciously, decisionConditions: {}}}},
			metadata: {name: a, labels: {example.com/camelCase: "1"}}`},
		"any_json": {"override_policy", "", overriding(`plaintext = [
			{path = "/a", operator = "add", value_json = jsonencode(9007199254740993)}, {path = "/b", operator = "add", value = {snake_case = 3}},
			{path = "/c", operator = "add", value_json = jsonencode({on = [true, null, 0.5, "no"]})}]`),
			`spec: {overrideRules: [{overriders: {plaintext: [{path: /a, operator: add, value: 9007199254740993}, {path: /b, operator: add, value: {snake_case: "3"}},
			{path: /c, operator: add, value: {"on": [true, null, 0.5, "no"]}}]}}]}`},
		"converted": {"propagation_policy", `name = "converted", namespace = "default"`, `resource_selectors = toset([tomap({api_version = "v1", kind = "Secret", name = 1})]), priority = "7", propagate_deps = "true",
			placement = {cluster_affinity = {cluster_names = tolist(["b", "a"]), label_selector = {match_labels = {a = true, b = 0.1}}}}`,
			`spec: {resourceSelectors: [{apiVersion: v1, kind: Secret, name: "1"}], priority: 7, propagateDeps: true,
			placement: {clusterAffinity: {clusterNames: [b, a], labelSelector: {matchLabels: {a: "true", b: "0.1"}}}}}`},
		"empty_spec": {"cluster_override_policy", "", "", "spec: {}"},
		"quantities": {"federated_resource_quota", "", `overall = {cpu = 4, "requests.memory" = "1024Mi"}, static_assignments = [{cluster_name = "east", hard = {cpu = 0.5}}]`,
			`spec: {overall: {cpu: "4", requests.memory: 1024Mi}, staticAssignments: [{clusterName: east, hard: {cpu: "0.5"}}]}`},
		"registry": {"resource_registry", "", deployments + `, target_cluster = {}, backend_store = {open_search = {addresses = ["https://a:9200"], secret_ref = {namespace = "a", name = "b"}}}`,
			`spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}], targetCluster: {}, backendStore: {openSearch: {addresses: ["https://a:9200"], secretRef: {namespace: a, name: b}}}}`},
	}
	body := `provider "skein" { offline = true }` + "\n"
	for name, c := range cases {
		body += manifest(c.kind, name, c.metadata, c.spec)
	}
	applied := newModule(t, built, body).outcomeOf("apply", "-auto-approve")
	assert.Empty(t, applied.warnings)

	definitions, err := crds.Of("policy.karmada.io", "search.karmada.io")
	require.NoError(t, err)
	hub := fleettest.New(t, fleettest.Options{CRDs: fleettest.CRDs{Objects: definitions}}).Hub.Client()
	for name, c := range cases {
		text := output[string](t, applied, name)
		documents, err := skeinyaml.ParseManifests(name, strings.NewReader(text))
		require.NoError(t, err)
		wanted, err := skeinyaml.ParseManifests(name, strings.NewReader("apiVersion: v1\nkind: A\nmetadata: {name: a}\nwant: {"+strings.ReplaceAll(c.want, "\n\t\t\t", " ")+"}"))
		require.NoError(t, err)
		want, _ := wanted[0].Object.Object["want"].(map[string]any)
		require.Contains(t, want, "spec")
		for part := range want {
			assert.Equal(t, want[part], documents[0].Object.Object[part], name)
		}
		conventional, err := yaml.Marshal(documents[0].Object.Object)
		require.NoError(t, err)
		assert.Equal(t, string(conventional), text)
		assert.NoError(t, hub.Create(t.Context(), documents[0].Object, client.FieldValidation("Strict")), name)
	}
}

func TestTextIsTheSameWhenItIsReadBack(t *testing.T) {
	t.Parallel()
	texts := map[string]string{}
	for _, text := range []string{
		"yes", "No", "y", "on", "null", "~", "", "1e3", "0x1F", "0o17", "010", "1_000", "1:30", ".inf", ".NaN", "2026-01-02", "=", "<<", "a: b", "- a", "# a", "a #b",
		"*a", "&a", "!a", "%a", "@a", "`a`", "{a}", "[a]", "? a", "|", ">", "'", `"`, `\`, " a ", "a\n", "a\n\n", "\na", "a\r\nb", "  a\nb", "\ta\nb", "a\n---\nb: c", "---", "...",
		"größe 😀", "\x01\x7f\u0085\u2028\ufeff", strings.Repeat("long  words ", 30),
	} {
		texts[strings.ReplaceAll(text, "<<", "no key")] = text
	}
	encoded, err := json.Marshal(texts)
	require.NoError(t, err)
	m := newModule(t, built, `variable "texts" { type = string }`+"\n"+manifest("cluster_override_policy", "texts", "", overriding(`
		args_overrider = [{container_name = "a", operator = "add", value = [for text in values(jsondecode(var.texts)) : text]}],
		plaintext = [{path = "/a", operator = "add", value = jsondecode(var.texts)}, {path = "/b", operator = "add", value_json = var.texts}]`)))
	text := output[string](t, m.outcomeOf("apply", "-auto-approve", fmt.Sprint("-var=texts=", string(encoded))), "texts")

	var read policy.ClusterOverridePolicy
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), &read), text)
	overriders := read.Spec.OverrideRules[0].Overriders
	assert.Len(t, overriders.ArgsOverrider[0].Value, len(texts))
	for _, argument := range overriders.ArgsOverrider[0].Value {
		assert.Contains(t, slices.Collect(maps.Values(texts)), argument)
	}
	require.Len(t, overriders.Plaintext, 2)
	for _, patch := range overriders.Plaintext {
		assert.JSONEq(t, string(encoded), string(patch.Value.Raw))
	}
}
