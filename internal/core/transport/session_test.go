package transport_test

import (
	"errors"
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/skein/skein/internal/core/transport"
)

// Every attempt to reconnect makes a session, so an unreachable cluster would fill the heap.
func TestClosedSessionIsFreed(t *testing.T) {
	session, err := transport.NewPool(t.Context(), &rest.Config{Host: "https://member.test"})
	require.NoError(t, err)
	session.Close(errors.New("done"))
	left := weak.Make(session)
	require.Eventually(t, func() bool {
		runtime.GC()
		return left.Value() == nil
	}, 10*time.Second, 10*time.Millisecond)
}
