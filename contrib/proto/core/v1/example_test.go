package v1_test

import (
	"encoding/json"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/contrib/ezkube"
	v1 "github.com/skein/skein/contrib/proto/core/v1"
	"github.com/skein/skein/contrib/sets"
)

func Example() {
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}
	ezkube.SetClusterName(service, "east")

	ref := v1.MakeClusterObjectRef(service)
	stored, err := json.Marshal(ref)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(stored), sets.New(service).Has(ref))
	// Output: {"clusterName":"east","name":"web","namespace":"shop"} true
}
