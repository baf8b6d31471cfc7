// Command mesh runs package control against the hub that KUBECONFIG names. The hub needs the CRD
// in crds/, and its members must be joined with the ClusterRole in role.yaml.
package main

import (
	"errors"
	"flag"
	"log"
	"net/http"

	"k8s.io/apimachinery/pkg/runtime"
	builtin "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/skein/skein/contrib/debug"
	"github.com/skein/skein/examples/mesh/api/v1alpha1"
	"github.com/skein/skein/examples/mesh/control"
	"github.com/skein/skein/pkg/multicluster"
)

//go:generate go run ../../cmd/skein gen --config skein.yaml

func main() {
	namespace := flag.String("namespace", "skein-system", "the hub's namespace for cluster Secrets")
	address := flag.String("debug-address", "0", "where to serve /metrics and /snapshots/, such as localhost:8080, or 0 for nowhere")
	flag.Parse()
	ctrl.SetLogger(zap.New())
	if err := run(*namespace, *address); err != nil {
		log.Fatal(err)
	}
}

func run(namespace, address string) error {
	history := debug.NewSnapshotHistory()
	options := ctrl.Options{Scheme: runtime.NewScheme()}
	options.Metrics.BindAddress = address
	options.Metrics.ExtraHandlers = map[string]http.Handler{"/snapshots/": history}
	if err := errors.Join(builtin.AddToScheme(options.Scheme), v1alpha1.AddToScheme(options.Scheme)); err != nil {
		return err
	}
	hub, err := ctrl.NewManager(ctrl.GetConfigOrDie(), options)
	if err != nil {
		return err
	}
	clusters, err := multicluster.NewWatcher(hub, multicluster.Options{Namespaces: []string{namespace}})
	if err != nil {
		return err
	}
	ctx := ctrl.SetupSignalHandler()
	if err := control.Add(ctx, hub, clusters, history); err != nil {
		return err
	}
	return hub.Start(ctx)
}
