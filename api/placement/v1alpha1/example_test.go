package v1alpha1_test

import (
	"context"
	"fmt"
	"log"

	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/api/placement/v1alpha1"
)

// Print where the Deployment shop/till runs.
func Example() {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		log.Fatal(err)
	}
	hub, err := client.New(ctrl.GetConfigOrDie(), client.Options{Scheme: scheme})
	if err != nil {
		log.Fatal(err)
	}
	var placement v1alpha1.Placement
	if err := hub.Get(context.Background(), client.ObjectKey{Namespace: "shop", Name: "till.deployment.apps"}, &placement); err != nil {
		log.Fatal(err)
	}
	for _, cluster := range placement.Status.Clusters {
		fmt.Println(cluster.Name, cluster.Role, cluster.State)
	}
}
