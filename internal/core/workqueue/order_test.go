package workqueue_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skein/skein/internal/core/workqueue"
)

// orderOf returns the keys in the order of their runs, each of which takes a second. A key's first run ends as first says.
func orderOf(t *testing.T, first map[string]workqueue.Outcome, fill func(*workqueue.Queue[string])) (order string) {
	synctest.Test(t, func(t *testing.T) {
		start := make(chan struct{})
		q := workqueue.New(t.Context(), workqueue.Options{}, func(_ context.Context, key string) workqueue.Outcome {
			<-start
			order += key
			time.Sleep(time.Second)
			defer delete(first, key)
			return first[key]
		})
		q.Add("")
		fill(q)
		close(start)
		time.Sleep(time.Hour)
		<-q.Idle()
	})
	return order
}

func addAll(keys string, add func(*workqueue.Queue[string], string)) func(*workqueue.Queue[string]) {
	return func(q *workqueue.Queue[string]) {
		for _, key := range keys {
			add(q, string(key))
		}
	}
}

func TestFirstAttemptsComeBeforeRetries(t *testing.T) {
	failing := map[string]workqueue.Outcome{"a": {Retry: true}, "b": {Retry: true}}
	assert.Equal(t, "abcdeab", orderOf(t, failing, func(q *workqueue.Queue[string]) {
		addAll("ab", (*workqueue.Queue[string]).Add)(q)
		addAll("cde", (*workqueue.Queue[string]).Defer)(q)
	}))
}

func TestPriorityOrdersTheNextRun(t *testing.T) {
	for want, first := range map[string]map[string]workqueue.Outcome{
		"abacd":  {"a": {Retry: true, Priority: new(1)}},
		"abcdba": {"a": {After: time.Millisecond, Priority: new(-1)}, "b": {Retry: true}},
	} {
		assert.Equal(t, want, orderOf(t, first, addAll("abcd", (*workqueue.Queue[string]).Add)))
	}
}

func TestRetryIsNotStarvedForGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, retried := time.Now(), make(chan time.Duration, 1)
		failed := false
		q := workqueue.New(t.Context(), workqueue.Options{}, func(_ context.Context, key string) workqueue.Outcome {
			select {
			case <-time.After(time.Second):
			case <-t.Context().Done():
			}
			switch {
			case key == "busy":
				return workqueue.Outcome{Again: true}
			case failed:
				retried <- time.Since(began)
				return workqueue.Outcome{}
			}
			failed = true
			return workqueue.Outcome{Retry: true}
		})
		q.Add("failing")
		q.Add("busy")
		assert.InDelta(t, 63, (<-retried).Seconds(), 2)
	})
}
