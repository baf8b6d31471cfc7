package contrib_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	skoutput "github.com/skein/skein/contrib/output"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/fixture/input"
)

// replica returns another rig on r's fleet, with leader election and a warm standby.
func (r *rig) replica() *rig {
	namespace := r.fleet.Namespace
	replica := &rig{t: r.t, ctx: r.ctx, fleet: r.fleet, east: r.east, west: r.west}
	var err error
	replica.hub, err = r.fleet.NewManager(manager.Options{
		Cache:          cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}},
		LeaderElection: true, LeaderElectionReleaseOnCancel: true, LeaderElectionNamespace: namespace, LeaderElectionID: "leader",
		LeaseDuration: new(5 * time.Minute), RenewDeadline: new(4 * time.Minute), RetryPeriod: new(200 * time.Millisecond),
	})
	r.must(err)
	replica.watcher, err = multicluster.NewWatcher(replica.hub, multicluster.Options{
		Namespaces: []string{namespace}, WarmStandby: true, ProbeInterval: time.Second,
		Cache: multicluster.CacheOptions{Scopes: []multicluster.Scope{{Namespaces: []string{namespace}}}},
	})
	r.must(err)
	replica.clients = multicluster.NewClient(replica.watcher)
	return replica
}

func TestStandbyAppliesOnlyOnceItLeads(t *testing.T) {
	r := newRig(t)
	leader, standby := r.replica(), r.replica()
	leader.start()
	await.Value(t, leader.hub.Elected())
	builder, applier := input.NewMultiClusterBuilder(standby.watcher), skoutput.NewApplier(standby.clients)
	apply := func(ctx context.Context) error {
		_, err := r.output(r.configMap("east", "output", "1")).ApplyMultiCluster(ctx, applier, skoutput.OutputOpts{Inputs: []skoutput.Input{skoutput.NoInput{}}, PendingAfter: time.Hour})
		return err
	}
	r.must(input.Reconcile(r.ctx, func(ctx context.Context) (reconcile.Result, error) {
		if result, err := standby.noting(builder)(ctx); err != nil {
			return result, err
		}
		return reconcile.Result{}, apply(ctx)
	}, input.ReconcileOptions{Predicates: []predicate.Predicate{predicate.NewPredicateFuncs(func(client.Object) bool {
		return standby.note("predicate") == nil
	})}}, builder))
	standby.start()
	standby.awaitSnapshot(builder)
	r.put(r.west, "a", "1")
	standby.awaitSnapshot(builder, "west/a=1")
	require.ErrorIs(t, apply(r.ctx), multicluster.ErrStandby)
	assert.Empty(t, standby.noted())
	assert.Empty(t, r.values(r.east))

	leader.stop()
	r.awaitValues(r.east, "output=1")
	assert.Equal(t, "[east west] [west/a=1], secrets: 0", standby.noted()[0])
	edited := get(r, r.east, "output", &corev1.ConfigMap{})
	edited.Data["value"] = "edited"
	r.must(r.east.Client().Update(r.ctx, edited))
	r.awaitValues(r.east, "output=1")
}

func TestNewLeaderPrunesNothingByAnOutdatedCache(t *testing.T) {
	r := newRig(t)
	hub, standby := r.fleet.Hub, r.replica()
	holder := r.replica()
	holder.start()
	await.Value(t, holder.hub.Elected())
	r.put(r.east, "old", "1")
	standby.mirror()
	builder := input.NewMultiClusterBuilder(standby.watcher)
	standby.start()
	standby.awaitSnapshot(builder, "east/old=1")

	// The leader still reaches east, and makes an output of an object that the standby has not seen.
	r.east.Cut()
	standby.awaitSnapshot(builder, "east is missing")
	r.put(r.east, "new", "1")
	_, err := r.output(r.configMap("", "east-new", "1"), r.configMap("", "east-old", "1")).
		ApplyLocalCluster(r.ctx, skoutput.NewLocalApplier(hub.Client()), skoutput.OutputOpts{Inputs: []skoutput.Input{skoutput.NoInput{}}})
	r.must(err)

	holder.stop()
	standby.awaitNotes("[east west] [east is missing] held 2")
	assert.Equal(t, []string{"east-new=1", "east-old=1"}, r.values(hub))
	r.east.Heal()
	standby.awaitNotes("[east west] [east/new=1 east/old=1] held 0")
	r.east.Cut()
	standby.awaitSnapshot(builder, "east/new=1", "east/old=1", "east is stale")
}
