// Package await waits on conditions for the end-to-end suites.
package await

import (
	"cmp"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Timeout bounds every wait. It ends a test that has failed, and does not measure speed.
// It is 30 s, or SKEIN_TEST_TIMEOUT, which the Makefile raises for the race detector.
func Timeout() time.Duration {
	timeout, err := time.ParseDuration(cmp.Or(os.Getenv("SKEIN_TEST_TIMEOUT"), "30s"))
	if err != nil {
		panic(fmt.Errorf("SKEIN_TEST_TIMEOUT: %w", err))
	}
	return timeout
}

// interval is long enough that the checks of parallel tests leave the cores to what they wait for.
const interval = 100 * time.Millisecond

// That returns once all of check's assertions hold, and otherwise fails t with the last attempt's.
func That(t testing.TB, check func(c *assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, Timeout(), interval)
}

// Value returns the next value from ch, or the zero value if it is closed.
func Value[T any](t testing.TB, ch <-chan T) T {
	t.Helper()
	select {
	case value := <-ch:
		return value
	case <-time.After(Timeout()):
		require.FailNow(t, "nothing arrived on the channel")
		panic("unreachable")
	}
}

// Result returns fn's error, and fails t if fn does not return.
func Result(t testing.TB, fn func() error) error {
	t.Helper()
	done := make(chan error, 1)
	go func() { done <- fn() }()
	return Value(t, done)
}
