package deploy_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/pkg/broker"
	"github.com/skein/skein/test/internal/hub"
)

// The namespaces of testdata/values.yaml.
const exported, imported = "null", "007"

func TestSyncExchangesObjectsWithTheBroker(t *testing.T) {
	t.Parallel()
	path, err := hub.WriteKubeconfig(t.TempDir(), east.Config())
	require.NoError(t, err)
	shared := func(namespace, name, cluster string) metav1.ObjectMeta {
		meta := metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"share": "true"}}
		if cluster != "" {
			meta.Labels[broker.ClusterIDLabelKey] = cluster
		}
		return meta
	}
	theirs := &corev1.ConfigMap{ObjectMeta: shared("broker", "theirs", "other")}
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: shared("broker", "budget", "other")}
	create(t, east, &corev1.Namespace{ObjectMeta: named("", "broker")}, theirs, budget, &schedulingv1.PriorityClass{ObjectMeta: shared("", "urgent", "other")})
	budget.Status.ExpectedPods = 3
	require.NoError(t, east.Client().Status().Update(t.Context(), budget))
	create(t, fleet.Hub, &corev1.Secret{ObjectMeta: named(home, "true"), Data: map[string][]byte{"kubeconfig": readFile(t, path)}},
		&corev1.ConfigMap{ObjectMeta: shared(exported, "ours", "")}, &corev1.ServiceAccount{ObjectMeta: shared("default", "robot", "")})

	p := newPod(t, home, "skein-yes-sync").start()
	ours := get(t, east, &corev1.ConfigMap{ObjectMeta: named("broker", "ours")})
	assert.Subset(t, ours.Labels, map[string]string{broker.ClusterIDLabelKey: "on", "shared": "yes"})
	get(t, east, &corev1.ServiceAccount{ObjectMeta: named("broker", "robot")})
	get(t, fleet.Hub, &schedulingv1.PriorityClass{ObjectMeta: named("", "urgent")})
	get(t, fleet.Hub, &policyv1.PodDisruptionBudget{ObjectMeta: named(imported, "budget")}, func(c *assert.CollectT, got *policyv1.PodDisruptionBudget) {
		assert.EqualValues(c, 3, got.Status.ExpectedPods)
	})
	copied := get(t, fleet.Hub, &corev1.ConfigMap{ObjectMeta: named(imported, "theirs")})
	require.NoError(t, east.Client().Delete(t.Context(), theirs))
	awaitGone(t, fleet.Hub, copied)

	assert.Equal(t, "ok\n", p.fetch(t, *p.container.ReadinessProbe.HTTPGet))
	assert.Contains(t, p.metrics("skein-yes-sync"), "skein_broker_")
	p.stop()
}
