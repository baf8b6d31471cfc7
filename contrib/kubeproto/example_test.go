package kubeproto_test

import (
	"fmt"
	"log"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/skein/skein/contrib/kubeproto"
)

func Example() {
	timeout := &durationpb.Duration{}
	if err := kubeproto.Unmarshal([]byte(`"1m30s"`), timeout); err != nil {
		log.Fatal(err)
	}
	stored, err := kubeproto.Marshal(timeout)
	fmt.Println(string(stored), err)
	// Output: "90s" <nil>
}
