package yaml

import (
	"flag"
	"log"
	"testing"
)

// TestMain fixes the seed of the property tests. -rapid.seed=0 picks a random one.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}
