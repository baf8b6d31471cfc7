package interop

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	admiralsyncer "github.com/submariner-io/admiral/pkg/syncer"
	admiralbroker "github.com/submariner-io/admiral/pkg/syncer/broker"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/skein/skein/pkg/broker"
)

// settings are what both libraries are given.
type settings struct {
	local, broker                    *rest.Config
	clusterID                        string
	sourceNamespace, selector        string
	importNamespace, brokerNamespace string
	// synced is called for each object that has synced, in either direction.
	synced func(runtime.Object)
}

// library syncs PodDisruptionBudgets, which have a status subresource, until ctx ends.
type library struct {
	name  string
	start func(t *testing.T, ctx context.Context, s settings)
}

func admiral() library { return library{"admiral", startAdmiral} }

func skein() library { return library{"skein", startSkein} }

func startAdmiral(t *testing.T, ctx context.Context, s settings) {
	synced := func(obj runtime.Object, _ admiralsyncer.Operation) bool {
		s.synced(obj)
		return false
	}
	syncer, err := admiralbroker.NewSyncer(ctx, admiralbroker.SyncerConfig{
		LocalRestConfig: s.local, LocalNamespace: s.importNamespace, LocalClusterID: s.clusterID,
		BrokerRestConfig: s.broker, BrokerNamespace: s.brokerNamespace,
		ResourceConfigs: []admiralbroker.ResourceConfig{{
			LocalSourceNamespace: s.sourceNamespace, LocalSourceLabelSelector: s.selector,
			LocalResourceType: &policyv1.PodDisruptionBudget{}, BrokerResourceType: &policyv1.PodDisruptionBudget{},
			OnSuccessfulSyncToBroker: synced, OnSuccessfulSyncFromBroker: synced,
		}},
	})
	require.NoError(t, err)
	require.NoError(t, syncer.Start(ctx.Done()))
}

func startSkein(t *testing.T, ctx context.Context, s settings) {
	synced := func(obj runtime.Object, _ broker.Operation) bool {
		s.synced(obj)
		return false
	}
	syncer, err := broker.NewSyncer(broker.SyncerConfig{
		LocalRestConfig: s.local, LocalNamespace: s.importNamespace, LocalClusterID: s.clusterID,
		BrokerRestConfig: s.broker, BrokerNamespace: s.brokerNamespace,
		ResourceConfigs: []broker.ResourceConfig{{
			LocalSourceNamespace: s.sourceNamespace, LocalSourceLabelSelector: s.selector,
			LocalResourceType: &policyv1.PodDisruptionBudget{}, BrokerResourceType: &policyv1.PodDisruptionBudget{},
			OnSuccessfulSyncToBroker: synced, OnSuccessfulSyncFromBroker: synced,
		}},
	})
	require.NoError(t, err)
	require.NoError(t, syncer.Start(ctx.Done()))
}
