package core_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/test/internal/await"
)

const (
	// shortLease is for tests in which a Lease must run out, and longLease for those in which none may.
	shortLease = 6 * time.Second
	longLease  = time.Hour
)

// Between these two, the hash gives east to b and west to a.
const identityA, identityB = "pod-a", "pod-b"

// replica returns a rig on r's Secrets and members, with a way to the hub of its own: its fleet.Hub can be cut apart.
func (r *rig) replica(identity string, lease time.Duration, edits ...func(*setup)) *rig {
	r.t.Helper()
	replica := rigOn(r.t, servers.Fork(r.t), append([]func(*setup){func(s *setup) {
		s.watcher.Namespaces = []string{r.fleet.Namespace}
		s.watcher.Cache.Scopes = []multicluster.Scope{{Namespaces: s.watcher.Namespaces}}
		s.watcher.Sharding = &multicluster.Sharding{Identity: identity, LeaseDuration: lease}
	}}, edits...)...)
	return replica
}

// serving is replica, started with the journal's hooks.
func (r *rig) serving(identity string, lease time.Duration) *rig {
	r.t.Helper()
	replica := r.replica(identity, lease)
	replica.watch()
	replica.start()
	return replica
}

// sharedFleet returns a rig whose own watcher never starts, with both members joined and an object "x" on each.
func sharedFleet(t *testing.T) *rig {
	t.Helper()
	r := newRig(t)
	r.join(r.east, r.west)
	r.put(r.east, "x", "1")
	r.put(r.west, "x", "1")
	return r
}

func (r *rig) awaitOwner(cluster, identity string) {
	r.t.Helper()
	r.awaitStatus(cluster, func(c *assert.CollectT, status multicluster.ClusterStatus) { assert.Equal(c, identity, status.Owner) })
}

func (r *rig) awaitLeases(count int) {
	r.t.Helper()
	await.That(r.t, func(c *assert.CollectT) {
		var leases coordinationv1.LeaseList
		require.NoError(c, r.fleet.Hub.Client().List(r.ctx, &leases, client.InNamespace(r.fleet.Namespace)))
		assert.Len(c, leases.Items, count)
	})
}

func TestShardingGivesEachClusterOneReplica(t *testing.T) {
	t.Parallel()
	r := sharedFleet(t)
	a := r.replica(identityA, longLease)
	causes := make(chan error, 2)
	a.must(a.watcher.RegisterClusterSetup("causes", multicluster.ClusterSetupFunc(func(ctx context.Context, _ string, _ manager.Manager) error {
		context.AfterFunc(ctx, func() { causes <- context.Cause(ctx) })
		return nil
	})))
	loop := a.loop(a.hooks(), reconcile.Options{})
	a.start()
	a.await("east reconcile x=1", "west reconcile x=1")
	stale := a.client("east")

	b := r.serving(identityB, longLease)
	b.await("east reconcile x=1")
	require.Equal(t, multicluster.ErrHandedOver, await.Value(t, causes))
	a.awaitOwner("east", identityB)
	a.awaitState("east", multicluster.StateNotOwned, multicluster.ReasonOtherReplica)
	b.awaitOwner("west", identityA)
	b.awaitOwner("east", identityB)
	for _, replica := range []*rig{a, b} {
		require.Equal(t, []string{"east", "west"}, replica.watcher.ListClusters())
		require.Len(t, replica.watcher.Status().Clusters, 2)
		await.That(t, func(c *assert.CollectT) { assert.NoError(c, replica.watcher.Ready()) })
	}
	_, err := a.watcher.Cluster("east")
	require.ErrorIs(t, err, multicluster.ErrClusterNotOwned)
	_, err = a.watcher.Cluster("north")
	require.ErrorIs(t, err, multicluster.ErrClusterNotFound)
	require.ErrorIs(t, loop.Enqueue(reconcile.Target{Cluster: "east", Name: "x"}), multicluster.ErrClusterNotOwned)
	require.ErrorIs(t, stale.Create(r.ctx, &corev1.ConfigMap{ObjectMeta: r.meta("late")}), multicluster.ErrHandedOver)

	r.put(r.east, "x", "2")
	r.put(r.west, "x", "2")
	b.awaitExactly("x=", "east reconcile x=1", "east reconcile x=2")
	a.awaitExactly("west", "west reconcile x=1", "west reconcile x=2")
	require.Equal(t, []string{"east reconcile x=1"}, a.about("east"), "a handover is neither a deletion nor a removal")

	// With an hour's lease, only a handover can do this.
	b.stop()
	a.await("east reconcile x=2")
	require.Error(t, b.watcher.Healthy())
	require.NoError(t, a.watcher.Healthy())
	r.must(r.east.Leave(r.ctx))
	a.awaitExactly("removed", "east removed")
	r.awaitLeases(2)
}

func TestShardingRestartWaitsForNoLease(t *testing.T) {
	t.Parallel()
	r := sharedFleet(t)
	for _, identity := range []string{identityA, identityB} {
		replica := r.serving(identity, longLease)
		replica.await("east reconcile x=1", "west reconcile x=1")
		replica.stop()
	}
}

func TestShardingHandoverWaitsForTheLastHook(t *testing.T) {
	t.Parallel()
	for name, handOver := range map[string]func(a *rig){"rebalance": func(*rig) {}, "shutdown": func(a *rig) { a.stop() }} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := sharedFleet(t)
			held := newGate(t)
			a := r.replica(identityA, longLease)
			a.loop(a.around(func(ctx context.Context, cluster string, _ configMap) error {
				if cluster == "east" {
					held.pass()
					r.note("a returns")
				}
				return ctx.Err()
			}), reconcile.Options{})
			a.start()
			await.Value(t, held.reached)
			var handing sync.WaitGroup
			defer handing.Wait()
			defer held.open()
			handing.Go(func() { handOver(a) })

			b := r.replica(identityB, longLease)
			b.loop(b.around(func(_ context.Context, cluster string, _ configMap) error {
				r.note("b works on %s", cluster)
				return nil
			}), reconcile.Options{})
			b.start()
			a.awaitLog("A hook is ignoring its cancelled context")
			if name == "shutdown" {
				r.await("b works on west")
			}
			b.awaitOwner("east", identityA)
			require.ErrorContains(t, b.watcher.Ready(), `"east" (NotOwned)`)
			held.open()
			r.await("b works on east")
			require.Less(t, slices.Index(r.entries(), "a returns"), slices.Index(r.entries(), "b works on east"))
		})
	}
}

func TestShardingReplicaThatLosesTheHubStopsBeforeAnotherStarts(t *testing.T) {
	t.Parallel()
	r := sharedFleet(t)
	a := r.serving(identityA, shortLease)
	b := r.replica(identityB, shortLease)
	entered := sync.OnceFunc(func() { r.note("b is at work") })
	b.loop(b.around(func(ctx context.Context, cluster string, obj configMap) error {
		writer, err := b.watcher.Client(cluster)
		if err != nil || obj.Data["value"] != "hold" {
			return err
		}
		entered()
		<-ctx.Done()
		err = writer.Create(r.ctx, &corev1.ConfigMap{ObjectMeta: r.meta("late")})
		r.note("b ends: cause=%t refused=%t", errors.Is(context.Cause(ctx), multicluster.ErrHandedOver), errors.Is(err, multicluster.ErrHandedOver))
		return ctx.Err()
	}), reconcile.Options{})
	a.loop(reconcile.Hooks[configMap]{Reconcile: func(_ context.Context, _ string, obj configMap) (reconcile.Result, error) {
		if obj.Data["value"] == "hold" {
			r.note("a takes over")
		}
		return reconcile.Result{}, nil
	}}, reconcile.Options{})
	b.start()
	b.await("east reconcile x=1")
	r.put(r.east, "x", "hold")
	r.await("b is at work")

	b.fleet.Hub.Hang()
	r.awaitExactly("", "b is at work", "b ends: cause=true refused=true", "a takes over")
	require.ErrorContains(t, b.watcher.Ready(), "no valid Lease")
	require.NoError(t, b.watcher.Healthy())
	b.awaitState("east", multicluster.StateNotOwned, multicluster.ReasonNoOwner)

	r.put(r.east, "x", "2")
	b.fleet.Hub.Heal()
	b.await("east reconcile x=2")
	r.awaitLeases(4)
}

func TestShardingHubOutageLosesNoDeletionAndMovesNoCluster(t *testing.T) {
	t.Parallel()
	r := sharedFleet(t)
	a := r.serving(identityA, shortLease)
	a.awaitOwner("west", identityA)
	b := r.serving(identityB, shortLease)
	b.await("east reconcile x=1")
	a.await("west reconcile x=1")

	a.fleet.Hub.Cut()
	b.fleet.Hub.Cut()
	cut := time.Now()
	a.awaitState("west", multicluster.StateNotOwned, multicluster.ReasonNoOwner)
	b.awaitState("east", multicluster.StateNotOwned, multicluster.ReasonNoOwner)
	for _, member := range r.fleet.Members() {
		r.must(member.Client().Delete(r.ctx, &corev1.ConfigMap{ObjectMeta: r.meta("x")}))
	}
	await.That(t, func(c *assert.CollectT) {
		assert.Greater(c, time.Since(cut), shortLease, "both Leases must have run out")
	})

	a.fleet.Hub.Heal()
	a.await("west deleted x")
	b.fleet.Hub.Heal()
	b.await("east deleted x")
}

func TestShardingRemovalOutlivesItsOwner(t *testing.T) {
	t.Parallel()
	r := sharedFleet(t)
	a, b := r.serving(identityA, shortLease), r.serving(identityB, shortLease)
	b.await("east reconcile x=1")
	a.awaitOwner("east", identityB)

	b.fleet.Hub.Cut()
	r.must(r.east.Leave(r.ctx))
	a.awaitExactly("removed", "east removed")
	r.awaitLeases(2)
	require.Empty(t, b.about("removed"))
}

func TestShardingStopPassesOnAnUnfinishedRemoval(t *testing.T) {
	t.Parallel()
	r := sharedFleet(t)
	a, b := r.serving(identityA, longLease), r.replica(identityB, longLease)
	hooks := b.hooks()
	hooks.ClusterRemoved = func(ctx context.Context, _ string) error {
		b.note("cleaning up")
		<-ctx.Done()
		b.note("cut short")
		return ctx.Err()
	}
	// As on a signal, the loop's context ends before the watcher's.
	ctx, interrupt := context.WithCancel(r.ctx)
	defer interrupt()
	r.must(reconcile.NewLoop[configMap]("maps", b.watcher, reconcile.Options{}).Add(ctx, hooks))
	b.start()
	b.await("east reconcile x=1")
	r.must(r.east.Leave(r.ctx))
	b.await("cleaning up")
	a.awaitClusters("west")
	interrupt()
	b.await("cut short")
	b.stop()
	a.awaitExactly("removed", "east removed")
}

func TestShardingRecoversFromDeletedLeases(t *testing.T) {
	t.Parallel()
	r := sharedFleet(t)
	a := r.serving(identityA, shortLease)
	a.await("east reconcile x=1", "west reconcile x=1")
	r.must(r.fleet.Hub.Client().DeleteAllOf(r.ctx, &coordinationv1.Lease{}, client.InNamespace(r.fleet.Namespace)))
	a.awaitLog("Lease was taken away")
	r.put(r.east, "x", "2")
	a.await("east reconcile x=2")
	r.awaitLeases(3)
}

func TestShardingTriggersOnTheHubReachEachOwner(t *testing.T) {
	t.Parallel()
	r := sharedFleet(t)
	var replicas []*rig
	for _, identity := range []string{identityA, identityB} {
		replica := r.replica(identity, longLease, func(s *setup) { s.watcher.IncludeHub = true })
		everywhere := reconcile.Watches(&corev1.ServiceAccount{}, func(_ context.Context, _ string, account *corev1.ServiceAccount) ([]reconcile.Target, error) {
			if account.Namespace != r.fleet.Namespace {
				return nil, nil
			}
			return []reconcile.Target{{Cluster: "east", Namespace: account.Namespace, Name: "x"}, {Cluster: "west", Namespace: account.Namespace, Name: "x"}}, nil
		})
		replica.loop(replica.hooks(), reconcile.Options{Triggers: []reconcile.Trigger{everywhere.In(multicluster.Single(replica.hub))}})
		replica.start()
		replicas = append(replicas, replica)
	}
	a, b := replicas[0], replicas[1]
	a.awaitOwner("east", identityB)
	b.awaitOwner("west", identityA)
	a.awaitSynced("west")
	b.awaitSynced("east")
	r.put(r.east, "x", "2")
	r.put(r.west, "x", "2")
	b.await("east reconcile x=2")
	a.await("west reconcile x=2")
	r.awaitLeases(5) // The hub is shared out like any cluster.

	r.must(r.fleet.Hub.Client().Create(r.ctx, &corev1.ServiceAccount{ObjectMeta: r.meta("cause")}))
	b.awaitExactly("x=2", "east reconcile x=2", "east reconcile x=2")
	a.awaitExactly("x=2", "west reconcile x=2", "west reconcile x=2")
	require.Zero(t, a.logs.FilterMessageSnippet("Hook failed").Len()+b.logs.FilterMessageSnippet("Hook failed").Len())
}

func TestShardingShowsWhyItHasNoLease(t *testing.T) {
	t.Parallel()
	r := sharedFleet(t)
	missing := r.fleet.Namespace + "-leases"
	a := r.replica(identityA, shortLease, func(s *setup) { s.watcher.Sharding.Namespace = missing })
	a.watch()
	a.start()
	await.That(t, func(c *assert.CollectT) {
		assert.ErrorContains(c, a.watcher.Ready(), fmt.Sprintf("namespaces %q not found", missing))
		assert.Len(c, a.watcher.Status().Errors, 1)
	})
	r.namespace("leases", r.fleet.Hub)
	a.await("east reconcile x=1")
}

func TestShardingRefusesBadOptions(t *testing.T) {
	t.Parallel()
	hub := newRig(t).hub
	for message, opts := range map[string]multicluster.Options{
		"Sharding.Namespace is required": {Namespaces: []string{metav1.NamespaceAll}, Sharding: &multicluster.Sharding{}},
		`Sharding.Namespace is "No"`:     {Namespaces: []string{"n"}, Sharding: &multicluster.Sharding{Namespace: "No"}},
		"LeaseDuration is 15ns":          {Namespaces: []string{"n"}, Sharding: &multicluster.Sharding{LeaseDuration: 15}},
		"it names Leases":                {Namespaces: []string{"n"}, Name: "my.mesh", Sharding: &multicluster.Sharding{}},
	} {
		_, err := multicluster.NewWatcher(hub, opts)
		require.ErrorContains(t, err, message)
	}
}
