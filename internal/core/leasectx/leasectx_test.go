package leasectx

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

var errLapsed = errors.New("lapsed")

func TestLeaseEndsAtItsLastDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lease := New(t.Context(), time.Now().Add(time.Second), errLapsed)
		require.True(t, lease.Extend(time.Now().Add(time.Minute)))
		<-lease.Done()
		require.Equal(t, time.Minute, time.Since(lease.Began))
		require.Equal(t, errLapsed, context.Cause(lease.Context))
		require.False(t, lease.Extend(time.Now().Add(time.Hour)))
	})
}

// A stopped timer stands for one that has not fired yet, as in a process that has just been thawed.
func TestCheckDoesNotWaitForTheTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lease := New(t.Context(), time.Now().Add(time.Second), errLapsed)
		lease.timer.Stop()
		derived, cancel := context.WithCancel(lease.Context)
		defer cancel()
		ended, end := context.WithCancel(lease.Context)
		end()
		bound, unbind := Bind(t.Context(), ended)
		defer unbind()
		require.NoError(t, errors.Join(Check(derived), Check(bound)))

		time.Sleep(time.Second)
		require.NoError(t, derived.Err())
		require.Equal(t, errLapsed, Check(bound))
		require.Equal(t, errLapsed, context.Cause(derived))
	})
}
