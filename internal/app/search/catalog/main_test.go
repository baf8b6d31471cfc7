package catalog_test

import (
	"errors"
	"flag"
	"log"
	"testing"
)

// TestMain fixes the seed of the property tests and keeps them short. To search further, pass -rapid.seed=0 -rapid.checks=2000.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "200")); err != nil {
		log.Fatal(err)
	}
	m.Run()
}
