package v1alpha1_test

import (
	"fmt"
	"log"

	"sigs.k8s.io/yaml"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/api/search/v1alpha1"
)

func Example() {
	spec, err := yaml.Marshal(v1alpha1.ResourceRegistrySpec{
		TargetCluster:     policy.ClusterAffinity{ExcludeClusters: []string{"lab"}},
		ResourceSelectors: []v1alpha1.ResourceSelector{{APIVersion: "v1", Kind: "Pod", Namespace: "shop"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(string(spec))
	// Output:
	// resourceSelectors:
	// - apiVersion: v1
	//   kind: Pod
	//   namespace: shop
	// targetCluster:
	//   exclude:
	//   - lab
}
