package typed_test

import (
	"context"
	"log"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/contrib/typed"
)

func Example() {
	services, err := typed.FromConfig(ctrl.GetConfigOrDie(), corev1.AddToScheme, typed.NewClient[*corev1.Service, *corev1.ServiceList])
	if err != nil {
		log.Fatal(err)
	}
	log.Println(services.Get(context.Background(), client.ObjectKey{Namespace: "shop", Name: "web"}))
}
