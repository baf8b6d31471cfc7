package core_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/skein/skein/pkg/events"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/test/internal/await"
)

func TestG3DeletionsDuringAnOutageAreDelivered(t *testing.T) {
	t.Parallel()
	r := running(t)
	r.watch()
	r.must(events.NewWatcher[configMap]("events", r.watcher, events.Options{}).Add(r.ctx, r.handlers(nil)))
	for _, name := range []string{"gone", "kept", "reborn"} {
		r.put(r.east, name, "1")
		r.await("east reconcile "+name+"=1", "east create "+name+"=1")
	}

	r.outage(r.east, func() {
		r.delete(r.east, "gone")
		r.delete(r.east, "reborn")
		r.put(r.east, "reborn", "2")
		r.flush(r.west)
		require.Empty(t, r.about("delete"), "an outage is no deletion")
	})
	r.await("east deleted gone", "east delete gone=1", "east reconcile reborn=2", "east create reborn=2")
	r.flush(r.east)
	requireOrder(t, r.entries(), "east deleted reborn", "east reconcile reborn=2")
	requireOrder(t, r.entries(), "east delete reborn=1", "east create reborn=2")
	require.Len(t, r.about("kept"), 2, "a list that shows no change causes no call")
}

func requireOrder(t *testing.T, lines []string, first, second string) {
	t.Helper()
	require.Contains(t, lines, first)
	require.Less(t, slices.Index(lines, first), slices.Index(lines, second), "%q", lines)
}

func TestG3DeletedIgnoresPredicatesForWhatWasReconciled(t *testing.T) {
	t.Parallel()
	r := running(t)
	r.loop(r.hooks(), reconcile.Options{}, predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.GetLabels()["skip"] == "" }))
	r.put(r.east, "once", "1")
	r.put(r.east, "never", "1", labelled("skip", "yes"))
	r.await("east reconcile once=1")

	r.put(r.east, "once", "2", labelled("skip", "yes"))
	r.delete(r.east, "once")
	r.delete(r.east, "never")
	r.put(r.east, "once", "3", labelled("skip", "yes"))
	r.flush(r.east)
	r.flush(r.east)
	require.Equal(t, []string{"east reconcile once=1", "east deleted once"}, r.about("east"))
}

func TestG3DeletedIsRetriedBeforeTheNewObjectIsReconciled(t *testing.T) {
	t.Parallel()
	r := running(t)
	var attempts atomic.Int32
	hooks := r.hooks()
	record := hooks.Deleted
	hooks.Deleted = func(ctx context.Context, cluster string, req reconcile.Request) error {
		switch attempts.Add(1) {
		case 1, 2, 3, 4:
			return errors.New("not yet")
		case 5:
			panic("nor now")
		}
		return record(ctx, cluster, req)
	}
	r.loop(hooks, reconcile.Options{})
	r.put(r.east, "a", "1")
	r.await("east reconcile a=1")
	r.delete(r.east, "a")
	r.put(r.east, "a", "2")
	r.awaitExactly("east", "east reconcile a=1", "east deleted a", "east reconcile a=2")
}

func TestG3DeletionsSurviveAChangeOfAddress(t *testing.T) {
	t.Parallel()
	r := running(t)
	r.watch()
	r.put(r.east, "gone", "1")
	r.put(r.east, "kept", "1")
	r.await("east reconcile gone=1", "east reconcile kept=1")

	r.outage(r.east, func() {
		r.delete(r.east, "gone")
		direct := r.east.Config().Host
		r.register(r.key("east"), r.kubeconfig(r.east, func(cluster *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) { cluster.Server = direct }))
		r.awaitExactly("kept", "east reconcile kept=1", "east reconcile kept=1")
		r.awaitExactly("deleted", "east deleted gone")
	})
	require.Empty(t, r.about("removed"))
}

func TestG3RemovalIsNoDeletion(t *testing.T) {
	t.Parallel()
	r := running(t)
	r.watch()
	r.put(r.east, "a", "1")
	r.await("east reconcile a=1")

	r.must(r.east.Leave(r.ctx))
	r.await("east removed")
	r.delete(r.east, "a")
	r.join(r.east)
	r.awaitSynced("east")
	r.flush(r.east)
	r.stop()
	require.Equal(t, []string{"east reconcile a=1", "east removed"}, r.about(""))
}

// What was deleted while the cluster was away is reported only if the loop has not pruned for the removal.
func TestG3ClusterReturnsWhileClusterRemovedIsFailing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		prunesInTheEnd bool
		deleted        []string
	}{
		"it never succeeds":   {false, []string{"east deleted a"}},
		"it succeeds at last": {true, []string{}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := running(t)
			hooks := r.hooks()
			var attempts atomic.Int32
			hooks.ClusterRemoved = func(context.Context, string) error {
				if c.prunesInTheEnd && slices.Contains(r.watcher.ListClusters(), "east") {
					return nil
				}
				return fmt.Errorf("attempt %d", attempts.Add(1))
			}
			r.loop(hooks, reconcile.Options{})
			r.put(r.east, "a", "1")
			r.await("east reconcile a=1")

			r.must(r.east.Leave(r.ctx))
			await.That(t, func(c *assert.CollectT) { assert.Greater(c, attempts.Load(), int32(3)) })
			r.delete(r.east, "a")
			r.join(r.east)
			r.awaitSynced("east")
			r.flush(r.east)
			require.Equal(t, c.deleted, r.about("deleted"))
		})
	}
}

// watchWidgets adds a loop that writes "<cluster> widget <name>" and "<cluster> deleted <name>".
func (r *rig) watchWidgets(clusters multicluster.ClusterWatcher) {
	r.t.Helper()
	type widget = *unstructured.Unstructured
	r.must(reconcile.NewLoop[widget]("widgets", clusters, reconcile.Options{GVK: r.widgetKind()}).Add(r.ctx, reconcile.Hooks[widget]{
		Reconcile: func(_ context.Context, cluster string, obj widget) (reconcile.Result, error) {
			r.note("%s widget %s", cluster, obj.GetName())
			return reconcile.Result{}, nil
		},
		Deleted: r.hooks().Deleted,
	}))
}

func TestG3NewServerLacksTheKind(t *testing.T) {
	t.Parallel()
	r := running(t)
	r.install(r.east, r.widgetCRD())
	r.putWidget(r.east, "a")
	r.watchWidgets(r.watcher)
	r.await("east widget a")

	r.register(r.key("east"), r.kubeconfig(r.west))
	r.await("east deleted a")
	r.awaitState("east", multicluster.StateDegraded, multicluster.ReasonKindNotServed)
	r.install(r.west, r.widgetCRD())
	r.putWidget(r.west, "b")
	r.await("east widget b")
	r.awaitSynced("east")
}

func TestG3KindThatIsOnlyUnservedOnANewConnection(t *testing.T) {
	t.Parallel()
	r := running(t)
	crd := r.widgetCRD()
	r.install(r.east, crd)
	r.putWidget(r.east, "a")
	r.watchWidgets(r.watcher)
	r.await("east widget a")

	crd.Spec.Versions[0].Served = false
	r.install(r.east, crd)
	r.awaitState("east", multicluster.StateDegraded, multicluster.ReasonKindNotServed)
	direct := strings.TrimSuffix(r.east.Config().Host, "/")
	r.register(r.key("east"), r.kubeconfig(r.east, func(cluster *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) { cluster.Server = direct }))
	r.awaitStatus("east", func(c *assert.CollectT, status multicluster.ClusterStatus) {
		assert.Equal(c, direct+" "+multicluster.ReasonKindNotServed, status.Server+" "+status.Reason)
	})
	// Each failed attempt is followed by a check of whether the kind is gone.
	attempts := r.logs.FilterMessage("Cannot watch").FilterField(zap.String("cluster", "east")).Len()
	await.That(t, func(c *assert.CollectT) {
		assert.Greater(c, r.logs.FilterMessage("Cannot watch").FilterField(zap.String("cluster", "east")).Len(), attempts+2)
	})

	r.install(r.east, r.widgetCRD())
	r.awaitExactly("east", "east widget a", "east widget a")
}

func TestG3OtherClusterBehindTheSameAddress(t *testing.T) {
	t.Parallel()
	r := running(t)
	r.watch()
	r.put(r.east, "of-east", "1")
	r.put(r.west, "of-west", "1")
	r.await("east reconcile of-east=1")

	// This HTTP proxy leads every address to west.
	tunnel := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		server, err := (&net.Dialer{}).DialContext(req.Context(), "tcp", hostOf(r.west.Config()))
		if !assert.NoError(t, err) {
			return
		}
		conn, _, err := http.NewResponseController(w).Hijack()
		if !assert.NoError(t, err) {
			return
		}
		relay := func(to net.Conn, from io.Reader) {
			_, _ = io.Copy(to, from) // Either side may hang up in any way.
			_ = to.Close()
		}
		go relay(server, conn)
		relay(conn, io.MultiReader(strings.NewReader("HTTP/1.1 200 OK\r\n\r\n"), server))
	}))
	defer tunnel.Close()
	r.register(r.key("east"), r.kubeconfig(r.west, func(cluster *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
		cluster.Server, cluster.ProxyURL = r.east.ProxyConfig().Host, tunnel.URL
	}))
	r.await("east deleted of-east", "east reconcile of-west=1")
}

func TestG3KindThatVanishesDuringAnOutage(t *testing.T) {
	t.Parallel()
	unserve := func(r *rig) {
		crd := r.widgetCRD()
		crd.Spec.Versions[0].Served = false
		r.install(r.east, crd)
	}
	for name, c := range map[string]struct {
		withdraw func(*rig)
		deleted  []string
	}{
		"its CRD is deleted":              {func(r *rig) { r.uninstallWidgets(r.east) }, []string{"east deleted a"}},
		"its version is no longer served": {unserve, []string{}},
		"that, and the CRD may not be seen": {func(r *rig) {
			r.must(r.east.Restrict(r.ctx, rbacv1.PolicyRule{APIGroups: []string{r.widgetKind().Group}, Resources: []string{"*"}, Verbs: []string{"*"}}))
			unserve(r)
		}, []string{}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := running(t)
			r.install(r.east, r.widgetCRD())
			r.putWidget(r.east, "a")
			r.watchWidgets(r.watcher)
			r.await("east widget a")

			r.outage(r.east, func() { c.withdraw(r) })
			r.awaitState("east", multicluster.StateDegraded, multicluster.ReasonKindNotServed)
			r.awaitExactly("deleted", c.deleted...)

			r.install(r.east, r.widgetCRD())
			r.putWidget(r.east, "b")
			r.await("east widget b")
			require.Equal(t, c.deleted, r.about("deleted"))
		})
	}
}

// controller-runtime's cache reports a recreation that it did not see as a mere update.
func TestG3RecreationUnderSingle(t *testing.T) {
	t.Parallel()
	r := newRig(t, inOwnNamespace)
	r.must(reconcile.NewLoop[configMap]("maps", multicluster.Single(r.hub), reconcile.Options{}).Add(r.ctx, r.hooks()))
	r.start()
	hub := r.fleet.Hub
	r.put(hub, "a", "1")
	r.await(" reconcile a=1")

	hub.Cut()
	await.That(t, func(c *assert.CollectT) { assert.NotEmpty(c, r.watcher.Status().Errors) })
	r.delete(hub, "a")
	r.put(hub, "a", "2")
	hub.Heal()
	r.awaitExactly("", " reconcile a=1", " deleted a", " reconcile a=2")
}

func inOwnNamespace(s *setup) {
	s.hub.Cache.DefaultNamespaces = map[string]cache.Config{s.fleet.Namespace: {}}
}

// Whatever is done to the objects and the network, a mirror built from the hooks ends up equal to
// the server, and no object takes another's place in it without a Deleted in between.
func TestG3MirrorConvergesThroughRandomFaults(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			r, random := running(t), rand.New(rand.NewPCG(seed, 0))
			type state struct {
				uid   types.UID
				value string
			}
			var mu sync.Mutex
			mirror, truth := map[string]state{}, map[string]state{}
			r.loop(reconcile.Hooks[configMap]{
				Reconcile: func(_ context.Context, _ string, obj configMap) (reconcile.Result, error) {
					mu.Lock()
					defer mu.Unlock()
					if old, ok := mirror[obj.Name]; ok {
						assert.Equal(t, old.uid, obj.UID, "%s was replaced without a Deleted", obj.Name)
					}
					mirror[obj.Name] = state{obj.UID, obj.Data["value"]}
					return reconcile.Result{}, nil
				},
				Deleted: func(_ context.Context, _ string, req reconcile.Request) error {
					mu.Lock()
					defer mu.Unlock()
					delete(mirror, req.Name)
					return nil
				},
			}, reconcile.Options{Workers: 3})

			for round := range 6 {
				[]func(){r.east.Cut, r.east.Hang, func() { r.must(r.east.Rotate(r.ctx)) }, func() {}}[random.IntN(4)]()
				for step := range 25 {
					name := "o" + strconv.Itoa(random.IntN(6))
					if _, exists := truth[name]; exists && random.IntN(2) == 0 {
						r.delete(r.east, name)
						delete(truth, name)
					} else {
						value := fmt.Sprint(round, ".", step)
						truth[name] = state{r.put(r.east, name, value).UID, value}
					}
					if random.IntN(20) == 0 {
						r.east.Heal()
					}
				}
				r.east.Heal()
				await.That(t, func(c *assert.CollectT) {
					mu.Lock()
					defer mu.Unlock()
					assert.Equal(c, truth, maps.Clone(mirror))
				})
			}
		})
	}
}
