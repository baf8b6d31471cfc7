package input

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/skein/skein/internal/core/metrics"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/logging"
	"github.com/skein/skein/pkg/reconcile"
)

// The clock here is synctest's, so the times are exact. Each run takes one second.
func TestWhenRunsStart(t *testing.T) {
	series, err := metrics.New("debounce")
	require.NoError(t, err)
	every := func(step, until int) (times []int) {
		for at := 0; at < until; at += step {
			times = append(times, at)
		}
		return times
	}
	for name, c := range map[string]struct {
		interval     time.Duration
		events, runs []int // in seconds
	}{
		"one event":               {0, []int{0}, []int{10}},
		"a burst":                 {0, []int{0, 3, 9}, []int{19}},
		"two bursts":              {0, []int{0, 30, 31}, []int{10, 41}},
		"a steady stream":         {0, every(7, 150), []int{100, 157}},
		"an interval":             {time.Minute, []int{0, 20, 30}, []int{10, 71}},
		"an interval that passed": {time.Minute, []int{0, 100}, []int{10, 110}},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			var runs []int
			r := &reconciler{opts: ReconcileOptions{Debounce: 10 * time.Second, ReconcileInterval: c.interval}, series: series.Loop("", name)}
			r.run = func(context.Context, cause) (reconcile.Result, error) {
				runs = append(runs, int(time.Since(start).Seconds()))
				time.Sleep(time.Second)
				return reconcile.Result{}, nil
			}
			r.queue = workqueue.New(logging.Into(t.Context(), zap.NewNop()), workqueue.Options{}, r.work)
			for _, at := range c.events {
				time.Sleep(time.Until(start.Add(time.Duration(at) * time.Second)))
				r.trigger(cause{})
			}
			<-r.queue.Idle()
			assert.Equal(t, c.runs, runs, name)
		})
	}
}
