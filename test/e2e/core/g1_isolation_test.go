package core_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/skein/skein/internal/testenv"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/test/internal/await"
)

// east sorts and joins first, so anything that took the clusters in turn would be stuck on it.
func TestG1ClusterThatCannotConnectDelaysNoOther(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		sicken func(*rig)
		state  multicluster.State
		reason string
	}{
		"unreachable":  {func(r *rig) { r.east.Cut() }, multicluster.StateDisconnected, multicluster.ReasonUnreachable},
		"hung":         {func(r *rig) { r.east.Hang() }, multicluster.StateConnecting, multicluster.ReasonProbing},
		"unauthorised": {func(r *rig) { r.register(r.key("east"), r.kubeconfig(r.east, withToken("wrong"))) }, multicluster.StateDisconnected, multicluster.ReasonUnauthorized},
		"anonymous":    {func(r *rig) { r.register(r.key("east"), r.kubeconfig(r.east, withToken(""))) }, multicluster.StateDisconnected, multicluster.ReasonUnauthorized},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, rarelyProbing)
			r.join(r.east, r.west)
			c.sicken(r)
			r.watch()
			r.start()

			r.flush(r.west)
			r.awaitState("east", c.state, c.reason)
			_, err := r.watcher.Cluster("east")
			require.ErrorIs(t, err, multicluster.ErrClusterNotConnected)
			require.ErrorContains(t, err, `"east"`)
			require.Equal(t, []string{"east", "west"}, r.watcher.ListClusters())
		})
	}
}

func TestG1BlockedAndFloodedClusterDelaysNoOther(t *testing.T) {
	t.Parallel()
	r, blocked := running(t), newGate(t)
	r.loop(r.around(func(_ context.Context, cluster string, _ configMap) error {
		if cluster == "east" {
			blocked.pass()
		}
		return nil
	}), reconcile.Options{})

	const flood = 200
	for n := range flood {
		r.must(r.east.Client().Create(r.ctx, &corev1.ConfigMap{ObjectMeta: r.meta("flood-" + strconv.Itoa(n))}))
	}
	await.Value(t, blocked.reached)
	r.flush(r.west)
	require.Empty(t, r.about("east"))

	blocked.open()
	r.flush(r.east)
	require.Len(t, r.about("east"), flood)
}

func TestG1BlockedPredicateDelaysNoOtherClusterOrLoop(t *testing.T) {
	t.Parallel()
	r, blocked := running(t), newGate(t)
	idle := reconcile.Hooks[configMap]{Deleted: r.hooks().Deleted}
	r.loop(idle, reconcile.Options{}, predicate.NewPredicateFuncs(func(client.Object) bool {
		blocked.pass()
		return true
	}))
	r.watch()
	r.put(r.east, "a", "1")
	await.Value(t, blocked.reached)
	r.flush(r.east)
	r.flush(r.west)
}

func TestG1PanicsStayInsideTheCluster(t *testing.T) {
	t.Parallel()
	var sick atomic.Bool
	fault := func(place string, obj client.Object) {
		if sick.Load() && obj.GetName() == place {
			panic("in the " + place)
		}
	}
	r := running(t, func(s *setup) {
		s.watcher.Cache.Transforms = []multicluster.Transform{multicluster.NewTransform(&corev1.ConfigMap{}, func(_ string, obj configMap) { fault("transform", obj) })}
		s.watcher.Cache.Indexes = []multicluster.Index{multicluster.NewIndex(&corev1.ConfigMap{}, "field", func(obj configMap) []string {
			fault("index", obj)
			return nil
		})}
	})
	r.loop(r.around(func(_ context.Context, _ string, obj configMap) error {
		fault("hook", obj)
		return nil
	}), reconcile.Options{MaxBackoff: 100 * time.Millisecond}, predicate.NewPredicateFuncs(func(obj client.Object) bool {
		fault("predicate", obj)
		return true
	}))

	sick.Store(true)
	for _, place := range []string{"hook", "predicate", "index"} {
		r.put(r.east, place, "1")
	}
	r.await("east reconcile predicate=1", "east reconcile index=1")
	require.Contains(t, r.awaitLog("Hook failed").ContextMap()["panicStack"], "g1_isolation_test.go")
	r.put(r.east, "transform", "1")
	require.Contains(t, r.awaitState("east", multicluster.StateDegraded, multicluster.ReasonInvalidObject).Message, "in the transform")
	r.flush(r.west)

	sick.Store(false)
	r.await("east reconcile hook=1", "east reconcile transform=1")
	require.Empty(t, r.about("deleted"))
}

func TestG1ReadsFromAHungClusterFail(t *testing.T) {
	t.Parallel()
	r := running(t, rarelyProbing, func(s *setup) { s.watcher.RequestTimeout = 3 * time.Second })
	r.put(r.east, "a", "1")
	mgr, err := r.watcher.Cluster("east")
	r.must(err)
	await.That(t, func(c *assert.CollectT) {
		assert.NoError(c, mgr.GetAPIReader().Get(r.ctx, r.key("a"), &corev1.ConfigMap{}))
	})

	r.east.Hang()
	for name, read := range map[string]func() error{
		"live":   func() error { return mgr.GetAPIReader().List(r.ctx, &corev1.ConfigMapList{}) },
		"cached": func() error { return mgr.GetClient().List(r.ctx, &corev1.ConfigMapList{}) },
	} {
		err := await.Result(t, read)
		require.ErrorIs(t, err, context.DeadlineExceeded, name)
		require.ErrorContains(t, err, `cluster "east"`, name)
	}
}

func TestG1HungClusterIsDisconnectedAndItsRequestsEnded(t *testing.T) {
	t.Parallel()
	r := running(t, func(s *setup) { s.watcher.RequestTimeout, s.watcher.ProbeTimeout = time.Hour, 2*time.Second })
	r.watch()
	r.flush(r.east)
	east := r.client("east")

	r.east.Hang()
	err := await.Result(t, func() error { return east.Create(r.ctx, &corev1.ConfigMap{ObjectMeta: r.meta("lost")}) })
	require.ErrorIs(t, err, multicluster.ErrClusterNotConnected)
	r.awaitState("east", multicluster.StateDisconnected, multicluster.ReasonUnreachable)
	r.flush(r.west)

	r.east.Heal()
	r.flush(r.east)
}

func TestG1WhatHasNotSyncedNeverReadsAsEmpty(t *testing.T) {
	t.Parallel()
	r := running(t)
	r.must(r.east.Restrict(r.ctx, onConfigMaps("list", "watch")))
	r.put(r.east, "a", "1")
	east, err := r.watcher.Cluster("east")
	r.must(err)
	cached := east.GetCache()

	err = cached.List(r.ctx, &corev1.ServiceList{})
	require.True(t, apierrors.IsForbidden(err), "%v", err)
	err = cached.Get(r.ctx, r.key("a"), r.widget(""))
	require.True(t, meta.IsNoMatchError(err), "%v", err)
	require.False(t, apierrors.IsNotFound(err), "a kind that is missing must not pass for an object that is")

	var known corev1.ConfigMapList
	r.must(cached.List(r.ctx, &known))
	r.outage(r.east, func() {
		require.ErrorIs(t, cached.List(r.ctx, &corev1.PodList{}), multicluster.ErrClusterNotConnected)
		r.must(cached.List(r.ctx, &known))
		require.Len(t, known.Items, 1, "what has synced reads as it last was")
	})

	r.must(r.east.Leave(r.ctx))
	r.awaitClusters("west")
	require.ErrorIs(t, cached.List(r.ctx, &known), multicluster.ErrRemoved)
}

func TestG1ReadinessWaitsForClustersAndTheirLoops(t *testing.T) {
	t.Parallel()
	address := freeAddress(t)
	r := newRig(t, func(s *setup) { s.watcher.ReadyTimeout, s.hub.HealthProbeBindAddress = time.Hour, address })
	r.join(r.east, r.west)
	r.register(r.key("invalid"), nil)
	r.must(r.east.Restrict(r.ctx))
	r.east.Cut()
	r.watch()
	require.Error(t, r.watcher.Ready())
	r.start()

	r.awaitSynced("west")
	await.Value(t, r.watcher.Listed())
	require.ErrorContains(t, r.watcher.Ready(), `"east"`)
	require.Equal(t, http.StatusInternalServerError, httpStatus(t, fmt.Sprintf("http://%s/readyz", address)))

	r.east.Heal()
	r.awaitState("east", multicluster.StateDegraded, multicluster.ReasonForbidden)
	require.ErrorContains(t, r.watcher.Ready(), `"east"`)

	r.must(r.east.Unrestrict(r.ctx))
	r.awaitSynced("east")
	require.Equal(t, http.StatusOK, httpStatus(t, fmt.Sprintf("http://%s/readyz", address)))
	r.outage(r.east, func() { r.must(r.watcher.Ready()) })
}

func TestG1ReadinessComesAfterTheBound(t *testing.T) {
	t.Parallel()
	r := newRig(t, rarelyProbing, func(s *setup) { s.watcher.ReadyTimeout = time.Second })
	r.join(r.east)
	r.east.Hang()
	r.start()
	await.Value(t, r.watcher.Listed())
	await.That(t, func(c *assert.CollectT) { assert.NoError(c, r.watcher.Ready()) })
	r.awaitState("east", multicluster.StateConnecting, multicluster.ReasonProbing)
}

func TestG1CorrectedAddressConnectsAtOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, rarelyProbing)
	r.register(r.key("east"), r.impostor(func(_ http.ResponseWriter, req *http.Request) {
		r.note("asked")
		<-req.Context().Done()
		r.note("given up")
	}))
	r.watch()
	r.start()
	r.await("asked")

	r.join(r.east)
	r.flush(r.east)
	r.await("given up")
}

// client-go answers a reset by retrying for ten seconds, and then passes a watch off as established.
func TestG1OutageByResetIsAnOutageLikeAnother(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	balancer := r.proxyTo(r.east)
	r.register(r.key("east"), r.kubeconfig(r.east, func(cluster *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
		cluster.Server = "https://" + balancer.Addr()
	}))
	r.watch()
	r.start()
	r.flush(r.east)

	balancer.Set(testenv.Reset)
	r.awaitState("east", multicluster.StateDisconnected, multicluster.ReasonUnreachable)
	err := r.client("east").List(r.ctx, &corev1.PodList{})
	require.ErrorIs(t, err, multicluster.ErrClusterNotConnected)
	require.NotContains(t, err.Error(), "reset")
	r.awaitStatus("east", func(c *assert.CollectT, status multicluster.ClusterStatus) {
		assert.Equal(c, []string{"maps"}, status.Pending)
	})
	balancer.Set(testenv.Open)
	r.flush(r.east)
}

func TestG1HungCredentialPluginIsBounded(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(s *setup) { s.watcher.Secrets.InsecureAllowExec, s.watcher.ProbeTimeout = true, 2*time.Second })
	hold := filepath.Join(t.TempDir(), "hold")
	r.must(os.WriteFile(hold, nil, 0o600))
	r.register(r.key("east"), r.kubeconfig(r.east, func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
		*user = clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
			APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
			Command: "sh", Args: []string{"-c", `while test -e "$0"; do sleep 0.1; done`, hold},
		}}
	}))
	r.start()
	r.awaitState("east", multicluster.StateDisconnected, multicluster.ReasonUnreachable)
	r.join(r.east)
	r.awaitSynced("east")
}

func TestG1PanicInAScopeStaysInsideTheCluster(t *testing.T) {
	t.Parallel()
	r := running(t, func(s *setup) {
		s.watcher.Cache.Scopes = append(s.watcher.Cache.Scopes, multicluster.Scope{Clusters: func(cluster string) bool {
			if cluster == "east" {
				panic("in the scope")
			}
			return false
		}})
	})
	r.must(r.watcher.RegisterClusterSetup("plain", r.plainController()))
	r.watch()
	require.Contains(t, r.awaitState("east", multicluster.StateDegraded, multicluster.ReasonWatchFailed).Message, "in the scope")
	r.flush(r.west)
}

func TestG1HubOutageDisturbsNoMember(t *testing.T) {
	t.Parallel()
	r := running(t)
	r.watch()
	r.fleet.Hub.Cut()
	await.That(t, func(c *assert.CollectT) { assert.NotEmpty(c, r.watcher.Status().Errors) })
	r.flush(r.east)
	r.must(r.west.Leave(r.ctx))
	r.flush(r.west)

	r.fleet.Hub.Heal()
	r.awaitExactly("removed", "west removed")
	await.That(t, func(c *assert.CollectT) { assert.Empty(c, r.watcher.Status().Errors) })
}
