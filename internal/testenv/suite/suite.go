// Package suite keeps tests out of the runs that they are too slow for: go test -short, and make test.
package suite

import (
	"flag"
	"fmt"
	"os"
	"testing"
)

// SkipIfShort goes first in a test that starts a server, runs the compiler or takes seconds.
func SkipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("too slow for -short")
	}
}

// ExitIfShort is SkipIfShort for a whole package. It goes in TestMain before any server starts, and parses the flags.
func ExitIfShort() {
	flag.Parse()
	if testing.Short() {
		fmt.Println("skipping the package: too slow for -short")
		os.Exit(0)
	}
}

// SlowExcluded reports whether this is a run of make test, which leaves out the slow tests.
func SlowExcluded() bool { return os.Getenv("SKEIN_TEST_EXCLUDE_SLOW") != "" }

// CheckSlow goes before the use of a program that only slow tests may need. It returns an error under make test,
// so that a test in the wrong target also fails on a machine that has the program.
func CheckSlow(program string) error {
	if SlowExcluded() {
		return fmt.Errorf("make test must not need %s: start the test's name with TestSlow, or add its package to SLOW_PACKAGES in the Makefile", program)
	}
	return nil
}
