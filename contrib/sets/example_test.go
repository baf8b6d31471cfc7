package sets_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/contrib/ezkube"
	"github.com/skein/skein/contrib/sets"
)

func Example() {
	web := func(cluster string) *corev1.Service {
		service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}
		ezkube.SetClusterName(service, cluster)
		return service
	}
	for service := range sets.New(web("east"), web("west")).Difference(sets.New(web("east"))).All() {
		fmt.Println(sets.Key(service))
	}
	// Output: web.shop.west
}
