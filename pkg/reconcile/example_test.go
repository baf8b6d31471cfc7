package reconcile_test

import (
	"context"
	"log"

	"github.com/solo-io/go-utils/contextutils"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
)

// This reconciles the fleet's Services: when they change, when their EndpointSlices do, and when a ConfigMap on the hub names them.
func Example() {
	hub, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{})
	if err != nil {
		log.Fatal(err)
	}
	clusters, err := multicluster.NewWatcher(hub, multicluster.Options{Namespaces: []string{"skein-system"}})
	if err != nil {
		log.Fatal(err)
	}

	namedBy := func(_ context.Context, _ string, policy *corev1.ConfigMap) ([]reconcile.Target, error) {
		if policy.Data["service"] == "" {
			return nil, nil
		}
		return []reconcile.Target{{Cluster: policy.Data["cluster"], Namespace: policy.Namespace, Name: policy.Data["service"]}}, nil
	}
	loop := reconcile.NewLoop[*corev1.Service]("services", clusters, reconcile.Options{
		Workers: 4,
		Triggers: []reconcile.Trigger{
			reconcile.Owns(&discoveryv1.EndpointSlice{}),
			reconcile.Watches(&corev1.ConfigMap{}, namedBy).In(multicluster.Single(hub)),
		},
	})

	ctx := ctrl.SetupSignalHandler()
	err = loop.Add(ctx, reconcile.Hooks[*corev1.Service]{
		Reconcile: func(ctx context.Context, _ string, svc *corev1.Service) (reconcile.Result, error) {
			contextutils.LoggerFrom(ctx).Infow("Programming the mesh", "address", svc.Spec.ClusterIP)
			return reconcile.Result{}, nil
		},
		FinalizerName: "example.com/mesh",
		Finalize: func(ctx context.Context, _ string, _ *corev1.Service) error {
			contextutils.LoggerFrom(ctx).Info("Draining")
			return nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := hub.Start(ctx); err != nil {
		log.Fatal(err)
	}
}
