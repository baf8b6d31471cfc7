// Package await has the end-to-end suites wait on conditions.
package await

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Patience bounds every wait. It is there to end a test that has failed, not to measure speed.
const Patience = 90 * time.Second

// interval is long enough that the checks of parallel tests leave the cores to what they wait for.
const interval = 100 * time.Millisecond

// That returns once all of check's assertions hold, and otherwise fails t with the last attempt's.
func That(t testing.TB, check func(c *assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, Patience, interval)
}

// Value returns the next value from ch, or the zero value if it is closed.
func Value[T any](t testing.TB, ch <-chan T) T {
	t.Helper()
	select {
	case value := <-ch:
		return value
	case <-time.After(Patience):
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
