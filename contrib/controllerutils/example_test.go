package controllerutils_test

import (
	"context"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/contrib/controllerutils"
)

func Example() {
	c, err := client.New(ctrl.GetConfigOrDie(), client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}},
	}
	result, err := controllerutils.Upsert(context.Background(), c, service, func(existing, desired *corev1.Service) error {
		desired.Spec.ClusterIP = existing.Spec.ClusterIP
		return nil
	})
	log.Println(result, err)
}
