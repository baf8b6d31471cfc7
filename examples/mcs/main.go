// Command mcs runs package control for the members whose Secrets are on a hub. They need the MCS CRDs, and the ClusterRole in role.yaml.
package main

import (
	"errors"
	"flag"
	"log"

	"k8s.io/apimachinery/pkg/runtime"
	builtin "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/skein/skein/contrib/debug"
	"github.com/skein/skein/examples/mcs/control"
	"github.com/skein/skein/pkg/multicluster"
)

func main() {
	// controller-runtime adds --kubeconfig.
	namespace := flag.String("namespace", "skein-system", "the hub's namespace for cluster Secrets")
	address := flag.String("debug-address", "0", "where to serve /metrics and /translation, such as localhost:8080, or 0 for nowhere")
	flag.Parse()
	ctrl.SetLogger(zap.New())
	if err := run(*namespace, *address); err != nil {
		log.Fatal(err)
	}
}

func run(namespace, address string) error {
	options := ctrl.Options{Scheme: runtime.NewScheme()}
	options.Metrics.BindAddress = address
	config, err := ctrl.GetConfig()
	if err := errors.Join(err, builtin.AddToScheme(options.Scheme), mcs.Install(options.Scheme)); err != nil {
		return err
	}
	hub, err := ctrl.NewManager(config, options)
	if err != nil {
		return err
	}
	clusters, err := multicluster.NewWatcher(hub, multicluster.Options{Namespaces: []string{namespace}})
	if err != nil {
		return err
	}
	ctx := ctrl.SetupSignalHandler()
	translation, err := control.Add(ctx, clusters)
	if err != nil {
		return err
	}
	if err := hub.AddMetricsServerExtraHandler("/translation", debug.Translation(translation)); err != nil {
		return err
	}
	return hub.Start(ctx)
}
