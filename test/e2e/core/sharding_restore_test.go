package core_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/test/internal/await"
)

// This test restores the hub that all tests share, so it does not run in parallel.
func TestShardingGivesEachClusterOneOwnerAfterTheHubIsRestored(t *testing.T) {
	r := sharedFleet(t)
	a := r.serving(identityA, shortLease)
	a.await("east reconcile x=1", "west reconcile x=1")
	backup, err := r.fleet.Hub.Backup(r.ctx)
	r.must(err)
	b := r.serving(identityB, shortLease)
	b.await("east reconcile x=1")
	a.awaitOwner("east", identityB)

	// The backup gives east to a, and has no Lease of b.
	r.must(r.fleet.Hub.Restore(r.ctx, backup, fleettest.RestoreOptions{}))
	await.That(t, func(c *assert.CollectT) {
		for cluster, identity := range map[string]string{"east": identityB, "west": identityA} {
			var lease coordinationv1.Lease
			require.NoError(c, r.fleet.Hub.Client().Get(r.ctx, client.ObjectKey{Namespace: r.fleet.Namespace, Name: "skein.cluster." + cluster}, &lease))
			require.NotNil(c, lease.Spec.HolderIdentity, cluster)
			assert.Contains(c, *lease.Spec.HolderIdentity, identity, cluster)
		}
	})
	b.awaitSynced("east")
	a.awaitSynced("west")
	a.awaitState("east", multicluster.StateNotOwned, multicluster.ReasonOtherReplica)
	b.awaitState("west", multicluster.StateNotOwned, multicluster.ReasonOtherReplica)
	r.put(r.east, "x", "2")
	r.put(r.west, "x", "2")
	b.await("east reconcile x=2")
	a.await("west reconcile x=2")
	require.Empty(t, append(a.about("removed"), b.about("removed")...))
	require.Empty(t, append(a.about("east reconcile x=2"), b.about("west reconcile x=2")...))
}
