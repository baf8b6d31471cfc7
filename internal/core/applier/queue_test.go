package applier

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// job makes one request for each duration. Its result is its name, or why it was stopped.
func job(t *testing.T, name string, ran *[]string, requests ...time.Duration) Job[string] {
	return Job[string]{Lifetime: t.Context(), PendingAfter: time.Second, Run: func(ctx context.Context, progress func()) (string, bool) {
		for _, takes := range requests {
			select {
			case <-time.After(takes):
				progress()
			case <-ctx.Done():
				return context.Cause(ctx).Error(), false
			}
		}
		*ran = append(*ran, name)
		return name, name != "failing"
	}}
}

type answer struct {
	result string
	err    error
	waited time.Duration
}

// do cancels its context when the call returns, as many callers do.
func do(t *testing.T, q *Queue[string], job Job[string]) answer {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	began := time.Now()
	result, err := q.Do(ctx, job)
	return answer{result, err, time.Since(began)}
}

func drain(t *testing.T, q *Queue[string]) {
	time.Sleep(time.Hour)
	require.True(t, q.Idle())
}

func TestQueueWaitsWhileThereIsProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const request = 900 * time.Millisecond
		assert.Equal(t, answer{"a", nil, 3 * request}, do(t, &Queue[string]{}, job(t, "a", new([]string), request, request, request)))
	})
}

func TestStalledQueueGoesOnWithTheNewestJobOfEachID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, ran := &Queue[string]{}, []string{}
		assert.Equal(t, answer{"", ErrPending, 1500 * time.Millisecond}, do(t, q, job(t, "hung", &ran, 500*time.Millisecond, time.Minute)))
		other := job(t, "other", &ran)
		other.ID = "other"
		for _, next := range []Job[string]{job(t, "replaced", &ran), other, job(t, "newest", &ran)} {
			assert.Equal(t, answer{"", ErrPending, 0}, do(t, q, next))
		}
		drain(t, q)
		assert.Equal(t, []string{"hung", "other", "newest"}, ran)
		assert.Equal(t, answer{"a", nil, time.Millisecond}, do(t, q, job(t, "a", &ran, time.Millisecond)), "it has caught up")
	})
}

func TestASlowLinkIsWrittenAndReportsEachResultOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, ran := &Queue[string]{}, []string{}
		slow := func(name string) Job[string] { return job(t, name, &ran, 2*time.Second, 2*time.Second) }
		assert.Equal(t, answer{"", ErrPending, time.Second}, do(t, q, slow("a")))
		assert.Equal(t, answer{"", ErrPending, 0}, do(t, q, slow("b")))
		time.Sleep(4 * time.Second)
		assert.Equal(t, answer{"a", ErrPending, 0}, do(t, q, slow("c")))
		assert.Equal(t, answer{"", ErrPending, 0}, do(t, q, slow("d")))
		drain(t, q)
		assert.Equal(t, []string{"a", "b", "d"}, ran)
		assert.Equal(t, answer{"unchanged", nil, 0}, do(t, q, job(t, "unchanged", &ran)))
	})
}

func TestJobThatStallsAndFailsHasNotCaughtUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, ran := &Queue[string]{}, []string{}
		require.ErrorIs(t, do(t, q, job(t, "failing", &ran, 10*time.Second)).err, ErrPending)
		drain(t, q)
		assert.Equal(t, answer{"failing", ErrPending, 0}, do(t, q, job(t, "failing", &ran, time.Millisecond)))
		drain(t, q)
		assert.Equal(t, answer{"a", nil, 0}, do(t, q, job(t, "a", &ran)), "a quick failure is no stall")
	})
}

func TestOwnerEndsAJobInTheBackground(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, ran := &Queue[string]{}, []string{}
		owner, end := context.WithCancel(t.Context())
		for _, name := range []string{"running", "queued"} {
			j := job(t, name, &ran, time.Minute)
			j.Lifetime = owner
			require.ErrorIs(t, do(t, q, j).err, ErrPending)
		}
		end()
		synctest.Wait()
		assert.True(t, q.Idle())
		assert.Empty(t, ran)
	})
}

func TestCallersContextEndsOnlyItsOwnJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, ran, late := &Queue[string]{}, []string{}, errors.New("late")
		impatient := func() (string, error) {
			ctx, cancel := context.WithTimeoutCause(t.Context(), time.Millisecond, late)
			defer cancel()
			return q.Do(ctx, job(t, "impatient", &ran, time.Minute))
		}
		result, err := impatient()
		require.NoError(t, err)
		assert.Equal(t, "late", result, "a job that has begun reports how it ended")

		// Jobs that are waited for are not replaced.
		for _, name := range []string{"a", "b"} {
			go func() { assert.Equal(t, name, do(t, q, job(t, name, &ran, 500*time.Millisecond)).result) }()
			synctest.Wait()
		}
		_, err = impatient()
		require.ErrorIs(t, err, late)
		drain(t, q)
		assert.Equal(t, []string{"a", "b"}, ran)
	})
}
