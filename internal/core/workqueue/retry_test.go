package workqueue_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skein/skein/internal/core/workqueue"
)

func TestRetryBacksOffAndStartsAfreshAfterALongAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var waits []time.Duration
		ended := time.Now()
		err := workqueue.Retry(t.Context(), workqueue.Backoff{Min: time.Second, Max: 4 * time.Second}, nil, func(context.Context) error {
			waits = append(waits, time.Since(ended).Round(time.Second))
			switch len(waits) {
			case 5:
				time.Sleep(time.Minute)
			case 6:
				return nil
			}
			ended = time.Now()
			return errors.New("refused")
		})
		require.NoError(t, err)
		assert.Equal(t, []time.Duration{0, time.Second, 2 * time.Second, 4 * time.Second, 4 * time.Second, time.Second}, waits)
	})
}

func TestRetryIsWokenAndEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		stopped, wake, began := errors.New("stopped"), make(chan struct{}), time.Now()
		close(wake)
		attempts := 0
		err := workqueue.Retry(ctx, workqueue.Backoff{Min: time.Hour}, wake, func(context.Context) error {
			if attempts++; attempts == 3 {
				cancel(stopped)
			}
			return errors.New("refused")
		})
		require.ErrorIs(t, err, stopped)
		assert.Equal(t, 200*time.Millisecond, time.Since(began), "a wake-up still leaves a short pause")
	})
}
