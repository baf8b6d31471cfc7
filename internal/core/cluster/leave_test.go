package cluster

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

func subscribeLeaving(ctx context.Context, f *fixture) *calls {
	c := &calls{}
	_, err := Subscribe(ctx, f.Fleet, SubscribeOptions[*subscriber]{
		Name:          "loop",
		NewSubscriber: func(cluster string) *subscriber { return &subscriber{calls: c, cluster: cluster} },
		Leaving:       func(_ context.Context, cluster string) error { c.add("leaving " + cluster); return nil },
	})
	require.NoError(f.t, err)
	return c
}

func TestStandbyMovesOnFromALeavingMemberToItsSuccessor(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fixture) {
		f.StandBy()
		f.Options.Hub = unelected{}
		f.LeaveTimeout = 30 * time.Second
		c := subscribeLeaving(f.ctx, f)
		f.register("east")
		f.register("east", func(r *Registration) { r.Leaving = true })
		f.register("east", func(r *Registration) { r.Source.SetUID("2") })
		after(time.Hour)
		status, _ := f.Status("east")
		assert.Equal(t, StateReady, status.State)
		c.take()
		f.Lead()
		assert.Empty(t, c.take())
	})
}

func TestEndedHookIsAwaitedOnlyUntilTheTimeout(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fixture) {
		f.LeaveTimeout = 30 * time.Second
		ctx, cancel := context.WithCancel(f.ctx)
		subscribeLeaving(ctx, f)
		f.register("east")
		cancel()
		after(time.Second)
		f.register("east", func(r *Registration) { r.Leaving = true })
		assert.Empty(t, f.RunningLeavingHooks())
		after(29 * time.Second)
		assert.Empty(t, f.Member("east").FinishedHooks("1"), "the process may be stopping, and the next one must call the hook")
		after(2 * time.Second)
		assert.Equal(t, []string{"loop"}, f.Member("east").FinishedHooks("1"))
	})
}

type unelected struct{ manager.Manager }

func (unelected) Elected() <-chan struct{} { return nil }

func TestHookThatKeepsFailingIsReportedWithItsLastError(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fixture) {
		events := record.NewFakeRecorder(10)
		f.LeaveTimeout, f.Recorder = 30*time.Second, events
		_, err := Subscribe(f.ctx, f.Fleet, SubscribeOptions[*subscriber]{
			Name:          "loop",
			NewSubscriber: func(cluster string) *subscriber { return &subscriber{calls: &calls{}, cluster: cluster} },
			Leaving:       func(context.Context, string) error { return errors.New("it is forbidden") },
		})
		require.NoError(t, err)
		f.register("east")
		f.Remove("east", ErrRemoved)
		after(31 * time.Second)
		require.Nil(t, f.Member("east"))
		var recorded []string
		for len(events.Events) > 0 {
			recorded = append(recorded, <-events.Events)
		}
		require.Contains(t, recorded, `Warning LeaveFailed cluster "east": ClusterLeaving of loop has not succeeded, and what it would clean up stays on the cluster: it is forbidden`)
	})
}
