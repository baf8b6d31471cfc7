package core_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/test/internal/await"
)

func electing(s *setup) {
	s.hub.LeaderElection, s.hub.LeaderElectionID, s.hub.LeaderElectionNamespace = true, "test", s.fleet.Namespace
	s.hub.LeaderElectionReleaseOnCancel, s.hub.RetryPeriod = true, new(500*time.Millisecond)
}

func TestOnlyTheLeaderConnects(t *testing.T) {
	t.Parallel()
	leader := running(t, electing)
	standby := rigOn(t, leader.fleet, electing)
	everywhere := rigOn(t, leader.fleet, electing, func(s *setup) { s.watcher.WithoutLeaderElection = true })
	for _, r := range []*rig{leader, standby, everywhere} {
		r.watch()
	}
	standby.start()
	everywhere.start()
	leader.put(leader.east, "a", "1")
	leader.await("east reconcile a=1")
	everywhere.await("east reconcile a=1")

	// A standby that was not ready would block a rolling update.
	await.That(t, func(c *assert.CollectT) { assert.NoError(c, standby.watcher.Ready()) })
	require.Empty(t, standby.watcher.ListClusters())
	require.Empty(t, standby.entries())

	everywhere.stop()
	leader.stop()
	standby.await("east reconcile a=1")
	require.Empty(t, leader.about("removed"))
}

func TestHubIsAMemberOnlyByOption(t *testing.T) {
	t.Parallel()
	_, err := running(t).watcher.Cluster(multicluster.LocalCluster)
	require.ErrorIs(t, err, multicluster.ErrClusterNotFound)

	r := running(t, func(s *setup) { s.watcher.IncludeHub = true })
	r.watch()
	r.put(r.fleet.Hub, "a", "1")
	r.await(" reconcile a=1")
	r.awaitClusters(multicluster.LocalCluster, "east", "west")
}

func TestMemberManagerSaysWhatBelongsOnTheHub(t *testing.T) {
	t.Parallel()
	r := running(t)
	mgr, err := r.watcher.Cluster("east")
	r.must(err)
	await.Value(t, mgr.Elected())
	require.Same(t, r.hub.GetScheme(), mgr.GetScheme())
	require.Empty(t, mgr.GetConfig().BearerToken)
	require.ErrorContains(t, mgr.Start(r.ctx), "already")
	require.ErrorContains(t, mgr.AddReadyzCheck("check", nil), "hub's manager")

	r.must(r.east.Leave(r.ctx))
	r.awaitClusters("west")
	require.ErrorIs(t, mgr.Add(manager.RunnableFunc(func(context.Context) error { return nil })), multicluster.ErrRemoved)
}

func TestTwoWatchersOfOneNameDoNotStartOnOneManager(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(s *setup) { s.watcher.Name = "twice" })
	_, err := multicluster.NewWatcher(r.hub, multicluster.Options{Name: "twice", Namespaces: []string{r.fleet.Namespace}})
	r.must(err)
	stopped := make(chan error, 1)
	go func() { stopped <- r.hub.Start(r.ctx) }()
	require.ErrorContains(t, await.Value(t, stopped), `two watchers named "twice"`)
}

func TestWatchersOfOneNameOnTwoManagersKeepTheirOwnSeries(t *testing.T) {
	t.Parallel()
	named := func(s *setup) { s.watcher.Name = "twins" }
	awaitLabels := func(want ...string) {
		t.Helper()
		await.That(t, func(c *assert.CollectT) {
			var got []string
			all := series(c, "twins", "twins#2")
			for _, label := range []string{"twins", "twins#2"} {
				if all["skein_cluster_state{cluster=east,reason=Connected,state=Ready,watcher="+label+"}"] == 1 {
					got = append(got, label)
				}
			}
			assert.Equal(c, want, got)
		})
	}
	first := running(t, named)
	awaitLabels("twins")
	running(t, named)
	awaitLabels("twins", "twins#2")
	first.stop()
	require.Empty(t, series(t, "twins"))
	awaitLabels("twins#2")
	running(t, named)
	awaitLabels("twins", "twins#2")
}
