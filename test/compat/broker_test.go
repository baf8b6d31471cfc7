package compat_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skein/skein/internal/app/sync"
	"github.com/skein/skein/pkg/broker"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/test/internal/await"
)

// startSync runs a member's config file against the test's server as the broker, and reports each copy that has synced.
func startSync(t *testing.T, r release, name string, member *fleettest.Cluster) <-chan broker.Operation {
	file, err := sync.Read(r.path("sync-"+name+".yaml"), func(string) string { return "" })
	require.NoError(t, err)
	require.Equal(t, r.path("broker.kubeconfig"), file.BrokerKubeconfig)
	config, synced := file.Syncer, make(chan broker.Operation, 100)
	config.LocalRestConfig, config.BrokerRestConfig = member.Config(), servers.Hub.Config()
	if config.Name == sync.DefaultName {
		config.Name = "" // As a program may leave it. A digest then marks the syncer's copies.
	}
	tell := func(_ runtime.Object, op broker.Operation) bool {
		synced <- op
		return false
	}
	config.ResourceConfigs[0].LocalOnSuccessfulSync, config.ResourceConfigs[0].BrokerOnSuccessfulSync = tell, tell
	syncer, err := broker.NewSyncer(config)
	require.NoError(t, err)
	run(t, syncer.Run)
	return synced
}

// The source "withdrawn" was deleted while the syncers were being upgraded.
func TestSyncersKeepAndRemoveTheirCopies(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		all := restore(t, r.objects("broker.yaml")...)
		isWithdrawn := func(obj *object) bool { return strings.HasPrefix(obj.GetName(), "withdrawn") }
		withdrawn := slices.DeleteFunc(slices.Clone(all), func(obj *object) bool { return !isWithdrawn(obj) })
		require.Len(t, withdrawn, 3, "a source, its copy in the broker, and the copy of that")
		discard(t, withdrawn[0])
		for _, member := range []string{"east", "west"} {
			synced := startSync(t, r, member, servers.Hub)
			require.ElementsMatch(t, []broker.Operation{broker.Create, broker.Delete}, []broker.Operation{await.Value(t, synced), await.Value(t, synced)})
		}
		awaitGone(t, withdrawn...)
		requireUntouched(t, slices.DeleteFunc(all, isWithdrawn)...)
	})
}
