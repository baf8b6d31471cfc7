package fake_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/contrib/ezkube"
	"github.com/skein/skein/contrib/output"
	"github.com/skein/skein/contrib/sets"
	"github.com/skein/skein/internal/kube/apply"
	"github.com/skein/skein/internal/testenv/suite"
	"github.com/skein/skein/internal/yaml"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/providers"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/test/internal/await"
	meshv1 "github.com/skein/skein/test/internal/fixture/mesh/v1alpha1"
)

// member is what a real and a fake cluster have in common.
type member interface {
	Client() client.WithWatch
	Config() *rest.Config
	Cut()
	Heal()
}

// subject is the cluster east, and a watcher on it.
type subject struct {
	member
	watcher *multicluster.Watcher
}

func TestContractOnFake(t *testing.T) {
	fleet := fleettest.Fake(t, fleettest.FakeOptions{Members: []string{"east"}, Scheme: newScheme(t)})
	runContract(t, subject{fleet.Member("east"), fleet.Watcher})
}

func TestContractOnRealServers(t *testing.T) {
	suite.SkipIfShort(t)
	fleet := fleettest.New(t, fleettest.Options{Members: []string{"east"}, Scheme: newScheme(t)})
	east := fleet.Member("east")
	require.NoError(t, east.InstallCRDs(fleettest.CRDs{Paths: []string{"../../internal/fixture/mesh/crds"}}))

	t.Run("a fake cluster serves each built-in kind in the same way", func(t *testing.T) {
		fake := served(t, fleettest.Fake(t, fleettest.FakeOptions{Scheme: newScheme(t)}).Hub)
		// client-go lacks APIService, and is newer than the server, whose CSINode has no status yet.
		actual := slices.DeleteFunc(served(t, east), regexp.MustCompile(" (APIService|CSINode) ").MatchString)
		assert.Greater(t, len(actual), 50)
		assert.Subset(t, fake, actual)
	})
	t.Run("StartWatcher names a cluster that is not ready", func(t *testing.T) {
		east.Cut()
		defer east.Heal()
		// The hub might not list its Secrets within the timeout.
		listed := providers.Static(multicluster.Registration{Name: "east", Config: east.ProxyConfig()})
		message := fatal(t, func(t fleettest.T) {
			fleet.StartWatcher(t, multicluster.Options{Providers: []multicluster.Provider{listed}, ReadyTimeout: 3 * time.Second}, nil)
		})
		assert.Contains(t, message, `cluster "east" is Disconnected (Unreachable)`)
	})
	watcher := fleet.StartWatcher(t, multicluster.Options{ProbeInterval: time.Second}, nil)
	status, err := watcher.ClusterStatus("east")
	require.NoError(t, err)
	require.Equal(t, multicluster.StateReady, status.State)
	runContract(t, subject{east, watcher})
}

// served describes each kind that can be watched.
func served(t *testing.T, cluster member) (lines []string) {
	config := cluster.Config()
	httpClient, err := rest.HTTPClientFor(config)
	require.NoError(t, err)
	defer httpClient.CloseIdleConnections()
	api, err := discovery.NewDiscoveryClientForConfigAndClient(config, httpClient)
	require.NoError(t, err)
	_, lists, err := api.ServerGroupsAndResources()
	require.NoError(t, err)
	for _, list := range lists {
		for _, r := range list.APIResources {
			if slices.Contains(r.Verbs, "watch") {
				hasStatus := slices.ContainsFunc(list.APIResources, func(sub metav1.APIResource) bool { return sub.Name == r.Name+"/status" })
				lines = append(lines, fmt.Sprint(list.GroupVersion, " ", r.Kind, " ", r.Name, " namespaced=", r.Namespaced, " status=", hasStatus))
			}
		}
	}
	return lines
}

func runContract(t *testing.T, s subject) {
	for name, scenario := range map[string]func(*testing.T, subject){
		"create": testCreate, "update": testUpdate, "status and generation": testStatus, "patch": testPatch, "delete": testDelete,
		"apply": testApply, "apply with preconditions": testApplyPreconditions, "apply to a custom kind": testApplyCustom,
		"list": testList, "watch": testWatch, "a loop through an outage": testLoop, "outputs": testOutputs,
	} {
		t.Run(name, func(t *testing.T) { scenario(t, s) })
	}
}

func assertReason(t *testing.T, want metav1.StatusReason, err error) {
	t.Helper()
	assert.Equal(t, want, apierrors.ReasonForError(err), "%v", err)
}

func reread[T client.Object](t *testing.T, s subject, obj T) T {
	t.Helper()
	require.NoError(t, s.Client().Get(t.Context(), client.ObjectKeyFromObject(obj), obj))
	return obj
}

func manifest(t *testing.T, text string) *unstructured.Unstructured {
	documents, err := yaml.ParseManifests("manifest", strings.NewReader(text))
	require.NoError(t, err)
	return documents[0].Object
}

func testCreate(t *testing.T, s subject) {
	ctx, c := t.Context(), s.Client()
	created := configMap("created")
	require.NoError(t, c.Create(ctx, created))
	assert.NotEmpty(t, created.UID)
	assert.NotZero(t, created.CreationTimestamp)
	assert.Zero(t, created.Generation)
	assertReason(t, metav1.StatusReasonAlreadyExists, c.Create(ctx, configMap("created")))
	assertReason(t, metav1.StatusReasonInvalid, c.Create(ctx, configMap("Not_A_Name")))
	assertReason(t, metav1.StatusReasonInvalid, c.Create(ctx, configMap("")))

	copied := configMap("copied")
	copied.ResourceVersion = created.ResourceVersion
	require.Error(t, c.Create(ctx, copied))
	require.NoError(t, c.Create(ctx, configMap("copied"), client.DryRunAll))
	assertReason(t, metav1.StatusReasonNotFound, c.Get(ctx, client.ObjectKeyFromObject(copied), copied))

	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", GenerateName: "made-"}, StringData: map[string]string{"a": "b"}}
	require.NoError(t, c.Create(ctx, secret))
	assert.Regexp(t, `^made-\w{5}$`, secret.Name)
	assert.Equal(t, map[string][]byte{"a": []byte("b")}, secret.Data)

	role := &rbacv1.ClusterRole{ObjectMeta: named("test:role")}
	require.NoError(t, c.Create(ctx, role))
	assert.Empty(t, role.Namespace)
	node := &corev1.Node{ObjectMeta: named("node"), Status: corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{Architecture: "arm64"}}}
	require.NoError(t, c.Create(ctx, node))
	assert.Equal(t, "arm64", node.Status.NodeInfo.Architecture)
}

func testUpdate(t *testing.T, s subject) {
	ctx, c := t.Context(), s.Client()
	obj := configMap("updated")
	assertReason(t, metav1.StatusReasonNotFound, c.Update(ctx, obj))
	require.NoError(t, c.Create(ctx, obj))
	first := obj.DeepCopy()
	require.NoError(t, c.Update(ctx, obj))
	assert.Equal(t, first.ResourceVersion, obj.ResourceVersion, "nothing has changed")

	obj.Data = map[string]string{"a": "1"}
	require.NoError(t, c.Update(ctx, obj))
	assert.NotEqual(t, first.ResourceVersion, obj.ResourceVersion)
	assertReason(t, metav1.StatusReasonConflict, c.Update(ctx, first))

	blind := configMap("updated")
	require.NoError(t, c.Update(ctx, blind))
	assert.Equal(t, first.UID, blind.UID)
	blind.UID = "other"
	assertReason(t, metav1.StatusReasonConflict, c.Update(ctx, blind))

	require.NoError(t, c.Create(ctx, &meshv1.GlobalService{ObjectMeta: named("updated")}))
	assertReason(t, metav1.StatusReasonInvalid, c.Update(ctx, &meshv1.GlobalService{ObjectMeta: named("updated")}))
}

func deployment(name string) *appsv1.Deployment {
	labels := map[string]string{"app": name}
	return &appsv1.Deployment{ObjectMeta: named(name), Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "a", Image: "a"}}}},
	}}
}

func testStatus(t *testing.T, s subject) {
	ctx, c := t.Context(), s.Client()
	ready := []metav1.Condition{{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Done", LastTransitionTime: metav1.Now()}}
	custom := &meshv1.GlobalService{ObjectMeta: named("status"), Status: meshv1.GlobalServiceStatus{Conditions: ready}}
	require.NoError(t, c.Create(ctx, custom))
	state := func() string {
		stored := reread(t, s, &meshv1.GlobalService{ObjectMeta: named("status")})
		return fmt.Sprint(stored.Generation, stored.Spec.Failover, len(stored.Status.Conditions))
	}
	assert.Equal(t, "1 false 0", state())
	custom.Spec.Failover, custom.Status.Conditions = true, ready
	require.NoError(t, c.Status().Update(ctx, custom))
	assert.Equal(t, "1 false 1", state())
	custom.Spec.Failover, custom.Status.Conditions = true, nil
	require.NoError(t, c.Update(ctx, custom))
	assert.Equal(t, "2 true 1", state())
	custom.Labels = map[string]string{"a": "b"}
	require.NoError(t, c.Update(ctx, custom))
	assert.Equal(t, "2 true 1", state())

	builtIn := deployment("status")
	require.NoError(t, c.Create(ctx, builtIn))
	require.NoError(t, c.Status().Patch(ctx, builtIn, client.RawPatch(types.MergePatchType, []byte(`{"status": {"replicas": 2}}`))))
	builtIn.Spec.Paused, builtIn.Status.Replicas = true, 0
	require.NoError(t, c.Update(ctx, builtIn))
	assert.EqualValues(t, 2, builtIn.Generation)
	assert.EqualValues(t, 2, builtIn.Status.Replicas)

	without := configMap("status")
	require.NoError(t, c.Create(ctx, without))
	assertReason(t, metav1.StatusReasonNotFound, c.Status().Update(ctx, without))
}

func testPatch(t *testing.T, s subject) {
	ctx, c := t.Context(), s.Client()
	obj := deployment("patched")
	patch := func(obj client.Object, patchType types.PatchType, text string) error {
		return c.Patch(ctx, obj, client.RawPatch(patchType, []byte(text)))
	}
	assertReason(t, metav1.StatusReasonNotFound, patch(obj, types.MergePatchType, `{}`))
	require.NoError(t, c.Create(ctx, obj))
	first := obj.ResourceVersion
	const container = `{"spec": {"template": {"spec": {"containers": [{"name": "b", "image": "b"}]}}}}`
	require.NoError(t, patch(obj, types.StrategicMergePatchType, container))
	assert.Len(t, obj.Spec.Template.Spec.Containers, 2)
	require.NoError(t, patch(obj, types.MergePatchType, container))
	assert.Len(t, obj.Spec.Template.Spec.Containers, 1)
	require.NoError(t, patch(obj, types.JSONPatchType, `[{"op": "add", "path": "/spec/paused", "value": true}]`))
	assert.True(t, obj.Spec.Paused)
	assertReason(t, metav1.StatusReasonInvalid, patch(obj, types.JSONPatchType, `[{"op": "test", "path": "/spec/paused", "value": false}]`))
	assertReason(t, metav1.StatusReasonConflict, patch(obj, types.MergePatchType, `{"metadata": {"resourceVersion": "`+first+`"}}`))
	assertReason(t, metav1.StatusReasonInvalid, patch(obj, types.MergePatchType, `{"metadata": {"uid": "other"}}`))

	custom := &meshv1.GlobalService{ObjectMeta: named("patched")}
	require.NoError(t, c.Create(ctx, custom))
	assertReason(t, metav1.StatusReasonUnsupportedMediaType, patch(custom, types.StrategicMergePatchType, `{}`))
}

func testDelete(t *testing.T, s subject) {
	ctx, c := t.Context(), s.Client()
	obj := &meshv1.GlobalService{ObjectMeta: named("deleted")}
	assertReason(t, metav1.StatusReasonNotFound, c.Delete(ctx, obj))
	obj.Finalizers = []string{finalizer}
	require.NoError(t, c.Create(ctx, obj))
	assertReason(t, metav1.StatusReasonConflict, c.Delete(ctx, obj, client.Preconditions{UID: new(types.UID("other"))}))
	assertReason(t, metav1.StatusReasonConflict, c.Delete(ctx, obj, client.Preconditions{ResourceVersion: new("1")}))
	require.NoError(t, c.Delete(ctx, obj, client.DryRunAll))
	assert.Nil(t, reread(t, s, obj).DeletionTimestamp)

	require.NoError(t, c.Delete(ctx, obj))
	assert.NotNil(t, reread(t, s, obj).DeletionTimestamp)
	assert.EqualValues(t, 2, obj.Generation)
	obj.Finalizers = []string{finalizer, "example.com/late"}
	assertReason(t, metav1.StatusReasonInvalid, c.Update(ctx, obj))
	obj.Finalizers = nil
	require.NoError(t, c.Update(ctx, obj))
	assertReason(t, metav1.StatusReasonNotFound, c.Get(ctx, client.ObjectKeyFromObject(obj), obj))
}

func applyAs(t *testing.T, s subject, manager, text string, opts ...client.ApplyOption) (*unstructured.Unstructured, error) {
	obj := manifest(t, text)
	return obj, s.Client().Apply(t.Context(), client.ApplyConfigurationFromUnstructured(obj), append(opts, client.FieldOwner(manager))...)
}

func testApply(t *testing.T, s subject) {
	const head = "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: applied}, data: "
	first, err := applyAs(t, s, "one", head+"{a: x, b: x}}")
	require.NoError(t, err)
	again, err := applyAs(t, s, "one", head+"{a: x, b: x}}")
	require.NoError(t, err)
	assert.Equal(t, first.GetResourceVersion(), again.GetResourceVersion())

	_, err = applyAs(t, s, "two", head+"{a: z, c: z}}")
	assertReason(t, metav1.StatusReasonConflict, err)
	_, err = applyAs(t, s, "two", head+"{a: z, c: z}}", client.ForceOwnership)
	require.NoError(t, err)
	_, err = applyAs(t, s, "one", head+"{d: x}}")
	require.NoError(t, err)
	obj := reread(t, s, configMap("applied"))
	assert.Equal(t, map[string]string{"a": "z", "c": "z", "d": "x"}, obj.Data)

	obj.Data["d"] = "edited"
	require.NoError(t, s.Client().Update(t.Context(), obj, client.FieldOwner("editor")))
	_, err = applyAs(t, s, "one", head+"{d: x}}")
	assert.ErrorContains(t, err, `conflict with "editor"`)
}

func testApplyPreconditions(t *testing.T, s subject) {
	ctx, ssa := t.Context(), apply.ServerSide{Client: s.Client(), FieldManager: "test"}
	wanted := manifest(t, "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: guarded}, data: {a: b}}")
	other := &metav1.ObjectMeta{UID: "other"}
	_, err := ssa.Apply(ctx, wanted, apply.SameUID(other))
	assertReason(t, metav1.StatusReasonConflict, err)
	stored, err := ssa.Apply(ctx, wanted, apply.Absent())
	require.NoError(t, err)
	for _, only := range []apply.Precondition{apply.Absent(), apply.SameUID(other)} {
		_, err = ssa.Apply(ctx, wanted, only)
		assertReason(t, metav1.StatusReasonConflict, err)
	}
	for _, only := range []apply.Precondition{apply.SameUID(stored), apply.Unchanged(stored)} {
		_, err = ssa.Apply(ctx, wanted, only)
		assert.NoError(t, err)
	}
}

func testApplyCustom(t *testing.T, s subject) {
	head := "{apiVersion: " + meshv1.SchemeGroupVersion.String() + ", kind: GlobalService, metadata: {namespace: default, name: applied, "
	_, err := applyAs(t, s, "one", head+"finalizers: [example.com/one], labels: {one: x}}, spec: {failover: true}}")
	require.NoError(t, err)
	_, err = applyAs(t, s, "two", head+"finalizers: [example.com/two], labels: {two: x}}}")
	require.NoError(t, err)
	status := manifest(t, head+"}, spec: {failover: false}, status: {conditions: [{type: A, status: 'True', reason: A, message: a, lastTransitionTime: '2020-01-01T00:00:00Z'}]}}")
	require.NoError(t, s.Client().Status().Apply(t.Context(), client.ApplyConfigurationFromUnstructured(status), client.FieldOwner("three")))

	obj := reread(t, s, &meshv1.GlobalService{ObjectMeta: named("applied")})
	assert.ElementsMatch(t, []string{"example.com/one", "example.com/two"}, obj.Finalizers)
	assert.Len(t, obj.Labels, 2)
	assert.True(t, obj.Spec.Failover)
	assert.Len(t, obj.Status.Conditions, 1)
}

func testList(t *testing.T, s subject) {
	ctx, c := t.Context(), s.Client()
	for _, key := range []client.ObjectKey{{Namespace: "default", Name: "b"}, {Namespace: "kube-public", Name: "c"}, {Namespace: "default", Name: "a"}} {
		meta := metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, Labels: map[string]string{"listed": key.Name}}
		require.NoError(t, c.Create(ctx, &corev1.Secret{ObjectMeta: meta, Type: corev1.SecretType("example.com/" + key.Name)}))
	}
	names := func(opts ...client.ListOption) (names string) {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(schema.GroupVersionKind{Version: "v1", Kind: "SecretList"})
		require.NoError(t, c.List(ctx, list, append(opts, client.HasLabels{"listed"})...))
		for _, item := range list.Items {
			names += item.Name
		}
		return names
	}
	assert.Equal(t, "abc", names())
	assert.Equal(t, "ab", names(client.InNamespace("default")))
	assert.Equal(t, "b", names(client.MatchingLabels{"listed": "b"}))
	assert.Equal(t, "c", names(client.MatchingFields{"type": "example.com/c"}))
	require.NoError(t, c.DeleteAllOf(ctx, &corev1.Secret{}, client.InNamespace("default"), client.MatchingLabels{"listed": "a"}))
	assert.Equal(t, "bc", names())
}

func testWatch(t *testing.T, s subject) {
	ctx, c := t.Context(), s.Client()
	obj, selected := configMap("watched"), map[string]string{"watched": "true"}
	obj.Labels = selected
	require.NoError(t, c.Create(ctx, obj))
	start := func(opts metav1.ListOptions) func() string {
		w, err := c.Watch(ctx, &corev1.ConfigMapList{}, client.MatchingLabels(selected), &client.ListOptions{Raw: &opts})
		require.NoError(t, err)
		t.Cleanup(w.Stop)
		return func() string {
			event := await.Value(t, w.ResultChan())
			got, ok := event.Object.(*corev1.ConfigMap)
			require.True(t, ok, "%v", event)
			return fmt.Sprint(event.Type, " ", got.ResourceVersion)
		}
	}
	created := obj.ResourceVersion
	assert.Equal(t, "ADDED "+created, start(metav1.ListOptions{})())

	var want []string
	edit := func(event watch.EventType, labels, data map[string]string) {
		obj.Labels, obj.Data = labels, data
		require.NoError(t, c.Update(ctx, obj))
		want = append(want, fmt.Sprint(event, " ", obj.ResourceVersion))
	}
	edit(watch.Modified, selected, map[string]string{"a": "b"})
	edit(watch.Deleted, nil, nil)
	next := start(metav1.ListOptions{ResourceVersion: created})
	edit(watch.Added, map[string]string{"watched": "true"}, nil)
	assert.Equal(t, want, []string{next(), next(), next()})
	require.NoError(t, c.Delete(ctx, obj))
	last := next()
	assert.Contains(t, last, "DELETED ")
	assert.NotEqual(t, "DELETED "+obj.ResourceVersion, last, "a deletion has a version of its own")
}

func testLoop(t *testing.T, s subject) {
	ctx, c := t.Context(), s.Client()
	var calls journal
	require.NoError(t, reconcile.NewLoop[*corev1.ServiceAccount]("accounts", s.watcher, reconcile.Options{}).Add(ctx, reconcile.Hooks[*corev1.ServiceAccount]{
		FinalizerName: finalizer,
		Finalize: func(_ context.Context, _ string, obj *corev1.ServiceAccount) error {
			calls.add("finalize " + obj.Name)
			return nil
		},
		Deleted: func(_ context.Context, _ string, req reconcile.Request) error {
			calls.add("deleted " + req.Name)
			return nil
		},
	}))
	obj := &corev1.ServiceAccount{ObjectMeta: named("looped")}
	require.NoError(t, c.Create(ctx, obj))
	await.That(t, func(t *assert.CollectT) {
		require.NoError(t, c.Get(ctx, client.ObjectKeyFromObject(obj), obj))
		assert.Equal(t, []string{finalizer}, obj.Finalizers)
	})
	s.Cut()
	require.NoError(t, c.Delete(ctx, obj))
	s.Heal()
	await.That(t, func(t *assert.CollectT) {
		assert.Equal(t, []string{"finalize looped", "deleted looped"}, slices.Compact(calls.all()))
	})
}

func testOutputs(t *testing.T, s subject) {
	ctx, owner := t.Context(), map[string]string{"example.com/owner": "test"}
	applier := output.NewApplier(multicluster.NewClient(s.watcher))
	converge := func(want map[string]map[string]string) {
		builder := output.NewBuilder("test", sets.KindOf[*corev1.ConfigMap](corev1.SchemeGroupVersion))
		for name, data := range want {
			obj := &corev1.ConfigMap{ObjectMeta: named(name), Data: data}
			ezkube.SetClusterName(obj, "east")
			output.Get[*corev1.ConfigMap](builder).Insert(obj)
		}
		snapshot, err := builder.Build(owner)
		require.NoError(t, err)
		await.That(t, func(t *assert.CollectT) {
			_, err := snapshot.ApplyMultiCluster(ctx, applier, output.OutputOpts{Inputs: []output.Input{output.NoInput{}}})
			require.NoError(t, err)
			var list corev1.ConfigMapList
			require.NoError(t, s.Client().List(ctx, &list, client.MatchingLabels(owner)))
			got := map[string]map[string]string{}
			for _, item := range list.Items {
				got[item.Name] = item.Data
			}
			assert.Equal(t, want, got)
		})
	}
	converge(map[string]map[string]string{"kept": {"a": "1", "b": "1"}, "pruned": {"a": "1"}})
	require.NoError(t, s.Client().Patch(ctx, configMap("kept"), client.RawPatch(types.MergePatchType, []byte(`{"data": {"a": "drift"}}`))))
	converge(map[string]map[string]string{"kept": {"a": "1"}})
}
