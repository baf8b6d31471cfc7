package broker_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/watch"
)

// A fake's watch panics when its buffer is full, so the test enlarges that, as docs/broker.md advises.
func TestThousandsOfObjectsOnFakeClients(t *testing.T) {
	const count = 1500
	before := watch.DefaultChanSize
	watch.DefaultChanSize = count
	t.Cleanup(func() { watch.DefaultChanSize = before })
	run(t, func(r *fixture) {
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
