package cluster

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skein/skein/internal/core/leasectx"
)

// calls is a subscription that records the calls to its subscribers.
type calls struct {
	onStart   func(run *Run) error
	onStop    func()
	failClean atomic.Bool
	busy      atomic.Bool
	made      atomic.Int64

	mu    sync.Mutex
	lines []string
}

func (c *calls) add(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lines = append(c.lines, line)
}

// take returns the calls since the last take.
func (c *calls) take() (lines []string) {
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	lines, c.lines = c.lines, nil
	return lines
}

func (c *calls) subscribe(ctx context.Context, f *fixture) *calls {
	_, err := Subscribe(ctx, f.Fleet, SubscribeOptions[*subscriber]{
		Name: "loop", Clusters: func(cluster string) bool { return cluster != "unselected" },
		NewSubscriber: func(cluster string) *subscriber {
			c.made.Add(1)
			return &subscriber{calls: c, cluster: cluster}
		},
	})
	require.NoError(f.t, err)
	synctest.Wait()
	return c
}

type subscriber struct {
	*calls
	cluster string
	run     *Run
}

func (s *subscriber) Start(run *Run) error {
	s.run = run
	s.add("start " + s.cluster)
	if s.onStart != nil {
		return s.onStart(run)
	}
	run.Working()
	return nil
}

func (s *subscriber) Stop() {
	if s.onStop != nil {
		s.onStop()
	}
	s.add("stop: " + context.Cause(s.run.Context).Error())
}

func (s *subscriber) Remove(context.Context) error {
	s.add("remove " + s.cluster)
	if s.failClean.Load() {
		return errors.New("no")
	}
	return nil
}

func (s *subscriber) Busy() bool { return s.busy.Load() }

func stop(cause error) string { return "stop: " + cause.Error() }

func TestSubscriberFollowsConnectionsAndNothingElse(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fixture) {
		f.register("east")
		c := new(calls).subscribe(f.ctx, f)
		f.register("unselected")
		require.Equal(t, []string{"start east"}, c.take())
		require.Empty(t, f.requireState("unselected", StateReady, ReasonConnected).Pending)

		f.register("east", withToken("second"))
		f.servers.set("east", "down")
		after(time.Minute)
		require.Empty(t, c.take())

		f.register("east", withHost("elsewhere"))
		require.Equal(t, []string{stop(ErrReplaced), "start east"}, c.take())
		f.remove("east", ErrRemoved)
		f.remove("unselected", ErrRemoved)
		require.Equal(t, []string{stop(ErrRemoved), "remove east"}, c.take())
		require.EqualValues(t, 1, c.made.Load())
		require.True(t, f.Idle("east"))
	})
}

func TestNextConnectionWaitsForTheLastToStopAndNoOtherClusterDoes(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fixture) {
		release := make(chan struct{})
		c := (&calls{onStop: func() { <-release }}).subscribe(f.ctx, f)
		f.register("east")
		f.remove("east", ErrRemoved)
		f.register("east")
		f.register("west")
		blocked := c.take()
		close(release)
		require.Equal(t, []string{"start east", "start west"}, blocked)
		require.Equal(t, []string{stop(ErrRemoved), "remove east", "start east"}, c.take())
	})
}

func TestFailedStartIsShownAndRetried(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fixture) {
		var fixed atomic.Bool
		c := (&calls{onStart: func(run *Run) error {
			if !fixed.Load() {
				panic("no")
			}
			run.Working()
			return nil
		}}).subscribe(f.ctx, f)
		f.register("east")
		require.Equal(t, []string{"loop"}, f.requireState("east", StateDegraded, ReasonSetupFailed).Pending)
		fixed.Store(true)
		after(time.Hour)
		require.Empty(t, f.requireState("east", StateReady, ReasonConnected).Pending)
		require.Equal(t, []string{"start east", "start east"}, c.take())
	})
}

func TestEndedSubscriptionLeavesNothingInTheStatus(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fixture) {
		f.register("east")
		new(calls).subscribe(f.ctx, f)
		ctx, cancel := context.WithCancel(f.ctx)
		defer cancel()
		var run *Run
		var recoveries atomic.Int64
		c := (&calls{onStart: func(started *Run) error {
			run = started
			run.OnRecovery(func() { recoveries.Add(1) })
			run.Failing("Broken", "")
			return nil
		}}).subscribe(ctx, f)
		require.Equal(t, []string{"loop#2"}, f.requireState("east", StateDegraded, "Broken").Pending)
		f.register("east", withToken("second"))

		cancel()
		require.Equal(t, []string{"start east", stop(ErrShutdown)}, c.take())
		run.Failing("Late", "")
		f.register("east", withToken("third"))
		require.Empty(t, f.requireState("east", StateReady, ReasonConnected).Pending)
		require.EqualValues(t, 1, recoveries.Load())
	})
}

func TestRemoveIsRetriedUntilTheClusterIsBack(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fixture) {
		c := new(calls).subscribe(f.ctx, f)
		c.failClean.Store(true)
		f.register("east")
		f.remove("east", ErrRemoved)
		c.take()
		after(time.Minute)
		require.Equal(t, []string{"remove east"}, slices.Compact(c.take()))
		require.False(t, f.Idle("east"))
		f.register("east")
		require.Contains(t, c.take(), "start east")
		after(time.Hour)
		require.Empty(t, c.take())
	})
}

func TestRemoveIsRepeatedAfterWorkThatOutlastedIt(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fixture) {
		c := new(calls).subscribe(f.ctx, f)
		f.register("east")
		c.busy.Store(true)
		f.remove("east", ErrRemoved)
		after(time.Minute)
		idle := f.Idle("east")
		c.busy.Store(false)
		require.False(t, idle)
		require.Equal(t, []string{"start east", stop(ErrRemoved), "remove east"}, c.take())
		after(time.Minute)
		require.Equal(t, []string{"remove east"}, c.take())
		require.True(t, f.Idle("east"))
	})
}

func TestRetainedSubscriberResumesAfterALeaseHasExpired(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fixture) {
		c, unlimited := new(calls).subscribe(f.ctx, f), f.ctx
		f.Retain("east", true)
		f.ctx = leasectx.New(unlimited, time.Now().Add(time.Minute), ErrHandedOver)
		f.register("east")
		after(time.Minute)
		require.Equal(t, []string{"start east", stop(ErrHandedOver)}, c.take())
		f.remove("east", ErrHandedOver)

		f.ctx = unlimited
		f.register("east")
		f.remove("east", ErrHandedOver)
		require.Equal(t, []string{"start east", stop(ErrHandedOver)}, c.take())
		require.EqualValues(t, 1, c.made.Load())
		require.False(t, f.Idle("east"))
		f.Retain("east", false)
		require.Empty(t, c.take())
		require.True(t, f.Idle("east"))
	})
}
