// Command admiral is a member of the broker benchmark, with Submariner's admiral at its defaults or tuned.
package main

import (
	"context"
	"log"

	"github.com/submariner-io/admiral/pkg/syncer"
	"github.com/submariner-io/admiral/pkg/syncer/broker"
	"github.com/submariner-io/admiral/pkg/workqueue"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skein/skein/test/bench/broker/member"
)

// tunedWorkers is skein's default.
const tunedWorkers = 8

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
	if s.Tuned {
		// The fields left at zero turn off the queue's rate limit and its delay.
		queue := &workqueue.Config{NumWorkers: tunedWorkers}
		resource.LocalWorkQueueConfig, resource.BrokerWorkQueueConfig = queue, queue
	}
	if s.OnSync != nil {
		hook := func(runtime.Object, syncer.Operation) bool {
			s.OnSync()
			return false
		}
		resource.OnSuccessfulSyncToBroker, resource.OnSuccessfulSyncFromBroker = hook, hook
	}
	running, err := broker.NewSyncer(ctx, broker.SyncerConfig{
		LocalRestConfig: s.Local, LocalNamespace: s.Namespace, LocalClusterID: s.ClusterID,
		BrokerRestConfig: s.Broker, BrokerNamespace: s.Namespace,
		ResourceConfigs: []broker.ResourceConfig{resource},
	})
	if err != nil {
		return err
	}
	return running.Start(ctx.Done())
}
