package broker_test

import (
	"log"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/skein/skein/pkg/broker"
)

// Share the ConfigMaps of one namespace. The variables BROKER_K8S_* name the broker.
func Example() {
	syncer, err := broker.NewSyncer(broker.SyncerConfig{
		LocalRestConfig: ctrl.GetConfigOrDie(),
		LocalClusterID:  "east",
		LocalNamespace:  "imported",
		ResourceConfigs: []broker.ResourceConfig{{
			LocalSourceNamespace: "shared",
			LocalResourceType:    &corev1.ConfigMap{},
			BrokerResourceType:   &corev1.ConfigMap{},
			// All members' objects meet in one namespace, so each needs a name of its own.
			LocalTransform: broker.Transform(func(from *corev1.ConfigMap, _ int, _ broker.Operation) (*corev1.ConfigMap, bool) {
				from.Name += ".east"
				return from, false
			}),
		}},
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := syncer.Run(ctrl.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}
