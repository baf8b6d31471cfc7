package events_test

import (
	"context"
	"log"

	appsv1 "k8s.io/api/apps/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/skein/skein/pkg/events"
	"github.com/skein/skein/pkg/multicluster"
)

// This logs every change in the number of ready replicas, on the manager's own cluster.
func Example() {
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{})
	if err != nil {
		log.Fatal(err)
	}
	ctx := ctrl.SetupSignalHandler()
	watcher := events.NewWatcher[*appsv1.Deployment]("replicas", multicluster.Single(mgr), events.Options{})
	err = watcher.Add(ctx, events.Handlers[*appsv1.Deployment]{
		Update: func(_ context.Context, _ string, old, updated *appsv1.Deployment) error {
			if old.Status.ReadyReplicas != updated.Status.ReadyReplicas {
				log.Println(updated.Name, old.Status.ReadyReplicas, "->", updated.Status.ReadyReplicas)
			}
			return nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := mgr.Start(ctx); err != nil {
		log.Fatal(err)
	}
}
