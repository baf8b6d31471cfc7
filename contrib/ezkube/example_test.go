package ezkube_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/contrib/ezkube"
)

func Example() {
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}
	ezkube.SetClusterName(service, "east")
	fmt.Printf("%+v\n", *ezkube.MakeClusterObjectRef(service))
	// Output: {Name:web Namespace:shop ClusterName:east}
}
