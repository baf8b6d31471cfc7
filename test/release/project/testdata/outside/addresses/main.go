package main

import (
	"context"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"example.com/outside/addresses/input"
	"example.com/outside/addresses/output"
	"github.com/skein/skein/contrib/ezkube"
	skoutput "github.com/skein/skein/contrib/output"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
)

//go:generate skein gen --config skein.yaml

func run(ctx context.Context, hub ctrl.Manager, clusters multicluster.ClusterWatcher) error {
	inputs, applier := input.NewMultiClusterBuilder(clusters), skoutput.NewLocalApplier(hub.GetClient())
	err := input.Reconcile(ctx, func(ctx context.Context) (reconcile.Result, error) {
		in, err := inputs.BuildSnapshot(ctx, "members", input.BuildOptions{})
		if err != nil {
			return reconcile.Result{}, err
		}
		builder := output.NewBuilder(ctx, "addresses")
		for svc := range in.Services().All() {
			builder.AddConfigMaps(&corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: svc.Name + "." + svc.Namespace + "." + ezkube.GetClusterName(svc)},
				Data:       map[string]string{"address": svc.Spec.ClusterIP},
			})
		}
		out, err := builder.BuildSinglePartitionedSnapshot(map[string]string{"example.com/owner": "addresses"})
		if err != nil {
			return reconcile.Result{}, err
		}
		_, err = out.ApplyLocalCluster(ctx, applier, skoutput.OutputOpts{Inputs: []skoutput.Input{in}})
		return reconcile.Result{}, err
	}, input.ReconcileOptions{}, inputs)
	if err != nil {
		return err
	}
	return hub.Start(ctx)
}

func main() {
	ctrl.SetLogger(zap.New())
	ctx, options := ctrl.SetupSignalHandler(), ctrl.Options{}
	options.Metrics.BindAddress = "0"
	hub, err := ctrl.NewManager(ctrl.GetConfigOrDie(), options)
	if err != nil {
		log.Fatal(err)
	}
	clusters, err := multicluster.NewWatcher(hub, multicluster.Options{Namespaces: []string{"skein-system"}})
	if err == nil {
		err = run(ctx, hub, clusters)
	}
	if err != nil {
		log.Fatal(err)
	}
}
