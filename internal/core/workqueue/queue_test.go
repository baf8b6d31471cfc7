package workqueue_test

import (
	"context"
	"math"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/skein/skein/internal/core/workqueue"
)

// runsAt returns when, on the bubble's clock, a queue works on a key that gets these outcomes in turn.
func runsAt(t *testing.T, opts workqueue.Options, outcomes []workqueue.Outcome, meanwhile func(*workqueue.Queue[string], context.CancelFunc)) (runs []time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		began := time.Now()
		q := workqueue.New(ctx, opts, func(context.Context, string) workqueue.Outcome {
			if runs = append(runs, time.Since(began)); len(runs) > len(outcomes) {
				return workqueue.Outcome{}
			}
			return outcomes[len(runs)-1]
		})
		q.Add("key")
		if meanwhile != nil {
			time.Sleep(time.Second)
			meanwhile(q, cancel)
		}
		time.Sleep(24 * time.Hour)
		<-q.Idle()
	})
	return runs
}

func TestOutcomes(t *testing.T) {
	const s, m = time.Second, time.Minute
	retry, inAMinute := workqueue.Outcome{Retry: true}, workqueue.Outcome{After: m}
	fixed := workqueue.Options{Backoff: workqueue.Backoff{Min: m, Max: m}}
	for name, c := range map[string]struct {
		opts      workqueue.Options
		outcomes  []workqueue.Outcome
		meanwhile func(*workqueue.Queue[string], context.CancelFunc)
		want      []time.Duration
	}{
		"done":                    {want: []time.Duration{0}},
		"again":                   {outcomes: []workqueue.Outcome{{Again: true}}, want: []time.Duration{0, 0}},
		"after":                   {outcomes: []workqueue.Outcome{inAMinute, inAMinute}, want: []time.Duration{0, m, 2 * m}},
		"retry":                   {opts: fixed, outcomes: []workqueue.Outcome{retry, retry}, want: []time.Duration{0, m, 2 * m}},
		"rate limit":              {opts: workqueue.Options{QPS: 1, Burst: 2}, outcomes: []workqueue.Outcome{{Again: true}, {Again: true}, {Again: true}}, want: []time.Duration{0, 0, s, 2 * s}},
		"Add cuts a delay":        {outcomes: []workqueue.Outcome{inAMinute}, meanwhile: func(q *workqueue.Queue[string], _ context.CancelFunc) { q.Add("key") }, want: []time.Duration{0, s}},
		"RetryNow cuts a backoff": {opts: fixed, outcomes: []workqueue.Outcome{retry}, meanwhile: func(q *workqueue.Queue[string], _ context.CancelFunc) { q.RetryNow() }, want: []time.Duration{0, s}},
		"RetryNow leaves a delay": {outcomes: []workqueue.Outcome{inAMinute}, meanwhile: func(q *workqueue.Queue[string], _ context.CancelFunc) { q.RetryNow() }, want: []time.Duration{0, m}},
		"the end drops the rest": {outcomes: []workqueue.Outcome{inAMinute}, meanwhile: func(q *workqueue.Queue[string], cancel context.CancelFunc) {
			cancel()
			q.Add("other")
		}, want: []time.Duration{0}},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, c.want, runsAt(t, c.opts, c.outcomes, c.meanwhile)) })
	}
}

func TestRetryNowCoversTheRunUnderWay(t *testing.T) {
	for name, c := range map[string]struct {
		outcome workqueue.Outcome
		want    int
	}{"that fails": {workqueue.Outcome{Retry: true}, 2}, "that succeeds": {want: 1}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				runs, held := 0, make(chan struct{})
				q := workqueue.New(t.Context(), workqueue.Options{Backoff: workqueue.Backoff{Min: time.Hour}}, func(context.Context, int) workqueue.Outcome {
					runs++
					<-held
					return c.outcome
				})
				q.Add(1)
				synctest.Wait()
				q.RetryNow()
				close(held)
				<-q.Idle()
				require.Equal(t, c.want, runs)
			})
		})
	}
}

func TestWorkerThatExitsIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runs := 0
		q := workqueue.New(t.Context(), workqueue.Options{}, func(context.Context, int) workqueue.Outcome {
			if runs++; runs == 1 {
				runtime.Goexit()
			}
			return workqueue.Outcome{}
		})
		q.Add(1)
		time.Sleep(time.Minute)
		<-q.Idle()
		require.Equal(t, 2, runs)
	})
}

func TestNoAddIsLostAndNoKeyOverlaps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		workers := rapid.IntRange(1, 4).Draw(t, "workers")
		keys := rapid.SliceOfN(rapid.IntRange(0, 5), 1, 200).Draw(t, "keys")
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()

		var mu sync.Mutex
		owed, running := map[int]bool{}, map[int]bool{}
		q := workqueue.New(ctx, workqueue.Options{Workers: workers}, func(_ context.Context, key int) workqueue.Outcome {
			mu.Lock()
			assert.False(t, running[key], "key %d overlaps", key)
			running[key] = true
			assert.LessOrEqual(t, len(running), workers)
			delete(owed, key)
			mu.Unlock()
			runtime.Gosched()
			mu.Lock()
			delete(running, key)
			mu.Unlock()
			return workqueue.Outcome{}
		})
		for _, key := range keys {
			mu.Lock()
			owed[key] = true
			mu.Unlock()
			q.Add(key)
			if key%2 == 0 {
				runtime.Gosched()
			}
		}
		<-q.Idle()
		require.Empty(t, owed)
		require.Zero(t, q.Len())
	})
}

func TestBackoff(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct {
		backoff  workqueue.Backoff
		failures int
		want     time.Duration
	}{
		{workqueue.Backoff{}, 1, 5 * ms},
		{workqueue.Backoff{}, 4, 40 * ms},
		{workqueue.Backoff{}, math.MaxInt32, 30 * time.Second},
		{workqueue.Backoff{Min: time.Hour}, 9, time.Hour},
		{workqueue.Backoff{Max: ms}, 1, ms},
		{workqueue.Backoff{Max: math.MaxInt64}, 1000, math.MaxInt64},
	} {
		got := c.backoff.Delay(c.failures)
		require.LessOrEqual(t, got, c.want, "%+v", c)
		require.GreaterOrEqual(t, got, c.want/10*9, "%+v", c)
	}
}

func TestDeferredKeysWaitForAddedOnesAndRunOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var order []string
		gate := make(chan struct{})
		q := workqueue.New(t.Context(), workqueue.Options{}, func(_ context.Context, key string) workqueue.Outcome {
			order = append(order, key)
			<-gate
			return workqueue.Outcome{}
		})
		q.Defer("running")
		synctest.Wait()
		for _, key := range []string{"first", "promoted", "last", "first"} {
			q.Defer(key)
		}
		q.Add("live")
		q.Defer("live")
		q.Add("promoted")
		q.Defer("running")
		close(gate)
		<-q.Idle()
		assert.Equal(t, []string{"running", "live", "promoted", "running", "first", "last"}, order)
	})
}
