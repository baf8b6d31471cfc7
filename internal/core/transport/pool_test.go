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

// Every attempt to reconnect makes a pool, so an unreachable cluster would fill the heap.
func TestClosedSessionIsFreed(t *testing.T) {
	pool, err := transport.NewPool(t.Context(), &rest.Config{Host: "https://member.test"})
	require.NoError(t, err)
	pool.Close(errors.New("done"))
	left := weak.Make(pool)
	require.Eventually(t, func() bool {
		runtime.GC()
		return left.Value() == nil
	}, 10*time.Second, 10*time.Millisecond)
}
