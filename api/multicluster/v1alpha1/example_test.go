package v1alpha1_test

import (
	"fmt"
	"log"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"

	"github.com/skein/skein/api/multicluster/v1alpha1"
)

func Example() {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		log.Fatal(err)
	}
	var cluster v1alpha1.KubernetesCluster
	err := runtime.DecodeInto(serializer.NewCodecFactory(scheme).UniversalDeserializer(), []byte(`
apiVersion: multicluster.skein.dev/v1alpha1
kind: KubernetesCluster
metadata: {name: east}
spec: {region: eu-west-1, zones: [a, b]}
status:
  conditions: [{type: Ready, status: "True"}]`), &cluster)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(cluster.Name, cluster.Spec.Region, meta.IsStatusConditionTrue(cluster.Status.Conditions, v1alpha1.ConditionReady))
	// Output: east eu-west-1 true
}
