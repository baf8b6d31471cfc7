package plan_test

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/yaml"

	multicluster "github.com/skein/skein/api/multicluster/v1alpha1"
	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/app/policy/plan"
	"github.com/skein/skein/internal/kube/content"
)

func member(name, spec string) string {
	return `{apiVersion: multicluster.skein.dev/v1alpha1, kind: KubernetesCluster, metadata: {name: ` + name + `}, spec: {` + spec + `}, status: {
  conditions: [{type: Ready, status: "True"}], apiEnablements: [{groupVersion: apps/v1, resources: [{kind: Deployment}]},
  {groupVersion: example.com/v1, resources: [{kind: Widget}]}, {groupVersion: v1, resources: [{kind: ConfigMap}, {kind: Secret}, {kind: Service}]}]}}`
}

// settledHub is a fake hub that has placed the documents on east, west and north, with each copy healthy unless it is held.
func settledHub(t *testing.T, documents ...string) client.WithWatch {
	hub, state := fake.NewClientBuilder().WithScheme(runtime.NewScheme()), engine.NewState(engine.Options{})
	var templates []*engine.Template
	for _, doc := range read(t, append([]string{member("east", ""), member("west", ""), member("north", "")}, documents...)...) {
		obj := kinds.WithDefaults(doc.Object)
		obj.SetResourceVersion("1")
		if obj.GetKind() != "KubernetesCluster" {
			obj.SetNamespace(metav1.NamespaceDefault)
			obj.SetUID(types.UID("a"))
		}
		hub.WithObjects(obj)
		var typed client.Object
		switch obj.GetKind() {
		case "KubernetesCluster":
			record, err := content.As(&multicluster.KubernetesCluster{}, obj.Object)
			require.NoError(t, err)
			state.SetCluster(engine.NewCluster(record, false), time.Now())
			continue
		case policy.KindPropagationPolicy:
			typed = &policy.PropagationPolicy{}
		case policy.KindOverridePolicy:
			typed = &policy.OverridePolicy{}
		case policy.KindFederatedResourceQuota:
			typed = &policy.FederatedResourceQuota{}
		default:
			templates = append(templates, &engine.Template{Unstructured: obj})
			continue
		}
		typed, err := content.As(typed, obj.Object)
		require.NoError(t, err)
		state.SetPolicy(engine.NewPolicy(typed))
	}
	for _, p := range state.Plan(templates, nil, time.Now()) {
		if p.Status == nil {
			continue
		}
		key := engine.Options{}.PlacementKey(p.ID)
		record := &placement.Placement{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}, Status: *p.Status}
		record.Spec = placement.PlacementSpec{APIVersion: p.ID.WithVersion("v1").GroupVersion().String(), Kind: p.ID.Kind, Name: p.ID.Name}
		for n, o := range p.Works {
			c := &record.Status.Clusters[n]
			if c.State, c.Message = cmp.Or(o.State, placement.StateApplied), o.Message; o.State == "" {
				c.Healthy = new(true)
			}
		}
		obj, err := content.Unstructured(record, placement.SchemeGroupVersion.WithKind("Placement"))
		require.NoError(t, err)
		hub.WithObjects(obj)
	}
	return hub.Build()
}

func TestChanges(t *testing.T) {
	const (
		service  = `{apiVersion: v1, kind: Service, metadata: {name: till}, spec: {ports: [{port: 80}]}}`
		claim    = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}`
		both     = `resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}, {apiVersion: v1, kind: Service}]`
		lazy     = "activationPreference: Lazy"
		withDeps = "propagateDeps: true"
	)
	on := func(names string) string {
		return "placement: {clusterAffinity: {clusterNames: [" + names + "]}, replicaScheduling: {}}"
	}
	editing := func(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }
	mounting := editing(till, "spec: {containers", "spec: {volumes: [{name: a, persistentVolumeClaim: {claimName: data}}], containers")
	sized := editing(till, "name: main,", "name: main, resources: {requests: {cpu: 500m}},")
	quota := func(cpu string) string { return policyOf("FederatedResourceQuota", "q", "overall: {cpu: "+cpu+"}") }
	named := func(name string) string { return editing(sized, "name: till", "name: "+name) }
	sizedWidget := editing(aWidget, "spec: {}", "spec: {size: 1, color: red}")
	owning := func(fields string) string {
		return editing(sizedWidget, "name: w", `name: w, annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"spec": {`+fields+`}}'}`)
	}
	// changed has last been applied from file, and then changed by others.
	changed := func(file string, pairs ...string) string {
		obj := read(t, editing(file, pairs...))[0].Object
		last, err := read(t, file)[0].Object.MarshalJSON()
		require.NoError(t, err)
		require.NoError(t, unstructured.SetNestedField(obj.Object, string(last), "metadata", "annotations", corev1.LastAppliedConfigAnnotation))
		text, err := obj.MarshalJSON()
		require.NoError(t, err)
		return string(text)
	}
	onEast, unscaled := pp("p", deployments, on("east")), editing(till, "replicas: 3, ", "")
	lazyOnWest := pp("p", deployments, lazy, on("west"))
	restarted := changed(sized, "template: {", "template: {metadata: {annotations: {restartedAt: now}}, ", "name: till", "name: till, labels: {by: others}",
		"containers: [", "containers: [{name: sidecar, image: a}, ")
	for name, c := range map[string]struct{ hub, files, want []string }{
		"what others have added":     {hub: []string{onEast, restarted}, files: []string{sized}},
		"that, with a lazy edit":     {[]string{onEast, restarted}, []string{pp("p", deployments, lazy, on("west")), sized}, []string{"hold till"}},
		"that, and a field removed":  {[]string{onEast, restarted}, []string{till}, []string{"update east till 3"}},
		"a scale that a file keeps":  {hub: []string{onEast, changed(unscaled, "spec: {template", "spec: {replicas: 10, template")}, files: []string{unscaled}},
		"a scale that a file undoes": {[]string{onEast, changed(till, "replicas: 3", "replicas: 10")}, []string{till}, []string{"update east till 10 -> 3"}},
		"replicas that are removed":  {[]string{onEast, changed(till)}, []string{unscaled}, []string{"update east till 3 -> 1"}},
		"a suspension by hand":       {hub: []string{changed(onEast, "spec: {", "spec: {suspension: {dispatching: true}, "), till}, files: []string{onEast}},
		"a taint by hand": {
			hub:   []string{pp("p", deployments), till, changed(member("south", ""), "spec: {", "spec: {taints: [{key: a, effect: NoSchedule}]")},
			files: []string{member("south", "")},
		},
		"no edit":                 {hub: []string{pp("p", deployments, withDeps), till, key}},
		"a standing hold":         {hub: []string{pp("p", deployments, "suspension: {dispatching: true}"), till}},
		"the same files":          {hub: []string{pp("p", both, withDeps), sized, key, service}, files: []string{pp("p", both, withDeps), editing(sized, "500m", "0.5"), key, service}},
		"a new template":          {[]string{pp("p", deployments, on("east, west"))}, []string{till}, []string{"create east till 2", "create west till 1"}},
		"one more replica":        {[]string{pp("p", deployments, on("east, west")), till}, []string{editing(till, "replicas: 3", "replicas: 4")}, []string{"update west till 1 -> 2"}},
		"a field that is removed": {[]string{pp("p", deployments, on("east")), sized}, []string{till}, []string{"update east till 3"}},
		"an override": {
			[]string{pp("p", configMaps, on("east, west")), menu},
			[]string{op("o", `targetCluster: {clusterNames: [west]}, overriders: {labelsOverrider: [{operator: add, value: {a: b}}]}`)}, []string{"update west menu"},
		},
		"an override that fails": {
			[]string{pp("p", configMaps, on("east")), menu}, []string{patch("operator: add, path: /data, value: 1")}, []string{"hold east menu OverridePolicy default/o: "},
		},
		"a move with all that follows": {
			[]string{pp("p", both, withDeps, on("east")), mounting, key, claim, service}, []string{pp("p", both, withDeps, on("west"))},
			[]string{
				"move east till 3 to west; held first: it is evicted", "create west till 3", "hold east data it may hold data", "create west data",
				"move east key to west; held first: it stays", "create west key", "move east till to west; held first: it is evicted", "create west till",
			},
		},
		"a drain": {
			[]string{pp("p", deployments, on("east, west")), till}, []string{member("west", "taints: [{key: a, effect: NoExecute}]")},
			[]string{"update east till 2 -> 3", "move west till 1 to east; held first"},
		},
		"a move that cannot end": {
			[]string{pp("p", deployments, on("east")), till}, []string{pp("p", deployments, on("west"), "suspension: {dispatching: true}")},
			[]string{"hold east till 3 it is evicted", "hold west till the policy suspends it"},
		},
		"a cluster that is dropped": {[]string{pp("p", configMaps, on("east, west")), menu}, []string{pp("p", configMaps, on("east"))}, []string{"delete west menu at once"}},
		"a dependency that is dropped": {
			[]string{pp("p", deployments, withDeps, on("east")), till, key}, []string{editing(till, "{secretRef: {name: key}}", "")}, []string{"update east till 3", "delete east key at once"},
		},
		"a preserved copy": {
			[]string{pp("p", configMaps, on("east, west")), menu}, []string{pp("p", configMaps, on("east"), "preserveResourcesOnDeletion: true")}, []string{"release west menu at once"},
		},
		"the end of a suspension": {
			[]string{pp("p", configMaps, on("east"), "suspension: {dispatching: true}"), menu}, []string{pp("p", configMaps, on("east"))}, []string{"create east menu"},
		},
		"a typo":    {[]string{pp("p", configMaps, on("east, west")), menu}, []string{pp("p", configMaps, on("eats, west"))}, []string{"hold menu spec.placement"}},
		"an orphan": {[]string{pp("p", configMaps, on("east")), menu}, []string{pp("p", deployments)}, []string{"hold east menu no policy selects"}},
		"a full quota": {
			[]string{pp("p", deployments, on("east")), sized, quota("2")}, []string{editing(sized, "replicas: 3", "replicas: 5"), named("new")},
			[]string{"hold new with its 1500m of cpu", "hold east till 3 with its 2500m of cpu"},
		},
		"a quota that a later template frees": {
			[]string{pp("p", deployments, on("east")), sized, quota("2")}, []string{editing(sized, "replicas: 3", "replicas: 1"), named("new")},
			[]string{"create east new 3", "update east till 3 -> 1"},
		},
		"a new lazy policy":          {[]string{till}, []string{pp("p", deployments, lazy), till}, []string{"hold till PropagationPolicy default/p takes effect"}},
		"a lazy edit":                {[]string{pp("p", deployments, on("east")), till}, []string{pp("p", deployments, lazy, on("west")), till}, []string{"hold till PropagationPolicy default/p is lazy"}},
		"a lazy edit and a real one": {[]string{pp("p", deployments, on("east")), till}, []string{pp("p", deployments, lazy, on("west")), sized}, []string{"move east till 3", "create west till 3"}},
		"a lazy edit and a label of Karmada's": {
			[]string{onEast, till}, []string{lazyOnWest, editing(till, "name: till", "name: till, labels: {a.karmada.io/b: c}")}, []string{"hold till", "update east till 3"},
		},
		"a lazy edit and a default that is spelt out": {
			[]string{onEast, changed(till)}, []string{lazyOnWest, editing(till, "replicas: 3", "replicas: 3, revisionHistoryLimit: 10")}, []string{"move east till 3", "create west till 3"},
		},
		"a new template of a lazy policy, during a move from Karmada": {
			[]string{lazyOnWest, editing(member("south", ""), "name: south", `name: south, annotations: {skein.dev/from-karmada: "true"}`)}, []string{till}, []string{"hold till"},
		},
		"a custom kind's default": {hub: []string{pp("p", allWidgets, on("east")), owning(`"size": 1`)}, files: []string{editing(sizedWidget, ", color: red", "")}},
		"a custom kind's own field": {
			[]string{pp("p", allWidgets, on("east")), owning(`"size": 1, "color": "red"`)}, []string{editing(sizedWidget, ", color: red", "")}, []string{"update east w"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := plan.MakeLive(t.Context(), settledHub(t, c.hub...), read(t, c.files...), plan.Options{})
			require.NoError(t, err)
			rows := changeRows(result)
			require.Len(t, rows, len(c.want), strings.Join(rows, "\n"))
			for n, want := range c.want {
				assert.True(t, strings.HasPrefix(rows[n], want), "got %q, want %q", rows[n], want)
			}
		})
	}
}

func changeRows(result *plan.Result) (rows []string) {
	for _, row := range result.ChangeTable()[1:] {
		rows = append(rows, strings.Join(strings.Fields(strings.Join(append(row[:2], row[4:]...), " ")), " "))
	}
	return rows
}

func TestAPlanLeavesAloneWhatTheHubDoes(t *testing.T) {
	const (
		overwrite = "conflictResolution: Overwrite"
		onEast    = "placement: {clusterAffinity: {clusterNames: [east]}}"
		conflict  = `clusters: [{name: east, role: Placed, state: Conflict, message: taken}]`
	)
	for name, c := range map[string]struct {
		policy, status string
		files, want    []string
	}{
		"an adoption that waits": {policy: pp("p", configMaps, onEast), status: `clusters: [], conditions: [{type: Scheduled, status: "False", reason: Checking, message: Karmada has a copy}]`},
		"an adoption that is refused": {
			policy: pp("p", configMaps, onEast), status: conflict + `, basis: {adoptingKarmada: true}`, files: []string{pp("p", configMaps, onEast, overwrite)},
		},
		"a conflict that ends": {pp("p", configMaps, onEast), conflict, []string{pp("p", configMaps, onEast, overwrite)}, []string{"update east menu"}},
		"the member's own object": {
			pp("p", configMaps, onEast), conflict, []string{pp("p", configMaps, strings.Replace(onEast, "east", "west", 1))}, []string{"create west menu"},
		},
	} {
		hub, record := settledHub(t, c.policy, menu), &unstructured.Unstructured{}
		record.SetGroupVersionKind(placement.SchemeGroupVersion.WithKind("Placement"))
		record.SetNamespace(metav1.NamespaceDefault)
		record.SetName("menu.configmap")
		patch, err := yaml.YAMLToJSON([]byte("{status: {" + c.status + "}}"))
		require.NoError(t, err)
		require.NoError(t, hub.Patch(t.Context(), record, client.RawPatch(types.MergePatchType, patch)))
		result, err := plan.MakeLive(t.Context(), hub, read(t, c.files...), plan.Options{})
		require.NoError(t, err)
		assert.Equal(t, c.want, changeRows(result), name)
	}
}

func TestTheCopiesOfAKindThatTheHubNoLongerServesStay(t *testing.T) {
	hub := interceptor.NewClient(settledHub(t, pp("p", allWidgets), aWidget), interceptor.Funcs{
		List: func(ctx context.Context, hub client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			if list.GetObjectKind().GroupVersionKind().Kind == "WidgetList" {
				return &meta.NoKindMatchError{}
			}
			return hub.List(ctx, list, opts...)
		},
	})
	result, err := plan.MakeLive(t.Context(), hub, nil, plan.Options{})
	require.NoError(t, err)
	assert.Empty(t, result.Changes)
	assert.Contains(t, result.Warnings, "Widget default/w: the hub does not serve its kind, so its copies stay as they are")
}

func TestChangesAreInTheStructuredOutput(t *testing.T) {
	result, err := plan.MakeLive(t.Context(), settledHub(t, pp("p", deployments, "placement: {clusterAffinity: {clusterNames: [east]}}")), read(t, till), plan.Options{})
	require.NoError(t, err)
	var got struct{ Changes json.RawMessage }
	require.NoError(t, json.Unmarshal([]byte(asJSON(t, result, true)), &got))
	assert.JSONEq(t, `[{"action": "create", "cluster": "east", "group": "apps", "kind": "Deployment", "namespace": "default", "name": "till", "replicas": 3}]`, string(got.Changes))
	var out strings.Builder
	require.NoError(t, result.WriteYAML(&out, true))
	converted, err := yaml.YAMLToJSONStrict([]byte(out.String()))
	require.NoError(t, err)
	assert.JSONEq(t, asJSON(t, result, true), string(converted))
}
