package mcs_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/test/internal/await"
)

// The suite never changes an import's type, which changes an immutable field of the derived Service.
func testImportBecomesHeadless(t *testing.T, fleet *fleettest.Fleet) {
	ctx, east, west := t.Context(), fleet.Member("east").Client(), fleet.Member("west").Client()
	web := metav1.ObjectMeta{Namespace: "default", Name: "web"}
	object := func(kind string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "multicluster.x-k8s.io/v1beta1", "kind": kind, "metadata": map[string]any{"namespace": web.Namespace, "name": web.Name},
		}}
	}
	awaitImport := func(check func(c *assert.CollectT, spec map[string]any, derived corev1.ServiceSpec)) {
		await.That(t, func(c *assert.CollectT) {
			var derived corev1.ServiceList
			require.NoError(c, west.List(ctx, &derived, client.MatchingLabels{"multicluster.kubernetes.io/service-name": web.Name}))
			require.Len(c, derived.Items, 1)
			imported := object("ServiceImport")
			require.NoError(c, west.Get(ctx, client.ObjectKeyFromObject(imported), imported))
			spec, _, err := unstructured.NestedMap(imported.Object, "spec")
			require.NoError(c, err)
			check(c, spec, derived.Items[0].Spec)
		})
	}

	require.NoError(t, east.Create(ctx, &corev1.Service{ObjectMeta: web, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}))
	require.NoError(t, east.Create(ctx, object("ServiceExport")))
	require.NoError(t, west.Create(ctx, &corev1.Service{ObjectMeta: web, Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone}}))
	require.NoError(t, west.Create(ctx, object("ServiceExport")))
	awaitImport(func(c *assert.CollectT, spec map[string]any, derived corev1.ServiceSpec) {
		assert.Equal(c, "ClusterSetIP", spec["type"])
		assert.Equal(c, []any{derived.ClusterIP}, spec["ips"])
	})

	require.NoError(t, east.Delete(ctx, object("ServiceExport")))
	awaitImport(func(c *assert.CollectT, spec map[string]any, derived corev1.ServiceSpec) {
		assert.Equal(c, "Headless", spec["type"])
		assert.Empty(c, spec["ips"])
		assert.Empty(c, spec["ports"])
		assert.Equal(c, corev1.ClusterIPNone, derived.ClusterIP)
	})
}
