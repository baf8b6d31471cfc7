package cache_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skein/skein/internal/core/cache"
)

func TestConfirmGoneAsksWithNoObjectInMemory(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		f.Removed = true
		for _, confirm := range []bool{false, true} {
			f.settings.ConfirmGone = confirm
			s := f.subscribe()
			pass(time.Minute)
			assert.Equal(t, cache.ReasonKindNotServed, s.health().Reason())
			assert.Equal(t, confirm, s.health().Synced)
			s.leave()
		}
	})
}

func TestPrecheckHoldsTheFirstListBack(t *testing.T) {
	onBothListPaths(t, func(t *testing.T, f *fixture) {
		var passes atomic.Bool
		f.settings.Precheck = func(context.Context) error {
			if passes.Load() {
				return nil
			}
			return errors.New("not yet")
		}
		f.Put("n/a", "1s")
		s := f.subscribe()
		assert.Empty(t, s.take())
		assert.EqualError(t, s.health().Err, "not yet")
		passes.Store(true)
		pass(cache.MaxRetry)
		assert.Equal(t, []string{"add a 1s"}, s.take())
	})
}
