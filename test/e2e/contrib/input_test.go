package contrib_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/contrib/ezkube"
	skinput "github.com/skein/skein/contrib/input"
	"github.com/skein/skein/contrib/sets"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/test/internal/await"
	testv1 "github.com/skein/skein/test/internal/fixture/api/v1"
	"github.com/skein/skein/test/internal/fixture/input"
	"github.com/skein/skein/test/internal/fixture/routepb"
)

func (r *rig) snapshot(builder input.Builder) input.Snapshot {
	r.t.Helper()
	snap, err := builder.BuildSnapshot(r.ctx, "test", input.BuildOptions{})
	r.must(err)
	return snap
}

// summary gives a snapshot's ConfigMaps as "cluster/name=value", and then its missing and stale clusters.
func summary(snap input.Snapshot) (lines []string) {
	for obj := range snap.ConfigMaps().All() {
		lines = append(lines, ezkube.GetClusterName(obj)+"/"+obj.Name+"="+obj.Data["value"])
	}
	for _, cluster := range snap.MissingClusters() {
		lines = append(lines, cluster+" is missing")
	}
	for _, cluster := range snap.StaleClusters() {
		lines = append(lines, cluster+" is stale")
	}
	return lines
}

func (r *rig) awaitSnapshot(builder input.Builder, want ...string) (snap input.Snapshot) {
	r.t.Helper()
	r.await(func(c *assert.CollectT) {
		snap = r.snapshot(builder)
		assert.Equal(c, want, summary(snap))
	})
	return snap
}

func TestSnapshotFollowsEventsAndNeverChanges(t *testing.T) {
	r := newRig(t)
	r.put(r.east, "a", "1")
	r.put(r.west, "a", "2")
	builder := input.NewMultiClusterBuilder(r.watcher)
	r.start()
	first := r.snapshot(builder)
	assert.Equal(t, []string{"east/a=1", "west/a=2"}, summary(first), "the first snapshot waits for the clusters")
	assert.Equal(t, []string{"east", "west"}, first.ClusterNames())

	r.put(r.east, "a", "3")
	r.put(r.east, "b", "4")
	r.must(r.west.Client().Delete(r.ctx, r.configMap("", "a", "")))
	second := r.awaitSnapshot(builder, "east/a=3", "east/b=4")
	assert.Equal(t, []string{"east/a=1", "west/a=2"}, summary(first))

	second.ConfigMaps().List()[0].Data["value"] = "edited"
	second.ConfigMaps().Delete(r.configMap("east", "b", ""))
	assert.Equal(t, []string{"east/a=edited"}, summary(second))
	assert.Equal(t, []string{"east/a=3", "east/b=4"}, summary(r.snapshot(builder)))
	cached := &corev1.ConfigMap{}
	r.awaitCached(r.east, "a", cached)
	assert.Equal(t, "3", cached.Data["value"])
	assert.Empty(t, cached.Annotations)
}

func TestSnapshotTrustsNoStoredClusterAnnotation(t *testing.T) {
	r := running(t)
	generated := r.configMap("west", "", "1")
	generated.GenerateName = "a-"
	r.must(r.east.Client().Create(r.ctx, generated))
	r.must(r.fleet.Hub.Client().Create(r.ctx, r.configMap("west", "b", "2")))

	snap := r.awaitSnapshot(input.NewMultiClusterBuilder(r.watcher), "east/"+generated.Name+"=1")
	assert.Equal(t, "a-", snap.ConfigMaps().List()[0].GenerateName)
	r.awaitSnapshot(input.NewSingleClusterBuilder(r.hub), "/b=2")
}

func TestSnapshotSaysWhichClustersAreMissingOrStale(t *testing.T) {
	r := newRig(t)
	r.put(r.east, "a", "1")
	r.put(r.west, "a", "2")
	r.west.Cut()
	builder := input.NewMultiClusterBuilder(r.watcher)
	r.start()
	assert.Equal(t, []string{"east/a=1", "west is missing"}, summary(r.snapshot(builder)))

	r.west.Heal()
	r.east.Cut()
	r.put(r.east, "a", "3")
	r.awaitSnapshot(builder, "east/a=1", "west/a=2", "east is stale")
	r.east.Heal()
	r.awaitSnapshot(builder, "east/a=3", "west/a=2")

	r.must(r.east.Leave(r.ctx))
	assert.Equal(t, []string{"west"}, r.awaitSnapshot(builder, "west/a=2").ClusterNames())
	r.must(r.east.Join(r.ctx))
	r.awaitSnapshot(builder, "east/a=3", "west/a=2")

	r.stop()
	_, err := builder.BuildSnapshot(r.ctx, "late", input.BuildOptions{})
	require.ErrorIs(t, err, multicluster.ErrShutdown, "a fleet that has stopped must not read as empty")
}

func TestOneForbiddenKindMakesAClusterMissing(t *testing.T) {
	r := newRig(t)
	r.put(r.west, "a", "1")
	r.must(r.west.Restrict(r.ctx, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps", "secrets"}, Verbs: []string{"list", "watch"}}))
	builder := input.NewMultiClusterBuilder(r.watcher)
	r.start()
	r.awaitSnapshot(builder, "west/a=1", "west is missing")
	assert.Equal(t, "input/Route", r.awaitState("west", multicluster.StateDegraded).Problems[0].Source)
	r.must(r.west.Unrestrict(r.ctx))
	r.awaitSnapshot(builder, "west/a=1")
}

func TestNameThatStandsForAnotherServerIsMissingUntilThatIsRead(t *testing.T) {
	r := running(t)
	r.put(r.east, "a", "1")
	r.put(r.west, "b", "2")
	builder := input.NewMultiClusterBuilder(r.watcher)
	r.awaitSnapshot(builder, "east/a=1", "west/b=2")

	other := r.fleet.Fork(t, "west").Member("west")
	r.must(other.Restrict(r.ctx))
	file, err := other.Kubeconfig(r.ctx)
	r.must(err)
	secret, err := kubeconfig.ToSecret(kubeconfig.Skein, r.fleet.Namespace, "east", file)
	r.must(err)
	r.must(r.fleet.Hub.Client().Update(r.ctx, secret))
	r.awaitState("east", multicluster.StateDegraded)
	r.awaitSnapshot(builder, "east/a=1", "west/b=2", "east is missing")
	r.must(other.Unrestrict(r.ctx))
	r.awaitSnapshot(builder, "east/b=2", "west/b=2")

	builder.Stop()
	_, err = builder.BuildSnapshot(r.ctx, "late", input.BuildOptions{})
	require.ErrorIs(t, err, context.Canceled)
}

func TestHungClusterHoldsUpTheStartForABoundedTime(t *testing.T) {
	r := newRig(t, func(o *multicluster.Options) { o.ProbeTimeout, o.ReadyTimeout = time.Hour, time.Second })
	r.west.Hang()
	builder := input.NewMultiClusterBuilder(r.watcher)
	r.start()
	assert.Contains(t, r.snapshot(builder).MissingClusters(), "west")
}

func TestOptionalKindNeedNotBeServed(t *testing.T) {
	r := running(t)
	r.must(r.east.Client().Create(r.ctx, &testv1.Gadget{ObjectMeta: r.meta("", "a")}))
	source := skinput.NewSource("gadgets", r.watcher, sets.KindOf[*testv1.Gadget](testv1.SchemeGroupVersion))

	strict, err := source.Snapshot(r.ctx, "strict")
	r.must(err)
	assert.Equal(t, []string{"west"}, strict.MissingClusters())
	r.awaitState("west", multicluster.StateDegraded)
	lenient, err := source.Snapshot(r.ctx, "lenient", skinput.For[*testv1.Gadget](skinput.KindOptions{Optional: true}))
	r.must(err)
	assert.Empty(t, lenient.MissingClusters())
	assert.NotContains(t, lenient.StaleClusters(), "west")
	assert.Equal(t, 1, skinput.Get[*testv1.Gadget](lenient).Length())
	assert.Equal(t, []string{"west"}, skinput.NotServed[*testv1.Gadget](lenient))
	r.awaitState("west", multicluster.StateReady)
	await.That(t, func(c *assert.CollectT) { assert.NoError(c, r.watcher.Ready()) })
	status, err := r.watcher.ClusterStatus("west")
	r.must(err)
	assert.Empty(t, status.Pending)
}

func TestListOptionsNarrowOneSnapshot(t *testing.T) {
	r := running(t)
	labelled := r.configMap("", "a", "1")
	labelled.Labels = map[string]string{"app": "web"}
	r.must(r.east.Client().Create(r.ctx, labelled))
	r.put(r.east, "b", "2")
	builder := input.NewMultiClusterBuilder(r.watcher)
	r.awaitSnapshot(builder, "east/a=1", "east/b=2")
	build := func(options ...client.ListOption) (input.Snapshot, error) {
		return builder.BuildSnapshot(r.ctx, "narrow", input.BuildOptions{ConfigMaps: input.ResourceBuildOptions{ListOptions: options}})
	}

	snap, err := build(client.MatchingLabels{"app": "web"}, client.InNamespace(r.fleet.Namespace))
	r.must(err)
	assert.Equal(t, []string{"east/a=1"}, summary(snap))
	snap, err = build(client.InNamespace("elsewhere"))
	r.must(err)
	assert.Empty(t, summary(snap))
	_, err = build(client.MatchingFields{"metadata.name": "a"})
	require.ErrorContains(t, err, "v1 ConfigMap: a snapshot selects by namespace and labels only")
	assert.Len(t, summary(r.snapshot(builder)), 2)
}

func TestBadSourceFailsReadinessAndEveryCall(t *testing.T) {
	r := running(t)
	source := skinput.NewSource("wrong", r.watcher, sets.KindOf[*testv1.Route](schema.GroupVersion{Group: "other.example.com", Version: "v1"}))
	const want = `input "wrong": *v1.Route is test.skein.dev/v1 Route in the scheme, not other.example.com/v1 Route`
	_, err := source.Snapshot(r.ctx, "any")
	require.EqualError(t, err, want)
	require.EqualError(t, r.watcher.Ready(), want)
	require.ErrorContains(t, skinput.Register(r.ctx, source, func(ezkube.ClusterResourceId) (bool, error) { return false, nil }, 0, input.ReconcileOptions{}), want)

	_, err = input.NewSingleClusterBuilder(nil).BuildSnapshot(r.ctx, "any", input.BuildOptions{})
	require.ErrorContains(t, err, "the manager is nil")
	early, cancel := context.WithTimeout(r.ctx, time.Millisecond)
	defer cancel()
	_, err = input.NewMultiClusterBuilder(rigOn(t, r.fleet).watcher).BuildSnapshot(early, "any", input.BuildOptions{})
	require.ErrorContains(t, err, "waiting for the watcher to start")
}

func TestSourceRefusesAShardedWatcher(t *testing.T) {
	r := running(t)
	sharded, err := multicluster.NewWatcher(r.hub, multicluster.Options{Name: "sharded", Namespaces: []string{r.fleet.Namespace}, Sharding: &multicluster.Sharding{}})
	r.must(err)
	_, err = skinput.NewSource("whole", sharded).Snapshot(r.ctx, "any")
	require.ErrorContains(t, err, "this watcher is sharded")
	require.ErrorContains(t, sharded.Ready(), "this watcher is sharded")
}

// routes returns a snapshot of the named Routes on each member.
func (r *rig) routes(names ...string) (snap input.Snapshot) {
	for _, member := range r.fleet.Members() {
		for _, name := range names {
			r.must(member.Client().Create(r.ctx, r.fullRoute("", name)))
		}
	}
	builder := input.NewMultiClusterBuilder(r.watcher)
	r.await(func(c *assert.CollectT) {
		snap = r.snapshot(builder)
		assert.Equal(c, 2*len(names), snap.Routes().Length())
		assert.Empty(c, summary(snap))
		status, err := r.watcher.ClusterStatus("east")
		require.NoError(c, err)
		assert.Empty(c, status.Pending, "a watch that has yet to start would count as a request")
	})
	return snap
}

func TestOnlyChangedStatusesAreWritten(t *testing.T) {
	r := running(t, rarelyProbing)
	snap := r.routes("a", "b")
	sync := func(opts input.SyncStatusOptions) map[string]int {
		return r.requests(r.east, func() { r.must(snap.SyncStatusesMultiCluster(r.ctx, r.clients, opts)) })
	}
	for _, route := range snap.Routes().List() {
		route.Status = routepb.RouteStatus{}
	}
	assert.Empty(t, sync(input.SyncStatusOptions{Route: true}))

	// An edit counts, whichever set the object came through.
	a, err := snap.Routes().Union(nil).Find(&corev1.ConfigMap{ObjectMeta: r.meta("east", "a")})
	r.must(err)
	a.Status.State, a.Spec.Budget = routepb.RouteStatus_ACCEPTED, 7
	assert.Empty(t, sync(input.SyncStatusOptions{}))
	assert.Equal(t, map[string]int{"GET": 1, "PUT": 1}, sync(input.SyncStatusOptions{Route: true}))

	stored := get(r, r.east, "a", &testv1.Route{})
	assert.Equal(t, routepb.RouteStatus_ACCEPTED, stored.Status.State)
	assert.Equal(t, r.fullRoute("", "a").Spec.Budget, stored.Spec.Budget)
	assert.Equal(t, routepb.RouteStatus_PENDING, get(r, r.west, "a", &testv1.Route{}).Status.State)
	assert.Empty(t, sync(input.SyncStatusOptions{Route: true}))
	a.Status.State = routepb.RouteStatus_PENDING
	assert.Equal(t, map[string]int{"GET": 1, "PUT": 1}, sync(input.SyncStatusOptions{Route: true}))
	assert.Equal(t, routepb.RouteStatus_PENDING, get(r, r.east, "a", &testv1.Route{}).Status.State)
}

func TestStatusFromAStaleSnapshotLosesNoUpdate(t *testing.T) {
	r := running(t)
	snap := r.routes("deleted", "labelled", "respecified", "restatused")
	for _, route := range snap.Routes().List() {
		route.Status.State = routepb.RouteStatus_ACCEPTED
	}
	c := r.east.Client()
	labelled, respecified, restatused := get(r, r.east, "labelled", &testv1.Route{}), get(r, r.east, "respecified", &testv1.Route{}), get(r, r.east, "restatused", &testv1.Route{})
	labelled.Labels, respecified.Spec.Budget, restatused.Status.ObservedGeneration = map[string]string{"a": "b"}, 1, 1
	r.must(errors.Join(c.Update(r.ctx, labelled), c.Update(r.ctx, respecified), c.Status().Update(r.ctx, restatused), c.Delete(r.ctx, r.fullRoute("", "deleted"))))

	err := snap.SyncStatusesMultiCluster(r.ctx, r.clients, input.SyncStatusOptions{Route: true})
	failures := multicluster.ErrorsByCluster(err)
	require.Len(t, failures, 1, err)
	assert.True(t, apierrors.IsConflict(failures["east"]), err)
	assert.ErrorContains(t, err, "2 errors occurred")
	for name, want := range map[string]routepb.RouteStatus_State{"labelled": routepb.RouteStatus_ACCEPTED, "respecified": routepb.RouteStatus_PENDING, "restatused": routepb.RouteStatus_PENDING} {
		assert.Equal(t, want, get(r, r.east, name, &testv1.Route{}).Status.State, name)
		assert.Equal(t, routepb.RouteStatus_ACCEPTED, get(r, r.west, name, &testv1.Route{}).Status.State, name)
	}
	assert.Equal(t, labelled.Labels, get(r, r.east, "labelled", &testv1.Route{}).Labels)

	err = snap.SyncStatuses(r.ctx, r.fleet.Hub.Client(), input.SyncStatusOptions{Route: true})
	require.ErrorIs(t, err, multicluster.ErrClusterNotFound, "a member's status must not go to the hub")
}

func TestStatusOfAKindWithNoGenerationLosesNoUpdate(t *testing.T) {
	r := running(t)
	c, web := r.east.Client(), r.web("", 80)
	web.Spec.Type = corev1.ServiceTypeLoadBalancer
	r.must(c.Create(r.ctx, web))
	services := sets.KindOf[*corev1.Service](corev1.SchemeGroupVersion)
	r.awaitCached(r.east, "web", &corev1.Service{})
	snap, err := skinput.NewSource("services", r.watcher, services).Snapshot(r.ctx, "test")
	r.must(err)
	skinput.Get[*corev1.Service](snap).List()[0].Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: "for-port-80"}}
	web.Spec.Ports[0].Port = 81
	r.must(c.Update(r.ctx, web))

	err = snap.SyncStatusesMultiCluster(r.ctx, r.clients, services)
	assert.True(t, apierrors.IsConflict(err), err)
}
