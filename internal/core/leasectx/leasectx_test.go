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

func TestTermEndsAtItsLastDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		term := Begin(t.Context(), time.Now().Add(time.Second), errLapsed)
		require.True(t, term.Extend(time.Now().Add(time.Minute)))
		<-term.Context.Done()
		require.Equal(t, time.Minute, time.Since(term.Began))
		require.Equal(t, errLapsed, context.Cause(term.Context))
		require.False(t, term.Extend(time.Now().Add(time.Hour)))
	})
}

// A stopped timer stands for one that has not fired yet, as in a process that has just been thawed.
func TestCheckDoesNotWaitForTheTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		term := Begin(t.Context(), time.Now().Add(time.Second), errLapsed)
		term.timer.Stop()
		derived, cancel := context.WithCancel(term.Context)
		defer cancel()
		ended, end := context.WithCancel(term.Context)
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
