package fake_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/reconcile"
)

func TestKnownGivesWhatWentWhileTheWatcherWasStopped(t *testing.T) {
	withFleet(t, func(t *testing.T, fleet *fleettest.FakeFleet) {
		var calls journal
		east, obj := fleet.Member("east"), configMap("a")
		create(t, east, obj)
		addLoop(t, fleet, reconcile.Options{}, calls.hooks())
		calls.expect(t, "east has a")

		fleet.StopWatcher()
		require.NoError(t, east.Client().Delete(t.Context(), obj))
		fleet.Member("west").Leave()
		fleet.StartWatcher()
		hooks := calls.hooks()
		hooks.Known = func(context.Context, string) ([]reconcile.Request, error) {
			return []reconcile.Request{{NamespacedName: client.ObjectKeyFromObject(obj)}}, nil
		}
		hooks.KnownClusters = func(context.Context) ([]string, error) { return []string{"east", "west"}, nil }
		addLoop(t, fleet, reconcile.Options{}, hooks)
		calls.expect(t, "east lost a", "west left")
	})
}

func TestLabelsSelectClusters(t *testing.T) {
	withFleet(t, func(t *testing.T, fleet *fleettest.FakeFleet) {
		var calls journal
		east, prod := fleet.Member("east"), labels.Set{"env": "prod"}
		addLoop(t, fleet, reconcile.Options{ClusterSelector: prod.AsSelector()}, calls.hooks())
		create(t, east, configMap("a"))
		calls.expect(t)
		east.SetLabels(prod)
		calls.expect(t, "east has a")
		east.SetLabels(nil)
		calls.expect(t)
		create(t, east, configMap("b"))
		calls.expect(t)
	})
}

func TestLeavingHookReachesTheCluster(t *testing.T) {
	withFleet(t, func(t *testing.T, fleet *fleettest.FakeFleet) {
		var calls journal
		hooks := calls.hooks()
		hooks.ClusterLeaving = func(ctx context.Context, cluster string) error {
			c, err := fleet.Watcher.Client(cluster)
			if err != nil {
				return err
			}
			return c.Create(ctx, configMap("goodbye"))
		}
		addLoop(t, fleet, reconcile.Options{}, hooks)
		calls.expect(t)
		east := fleet.Member("east")
		east.Leave()
		calls.expect(t, "east left")
		east.Join()
		calls.expect(t, "east has goodbye")
	})
}
