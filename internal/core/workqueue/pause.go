package workqueue

import (
	"context"
	"time"
)

// minPause keeps a stream of wake-ups from turning a retry loop into a busy one.
const minPause = 100 * time.Millisecond

// Pause waits between two attempts of a goroutine's own: for delay, or a moment if woken, or until ctx ends.
func Pause(ctx context.Context, delay time.Duration, wake <-chan struct{}) {
	earliest, latest := time.After(min(delay, minPause)), time.After(delay)
	select {
	case <-earliest:
	case <-ctx.Done():
	}
	select {
	case <-latest:
	case <-wake:
	case <-ctx.Done():
	}
}
