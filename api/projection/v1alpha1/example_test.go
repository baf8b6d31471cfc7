package v1alpha1_test

import (
	"fmt"
	"log"

	"sigs.k8s.io/yaml"

	"github.com/skein/skein/api/projection/v1alpha1"
)

func Example() {
	mapping, err := yaml.Marshal(v1alpha1.Mapping{
		Name:   "id",
		Fields: []v1alpha1.Field{{Column: "total_cents", Path: "spec.totalCents", Type: v1alpha1.TypeInteger}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(string(mapping))
	// Output:
	// fields:
	// - column: total_cents
	//   path: spec.totalCents
	//   type: integer
	// name: id
}
