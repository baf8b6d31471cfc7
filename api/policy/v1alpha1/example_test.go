package v1alpha1_test

import (
	"fmt"
	"log"

	"sigs.k8s.io/yaml"

	"github.com/skein/skein/api/policy/v1alpha1"
)

func Example() {
	spec, err := yaml.Marshal(v1alpha1.PropagationSpec{
		ResourceSelectors: []v1alpha1.ResourceSelector{{APIVersion: "apps/v1", Kind: "Deployment"}},
		Placement:         v1alpha1.Placement{ClusterAffinity: &v1alpha1.ClusterAffinity{ClusterNames: []string{"east"}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(string(spec))
	// Output:
	// placement:
	//   clusterAffinity:
	//     clusterNames:
	//     - east
	// resourceSelectors:
	// - apiVersion: apps/v1
	//   kind: Deployment
}
