// Command endpoint-slices runs package share for the member that --kubeconfig names.
// The BROKER_K8S_ variables name the broker.
package main

import (
	"flag"
	"log"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/skein/skein/examples/endpoint-slices/share"
	"github.com/skein/skein/pkg/broker"
)

func main() {
	clusterID := flag.String("cluster-id", "", "the member's name, unique in the fleet")
	flag.Parse()
	ctrl.SetLogger(zap.New())
	if err := run(*clusterID); err != nil {
		log.Fatal(err)
	}
}

func run(clusterID string) error {
	member, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	config, err := share.Config(clusterID, member, nil)
	if err != nil {
		return err
	}
	syncer, err := broker.NewSyncer(config)
	if err != nil {
		return err
	}
	return syncer.Run(ctrl.SetupSignalHandler())
}
