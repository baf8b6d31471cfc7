package manual_test

// docs/testing.md opens with the rest of this file.

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/reconcile"
)

func TestDeletionArrivesAfterAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		fleet := fleettest.Fake(t, fleettest.FakeOptions{Members: []string{"east", "west"}})

		// Your controller goes here.
		deleted := make(chan string, 10)
		loop := reconcile.NewLoop[*corev1.Service]("services", fleet.Watcher, reconcile.Options{})
		require.NoError(t, loop.Add(ctx, reconcile.Hooks[*corev1.Service]{
			Deleted: func(_ context.Context, cluster string, req reconcile.Request) error {
				deleted <- cluster + " lost " + req.Name
				return nil
			},
		}))

		east := fleet.Member("east")
		web := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}}
		require.NoError(t, east.Client().Create(ctx, web))
		synctest.Wait() // It returns when the controller has nothing more to do.

		east.Cut()
		require.NoError(t, east.Client().Delete(ctx, web))
		synctest.Wait()
		require.Empty(t, deleted)

		east.Heal()
		synctest.Wait()
		require.Len(t, deleted, 1)
		require.Equal(t, "east lost web", <-deleted)
	})
}
