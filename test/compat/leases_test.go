package compat_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/test/internal/await"
)

func awaitOwner(t *testing.T, watcher *multicluster.Watcher, identity string) {
	t.Helper()
	await.That(t, func(c *assert.CollectT) {
		owners := map[string]string{}
		for _, cluster := range watcher.Status().Clusters {
			owners[cluster.Name] = cluster.Owner
		}
		assert.Equal(c, map[string]string{multicluster.LocalCluster: identity, "east": identity, "west": identity}, owners)
	})
}

// In a rolling upgrade, replicas of two releases share one fleet.
func TestAReplicaRespectsAndThenTakesOverTheLeases(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		file, err := kubeconfig.FromRESTConfig("member", servers.Hub.Config())
		require.NoError(t, err)
		for _, name := range []string{"east", "west"} {
			secret, err := kubeconfig.ToSecret(kubeconfig.Skein, servers.Namespace, name, file)
			require.NoError(t, err)
			restore(t, asObject(t, secret))
		}
		leases := restore(t, r.objects("leases.yaml")...)
		watcher := watch(t, multicluster.Options{Sharding: &multicluster.Sharding{Identity: "new"}})
		awaitOwner(t, watcher, "old")

		var ofClusters []*object
		for _, lease := range leases {
			if strings.Contains(lease.GetName(), ".replica.") {
				unstructured.RemoveNestedField(lease.Object, "spec", "holderIdentity")
				require.NoError(t, servers.Hub.Client().Update(t.Context(), lease))
			} else {
				ofClusters = append(ofClusters, lease)
			}
		}
		awaitOwner(t, watcher, "new")
		require.Len(t, ofClusters, 3)
		for _, lease := range ofClusters {
			now := decode[*coordinationv1.Lease](t, reread(t.Context(), t, lease))
			require.Equal(t, lease.GetUID(), now.UID)
			require.Regexp(t, "^new_", *now.Spec.HolderIdentity)
		}
	})
}
