package refs_test

import (
	"encoding/json"
	"fmt"
	"log"

	"github.com/skein/skein/contrib/refs"
)

func Example() {
	var spec struct {
		Backends []refs.ClusterObjectRef `json:"backends"`
	}
	if err := json.Unmarshal([]byte(`{"backends": [{"name": "web", "namespace": "shop", "clusterName": "east"}]}`), &spec); err != nil {
		log.Fatal(err)
	}
	fmt.Println(spec.Backends[0].GetClusterName())
	// Output: east
}
