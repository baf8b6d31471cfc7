package registries

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	builtin "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/app/search/metrics"
	"github.com/skein/skein/pkg/fleettest"
)

func TestOnlyAChangeThatARegistryCanSeeMakesANewPlan(t *testing.T) {
	scheme := runtime.NewScheme()
	for _, add := range []func(*runtime.Scheme) error{builtin.AddToScheme, v1alpha1.AddToScheme, search.AddToScheme} {
		require.NoError(t, add(scheme))
	}
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		record := &v1alpha1.KubernetesCluster{ObjectMeta: metav1.ObjectMeta{Name: "east"}}
		registry := &search.ResourceRegistry{ObjectMeta: metav1.ObjectMeta{Name: "prod"}, Spec: search.ResourceRegistrySpec{
			TargetCluster:     policy.ClusterAffinity{LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"env": "prod"}}},
			ResourceSelectors: []search.ResourceSelector{{APIVersion: "v1", Kind: "ConfigMap"}},
		}}
		fleet := fleettest.Fake(t, fleettest.FakeOptions{Members: []string{"east"}, Scheme: scheme, ClusterScoped: []client.Object{record, registry}})
		east, hub := fleet.Member("east"), fleet.Hub.Client()
		require.NoError(t, hub.Create(ctx, record))
		require.NoError(t, hub.Create(ctx, registry))
		counters, err := metrics.New()
		require.NoError(t, err)
		c, err := Add(ctx, fleet.StartManager(), fleet.Watcher, Options{HubID: "hub", Metrics: counters})
		require.NoError(t, err)

		// after reports whether a change makes a new plan, and checks what is selected then.
		after := func(change func(), selected ...string) bool {
			t.Helper()
			before := c.plans.Load()
			change()
			time.Sleep(10 * time.Second)
			plans := c.plans.Load()
			require.ElementsMatch(t, selected, sets.KeySet((*plans)["prod"].selection[corev1.SchemeGroupVersion.WithKind("ConfigMap")]).UnsortedList())
			return plans != before
		}
		atSource := func(labels map[string]string) func() { return func() { east.SetLabels(labels) } }
		onRecord := func(labels map[string]string) func() {
			return func() {
				record.Labels = labels
				require.NoError(t, hub.Update(ctx, record))
			}
		}
		after(func() {})

		require.False(t, after(atSource(map[string]string{"env": "test"})))
		require.True(t, after(atSource(map[string]string{"env": "prod"}), "east"))
		require.False(t, after(atSource(map[string]string{"env": "prod", "team": "a"}), "east"))
		require.False(t, after(onRecord(map[string]string{"team": "b"}), "east"))
		require.True(t, after(onRecord(map[string]string{"env": "test"})))
		require.False(t, after(atSource(map[string]string{"env": "prod", "team": "c"})))

		// A label that has made no plan counts once a registry comes to use it.
		require.True(t, after(func() {
			require.NoError(t, hub.Patch(ctx, registry, client.RawPatch("application/merge-patch+json",
				[]byte(`{"spec": {"targetCluster": {"labelSelector": {"matchLabels": {"env": null, "team": "c"}}}}}`))))
		}, "east"))
		require.True(t, after(east.Leave))
		require.True(t, after(east.Join, "east"))
	})
}
