// Command minimal prints the Services of every cluster that has joined the hub.
package main

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
)

func run(ctx context.Context, hub ctrl.Manager) error {
	clusters, err := multicluster.NewWatcher(hub, multicluster.Options{Namespaces: []string{"skein-system"}})
	if err != nil {
		return err
	}
	loop := reconcile.NewLoop[*corev1.Service]("services", clusters, reconcile.Options{})
	if err := loop.Add(ctx, reconcile.Hooks[*corev1.Service]{
		Reconcile: func(ctx context.Context, cluster string, svc *corev1.Service) (reconcile.Result, error) {
			fmt.Printf("%s has %s/%s at %s\n", cluster, svc.Namespace, svc.Name, svc.Spec.ClusterIP)
			return reconcile.Result{}, nil
		},
		Deleted: func(ctx context.Context, cluster string, req reconcile.Request) error {
			fmt.Printf("%s lost %s\n", cluster, req)
			return nil
		},
	}); err != nil {
		return err
	}
	return hub.Start(ctx)
}

func main() {
	ctrl.SetLogger(zap.New())
	options := ctrl.Options{}
	options.Metrics.BindAddress = "0"
	hub, err := ctrl.NewManager(ctrl.GetConfigOrDie(), options)
	if err == nil {
		err = run(ctrl.SetupSignalHandler(), hub)
	}
	if err != nil {
		log.Fatal(err)
	}
}
