package export_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/examples/service-export/export"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/multicluster"
)

func TestDeletionDuringAnOutage(t *testing.T) {
	if testing.Short() {
		t.Skip("starts API servers")
	}
	ctx := t.Context()
	fleet := fleettest.New(t, fleettest.Options{Members: []string{"east"}})
	controller := export.Controller{Hub: fleet.Hub.Client(), Namespace: fleet.Namespace, Report: func(string, string) {}}
	fleet.StartWatcher(t, multicluster.Options{}, func(ctx context.Context, _ manager.Manager, clusters *multicluster.Watcher) error {
		return controller.Add(ctx, clusters)
	})

	awaitExports := func(n int) {
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			var exports corev1.ConfigMapList
			require.NoError(c, fleet.Hub.Client().List(ctx, &exports, client.HasLabels{export.ClusterLabel}))
			assert.Len(c, exports.Items, n)
		}, time.Minute, 50*time.Millisecond)
	}
	east := fleet.Member("east")
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web", Labels: map[string]string{export.Label: "true"}},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}},
	}
	require.NoError(t, east.Client().Create(ctx, service))
	awaitExports(1)

	east.Cut()
	require.NoError(t, east.Client().Delete(ctx, service))
	east.Heal()
	awaitExports(0)
}
