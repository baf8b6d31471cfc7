// Command service-export runs package export against the hub that KUBECONFIG names.
// Its members must be joined with the ClusterRole in export/role.yaml.
package main

import (
	"flag"
	"fmt"
	"log"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/skein/skein/examples/service-export/export"
	"github.com/skein/skein/pkg/multicluster"
)

func main() {
	namespace := flag.String("namespace", "skein-system", "the hub's namespace for cluster Secrets and exports")
	metrics := flag.String("metrics-bind-address", "0", "where to serve metrics, or 0 for nowhere")
	flag.Parse()
	ctrl.SetLogger(zap.New())
	if err := run(*namespace, *metrics); err != nil {
		log.Fatal(err)
	}
}

func run(namespace, metrics string) error {
	options := ctrl.Options{}
	options.Metrics.BindAddress = metrics
	hub, err := ctrl.NewManager(ctrl.GetConfigOrDie(), options)
	if err != nil {
		return err
	}
	clusters, err := multicluster.NewWatcher(hub, multicluster.Options{Namespaces: []string{namespace}})
	if err != nil {
		return err
	}
	// The manager's own client would cache every ConfigMap on the hub.
	direct, err := client.New(hub.GetConfig(), client.Options{})
	if err != nil {
		return err
	}
	ctx := ctrl.SetupSignalHandler()
	controller := export.Controller{Hub: direct, Namespace: namespace, Report: func(cluster, what string) { fmt.Println(cluster+":", what) }}
	if err := controller.Add(ctx, clusters); err != nil {
		return err
	}
	return hub.Start(ctx)
}
