package core_test

import (
	"context"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/test/internal/await"
)

// The conformance suite plays the other faults of G11, to every way of using skein.

func quickRenewals(s *setup) { s.watcher.WatchTimeout = 2 * time.Second }

func TestG11WebConsoleIsNotReady(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.register(r.key("east"), r.impostor(func(w http.ResponseWriter, _ *http.Request) {
		_, err := io.WriteString(w, "<html>Sign in</html>")
		assert.NoError(t, err)
	}))
	r.start()
	assert.Contains(t, r.awaitState("east", multicluster.StateDisconnected, multicluster.ReasonUnreachable).Message, "not a Kubernetes API server")
}

func TestG11WatchThatOnlyReadsUseIsReported(t *testing.T) {
	t.Parallel()
	r := running(t, quickRenewals)
	r.put(r.east, "a", "1")
	read := func() error { return r.client("east").Get(r.ctx, r.key("a"), &corev1.ConfigMap{}) }
	r.must(read())

	r.must(r.east.Restrict(r.ctx))
	assert.Equal(t, "cache of v1 ConfigMap", r.awaitState("east", multicluster.StateDegraded, multicluster.ReasonForbidden).Problems[0].Source)
	assert.True(t, apierrors.IsForbidden(read()))
	r.must(r.east.Unrestrict(r.ctx))
	r.awaitSynced("east")
	r.must(read())
}

func TestG11PlainControllersMissingKindIsReported(t *testing.T) {
	t.Parallel()
	r := running(t)
	r.install(r.west, r.widgetCRD())
	r.must(r.watcher.RegisterClusterSetup("plain", multicluster.ClusterSetupFunc(func(_ context.Context, cluster string, mgr manager.Manager) error {
		return builder.ControllerManagedBy(mgr).For(r.widget("")).Complete(ctrlreconcile.Func(func(_ context.Context, req reconcile.Request) (reconcile.Result, error) {
			r.note("%s plain %s", cluster, req.Name)
			return reconcile.Result{}, nil
		}))
	})))
	assert.Contains(t, r.awaitState("east", multicluster.StateDegraded, multicluster.ReasonKindNotServed).Message, "Widget")

	r.install(r.east, r.widgetCRD())
	r.putWidget(r.east, "a")
	r.await("east plain a")
	r.awaitSynced("east")
}

func TestG11InformersStopWithTheirLoop(t *testing.T) {
	t.Parallel()
	m := newMonitored(t, "stopping-informers")
	m.must(m.east.Client().Create(m.ctx, &corev1.ServiceAccount{ObjectMeta: m.meta("read")}))
	m.put(m.east, "a", "1")
	awaitCached := func(objects float64) {
		await.That(t, func(c *assert.CollectT) { assert.InDelta(c, objects, m.sum(c, "skein_cache_objects", "east"), 0) })
	}

	ctx, stop := context.WithCancel(m.ctx)
	m.must(reconcile.NewLoop[configMap]("reading", m.watcher, reconcile.Options{}).Add(ctx, m.around(func(ctx context.Context, cluster string, _ configMap) error {
		return m.client(cluster).Get(ctx, m.key("read"), &corev1.ServiceAccount{})
	})))
	awaitCached(2)
	stop()
	awaitCached(0)
	require.Empty(t, m.awaitState("east", multicluster.StateReady, multicluster.ReasonConnected).Problems)
}

func TestG11SingleWithNewCacheFollowsARestore(t *testing.T) {
	t.Parallel()
	fleet := fleettest.New(t, fleettest.Options{})
	_, err := fleet.NewManager(manager.Options{NewCache: multicluster.NewCache, Cache: cache.Options{SyncPeriod: new(time.Hour)}})
	require.ErrorContains(t, err, "takes only")
	hub, err := fleet.NewManager(manager.Options{NewCache: multicluster.NewCache, Cache: cache.Options{DefaultNamespaces: map[string]cache.Config{fleet.Namespace: {}}}})
	require.NoError(t, err)
	r := &rig{journal: &journal{t: t}, t: t, ctx: t.Context(), fleet: fleet}
	r.must(reconcile.NewLoop[configMap]("maps", multicluster.Single(hub), reconcile.Options{}).Add(r.ctx, r.hooks()))
	run(t, hub)

	r.put(fleet.Hub, "kept", "1")
	backup, err := fleet.Hub.Backup(r.ctx)
	r.must(err)
	r.put(fleet.Hub, "lost", "1")
	r.await(" reconcile kept=1", " reconcile lost=1")
	r.must(fleet.Hub.Restore(r.ctx, backup, fleettest.RestoreOptions{NoOutage: true}))
	r.awaitExactly("", " reconcile kept=1", " reconcile lost=1", " deleted lost")
}
