package fake_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/reconcile"
)

// The tests that repeat themselves look for an order of goroutines that only some rounds have.

func TestShutdownRemovesNoKnownCluster(t *testing.T) {
	var removed atomic.Int64
	for range 50 {
		synctest.Test(t, func(t *testing.T) {
			names := []string{"east", "west"}
			fleet := fleettest.Fake(t, fleettest.FakeOptions{Members: names})
			for range 3 {
				addLoop(t, fleet, reconcile.Options{}, reconcile.Hooks[*corev1.ConfigMap]{
					KnownClusters: func(context.Context) ([]string, error) { return names, nil },
					ClusterRemoved: func(context.Context, string) error {
						removed.Add(1)
						return nil
					},
				})
			}
			synctest.Wait()
			fleet.StopWatcher()
		})
	}
	require.Zero(t, removed.Load())
}

func TestKnownClusterThatIsDeselectedGetsClusterLeaving(t *testing.T) {
	withFleet(t, func(t *testing.T, fleet *fleettest.FakeFleet) {
		var calls journal
		hooks := calls.hooks()
		hooks.KnownClusters = func(context.Context) ([]string, error) { time.Sleep(time.Second); return []string{"east"}, nil }
		hooks.ClusterLeaving = func(_ context.Context, cluster string) error { calls.add(cluster + " leaving"); return nil }
		addLoop(t, fleet, reconcile.Options{ClusterSelector: labels.Set{"env": "prod"}.AsSelector()}, hooks)
		calls.expect(t)
		fleet.Member("east").Leave()
		time.Sleep(2 * time.Second)
		calls.expect(t, "east leaving", "east left")
	})
}

func TestClusterLeavingFollowsTheLastHook(t *testing.T) {
	var early atomic.Int64
	for range 100 {
		synctest.Test(t, func(t *testing.T) {
			fleet := fleettest.Fake(t, fleettest.FakeOptions{Members: []string{"east"}})
			east := fleet.Member("east")
			create(t, east, configMap("a"))
			for range 4 {
				var running atomic.Bool
				addLoop(t, fleet, reconcile.Options{}, reconcile.Hooks[*corev1.ConfigMap]{
					Reconcile: func(ctx context.Context, _ string, _ *corev1.ConfigMap) (reconcile.Result, error) {
						running.Store(true)
						defer running.Store(false)
						<-ctx.Done()
						time.Sleep(time.Second)
						return reconcile.Result{}, nil
					},
					ClusterLeaving: func(context.Context, string) error {
						if running.Load() {
							early.Add(1)
						}
						return nil
					},
				})
			}
			synctest.Wait()
			for n := range 5 {
				east.SetLabels(map[string]string{"n": fmt.Sprint(n)})
			}
			east.Leave()
			time.Sleep(3 * time.Second)
		})
	}
	require.Zero(t, early.Load())
}
