package deploy_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	multicluster "github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/hub"
	"github.com/skein/skein/test/internal/process"
)

func TestHubPropagatesAndSearchesThroughAnUpgrade(t *testing.T) {
	t.Parallel()
	search := func() *process.Process {
		p := process.Start(t, hub.Env(), os.Args[0], "search", "deployments", "--namespace", "shop", "--kubeconfig", adminKubeconfig, "--cluster-namespace", home)
		p.Wait()
		return p
	}
	awaitFound := func(at *pod) {
		get(t, fleet.Hub, &corev1.ConfigMap{ObjectMeta: named(home, "skein-search")}, func(c *assert.CollectT, address *corev1.ConfigMap) {
			assert.Equal(c, "https://"+podIP+":"+at.ports["search"], address.Data["url"])
		})
		await.That(t, func(c *assert.CollectT) { assert.Regexp(c, `east\s.*till`, search().Stdout.String()) })
	}
	assert.Contains(t, search().Stderr.String(), "no search API has published itself")

	createFrom(t, "testdata/shop.yaml")
	old := newPod(t, home, "skein-yes-hub").start()
	till := get(t, east, &appsv1.Deployment{ObjectMeta: named("shop", "till")})
	assert.Equal(t, "0x10", till.Labels["skein.dev/hub"])
	get(t, fleet.Hub, &coordinationv1.Lease{ObjectMeta: named(home, "skein-policy")})
	get(t, east, &corev1.ConfigMap{ObjectMeta: named("shop", "prices")})
	get(t, east, &corev1.ResourceQuota{ObjectMeta: named("shop", "budget")})
	get(t, east, &corev1.Namespace{ObjectMeta: named("", imported)})
	till.Status = appsv1.DeploymentStatus{ObservedGeneration: till.Generation, Replicas: 1}
	require.NoError(t, east.Client().Status().Update(t.Context(), till))
	template := get(t, fleet.Hub, &appsv1.Deployment{ObjectMeta: named("shop", "till")}, func(c *assert.CollectT, template *appsv1.Deployment) {
		assert.EqualValues(c, 1, template.Status.Replicas)
	})
	awaitFound(old)
	assert.Contains(t, old.metrics("skein-yes-hub"), `skein_cluster_state{cluster="east"`)

	notes, err := helm(t.Context(), "upgrade", release, chart, "--namespace", home, "--reset-then-reuse-values", "--set", "hub.replicas=1")
	require.NoError(t, err)
	assert.Contains(t, notes, "skein crds")
	// A rolling update stops the old Pod only when the new one is ready, which it must be without the Lease.
	next := newPod(t, home, "skein-yes-hub").start()
	assert.Equal(t, "search", next.targetPort("skein-yes-search", 8443))
	awaitFound(old)
	old.stop()
	awaitFound(next)

	require.NoError(t, fleet.Hub.Client().Delete(t.Context(), template))
	awaitGone(t, east, till)
	next.stop()
}

func TestDefaultReleaseKeepsARecordOfEachCluster(t *testing.T) {
	t.Parallel()
	_, err := helm(t.Context(), "install", "skein", chart, "--namespace", "skein-system", "--create-namespace", "--skip-crds")
	require.NoError(t, err)
	p := newPod(t, "skein-system", "skein-hub").start()

	file, err := east.Kubeconfig(t.Context())
	require.NoError(t, err)
	secret, err := kubeconfig.ToSecret(kubeconfig.Skein, "skein-system", "west", file)
	require.NoError(t, err)
	create(t, fleet.Hub, secret)
	record := get(t, fleet.Hub, &multicluster.KubernetesCluster{ObjectMeta: named("", "west")}, func(c *assert.CollectT, record *multicluster.KubernetesCluster) {
		assert.True(c, meta.IsStatusConditionTrue(record.Status.Conditions, "Ready"))
	})
	require.NoError(t, fleet.Hub.Client().Delete(t.Context(), secret))
	awaitGone(t, fleet.Hub, record)
	p.stop()

	assertDenied(t, "skein-system", "skein-hub", "list namespaces", "list placements.placement.skein.dev", "list resourceregistries.search.karmada.io",
		"create tokenreviews.authentication.k8s.io", "get secrets "+home, "update configmaps skein-system", "list clusterprofiles.multicluster.x-k8s.io skein-system")
}
