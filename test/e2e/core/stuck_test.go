package core_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skein/skein/pkg/events"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/test/internal/await"
)

// getStuck starts an event handler that fails for one object of east, and blocks on another with an update behind it, until release.
func (r *rig) getStuck() (release func()) {
	ctx, release := context.WithCancel(r.ctx)
	r.put(r.east, "failing", "1")
	r.put(r.east, "blocked", "1")
	r.must(events.NewWatcher[configMap]("stuck", r.watcher, events.Options{Workers: 2, MaxBackoff: time.Second}).Add(r.ctx, events.Handlers[configMap]{
		Create: func(_ context.Context, _ string, obj configMap) error {
			switch {
			case obj.Name == "blocked":
				r.note("blocking")
				<-ctx.Done()
			case obj.Name == "failing" && ctx.Err() == nil:
				return errors.New("the proxy refuses it")
			}
			return nil
		},
	}))
	r.await("blocking")
	r.put(r.east, "blocked", "2")
	return release
}

func (m monitored) sum(c *assert.CollectT, series, cluster string) (sum float64) {
	for _, s := range m.scrape(c) {
		if s.name == series && s.labels["cluster"] == cluster {
			sum += s.value
		}
	}
	return sum
}

func TestStuckObjectsAreNamedUntilTheyMove(t *testing.T) {
	t.Parallel()
	m := newMonitored(t, "stuck-objects")
	release := m.getStuck()
	status := m.awaitStatus("east", func(c *assert.CollectT, status multicluster.ClusterStatus) { assert.Len(c, status.Stuck, 2) })
	assert.Equal(t, multicluster.StateReady, status.State)
	stuck, err := m.watcher.StuckObjects("east")
	require.NoError(t, err)
	blocked, failing := stuck[0], stuck[1]
	assert.Equal(t, multicluster.StuckObject{Loop: "stuck", Object: m.key("blocked"), Running: true, Message: blocked.Message, Since: blocked.Since}, blocked)
	assert.Equal(t, multicluster.StuckObject{Loop: "stuck", Object: m.key("failing"), Failures: failing.Failures, Message: "the proxy refuses it", Since: failing.Since}, failing)
	assert.Greater(t, failing.Failures, 1)
	assert.Equal(t, "blocked", m.awaitLog("Hook is slow, and is holding up a worker").ContextMap()["name"])

	gauges := []string{"skein_loop_failing_objects", "skein_loop_slow_hooks", "skein_loop_backlog_bytes"}
	await.That(t, func(c *assert.CollectT) {
		for _, gauge := range gauges {
			assert.Positive(c, m.sum(c, gauge, "east"), gauge)
		}
	})
	release()
	m.awaitStatus("east", func(c *assert.CollectT, status multicluster.ClusterStatus) {
		assert.Empty(c, status.Stuck)
		for _, gauge := range gauges {
			assert.Zero(c, m.sum(c, gauge, "east"), gauge)
		}
	})
	_, err = m.watcher.StuckObjects("north")
	require.ErrorIs(t, err, multicluster.ErrClusterNotFound)
}

func TestTimeoutEndsAHookAndItIsRetried(t *testing.T) {
	t.Parallel()
	r := running(t)
	r.put(r.east, "a", "1")
	r.loop(r.around(func(ctx context.Context, _ string, _ configMap) error {
		<-ctx.Done()
		return ctx.Err()
	}), reconcile.Options{Timeout: 50 * time.Millisecond})
	r.awaitStatus("east", func(c *assert.CollectT, status multicluster.ClusterStatus) {
		require.Len(c, status.Stuck, 1)
		assert.Greater(c, status.Stuck[0].Failures, 1)
		assert.Contains(c, status.Stuck[0].Message, "more than its Timeout of 50ms")
	})
}
