// Command skein is a member of the broker benchmark, with skein at its defaults.
package main

import (
	"context"
	"log"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skein/skein/pkg/broker"
	"github.com/skein/skein/test/bench/broker/member"
)

func main() {
	if err := member.Serve(context.Background(), start); err != nil {
		log.Fatal(err)
	}
}

func start(ctx context.Context, s member.Settings) error {
	resource := broker.ResourceConfig{
		LocalSourceNamespace: s.Namespace, BrokerWaitForCacheSync: new(true),
		LocalResourceType: &discoveryv1.EndpointSlice{}, BrokerResourceType: &discoveryv1.EndpointSlice{},
	}
	if s.OnSync != nil {
		hook := func(runtime.Object, broker.Operation) bool {
			s.OnSync()
			return false
		}
		resource.OnSuccessfulSyncToBroker, resource.OnSuccessfulSyncFromBroker = hook, hook
	}
	running, err := broker.NewSyncer(broker.SyncerConfig{
		LocalRestConfig: s.Local, LocalNamespace: s.Namespace, LocalClusterID: s.ClusterID,
		BrokerRestConfig: s.Broker, BrokerNamespace: s.Namespace,
		ResourceConfigs: []broker.ResourceConfig{resource},
	})
	if err != nil {
		return err
	}
	return running.Start(ctx.Done())
}
