package core_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/test/internal/await"
)

// Secrets are stored with this name, so it must not change.
const leavingFinalizer = "leaving.skein.dev/skein.maps"

// releasing returns hooks with a finalizer, and a ClusterLeaving that calls before, releases the finalizers and writes "<cluster> left".
func (r *rig) releasing(before func(ctx context.Context) error) reconcile.Hooks[configMap] {
	hooks := r.finalizing(r.hooks(), nil)
	hooks.ClusterLeaving = func(ctx context.Context, cluster string) error {
		if before != nil {
			if err := before(ctx); err != nil {
				return err
			}
		}
		c, err := r.watcher.Client(cluster)
		if err != nil {
			return err
		}
		var all corev1.ConfigMapList
		if err := c.List(ctx, &all); err != nil {
			return err
		}
		for _, obj := range all.Items {
			if controllerutil.RemoveFinalizer(&obj, ours) {
				err = errors.Join(err, c.Update(ctx, &obj))
			}
		}
		if err == nil {
			r.note("%s left", cluster)
		}
		return err
	}
	return hooks
}

func patient(s *setup) { s.watcher.LeaveTimeout = time.Hour }

func (r *rig) secret(name string) *corev1.Secret { return &corev1.Secret{ObjectMeta: r.meta(name)} }

// joinAs makes a second Secret that asks for the member's name.
func (r *rig) joinAs(name string, member *fleettest.Cluster) {
	r.t.Helper()
	secret := r.secret(name)
	secret.Labels, secret.Annotations = map[string]string{kubeconfig.ClusterLabel: "true"}, map[string]string{kubeconfig.NameAnnotation: member.Name}
	secret.Data = map[string][]byte{"kubeconfig": r.kubeconfig(member)}
	r.must(r.fleet.Hub.Client().Create(r.ctx, secret))
}

func (r *rig) awaitSecretFinalizers(name string, want ...string) {
	r.t.Helper()
	await.That(r.t, func(c *assert.CollectT) {
		secret := &corev1.Secret{}
		require.NoError(c, r.fleet.Hub.Client().Get(r.ctx, r.key(name), secret))
		assert.ElementsMatch(c, want, secret.Finalizers)
	})
}

func TestClusterLeavingRunsBetweenTheLastHookAndTheRemoval(t *testing.T) {
	t.Parallel()
	r := running(t, patient)
	stopped := make(chan error, 2)
	r.must(r.watcher.RegisterClusterSetup("plain", multicluster.ClusterSetupFunc(func(_ context.Context, _ string, mgr manager.Manager) error {
		return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			<-ctx.Done()
			stopped <- context.Cause(ctx)
			return nil
		}))
	})))
	r.put(r.east, "x", "1")
	held, failures := newGate(t), 0
	r.loop(r.releasing(func(context.Context) error {
		held.pass()
		if failures++; failures == 1 {
			panic("once")
		}
		return nil
	}), reconcile.Options{})
	r.await("east reconcile x=1")
	r.awaitSecretFinalizers("east", leavingFinalizer)
	r.awaitSynced("east")

	r.must(r.east.Leave(r.ctx))
	await.Value(t, held.reached)
	require.Equal(t, multicluster.ErrRemoved, await.Value(t, stopped))
	r.awaitState("east", multicluster.StateLeaving, multicluster.ReasonLeaving)
	r.put(r.east, "late", "1")
	r.flush(r.west)
	r.awaitSecretFinalizers("east", leavingFinalizer)

	held.open()
	r.awaitGone(r.fleet.Hub, r.secret("east"))
	r.awaitExactly("east", "east reconcile x=1", "east left", "east removed")
	require.Empty(t, r.get(r.east, "x").Finalizers)
	require.Empty(t, r.get(r.east, "late").Finalizers)
	r.awaitClusters("west")
}

func TestClusterLeavingRunsAfterARestart(t *testing.T) {
	t.Parallel()
	r := running(t)
	r.put(r.east, "x", "1")
	r.loop(r.releasing(func(ctx context.Context) error {
		r.note("leaving")
		<-ctx.Done()
		return ctx.Err()
	}), reconcile.Options{})
	r.await("east reconcile x=1")
	r.awaitSecretFinalizers("east", leavingFinalizer)
	r.awaitSecretFinalizers("west", leavingFinalizer)
	r.must(r.east.Leave(r.ctx))
	r.await("leaving")
	r.stop()
	r.must(r.west.Leave(r.ctx))
	r.awaitSecretFinalizers("east", leavingFinalizer)

	r = rigOn(t, r.fleet, patient)
	r.loop(r.releasing(nil), reconcile.Options{})
	r.start()
	r.awaitExactly("east", "east left", "east removed")
	r.awaitExactly("west", "west left", "west removed")
	r.awaitGone(r.fleet.Hub, r.secret("east"))
	require.Empty(t, r.get(r.east, "x").Finalizers)
}

func TestClusterLeavingIsBounded(t *testing.T) {
	t.Parallel()
	r := running(t, func(s *setup) { s.watcher.LeaveTimeout = time.Second })
	deaf := newGate(t)
	r.loop(r.releasing(func(context.Context) error {
		deaf.pass()
		return nil
	}), reconcile.Options{})
	r.awaitSecretFinalizers("east", leavingFinalizer)
	stale := r.client("east")
	r.must(r.east.Leave(r.ctx))
	r.awaitGone(r.fleet.Hub, r.secret("east"))
	r.awaitClusters("west")
	require.Contains(t, r.awaitEvent(r.key("east"), multicluster.ReasonLeaveFailed).Message, "ClusterLeaving of maps has not succeeded")
	require.ErrorIs(t, stale.Create(r.ctx, &corev1.ConfigMap{ObjectMeta: r.meta("late")}), multicluster.ErrRemoved)
	deaf.open()
	r.awaitExactly("east", "east removed")
}

func TestClusterLeavingThatFailsIsReportedWithItsError(t *testing.T) {
	t.Parallel()
	r := running(t, patient)
	r.loop(r.releasing(func(context.Context) error { return reconcile.TerminalError(errors.New("it is forbidden")) }), reconcile.Options{})
	r.awaitSecretFinalizers("east", leavingFinalizer)
	r.must(r.east.Leave(r.ctx))
	r.awaitGone(r.fleet.Hub, r.secret("east"))
	require.Contains(t, r.awaitEvent(r.key("east"), multicluster.ReasonLeaveFailed).Message, "it is forbidden")
}

func TestClusterLeavingDoesNotWaitForAnInvalidCluster(t *testing.T) {
	t.Parallel()
	r := newRig(t, patient)
	secret := r.register(r.key("broken"), []byte("not a kubeconfig"))
	r.loop(r.releasing(nil), reconcile.Options{})
	r.start()
	r.awaitSecretFinalizers("broken", leavingFinalizer)
	r.must(r.fleet.Hub.Client().Delete(r.ctx, secret))
	r.awaitGone(r.fleet.Hub, secret)
	r.awaitExactly("broken", "broken removed")
}

// A Secret that loses its label is removed with no notice, as a cluster of any other provider is.
func TestClusterThatReturnsWhileLeavingStartsAfresh(t *testing.T) {
	t.Parallel()
	r := running(t, patient)
	r.put(r.east, "x", "1")
	held := newGate(t)
	r.loop(r.releasing(func(context.Context) error {
		held.pass()
		return nil
	}), reconcile.Options{})
	r.await("east reconcile x=1")
	r.awaitSecretFinalizers("east", leavingFinalizer)

	r.patch(r.fleet.Hub, r.secret("east"), `{"metadata":{"labels":{%q:null}}}`, kubeconfig.ClusterLabel)
	await.Value(t, held.reached)
	r.awaitSecretFinalizers("east")
	r.patch(r.fleet.Hub, r.secret("east"), `{"metadata":{"labels":{%q:"true"}}}`, kubeconfig.ClusterLabel)
	r.flushSecret("west")
	held.open()
	r.awaitExactly("east", "east reconcile x=1", "east left", "east removed", "east reconcile x=1")
	r.awaitSecretFinalizers("east", leavingFinalizer)
}

func TestClusterWhoseSecretIsSwappedDoesNotLeave(t *testing.T) {
	t.Parallel()
	r := running(t, patient)
	r.loop(r.releasing(nil), reconcile.Options{})
	r.awaitSecretFinalizers("east", leavingFinalizer)
	r.joinAs("east-2", r.east)

	r.must(r.east.Leave(r.ctx))
	r.awaitGone(r.fleet.Hub, r.secret("east"))
	r.awaitSecretFinalizers("east-2", leavingFinalizer)
	r.flush(r.east)
	require.Empty(t, r.about("east"))
}

func TestSuccessorReleasesNoSecretWhoseHookIsRunning(t *testing.T) {
	t.Parallel()
	r, held := running(t, patient), newGate(t)
	r.loop(r.releasing(func(context.Context) error {
		held.pass()
		return nil
	}), reconcile.Options{})
	r.awaitSecretFinalizers("east", leavingFinalizer)
	r.must(r.east.Leave(r.ctx))
	await.Value(t, held.reached)
	r.joinAs("east-2", r.east)
	// This has the watcher look at the old Secret again.
	r.patch(r.fleet.Hub, r.secret("east"), `{"metadata":{"labels":{"touched":"true"}}}`)
	r.register(r.key("later"), r.kubeconfig(r.west))
	r.awaitSecretFinalizers("later", leavingFinalizer)
	r.awaitSecretFinalizers("east", leavingFinalizer)

	held.open()
	r.awaitGone(r.fleet.Hub, r.secret("east"))
	r.awaitSecretFinalizers("east-2", leavingFinalizer)
	r.flush(r.east)
	require.Equal(t, []string{"east left", "east removed"}, r.about("east"))
}

func TestEachProgramHasItsOwnLeavingFinalizer(t *testing.T) {
	t.Parallel()
	quick := running(t, patient)
	quick.loop(quick.releasing(nil), reconcile.Options{})
	slow, held := rigOn(t, quick.fleet, patient), newGate(t)
	slow.must(reconcile.NewLoop[configMap]("slow", slow.watcher, reconcile.Options{}).Add(slow.ctx, reconcile.Hooks[configMap]{
		ClusterLeaving: func(context.Context, string) error {
			held.pass()
			return nil
		},
	}))
	slow.start()
	plain := rigOn(t, quick.fleet)
	plain.watch()
	plain.start()
	quick.awaitSecretFinalizers("east", leavingFinalizer, "leaving.skein.dev/skein.slow")

	quick.must(quick.east.Leave(quick.ctx))
	quick.awaitExactly("east", "east left", "east removed")
	quick.awaitSecretFinalizers("east", "leaving.skein.dev/skein.slow")
	plain.flush(plain.east) // Without the hook, a cluster stays for as long as its Secret.
	held.open()
	plain.await("east removed")
}

func TestOtherToolsSecretsGetNoFinalizer(t *testing.T) {
	t.Parallel()
	r := newRig(t, patient)
	file, err := r.east.Kubeconfig(r.ctx)
	r.must(err)
	secret, err := kubeconfig.ToSecret(kubeconfig.SKV2, r.fleet.Namespace, "east", file)
	r.must(err)
	r.must(r.fleet.Hub.Client().Create(r.ctx, secret))
	r.join(r.west)
	r.loop(r.releasing(nil), reconcile.Options{})
	r.start()
	r.awaitSecretFinalizers("west", leavingFinalizer)
	r.awaitSynced("east")
	r.must(r.fleet.Hub.Client().Delete(r.ctx, secret, client.Preconditions{ResourceVersion: &secret.ResourceVersion}))
	r.awaitExactly("east", "east left", "east removed")
}

func TestShardingLeavesOnTheOwnerAndSurvivesItsStop(t *testing.T) {
	t.Parallel()
	r := sharedFleet(t)
	a, b := r.replica(identityA, longLease, patient), r.replica(identityB, longLease, patient)
	a.loop(a.releasing(nil), reconcile.Options{})
	b.loop(b.releasing(func(ctx context.Context) error {
		b.note("leaving")
		<-ctx.Done()
		return ctx.Err()
	}), reconcile.Options{})
	a.start()
	b.start()
	b.await("east reconcile x=1")
	a.awaitOwner("east", identityB)
	r.awaitSecretFinalizers("east", leavingFinalizer)

	r.must(r.east.Leave(r.ctx))
	b.await("leaving")
	r.put(r.west, "x", "2")
	a.await("west reconcile x=2")
	require.Empty(t, a.about("left"))
	b.stop()
	a.await("east left", "east removed")
	r.awaitGone(r.fleet.Hub, r.secret("east"))
}

func TestStandbyCallsClusterLeavingOnceItLeads(t *testing.T) {
	t.Parallel()
	leader := leading(t)
	leader.join(leader.east)
	leader.patch(leader.fleet.Hub, leader.secret("east"), `{"metadata":{"finalizers":[%q]}}`, leavingFinalizer)
	r := rigOn(t, leader.fleet, warm, patient)
	r.loop(r.releasing(nil), reconcile.Options{})
	r.start()
	r.awaitReadyStandby()
	r.must(r.east.Leave(r.ctx))
	r.awaitState("east", multicluster.StateLeaving, multicluster.ReasonLeaving)
	require.Empty(t, r.entries())

	leader.stop()
	r.awaitExactly("east", "east left", "east removed")
}
