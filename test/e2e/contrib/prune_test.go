package contrib_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/skein/skein/contrib/ezkube"
	skinput "github.com/skein/skein/contrib/input"
	skoutput "github.com/skein/skein/contrib/output"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	testv1 "github.com/skein/skein/test/internal/fixture/api/v1"
	"github.com/skein/skein/test/internal/fixture/input"
	"github.com/skein/skein/test/internal/fixture/output"
	"github.com/skein/skein/test/internal/fixture/routepb"
	"github.com/skein/skein/test/internal/process"
)

// mirror keeps a copy on the hub of each member's ConfigMaps, as "cluster-name".
func (r *rig) mirror() {
	builder, applier := input.NewMultiClusterBuilder(r.watcher), skoutput.NewLocalApplier(r.hub.GetClient())
	r.must(input.Reconcile(r.ctx, func(ctx context.Context) (reconcile.Result, error) {
		in, err := builder.BuildSnapshot(ctx, "members", input.BuildOptions{})
		if err != nil {
			return reconcile.Result{}, err
		}
		var copies []client.Object
		for obj := range in.ConfigMaps().All() {
			copies = append(copies, r.configMap("", ezkube.GetClusterName(obj)+"-"+obj.Name, obj.Data["value"]))
		}
		report, err := r.output(copies...).ApplyLocalCluster(ctx, applier, skoutput.OutputOpts{Inputs: []skoutput.Input{in}})
		return reconcile.Result{}, errors.Join(err, r.note("%v %v held %d", in.ClusterNames(), summary(in), report[""].Held))
	}, input.ReconcileOptions{}, builder))
}

func (r *rig) awaitValues(on *fleettest.Cluster, want ...string) {
	r.t.Helper()
	r.await(func(c *assert.CollectT) { assert.Equal(c, want, r.values(on)) })
}

func TestNothingIsPrunedForAClusterThatWasNotRead(t *testing.T) {
	r := newRig(t)
	hub := r.fleet.Hub
	r.put(r.east, "a", "1")
	r.put(r.east, "gone", "1")
	r.mirror()
	r.start()
	r.awaitValues(hub, "east-a=1", "east-gone=1")
	r.stop()

	r.east.Cut()
	r.must(r.east.Client().Delete(r.ctx, r.configMap("", "gone", "")))
	r = rigOn(t, r.fleet)
	r.mirror()
	r.start()
	r.awaitNotes("[east west] [east is missing] held 2")

	// What is made while the cluster is missing cannot have come from it.
	r.put(r.west, "b", "2")
	r.awaitValues(hub, "east-a=1", "east-gone=1", "west-b=2")
	r.must(r.west.Client().Delete(r.ctx, r.configMap("", "b", "")))
	r.awaitValues(hub, "east-a=1", "east-gone=1")

	r.east.Heal()
	r.awaitValues(hub, "east-a=1")

	// Nor can what was there before a cluster joined.
	r.must(r.west.Leave(r.ctx))
	r.awaitNotes("[east] [east/a=1] held 0")
	r.west.Cut()
	r.must(r.west.Join(r.ctx))
	r.awaitNotes("[east west] [east/a=1 west is missing] held 0")
	r.must(r.east.Client().Delete(r.ctx, r.configMap("", "a", "")))
	r.awaitValues(hub)
}

func TestWatcherThatMayBeMissingClustersPrunesNothing(t *testing.T) {
	r := newRig(t)
	hub := r.fleet.Hub
	r.put(r.east, "a", "1")
	restart := func(edits ...func(*multicluster.Options)) {
		r = rigOn(t, r.fleet, edits...)
		r.mirror()
		r.start()
	}
	restart()
	r.awaitValues(hub, "east-a=1")
	r.stop()

	var log process.Output
	r = rigOn(t, r.fleet, func(o *multicluster.Options) { o.Namespaces = []string{"misspelt"} })
	r.ctx = logr.NewContext(r.ctx, funcr.New(func(_, line string) { _, _ = fmt.Fprintln(&log, line) }, funcr.Options{}))
	r.mirror()
	r.start()
	r.awaitNotes("[] [] held 1")
	assert.Contains(t, log.String(), "the watcher has never seen a cluster")
	r.stop()

	secret := get(r, hub, "east", &corev1.Secret{})
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, kubeconfig.NameAnnotation, "East!")
	r.must(hub.Client().Update(r.ctx, secret))
	restart()
	r.awaitNotes("[west] [] held 1")
	assert.Equal(t, []string{"east-a=1"}, r.values(hub))

	// What this run has made still goes with its input, and the rest once the last cluster has been removed.
	r.put(r.west, "b", "1")
	r.awaitValues(hub, "east-a=1", "west-b=1")
	r.must(hub.Client().Delete(r.ctx, secret))
	r.must(r.west.Leave(r.ctx))
	r.awaitValues(hub)
}

// restart returns a started rig on the same clusters, which mirrors their ConfigMaps.
func (r *rig) restart(edits ...func(*multicluster.Options)) *rig {
	r.stop()
	r = rigOn(r.t, r.fleet, edits...)
	r.mirror()
	r.start()
	return r
}

// emptyNamespace makes a namespace on one cluster, and returns its name.
func (r *rig) emptyNamespace(on *fleettest.Cluster) string {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.fleet.Namespace + "-empty"}}
	r.must(on.Client().Create(r.ctx, namespace))
	return namespace.Name
}

func TestMisspeltNamespaceAmongThoseOfSecretsPrunesNothing(t *testing.T) {
	r := newRig(t)
	hub := r.fleet.Hub
	r.put(r.east, "a", "1")
	r.mirror()
	r.start()
	r.awaitValues(hub, "east-a=1")
	r.stop()

	r.must(r.east.Leave(r.ctx))
	r = r.restart(func(o *multicluster.Options) { o.Namespaces = append(o.Namespaces, "misspelt") })
	r.awaitNotes("[west] [] held 1")
	assert.Equal(t, []string{"east-a=1"}, r.values(hub))

	r = r.restart(func(o *multicluster.Options) { o.Namespaces = append(o.Namespaces, r.emptyNamespace(hub)) })
	r.awaitValues(hub)
}

func TestMisspeltNamespaceOfAScopePrunesNothing(t *testing.T) {
	r := newRig(t)
	hub := r.fleet.Hub
	r.put(r.east, "a", "1")
	r.mirror()
	r.start()
	r.awaitValues(hub, "east-a=1")
	scope := func(name string) func(*multicluster.Options) {
		return func(o *multicluster.Options) { o.Cache.Scopes[0].Namespaces = []string{name} }
	}

	r = r.restart(scope("misspelt"))
	r.awaitNotes("[east west] [] held 1")
	assert.Equal(t, []string{"east-a=1"}, r.values(hub))

	// One cluster is enough to show that a name is right.
	r = r.restart(scope(r.emptyNamespace(r.west)))
	r.awaitValues(hub)
}

func TestMisspeltNamespaceInASecretPrunesNothing(t *testing.T) {
	r := newRig(t, func(o *multicluster.Options) { o.Cache.Scopes = nil })
	hub := r.fleet.Hub
	confine := func(cluster, namespaces string) {
		secret := get(r, hub, cluster, &corev1.Secret{})
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, kubeconfig.NamespacesAnnotation, namespaces)
		r.must(hub.Client().Update(r.ctx, secret))
	}
	confine("east", r.fleet.Namespace)
	confine("west", r.fleet.Namespace)
	r.put(r.east, "a", "1")
	r.put(r.west, "b", "1")
	r.mirror()
	r.start()
	r.awaitValues(hub, "east-a=1", "west-b=1")

	confine("east", "misspelt")
	r.awaitNotes("[east west] [west/b=1] held 1")
	assert.Equal(t, []string{"east-a=1", "west-b=1"}, r.values(hub))

	// What is deleted on purpose still goes at once.
	r.must(r.west.Client().Delete(r.ctx, r.configMap("", "b", "")))
	r.awaitValues(hub, "east-a=1")
}

func TestEmptyNamespaceIsFoundByItsRoleBinding(t *testing.T) {
	r := newRig(t)
	r.must(r.west.Leave(r.ctx))
	watch := rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"list", "watch"}}
	r.must(r.east.Client().Create(r.ctx, &rbacv1.Role{ObjectMeta: r.meta("", "watch"), Rules: []rbacv1.PolicyRule{watch}}))
	r.must(r.east.Client().Create(r.ctx, &rbacv1.RoleBinding{
		ObjectMeta: r.meta("", "watch"), RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "watch"},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: "system:serviceaccounts"}},
	}))
	unreadWith := func(everywhere ...rbacv1.PolicyRule) []string {
		r.must(r.east.Restrict(r.ctx, everywhere...))
		r = rigOn(t, r.fleet)
		builder := input.NewMultiClusterBuilder(r.watcher)
		r.start()
		defer r.stop()
		return r.awaitSnapshot(builder).UnreadClusters()
	}
	assert.Equal(t, []string{"east/" + r.fleet.Namespace}, unreadWith(watch))
	assert.Empty(t, unreadWith())
}

func TestKindThatCannotBeListedIsAnErrorAndNotEmpty(t *testing.T) {
	r := newRig(t)
	r.must(r.west.Restrict(r.ctx, rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"configmaps", "services", "routes"}, Verbs: []string{"*"}}))
	r.start()
	r.awaitState("east", multicluster.StateReady)
	r.awaitState("west", multicluster.StateReady)
	_, err := r.output(r.configMap("west", "a", "1")).ApplyMultiCluster(r.ctx, skoutput.NewApplier(r.clients), noInput())
	assert.True(t, apierrors.IsForbidden(multicluster.ErrorsByCluster(err)["west"]), err)
	assert.ErrorContains(t, err, "listing v1 Secret")
	assert.Equal(t, []string{"a=1"}, r.values(r.west))
}

// labelled creates a ConfigMap on east as someone else would.
func (r *rig) labelled(name string, sets ...map[string]string) {
	obj := r.configMap("", name, "theirs")
	obj.Labels = map[string]string{}
	for _, each := range sets {
		maps.Copy(obj.Labels, each)
	}
	r.must(r.east.Client().Create(r.ctx, obj))
	r.awaitCached(r.east, name, obj)
}

func TestOnlyOwnOutputsArePrunedOrOverwritten(t *testing.T) {
	r := running(t)
	applier := skoutput.NewApplier(r.clients)
	r.labelled("by-hand")
	r.labelled("labels-copied", r.owner(), map[string]string{skoutput.ClusterLabel: "east"})
	r.labelled("slice", r.owner(), map[string]string{skv2Label: "east", "endpointslice.kubernetes.io/managed-by": "endpointslice-controller.k8s.io"})
	r.labelled("owner-only", r.owner())
	r.labelled("skv2-elsewhere", r.owner(), map[string]string{skv2Label: "west"})
	r.labelled("skv2-other-owner", map[string]string{skv2Label: "east", "owner": "other"})
	// Here the hub is also the member east.
	r.apply(skoutput.NewLocalApplier(r.east.Client()), r.configMap("", "local", "theirs"))
	r.awaitCached(r.east, "local", &corev1.ConfigMap{})
	before := r.values(r.east)

	snap := r.output(r.configMap("east", "by-hand", "ours"))
	_, err := snap.ApplyMultiCluster(r.ctx, applier, noInput())
	require.ErrorIs(t, err, skoutput.ErrNotOwned)
	_, err = r.output(r.configMap("east", "skv2-other-owner", "ours")).ApplyMultiCluster(r.ctx, applier, noInput())
	require.ErrorIs(t, err, skoutput.ErrNotOwned)
	r.apply(applier)
	assert.Equal(t, before, r.values(r.east))

	opts := noInput()
	opts.Overwrite = true
	_, err = snap.ApplyMultiCluster(r.ctx, applier, opts)
	r.must(err)
	assert.Contains(t, r.values(r.east), "by-hand=ours")

	opts.Clusters = func(cluster string) bool { return cluster == "west" }
	report, err := r.output(r.configMap("north", "a", "1")).ApplyMultiCluster(r.ctx, applier, opts)
	r.must(err)
	assert.Equal(t, skoutput.Report{"west": {}}, report)
	assert.Contains(t, r.values(r.east), "by-hand=ours")
}

// racing runs a function just before each apply.
type racing struct {
	client.Client
	race func()
}

func (c racing) Apply(ctx context.Context, obj runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
	c.race()
	return c.Client.Apply(ctx, obj, opts...)
}

func TestObjectMadeJustBeforeAnApplyIsNotTakenOver(t *testing.T) {
	r := newRig(t)
	hub := r.fleet.Hub
	r.apply(skoutput.NewLocalApplier(hub.Client()), r.configMap("", "replaced", "1"))
	for _, name := range []string{"replaced", "new"} {
		applier := skoutput.NewLocalApplier(racing{hub.Client(), sync.OnceFunc(func() {
			assert.NoError(t, client.IgnoreNotFound(hub.Client().Delete(r.ctx, r.configMap("", name, ""))))
			assert.NoError(t, hub.Client().Create(r.ctx, r.configMap("", name, "theirs")))
		})})
		_, err := r.output(r.configMap("", name, "2")).ApplyLocalCluster(r.ctx, applier, noInput())
		assert.ErrorIs(t, err, skoutput.ErrNotOwned, name)
		r.apply(applier)
	}
	assert.Equal(t, []string{"new=theirs", "replaced=theirs"}, r.values(hub))
}

func TestObjectThatChangedHandsIsNotPruned(t *testing.T) {
	r := newRig(t)
	hub := r.fleet.Hub
	r.apply(skoutput.NewLocalApplier(hub.Client()), r.configMap("", "a", "1"))
	released := get(r, hub, "a", &corev1.ConfigMap{})
	cache := fake.NewClientBuilder().WithScheme(hub.Client().Scheme()).WithObjects(released.DeepCopy()).Build()
	released.Labels = nil
	r.must(hub.Client().Update(r.ctx, released))

	_, err := r.output().ApplyLocalCluster(r.ctx, skoutput.NewLocalApplier(frozen{hub.Client(), cache}), noInput())
	assert.True(t, apierrors.IsConflict(err), err)
	assert.Equal(t, []string{"a=1"}, r.values(hub))
}

func TestPartitionThatBecomesEmptyIsPruned(t *testing.T) {
	r := running(t)
	applier, key := skoutput.NewApplier(r.clients), "tenant"
	apply := func(tenants ...string) {
		builder := output.NewBuilder(r.ctx, "tenants")
		for _, tenant := range tenants {
			obj := r.configMap("east", tenant, "1")
			obj.Labels = map[string]string{key: tenant}
			builder.AddConfigMaps(obj)
		}
		snap, err := builder.BuildLabelPartitionedSnapshot(key)
		r.must(err)
		require.Len(t, snap.ConfigMaps(), len(tenants))
		_, err = snap.ApplyMultiCluster(r.ctx, applier, noInput())
		r.must(err)
	}
	apply("a", "b")
	apply("b")
	assert.Equal(t, []string{"b=1"}, r.values(r.east))
}

func TestOutputThatIsBeingDeletedComesBack(t *testing.T) {
	r := running(t)
	applier, held := skoutput.NewApplier(r.clients), r.configMap("east", "a", "1")
	held.Finalizers = []string{"example.com/theirs"}
	r.apply(applier, held)
	assert.Equal(t, 1, r.apply(applier)["east"].Pruned)
	assert.Zero(t, r.apply(applier)["east"])

	assert.Equal(t, skoutput.Counts{Waiting: 1}, r.apply(applier, held)["east"])
	going := get(r, r.east, "a", &corev1.ConfigMap{})
	going.Finalizers = nil
	r.must(r.east.Client().Update(r.ctx, going))
	r.awaitValues(r.east, "a=1")
	assert.Nil(t, get(r, r.east, "a", &corev1.ConfigMap{}).DeletionTimestamp)
}

const skv2Label = "cluster.multicluster.solo.io"

func TestObjectsOfSKV2AreAdopted(t *testing.T) {
	r := running(t)
	skv2 := client.WithFieldOwner(r.east.Client(), "my-controller")
	write := func(obj client.Object) {
		ezkube.SetClusterName(obj, "")
		obj.SetLabels(map[string]string{"owner": r.fleet.Namespace, skv2Label: "east", "dropped": "x"})
		r.must(skv2.Create(r.ctx, obj))
	}
	web, untracked := r.web("", 80), r.configMap("", "untracked", "old")
	untracked.Data["dropped"] = "x"
	write(web)
	write(untracked)
	write(&testv1.Route{ObjectMeta: r.meta("", "route"), Spec: routepb.RouteSpec{Action: &routepb.RouteSpec_Deny{Deny: true}}})
	write(r.configMap("", "unwanted", "old"))
	untracked.ManagedFields = []metav1.ManagedFieldsEntry{{}}
	r.must(skv2.Update(r.ctx, untracked))
	require.Empty(t, untracked.ManagedFields)
	web.Annotations = map[string]string{"theirs": "kept"}
	r.must(r.east.Client().Update(r.ctx, web, client.FieldOwner("someone-else")))

	// The port's new number and the route's new action are not valid while the old ones are there.
	applier, wanted := skoutput.NewApplier(r.clients), []client.Object{r.web("east", 8080), r.configMap("east", "untracked", "new"), r.fullRoute("east", "route")}
	assert.Equal(t, skoutput.Counts{Written: 3, Pruned: 1}, r.apply(applier, wanted...)["east"])

	own := map[string]string{"owner": r.fleet.Namespace, skoutput.ClusterLabel: "east"}
	adopted := get(r, r.east, "web", &corev1.Service{})
	assert.Equal(t, own, adopted.Labels)
	assert.Equal(t, "kept", adopted.Annotations["theirs"])
	assert.Equal(t, web.UID, adopted.UID)
	assert.Equal(t, web.Spec.ClusterIP, adopted.Spec.ClusterIP)
	require.Len(t, adopted.Spec.Ports, 1)
	assert.EqualValues(t, 8080, adopted.Spec.Ports[0].Port)
	assert.Equal(t, own, get(r, r.east, "untracked", &corev1.ConfigMap{}).Labels)
	assert.Equal(t, map[string]string{"value": "new"}, get(r, r.east, "untracked", &corev1.ConfigMap{}).Data)
	assert.Equal(t, []string{"untracked=new"}, r.values(r.east))
	assert.Equal(t, skoutput.Counts{Unchanged: 3}, r.apply(applier, wanted...)["east"])
}

func (r *rig) applyFrom(in skoutput.Input, applier *skoutput.Applier, objects ...client.Object) skoutput.Report {
	r.t.Helper()
	opts := noInput()
	opts.Inputs = []skoutput.Input{in}
	report, err := r.output(objects...).ApplyMultiCluster(r.ctx, applier, opts)
	r.must(err)
	return report
}

func TestClusterThatJoinsDuringATranslationIsNotPruned(t *testing.T) {
	r := running(t)
	r.apply(skoutput.NewApplier(r.clients), r.configMap("east", "a", "1"))
	r.must(r.east.Leave(r.ctx))
	builder := input.NewMultiClusterBuilder(r.watcher)
	var without input.Snapshot
	r.await(func(c *assert.CollectT) {
		without = r.snapshot(builder)
		assert.Equal(c, []string{"west"}, without.ClusterNames())
	})
	r.must(r.east.Join(r.ctx))
	r.awaitState("east", multicluster.StateReady)

	assert.Equal(t, skoutput.Counts{Held: 1}, r.applyFrom(without, skoutput.NewApplier(r.clients))["east"])
	assert.Equal(t, []string{"a=1"}, r.values(r.east))
}

func TestClusterThatWasReadAndIsMissingAgainHoldsPruning(t *testing.T) {
	r := running(t)
	applier := skoutput.NewApplier(r.clients)
	of := func(clusters skinput.Clusters) input.Snapshot {
		return input.NewInputSnapshotManualBuilder("test").WithClusters(clusters).Build()
	}
	whole, partial := of(skinput.Clusters{Current: []string{"east", "west"}}), of(skinput.Clusters{Current: []string{"west"}, Missing: []string{"east"}})
	r.applyFrom(whole, applier, r.configMap("west", "a", "1"))
	r.applyFrom(partial, applier, r.configMap("west", "a", "1"))
	assert.Equal(t, skoutput.Counts{Held: 1}, r.applyFrom(partial, applier)["west"])

	// north was read while the object was wanted, so it may have become the reason.
	r.applyFrom(of(skinput.Clusters{Current: []string{"north"}, Missing: []string{"east"}}), applier, r.configMap("west", "a", "1"))
	assert.Equal(t, skoutput.Counts{Held: 1}, r.applyFrom(of(skinput.Clusters{Current: []string{"east"}, Missing: []string{"north"}}), applier)["west"])
	assert.Equal(t, skoutput.Counts{Pruned: 1}, r.applyFrom(whole, applier)["west"])
}

func TestOutputThatNamesNoClusterPrunesNothingOfItsKind(t *testing.T) {
	r := running(t)
	applier := skoutput.NewApplier(r.clients)
	r.apply(applier, r.configMap("east", "a", "1"), r.web("east", 80))
	asInSKV2 := r.configMap("", "a", "1")
	asInSKV2.GenerateName = "east"
	report, err := r.output(asInSKV2).ApplyMultiCluster(r.ctx, applier, noInput())
	require.ErrorContains(t, err, "name one with ezkube.SetClusterName")
	assert.Equal(t, skoutput.Counts{Held: 1, Pruned: 1}, report["east"])
	assert.Equal(t, []string{"a=1"}, r.values(r.east))
}

func TestOutputForAMisspeltClusterIsNotPrunedElsewhere(t *testing.T) {
	r := running(t)
	applier := skoutput.NewApplier(r.clients)
	r.apply(applier, r.configMap("east", "a", "1"), r.configMap("east", "unwanted", "1"))
	report, err := r.output(r.configMap("esat", "a", "1")).ApplyMultiCluster(r.ctx, applier, noInput())
	require.ErrorIs(t, err, multicluster.ErrClusterNotFound)
	assert.Equal(t, skoutput.Counts{Pruned: 1, Held: 1}, report["east"])
	assert.Equal(t, []string{"a=1"}, r.values(r.east))
}

func TestCacheThatHidesTheOutputsIsAnError(t *testing.T) {
	r := running(t, func(o *multicluster.Options) {
		o.Cache.Scopes[0].Labels = labels.SelectorFromSet(labels.Set{"input": "yes"})
	})
	r.put(r.east, "theirs", "0")
	applier, snap := skoutput.NewApplier(r.clients), r.output(r.configMap("east", "theirs", "1"), r.configMap("west", "a", "1"))
	_, err := snap.ApplyMultiCluster(r.ctx, applier, noInput())
	require.ErrorIs(t, err, skoutput.ErrNotOwned)
	assert.Equal(t, []string{"theirs=0"}, r.values(r.east))

	report, err := snap.ApplyMultiCluster(r.ctx, applier, noInput())
	require.ErrorContains(t, multicluster.ErrorsByCluster(err)["west"], "widen the cache's scope")
	assert.Zero(t, report["west"])
}

func TestTwoNamesForOneServerDoNotFightOverAnObject(t *testing.T) {
	r := running(t)
	fleet, local := skoutput.NewApplier(r.clients), skoutput.NewLocalApplier(r.east.Client())
	r.apply(fleet, r.configMap("east", "a", "1"))
	r.apply(local, r.configMap("", "a", "2"))
	r.awaitCached(r.east, "a", &corev1.ConfigMap{})
	_, err := r.output(r.configMap("east", "a", "1")).ApplyMultiCluster(r.ctx, fleet, noInput())
	require.ErrorContains(t, err, "it is also an output for the hub")
	assert.Equal(t, []string{"a=2"}, r.values(r.east))

	taken := get(r, r.east, "a", &corev1.ConfigMap{})
	taken.Labels[skoutput.ClusterLabel] = "one-that-has-left"
	r.must(r.east.Client().Update(r.ctx, taken))
	r.awaitCached(r.east, "a", taken)
	r.apply(fleet, r.configMap("east", "a", "1"))
	assert.Equal(t, []string{"a=1"}, r.values(r.east))
}
