package contrib_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlutil "sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	skoutput "github.com/skein/skein/contrib/output"
	"github.com/skein/skein/contrib/sets"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	testv1 "github.com/skein/skein/test/internal/fixture/api/v1"
	"github.com/skein/skein/test/internal/fixture/input"
	"github.com/skein/skein/test/internal/fixture/routepb"
)

func everyOutput(client.Object) bool { return true }

// applyAll applies with every option for outputs.
func (r *rig) applyAll(applier *skoutput.Applier, objects ...client.Object) (skoutput.Report, error) {
	opts := noInput()
	opts.Recreate, opts.Results = everyOutput, true
	opts.WriteStatus = func(obj client.Object) bool {
		return skoutput.Is[*corev1.Service](obj) || skoutput.Is[*testv1.Route](obj)
	}
	return r.output(objects...).ApplyMultiCluster(r.ctx, applier, opts)
}

// ends applies objects, and checks the first one's state on east.
func (r *rig) ends(want skoutput.State, applier *skoutput.Applier, objects ...client.Object) skoutput.Result {
	r.t.Helper()
	report, err := r.applyAll(applier, objects...)
	result, _ := report.Result("east", objects[0])
	require.Equal(r.t, want, result.State, "%v; %v", result.Err, err)
	if want != skoutput.Failed {
		r.must(err)
	}
	return result
}

func TestStatusOfACustomKindIsWrittenOnlyWhenAskedAndChanged(t *testing.T) {
	r := running(t, rarelyProbing)
	applier, route := skoutput.NewApplier(r.clients), &testv1.Route{ObjectMeta: r.meta("east", "route")}
	stored := func() *routepb.RouteStatus { return &get(r, r.east, "route", &testv1.Route{}).Status }
	route.Status.State, route.Status.ObservedGeneration = routepb.RouteStatus_ACCEPTED, 1
	r.apply(applier, route)
	assert.Zero(t, stored().GetObservedGeneration())
	r.ends(skoutput.Written, applier, route)
	assert.EqualValues(t, 1, stored().GetObservedGeneration())

	route.Status.ObservedGeneration = 2
	r.awaitCached(r.east, "route", &testv1.Route{})
	assert.Equal(t, map[string]int{"PATCH": 1}, r.requests(r.east, func() { r.ends(skoutput.Written, applier, route) }))
	r.awaitCached(r.east, "route", &testv1.Route{})
	assert.Empty(t, r.requests(r.east, func() {
		r.ends(skoutput.Unchanged, applier, route)
		r.ends(skoutput.Unchanged, skoutput.NewApplier(r.clients), route)
	}))

	edited := get(r, r.east, "route", &testv1.Route{})
	edited.Status.ObservedGeneration = 9
	r.must(r.east.Client().Status().Update(r.ctx, edited))
	r.awaitCached(r.east, "route", edited)
	r.ends(skoutput.Written, applier, route)
	assert.EqualValues(t, 2, stored().GetObservedGeneration())

	route.Status.ObservedGeneration = 0
	r.ends(skoutput.Written, skoutput.NewApplier(r.clients), route)
	assert.Zero(t, stored().GetObservedGeneration(), "a field that is left out goes, also after a restart")
	route.Status.Reset()
	r.ends(skoutput.Written, skoutput.NewApplier(r.clients), route)
	assert.Zero(t, stored().GetState())
	r.ends(skoutput.Unchanged, skoutput.NewApplier(r.clients), route)
}

func TestStatusThatOthersShareKeepsTheirPartAndIsQuiet(t *testing.T) {
	r := running(t, rarelyProbing)
	web := r.web("east", 80)
	conditions := func() (types []string) {
		for _, condition := range get(r, r.east, "web", &corev1.Service{}).Status.Conditions {
			types = append(types, condition.Type)
		}
		return types
	}
	afterARestart := func(want skoutput.State) { r.ends(want, skoutput.NewApplier(r.clients), web) }
	web.Status.Conditions = []metav1.Condition{{Type: "A", Status: "True", Reason: "Ours"}, {Type: "B", Status: "True", Reason: "Ours"}}
	afterARestart(skoutput.Written)
	afterARestart(skoutput.Unchanged)

	shared := get(r, r.east, "web", &corev1.Service{})
	meta.SetStatusCondition(&shared.Status.Conditions, metav1.Condition{Type: "Theirs", Status: "True", Reason: "Theirs"})
	r.must(r.east.Client().Status().Update(r.ctx, shared))
	r.awaitCached(r.east, "web", shared)
	afterARestart(skoutput.Written)
	r.awaitCached(r.east, "web", shared)
	assert.Empty(t, r.requests(r.east, func() { afterARestart(skoutput.Unchanged) }))

	web.Status.Conditions = web.Status.Conditions[:1]
	afterARestart(skoutput.Written)
	assert.ElementsMatch(t, []string{"A", "Theirs"}, conditions())
	afterARestart(skoutput.Unchanged)
}

func TestDependentsFollowTheirOwner(t *testing.T) {
	r := running(t)
	applier := skoutput.NewApplier(r.clients)
	own := func(owner, dependent client.Object) {
		r.must(ctrlutil.SetControllerReference(owner, dependent, r.east.Client().Scheme()))
	}
	// The owners come later in the order of kinds and of names.
	web, child, grandchild := r.web("east", 80), r.configMap("east", "b", "1"), r.configMap("east", "a", "1")
	own(web, child)
	own(child, grandchild)
	linked := func() {
		t.Helper()
		child := get(r, r.east, "b", &corev1.ConfigMap{})
		require.Len(t, child.OwnerReferences, 1)
		assert.Equal(t, get(r, r.east, "web", &corev1.Service{}).UID, child.OwnerReferences[0].UID)
		assert.Equal(t, child.UID, get(r, r.east, "a", &corev1.ConfigMap{}).OwnerReferences[0].UID)
	}

	web.Spec.Ports[0].Port = -1
	report, err := r.applyAll(applier, web, child, grandchild)
	assert.True(t, apierrors.IsInvalid(multicluster.ErrorsByCluster(err)["east"]), err)
	assert.Equal(t, 2, report["east"].Waiting)
	web.Spec.Ports[0].Port = 80
	r.ends(skoutput.Written, applier, grandchild, child, web)
	linked()
	assert.Equal(t, skoutput.Counts{Unchanged: 3}, r.apply(skoutput.NewApplier(r.clients), grandchild, child, web)["east"])

	web.Spec.ClusterIP = corev1.ClusterIPNone
	r.ends(skoutput.Written, applier, child, grandchild, web)
	linked()

	web.Spec.Ports[0].Port, child.Data["value"] = -1, "2"
	r.ends(skoutput.Failed, applier, web, child, grandchild)
	assert.Equal(t, []string{"a=1", "b=2"}, r.values(r.east), "an owner that exists holds nothing up")

	assert.ErrorContains(t, r.ends(skoutput.Failed, applier, grandchild).Err, "its owner ConfigMap b has no UID, and is not an output")
	child.OwnerReferences = nil
	own(grandchild, child)
	assert.ErrorContains(t, r.ends(skoutput.Failed, applier, child, grandchild).Err, "cycle")
}

func TestServiceIsRecreatedOnlyWhenAskedAndSafe(t *testing.T) {
	r := running(t)
	applier, web := skoutput.NewApplier(r.clients), r.web("east", 80)
	stored := func() *corev1.Service { return get(r, r.east, "web", &corev1.Service{}) }
	r.apply(applier, web)
	first := stored().UID

	web.Spec.ClusterIP = corev1.ClusterIPNone
	_, err := r.output(web).ApplyMultiCluster(r.ctx, applier, noInput())
	require.ErrorContains(t, err, "may not change once set")
	web.Spec.Ports[0].Port = -1
	require.ErrorContains(t, r.ends(skoutput.Failed, applier, web).Err, "a dry run of the new object failed")
	require.True(t, apierrors.IsInvalid(r.ends(skoutput.Failed, applier, r.web("east", -1)).Err))
	require.Equal(t, first, stored().UID)

	web.Spec.Ports[0].Port = 80
	r.ends(skoutput.Written, applier, web)
	assert.Equal(t, corev1.ClusterIPNone, stored().Spec.ClusterIP)
	r.ends(skoutput.Unchanged, applier, web)

	held := stored()
	held.Finalizers = []string{"example.com/theirs"}
	r.must(r.east.Client().Update(r.ctx, held))
	web.Spec.ClusterIP = ""
	r.ends(skoutput.Waiting, applier, web)
	held = stored()
	held.Finalizers = nil
	r.must(r.east.Client().Update(r.ctx, held))
	r.await(func(c *assert.CollectT) {
		require.NoError(c, r.east.Client().Get(r.ctx, r.key("web"), held))
		assert.NotEqual(c, corev1.ClusterIPNone, held.Spec.ClusterIP)
	})
}

func TestServiceIsRecreatedForAnotherIPFamily(t *testing.T) {
	t.Parallel()
	hub := fleettest.New(t, fleettest.Options{APIServerFlags: map[string]string{"service-cluster-ip-range": "10.96.0.0/16,fd00::/112"}}).Hub.Client()
	applier, opts := skoutput.NewLocalApplier(hub), noInput()
	opts.Recreate = everyOutput
	apply := func(policy corev1.IPFamilyPolicy, families ...corev1.IPFamily) *corev1.Service {
		web := &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"},
			Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}, IPFamilyPolicy: &policy, IPFamilies: families},
		}
		builder := skoutput.NewBuilder("test", sets.KindOf[*corev1.Service](corev1.SchemeGroupVersion))
		skoutput.AddTo(builder, "", web)
		snap, err := builder.Build(map[string]string{"owner": "test"})
		require.NoError(t, err)
		_, err = snap.ApplyLocalCluster(t.Context(), applier, opts)
		require.NoError(t, err)
		require.NoError(t, hub.Get(t.Context(), client.ObjectKeyFromObject(web), web))
		return web
	}
	const v4, v6 = corev1.IPv4Protocol, corev1.IPv6Protocol
	first, second := apply(corev1.IPFamilyPolicySingleStack, v4), apply(corev1.IPFamilyPolicySingleStack, v6)
	assert.NotEqual(t, first.UID, second.UID)

	dual, single := apply(corev1.IPFamilyPolicyPreferDualStack), apply(corev1.IPFamilyPolicySingleStack, v6)
	assert.Equal(t, []corev1.IPFamily{v6, v4}, dual.Spec.IPFamilies)
	assert.Equal(t, second.Spec.ClusterIPs, single.Spec.ClusterIPs)
	assert.Equal(t, second.UID, single.UID, "a second family comes and goes in place")
}

func TestEndpointSliceIsRecreatedOnlyIfItIsOurs(t *testing.T) {
	r := newRig(t)
	hub, opts := r.fleet.Hub, noInput()
	opts.Recreate, opts.Overwrite = skoutput.Is[*discoveryv1.EndpointSlice], true
	apply := func(family discoveryv1.AddressType) error {
		builder := skoutput.NewBuilder("test", sets.KindOf[*discoveryv1.EndpointSlice](discoveryv1.SchemeGroupVersion))
		skoutput.AddTo(builder, "", &discoveryv1.EndpointSlice{ObjectMeta: r.meta("", "a"), AddressType: family})
		snap, err := builder.Build(r.owner())
		r.must(err)
		_, err = snap.ApplyLocalCluster(r.ctx, skoutput.NewLocalApplier(hub.Client()), opts)
		return err
	}
	r.must(hub.Client().Create(r.ctx, &discoveryv1.EndpointSlice{ObjectMeta: r.meta("", "a"), AddressType: discoveryv1.AddressTypeIPv4}))
	require.ErrorContains(t, apply(discoveryv1.AddressTypeIPv6), "field is immutable")
	r.must(apply(discoveryv1.AddressTypeIPv4))
	r.must(apply(discoveryv1.AddressTypeIPv6))
	assert.Equal(t, discoveryv1.AddressTypeIPv6, get(r, hub, "a", &discoveryv1.EndpointSlice{}).AddressType)
}

func TestEveryOutputHasAResult(t *testing.T) {
	r := running(t)
	applier := skoutput.NewApplier(r.clients)
	same := r.configMap("east", "same", "1")
	_, found := r.apply(applier, same, r.configMap("east", "lost", "1"), r.configMap("east", "unwanted", "1")).Result("east", same)
	assert.False(t, found, "results are asked for")

	report, err := r.applyAll(applier, same, r.configMap("east", "Not_Valid", ""), r.configMap("east", "new", "1"), r.configMap("north", "a", "1"), r.configMap("", "lost", "1"))
	require.ErrorContains(t, err, "applying v1 ConfigMap "+r.fleet.Namespace+"/lost: an output names no cluster")
	var states []string
	for cluster, result := range report.Results() {
		states = append(states, fmt.Sprint(cluster, "/", result.Object.GetName(), " ", result.State))
		assert.Equal(t, result.State == skoutput.Failed, result.Err != nil)
	}
	assert.Equal(t, []string{"/lost Failed", "east/Not_Valid Failed", "east/new Written", "east/same Unchanged", "north/a Failed"}, states)
	assert.Equal(t, []string{"lost=1", "new=1", "same=1"}, r.values(r.east), "an output with no cluster holds only its name")
}

// inNamespace returns an output for a namespace beside the fork's.
func (r *rig) inNamespace(cluster, name string) *corev1.ConfigMap {
	obj := r.configMap(cluster, name, "1")
	obj.Namespace += "-empty"
	return obj
}

func (r *rig) awaitExists(on *fleettest.Cluster, obj *corev1.ConfigMap) {
	r.t.Helper()
	r.await(func(c *assert.CollectT) {
		assert.NoError(c, on.Client().Get(r.ctx, client.ObjectKeyFromObject(obj), &corev1.ConfigMap{}))
	})
}

func TestNamespaceIsWaitedFor(t *testing.T) {
	r := newRig(t, func(o *multicluster.Options) { o.Cache.Scopes = nil }, rarelyProbing)
	r.must(r.west.Restrict(r.ctx, rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"configmaps", "secrets", "services", "routes"}, Verbs: []string{"*"}}))
	r.start()
	r.awaitState("east", multicluster.StateReady)
	r.awaitState("west", multicluster.StateReady)
	// On east it is terminating. On west it is missing, and cannot be watched.
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.emptyNamespace(r.east)}}
	r.must(r.east.Client().Delete(r.ctx, namespace))
	applier := skoutput.NewApplier(r.clients)
	r.await(func(c *assert.CollectT) { // The server's admission reads from a cache.
		assert.True(c, apierrors.IsForbidden(r.east.Client().Create(r.ctx, r.inNamespace("", "a"), client.DryRunAll)))
	})
	report := r.apply(applier, r.inNamespace("east", "old"), r.inNamespace("west", "old"), r.configMap("east", "other", "1"))
	assert.Equal(t, skoutput.Report{"east": {Waiting: 1, Written: 1}, "west": {Waiting: 1}}, report)
	assert.Zero(t, r.requests(r.west, func() { r.apply(applier, r.inNamespace("east", "a"), r.inNamespace("west", "a")) })["PATCH"])

	r.must(r.east.Client().Get(r.ctx, client.ObjectKeyFromObject(namespace), namespace))
	namespace.Spec.Finalizers = nil
	r.must(r.east.Client().SubResource("finalize").Update(r.ctx, namespace))
	for _, member := range r.fleet.Members() {
		r.emptyNamespace(member)
		r.awaitExists(member, r.inNamespace("", "a"))
		err := member.Client().Get(r.ctx, client.ObjectKeyFromObject(r.inNamespace("", "old")), &corev1.ConfigMap{})
		assert.True(t, apierrors.IsNotFound(err), "only the newest snapshot is written")
		r.awaitState(member.Name, multicluster.StateReady)
	}
}

func TestReconcilerRunsAgainOnceAWaitingOutputIsWritten(t *testing.T) {
	r := newRig(t)
	hub, obj := r.fleet.Hub, r.inNamespace("", "a")
	applier, opts := skoutput.NewLocalApplier(hub.Client()), noInput()
	opts.Results = true
	_, err := r.output(obj).ApplyLocalCluster(r.ctx, applier, opts)
	require.ErrorContains(t, err, "not found", "outside a reconciler, only an error has it tried again")

	r.must(input.Reconcile(r.ctx, func(ctx context.Context) (reconcile.Result, error) {
		report, err := r.output(obj).ApplyLocalCluster(ctx, applier, opts)
		result, _ := report.Result("", obj)
		return reconcile.Result{}, r.note("%s %v", result.State, err)
	}, input.ReconcileOptions{}, input.NewSingleClusterBuilder(r.hub)))
	r.start()
	r.awaitNotes("Waiting <nil>")
	r.emptyNamespace(hub)
	r.awaitNotes("Unchanged <nil>")
}
