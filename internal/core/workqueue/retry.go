package workqueue

import (
	"context"
	"time"
)

// MinPause keeps a stream of wake-ups from turning a retry loop into a busy one.
const MinPause = 100 * time.Millisecond

// Retry calls attempt until it returns nil, and returns ctx's cause if that ends first. The attempt reports its own failures.
//
// An attempt that outlasts the longest wait, as a watch does, starts the backoff afresh. wake, which may be nil, cuts a wait short.
func Retry(ctx context.Context, backoff Backoff, wake <-chan struct{}, attempt func(ctx context.Context) error) error {
	for failures := 1; ctx.Err() == nil; failures++ {
		began := time.Now()
		if attempt(ctx) == nil {
			return nil
		}
		if time.Since(began) > backoff.limit() {
			failures = 1
		}
		Pause(ctx, backoff.Delay(failures), wake)
	}
	return context.Cause(ctx)
}

// Pause waits for delay, or for a moment if woken, or until ctx ends.
func Pause(ctx context.Context, delay time.Duration, wake <-chan struct{}) {
	earliest, latest := time.After(min(delay, MinPause)), time.After(delay)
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
