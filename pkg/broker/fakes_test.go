package broker_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A fake's watch panics when 100 events are unread, so the syncer yields after each write.
func TestThousandsOfObjectsOnFakeClients(t *testing.T) {
	// With a second thread, the system may suspend the watch's reader while the writers go on.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	run(t, func(r *fixture) {
		const count = 1500
		for n := range count {
			r.local.store(configMap(fmt.Sprint("app/mine-", n), "1"))
			r.hub.store(configMap(fmt.Sprint("hub/theirs-", n), "1", fromWest))
		}
		r.start()
		require.Empty(r, r.Failures())
		assert.InDelta(r, 2*count, r.metric("skein_broker_writes_total", nil), 0)
	})
}

func TestAWriteThatOverflowsAFakesWatchIsRetried(t *testing.T) {
	run(t, func(r *fixture) {
		unread, err := r.hub.Tracker().Watch(configMapResource, "hub")
		require.NoError(r, err)
		var want []string
		for n := range cap(unread.ResultChan()) + 3 {
			r.local.store(configMap(fmt.Sprint("app/mine-", n), "1"))
			want = append(want, fmt.Sprintf("hub/mine-%d=1", n))
		}
		r.start()
		require.NotEmpty(r, r.Failures())
		assert.ErrorContains(r, r.Failures()[0], "channel full")

		unread.Stop()
		passRetries()
		assert.Empty(r, r.Failures())
		r.hub.holds(want...)
	})
}
