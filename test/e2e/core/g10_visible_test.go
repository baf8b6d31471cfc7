package core_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/solo-io/go-utils/contextutils"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	corev1 "k8s.io/api/core/v1"

	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/test/internal/await"
)

func TestG10StateShowsInGoMetricsEventsAndLogs(t *testing.T) {
	t.Parallel()
	const name = "visible" // Metrics are the process's, so no other test may use the name.
	r := newRig(t)
	r.watch()
	r.put(r.east, "a", "1")
	r.register(r.key(name), r.kubeconfig(r.east))
	r.start()

	shown := func(state multicluster.State, reason, eventType string, synced float64) multicluster.ClusterStatus {
		t.Helper()
		status := r.awaitState(name, state, reason)
		await.That(t, func(c *assert.CollectT) {
			got := series(c, name)
			assert.Subset(c, got, map[string]float64{
				fmt.Sprintf("skein_cluster_state{cluster=%s,reason=%s,state=%s}", name, reason, state): 1,
				"skein_cluster_state_since_timestamp_seconds{cluster=" + name + "}":                    float64(status.Since.UnixMilli()) / 1000,
				"skein_loop_synced{cluster=" + name + ",loop=maps}":                                    synced,
				"skein_loop_runs_total{cluster=" + name + ",loop=maps,result=success}":                 1,
			})
			assert.Equal(c, 1, strings.Count(fmt.Sprint(got), "skein_cluster_state{"), "earlier states must go")
		})
		require.Equal(t, eventType, r.awaitEvent(r.key(name), reason).Type)
		require.Positive(t, r.logs.FilterField(zap.String("reason", reason)).FilterField(zap.String("cluster", name)).Len())
		return status
	}

	ready := shown(multicluster.StateReady, multicluster.ReasonConnected, corev1.EventTypeNormal, 1)
	require.Equal(t, r.key(name), ready.Secret)
	require.Equal(t, r.east.ProxyConfig().Host, ready.Server)
	r.flushSecret(name)
	require.Equal(t, ready.Since, r.awaitState(name, ready.State, ready.Reason).Since)

	r.east.Cut()
	down := shown(multicluster.StateDisconnected, multicluster.ReasonUnreachable, corev1.EventTypeWarning, 0)
	require.True(t, down.Since.After(ready.Since))
	require.Contains(t, down.Message, down.Server)

	r.east.Heal()
	r.awaitSynced(name)
	require.True(t, shown(multicluster.StateReady, multicluster.ReasonConnected, corev1.EventTypeNormal, 1).Since.After(down.Since))
}

func TestG10StatusObserverHearsOfEachChangeAndIsRetried(t *testing.T) {
	t.Parallel()
	r := running(t, rarelyProbing)
	r.watch()
	r.awaitSynced("east")
	var failed atomic.Bool
	r.must(r.watcher.OnStatusChange(r.ctx, func(_ context.Context, cluster string) error {
		if cluster == "east" && !failed.Swap(true) {
			return errors.New("once")
		}
		status, err := r.watcher.ClusterStatus(cluster)
		r.note("%s is %q, unknown=%t", cluster, status.State, errors.Is(err, multicluster.ErrClusterNotFound))
		return nil
	}))
	r.await(`east is "Ready", unknown=false`, `west is "Ready", unknown=false`)
	r.east.Cut()
	r.await(`east is "Disconnected", unknown=false`)
	r.must(r.east.Leave(r.ctx))
	r.await(`east is "", unknown=true`)
}

func TestG10ExpiringCredentialsAreReported(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	// No API server issues a token that is nearly spent, so this one is made up. It is refused, and reported all the same.
	claims := fmt.Sprintf(`{"iat":%d,"exp":%d}`, time.Now().Add(-99*time.Hour).Unix(), time.Now().Add(time.Hour).Unix())
	r.register(r.key("east"), r.kubeconfig(r.east, withToken("e30."+base64.RawURLEncoding.EncodeToString([]byte(claims))+".x")))
	r.start()
	r.awaitState("east", multicluster.StateDisconnected, multicluster.ReasonUnauthorized)
	require.Contains(t, r.awaitEvent(r.key("east"), multicluster.ReasonCredentialsExpiring).Message, "valid until")

	r.join(r.east)
	r.awaitSynced("east")
}

func (r *rig) logFromHook(ctx context.Context) {
	r.t.Helper()
	r.must(reconcile.NewLoop[configMap]("talkative", r.watcher, reconcile.Options{}).Add(ctx, r.around(func(ctx context.Context, _ string, _ configMap) error {
		contextutils.LoggerFrom(ctx).Warnw("hook speaks", "through", "zap")
		logr.FromContextOrDiscard(ctx).Info("hook speaks", "through", "logr")
		return nil
	})))
	r.put(r.east, "a", "1")
	r.await("east reconcile a=1")
}

func TestG10HookHasOneLoggerThroughContextutilsAndLogr(t *testing.T) {
	t.Parallel()
	check := func(r *rig, logs *observer.ObservedLogs) {
		lines := logs.FilterMessage("hook speaks").All()
		require.Len(r.t, lines, 2)
		for n, through := range []string{"zap", "logr"} {
			require.Equal(r.t, map[string]any{"cluster": "east", "controller": "talkative", "namespace": r.fleet.Namespace, "name": "a", "through": through}, lines[n].ContextMap())
		}
		require.Equal(r.t, zap.WarnLevel, lines[0].Level)
	}
	t.Run("the hub's", func(t *testing.T) {
		t.Parallel()
		r := running(t)
		r.logFromHook(r.ctx)
		check(r, r.logs)
	})
	t.Run("one in the context of Add", func(t *testing.T) {
		t.Parallel()
		r := running(t)
		core, logs := observer.New(zap.InfoLevel)
		r.logFromHook(contextutils.WithExistingLogger(r.ctx, zap.New(core).Sugar()))
		check(r, logs)
	})
	t.Run("a hub that does not log with zap", func(t *testing.T) {
		t.Parallel()
		logged := &journal{t: t}
		r := running(t, func(s *setup) {
			s.hub.Logger = funcr.New(func(_, line string) { logged.note("%s", line) }, funcr.Options{})
		})
		r.logFromHook(r.ctx)
		lines := logged.about("hook speaks")
		require.Len(t, lines, 2)
		for _, line := range lines {
			require.Contains(t, line, `"cluster"="east"`)
		}
	})
}
