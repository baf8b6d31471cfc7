package testenv

import (
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

type discard struct{ net.Conn }

func (discard) Write(data []byte) (int, error) { return len(data), nil }

func TestConnectionsShareTheRateOfEachDirection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Proxy
		p.Throttle(1000)
		start := time.Now()
		var writers sync.WaitGroup
		for _, way := range []direction{fromServer, fromServer, fromServer, fromClient} {
			writers.Go(func() { assert.NoError(t, p.write(t.Context(), way, discard{}, make([]byte, 10_000))) })
		}
		writers.Wait()
		assert.Equal(t, 30*time.Second, time.Since(start).Round(time.Second))
	})
}

func TestOnlyAStreamIsSilenced(t *testing.T) {
	for name, test := range map[string]struct {
		before, after []direction
		passes        bool
	}{
		"a watch":                  {[]direction{fromClient, fromServer}, []direction{fromServer, fromClient}, false},
		"an idle connection":       {[]direction{fromClient, fromServer}, []direction{fromClient, fromServer}, true},
		"a request with no answer": {[]direction{fromClient}, []direction{fromServer, fromServer}, true},
	} {
		var conn connection
		for _, way := range test.before {
			conn.passes(way)
		}
		conn.silenceIfStream()
		for _, way := range test.after {
			assert.Equal(t, test.passes, conn.passes(way), name)
		}
	}
}
