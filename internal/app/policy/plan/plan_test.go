package plan_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/plan"
)

func TestLoading(t *testing.T) {
	const (
		widgets   = `resourceSelectors: [{apiVersion: example.com/v1, kind: Widget}]`
		widget    = `{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, namespace: shop}}`
		namespace = `{apiVersion: v1, kind: Namespace, metadata: {name: shop}}`
	)
	for name, c := range map[string]struct {
		opts            plan.Options
		documents, want []string
	}{
		"both kinds of cluster":   {documents: []string{west, east, pp("all", configMaps), menu}, want: []string{"east default/menu", "west default/menu"}},
		"a default namespace":     {plan.Options{Namespace: "shop"}, []string{east, pp("all", configMaps), menu}, []string{"east shop/menu"}},
		"the cluster namespace":   {opts: plan.Options{Options: engine.Options{ClusterNamespace: "default"}}, documents: []string{east, pp("all", configMaps), menu}},
		"no Namespace by default": {documents: []string{east, namespace}},
		"all namespaces":          {plan.Options{Options: engine.Options{AllNamespaces: true}}, []string{east, namespace}, []string{"east /shop"}},
		"identical repeats": {
			documents: []string{east, east, pp("all", configMaps), pp("all", configMaps), menu, strings.Replace(menu, "name: menu", "name: menu, namespace: default", 1)},
			want:      []string{"east default/menu"},
		},
		"zone is a list of one": {
			documents: []string{east, west, menu, pp("all", configMaps, `placement: {clusterAffinity: {fieldSelector: {matchExpressions: [{key: zone, operator: In, values: [a]}]}}}`)},
			want:      []string{"west default/menu"},
		},
		"Karmada's other fields": {
			documents: []string{menu, pp("all", configMaps), karmadaCluster(`spec: {id: x, syncMode: Push, apiEndpoint: "https://north.example", secretRef: {namespace: a, name: b},
  resourceModels: [{grade: 0, ranges: [{name: cpu, min: "0", max: "1"}]}]}, status: {remedyActions: [TrafficControl], conditions: [{type: Ready, status: "True"}],
  apiEnablements: [{groupVersion: v1, resources: [{name: configmaps, kind: ConfigMap}]}], resourceSummary: {allocatableModelings: [{grade: 0, count: 2}]}}`)},
			want: []string{"north default/menu"},
		},
		"a cluster-scoped kind loses its namespace": {
			documents: []string{east, cpp("all", `resourceSelectors: [{apiVersion: v1, kind: PersistentVolume}]`), `{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk, namespace: shop}}`},
			want:      []string{"east /disk"},
		},
		"an unknown kind keeps its namespace": {documents: []string{east, cpp("all", widgets), widget}, want: []string{"east shop/w"}},
		"a later CRD gives the scope": {
			documents: []string{east, cpp("all", widgets), widget,
				`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com}, spec: {group: example.com, scope: Cluster, names: {kind: Widget}}}`},
			want: []string{"east /w"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			documents := read(t, c.documents...)
			result, err := plan.Make(documents, c.opts)
			require.NoError(t, err)
			assert.Empty(t, result.Failures)
			assert.Equal(t, c.want, places(result))
			assert.Equal(t, read(t, c.documents...), documents, "the caller's documents were changed")
		})
	}
}

func TestRefusals(t *testing.T) {
	for name, c := range map[string]struct{ documents, want []string }{
		"no cluster": {[]string{menu}, []string{"there is no cluster: give KubernetesCluster or Karmada Cluster documents with -f"}},
		"all problems at once": {
			[]string{east, pp("a", configMaps, "preemption: Sometimes", "conflictResolution: Merge"), pp("b", configMaps, "placment: {}")},
			[]string{"stdin: document 2 (line 3): PropagationPolicy default/a: spec.preemption", "spec.conflictResolution", `stdin: document 3 (line 5): unknown field "spec.placment"`},
		},
		"a wrong type":              {[]string{east, pp("a", configMaps, "priority: high")}, []string{"spec.priority: must be a whole number"}},
		"an unknown policy kind":    {[]string{east, policyOf("PropogationPolicy", "a")}, []string{"document 2", "PropogationPolicy is not a kind that skein knows"}},
		"an unknown policy version": {[]string{east, strings.Replace(pp("a", configMaps), "v1alpha1", "v1", 1)}, []string{"policy.karmada.io/v1 PropagationPolicy is not"}},
		"an unknown cluster kind":   {[]string{strings.Replace(east, "KubernetesCluster", "Cluster", 1)}, []string{"multicluster.skein.dev/v1alpha1 Cluster is not"}},
		"zone beside zones":         {[]string{karmadaCluster(`spec: {zone: a, zones: [b]}`)}, []string{"spec.zone: may not be set beside spec.zones"}},
		"a cluster's misspelling":   {[]string{karmadaCluster(`spec: {regoin: a}`)}, []string{`unknown field "spec.regoin"`}},
		"a malformed taint":         {[]string{karmadaCluster(`spec: {taints: [{effect: NoSchedul}]}`)}, []string{"spec.taints[0].key", "spec.taints[0].effect"}},
		"two templates of one name": {
			[]string{east, menu, `{apiVersion: v1, kind: ConfigMap, metadata: {name: menu}, data: {a: b}}`},
			[]string{"stdin: document 3 (line 5): ConfigMap default/menu is also given, differently, in stdin: document 2 (line 3)"},
		},
		"two policies of one name": {[]string{east, pp("a", configMaps), pp("a", deployments)}, []string{"PropagationPolicy default/a is also given"}},
		"two clusters of one name": {[]string{east, strings.Replace(west, "west", "east", 1)}, []string{"Cluster east is also given"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := plan.Make(read(t, c.documents...), plan.Options{})
			for _, want := range c.want {
				assert.ErrorContains(t, err, want)
			}
		})
	}
}

func TestWarnings(t *testing.T) {
	all := pp("all", configMaps)
	named := func(name string) string { return strings.Replace(menu, "menu", name, 1) }
	for name, c := range map[string]struct {
		documents []string
		want      string
	}{
		"an ineffective field": {[]string{menu, pp("all", configMaps, "association: true")}, "PropagationPolicy default/all: spec.association has no effect"},
		"an idle policy":       {[]string{menu, all, op("idle", deployments)}, "OverridePolicy default/idle: selects nothing"},
		"another apiVersion": {
			[]string{till, pp("old", `resourceSelectors: [{apiVersion: extensions/v1beta1, kind: Deployment}]`)},
			"selects nothing; Deployment default/till differs only in its apiVersion, which is apps/v1",
		},
		"an unknown cluster":   {[]string{menu, pp("all", configMaps, `placement: {clusterAffinity: {clusterNames: [east, wset]}}`)}, `spec.placement.clusterAffinity.clusterNames: there is no cluster "wset"`},
		"an unknown exclusion": {[]string{menu, all, op("o", `overrideRules: [{targetCluster: {exclude: [wset]}, overriders: {}}]`)}, `spec.overrideRules[0].targetCluster.exclude: there is no cluster "wset"`},
		"another scheduler":    {[]string{menu, pp("all", configMaps, "schedulerName: mine")}, `ConfigMap default/menu: it is left to the scheduler "mine"`},
		"a missing dependency": {[]string{till, pp("all", deployments, "propagateDeps: true")}, "Deployment default/till: the dependency Secret default/key is missing"},
		"a suspension":         {[]string{menu, pp("all", configMaps, "suspension: {dispatching: true}")}, "ConfigMap default/menu: held on east: the policy suspends it"},
		"an unready cluster": {
			[]string{menu, pp("all", configMaps, "placement: {clusterTolerations: [{operator: Exists}]}"),
				karmadaCluster(`status: {apiEnablements: [{groupVersion: v1, resources: [{name: configmaps, kind: ConfigMap}]}]}`)},
			"held on north: the cluster is not ready",
		},
		"unknown capacity": {[]string{till, pp("all", deployments, "placement: {replicaScheduling: {replicaDivisionPreference: Aggregated}}")}, "no candidate reports its capacity"},
		"one note for many templates": {
			[]string{named("a"), named("b"), named("c"), named("d"), all, op("o", `overriders: {labelsOverrider: [{operator: remove, value: {x: z}}]}`)},
			"OverridePolicy default/o: overriders: labelsOverrider[0]: changed nothing in 4 cases",
		},
		"a namespaced guess":      {[]string{`{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}`}, `Widget w: put in the namespace "default"`},
		"a cluster-scoped guess":  {[]string{`{apiVersion: example.com/v1, kind: ClusterWidget, metadata: {name: w}}`}, "ClusterWidget w: taken for cluster-scoped"},
		"a misspelt field":        {[]string{strings.Replace(till, "replicas", "replica", 1)}, `stdin: document 2 (line 3): unknown field "spec.replica" in a Deployment`},
		"a wrong type":            {[]string{strings.Replace(key, "swordfish", "12345", 1)}, `the field "stringData" has the wrong type for a Secret`},
		"a malformed value":       {[]string{strings.Replace(key, "stringData", "data", 1)}, "base64 value of this Secret is malformed"},
		"a misspelt group":        {[]string{`{apiVersion: policy.karmada.oi/v1alpha1, kind: OverridePolicy, metadata: {name: a, namespace: b}}`}, "taken for a template"},
		"an excluded namespace":   {[]string{named("menu, namespace: kube-system")}, "ConfigMap kube-system/menu: in a namespace that is never propagated"},
		"an unregistered cluster": {[]string{strings.Replace(east, "east}", "old}, status: {state: Unregistered}", 1)}, "cluster old: not in the fleet"},
	} {
		t.Run(name, func(t *testing.T) {
			result := planned(t, append([]string{east}, c.documents...)...)
			assert.Empty(t, result.Failures)
			require.Len(t, result.Warnings, 1)
			assert.Contains(t, result.Warnings[0], c.want)
			assert.NotRegexp(t, "swordfish|12345", result.Warnings[0])
		})
	}
}

func TestAFailureSparesTheOtherPlacements(t *testing.T) {
	result := planned(t, east, west, menu, till, pp("all", configMaps), pp("nowhere", deployments, "placement: {clusterAffinity: {exclude: [east, west]}}"),
		op("bad", `overrideRules: [{targetCluster: {clusterNames: [west]}, overriders: {plaintext: [{operator: remove, path: /data/x}]}}]`))
	assert.Equal(t, []string{"east default/menu"}, places(result))
	require.Len(t, result.Failures, 2)
	assert.ErrorContains(t, result.Failures[0], `ConfigMap default/menu: cluster "west": OverridePolicy default/bad`)
	assert.ErrorContains(t, result.Failures[1], "Deployment default/till: NoClusterFit")
}

func TestWhatIsHeldByMoreThanASuspensionIsNoPlacement(t *testing.T) {
	result := planned(t, east, menu, pp("all", configMaps, "suspension: {dispatching: true}", "dependentOverrides: [absent]"))
	assert.Empty(t, result.Placements)
	assert.Len(t, result.Failures, 1)
}
