package input_test

import (
	"context"
	"log"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/skein/skein/contrib/input"
	"github.com/skein/skein/contrib/sets"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
)

func Example() {
	ctx := ctrl.SetupSignalHandler()
	hub, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{})
	if err != nil {
		log.Fatal(err)
	}
	clusters, err := multicluster.NewWatcher(hub, multicluster.Options{Namespaces: []string{"skein-system"}})
	if err != nil {
		log.Fatal(err)
	}

	source := input.NewSource("census", clusters, sets.KindOf[*corev1.Service](corev1.SchemeGroupVersion))
	if err := input.Reconcile(ctx, func(ctx context.Context) (reconcile.Result, error) {
		snap, err := source.Snapshot(ctx, "census")
		if err == nil {
			log.Println(input.Get[*corev1.Service](snap).Length(), "Services, not counting", snap.MissingClusters())
		}
		return reconcile.Result{}, err
	}, input.ReconcileOptions{}, source); err != nil {
		log.Fatal(err)
	}
	log.Println(hub.Start(ctx))
}
