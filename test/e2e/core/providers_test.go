package core_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/contrib/input"
	"github.com/skein/skein/contrib/sets"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/test/internal/await"
)

// TestEveryProvider puts each source of clusters through the same life. A step builds on the ones before it.
func TestEveryProvider(t *testing.T) {
	t.Parallel()
	for _, each := range clusterSources {
		t.Run(each.name, func(t *testing.T) {
			t.Parallel()
			fleet := servers.Fork(t)
			l := &life{source: each.new(t, fleet), rival: newInventory(), name: "every-" + each.name}
			l.rig = rigOn(t, fleet, l.setUp)
			for _, step := range []func(){l.joins, l.isIsolated, l.keepsItsConnection, l.readsItsWrites, l.outlastsItsProvider, l.leaves, l.isSharded} {
				step()
			}
		})
	}
}

type life struct {
	*rig
	name   string
	source clusterSource
	// rival comes after the source.
	rival *inventory
}

func (l *life) setUp(s *setup) {
	l.source.use(&s.watcher)
	s.watcher.Name, s.watcher.Providers = l.name, append(s.watcher.Providers, l.rival)
}

func (l *life) joins() {
	l.put(l.east, "a", "1")
	l.source.put("east", l.east, map[string]string{"env": "test"})
	l.watch()
	l.watcher.RegisterClusterHandler(&recordingHandler{journal: l.journal})
	l.start()
	await.Value(l.t, l.watcher.Listed())
	l.await("east reconcile a=1", "east added")
	status := l.awaitState("east", multicluster.StateReady, multicluster.ReasonConnected)
	require.Equal(l.t, "test", status.Labels["env"])
	require.Equal(l.t, l.source.kind == "Secret", status.Secret == l.key("east"))
	require.NotEmpty(l.t, status.Source)
	if l.source.kind != "" {
		require.Equal(l.t, l.source.kind+" "+l.key("east").String(), status.Source)
		l.awaitEventOn(l.source.kind, "east", multicluster.ReasonConnected)
	}
	await.That(l.t, func(c *assert.CollectT) { assert.NoError(c, l.watcher.Ready()) })
}

// isIsolated also checks that what is deleted during an outage is reported after it.
func (l *life) isIsolated() {
	l.put(l.west, "gone", "1")
	l.source.put("west", l.west, nil)
	l.await("west reconcile gone=1")
	l.outage(l.west, func() {
		l.delete(l.west, "gone")
		l.flush(l.east)
	})
	l.await("west deleted gone")
}

func (l *life) keepsItsConnection() {
	rotations := func() int {
		return len(slices.DeleteFunc(l.logs.All(), func(line observer.LoggedEntry) bool { return line.ContextMap()["reason"] != multicluster.ReasonRotated }))
	}
	l.source.put("east", l.east, map[string]string{"env": "prod"})
	l.awaitStatus("east", func(c *assert.CollectT, status multicluster.ClusterStatus) {
		assert.Equal(c, "prod", status.Labels["env"])
	})
	l.flush(l.east)
	require.Zero(l.t, rotations(), "a label is no credential")

	l.must(l.east.Rotate(l.ctx))
	l.source.put("east", l.east, map[string]string{"env": "prod"})
	await.That(l.t, func(c *assert.CollectT) { assert.Equal(c, 1, rotations()) })
	l.flush(l.east)
	require.ElementsMatch(l.t, []string{"east added", "east reconcile a=1"}, l.about("east"))
}

func (l *life) readsItsWrites() {
	east, obj := l.client("east"), l.get(l.east, "a")
	for _, value := range []string{"2", "3", "4", "5"} {
		obj.Data["value"] = value
		l.must(east.Update(l.ctx, obj))
		read := &corev1.ConfigMap{}
		l.must(east.Get(l.ctx, l.key("a"), read))
		require.Equal(l.t, value, read.Data["value"])
	}
}

func (l *life) outlastsItsProvider() {
	awaitFaults := func(some bool) {
		await.That(l.t, func(c *assert.CollectT) {
			status := l.watcher.Status()
			assert.Equal(c, some, len(status.Errors)+len(status.Rejected) > 0, "%v %v", status.Errors, status.Rejected)
		})
	}
	mend := l.source.fail()
	awaitFaults(true)
	l.flush(l.east)
	mend()
	awaitFaults(false)
	require.Empty(l.t, l.about("removed"))
	require.Empty(l.t, l.about("ended"))
}

// leaves takes both clusters out of the source. The rival has the name of one, which so stays.
func (l *life) leaves() {
	l.rival.set(multicluster.Registration{Name: "west", Config: configOf(l.t, l.west), Source: &corev1.Service{ObjectMeta: l.meta("rival")}})
	rejected := l.watcher.Status().Rejected
	require.Len(l.t, rejected, 1)
	require.Equal(l.t, []string{"Service " + l.key("rival").String(), "west", multicluster.ReasonNameConflict}, []string{rejected[0].Source, rejected[0].Cluster, rejected[0].Reason})

	l.source.remove("east")
	l.source.remove("west")
	l.await("east removed", ended("east", multicluster.ErrRemoved), ended("west", multicluster.ErrReplaced))
	l.flush(l.west)
	require.Empty(l.t, l.about("west removed"))
	require.Equal(l.t, []string{"west deleted gone"}, l.about("deleted"))
	require.Empty(l.t, l.watcher.Status().Rejected)
	l.awaitEventOn("Service", "rival", multicluster.ReasonNameConflict)
	await.That(l.t, func(c *assert.CollectT) {
		assert.Zero(c, l.east.Connections())
		left := strings.Join(slices.Collect(maps.Keys(series(c, l.name))), " ")
		assert.Contains(c, left, "cluster=west")
		assert.NotContains(c, left, "cluster=east")
	})
	l.stop()
	l.rival.remove("west")
}

func (l *life) isSharded() {
	l.source.put("east", l.east, nil)
	l.source.put("west", l.west, nil)
	replica := func(identity string) *rig {
		r := rigOn(l.t, l.fleet, l.setUp, func(s *setup) {
			s.watcher.Sharding = &multicluster.Sharding{Namespace: l.fleet.Namespace, Identity: identity, LeaseDuration: longLease}
		})
		r.watch()
		r.start()
		return r
	}
	a, b := replica(identityA), replica(identityB)
	for _, r := range []*rig{a, b} {
		r.awaitOwner("east", identityB)
		r.awaitOwner("west", identityA)
	}
	a.flush(l.west)
	b.flush(l.east)
	b.stop()
	a.flush(l.east)
	require.Empty(l.t, slices.Concat(a.about("removed"), b.about("removed")))
}

func (r *rig) awaitEventOn(kind, name, reason string) {
	r.t.Helper()
	await.That(r.t, func(c *assert.CollectT) {
		var events corev1.EventList
		require.NoError(c, r.fleet.Hub.Client().List(r.ctx, &events, client.InNamespace(r.fleet.Namespace),
			client.MatchingFields{"involvedObject.kind": kind, "involvedObject.name": name, "reason": reason}))
		assert.NotEmpty(c, events.Items, "no Event %s on %s %s", reason, kind, name)
	})
}

// lateProvider syncs, with no cluster, once it is closed.
type lateProvider chan struct{}

func (lateProvider) String() string { return "the late one" }

func (p lateProvider) Run(ctx context.Context, registry multicluster.Registry) error {
	select {
	case <-p:
		registry.Synced()
	case <-ctx.Done():
	}
	return nil
}

func TestG1ProviderThatHangsDelaysNoOther(t *testing.T) {
	t.Parallel()
	late := make(lateProvider)
	r := newRig(t, func(s *setup) {
		s.watcher.Providers = []multicluster.Provider{late, newInventory(multicluster.Registration{Name: "west", Config: configOf(t, s.fleet.Member("west"))})}
		s.watcher.ReadyTimeout = time.Second
	})
	source := input.NewSource("maps", r.watcher, sets.KindOf[configMap](corev1.SchemeGroupVersion))
	var unread atomic.Pointer[[]string]
	r.must(input.Reconcile(r.ctx, func(ctx context.Context) (reconcile.Result, error) {
		snap, err := source.Snapshot(ctx, "maps")
		if err == nil {
			unread.Store(new(snap.UnreadClusters()))
		}
		return reconcile.Result{}, err
	}, input.ReconcileOptions{}, source))
	awaitUnread := func(names ...string) {
		await.That(t, func(c *assert.CollectT) {
			require.NotNil(c, unread.Load())
			assert.ElementsMatch(c, names, *unread.Load())
		})
	}
	r.watch()
	r.start()
	r.flush(r.west)
	await.That(t, func(c *assert.CollectT) { assert.NoError(c, r.watcher.Ready()) })
	awaitUnread("*")
	// The hub's Secrets may take longer than ReadyTimeout too, and are then named until they have synced.
	await.That(t, func(c *assert.CollectT) {
		assert.EqualError(c, errors.Join(r.watcher.Status().Errors...), "the late one: it has not synced, so some of its clusters may be missing")
	})
	require.Equal(t, 1, r.logs.FilterMessageSnippet("A provider has not synced").FilterField(zap.String("provider", "the late one")).Len())
	select {
	case <-r.watcher.Listed():
		t.Fatal("Listed is closed before every provider has synced")
	default:
	}

	// The namespace has no Secret, which is no sign of a typo here.
	close(late)
	await.Value(t, r.watcher.Listed())
	awaitUnread()
	require.Empty(t, r.watcher.Status().Errors)
}

func TestNameOnTheWrongServerLosesNoKnownObject(t *testing.T) {
	t.Parallel()
	fleet := servers.Fork(t)
	first := newInventory(multicluster.Registration{Name: "one", Config: configOf(t, fleet.Member("east"))})
	second := newInventory(multicluster.Registration{Name: "one", Config: configOf(t, fleet.Member("west"))})
	mend := first.fail()
	r := rigOn(t, fleet, func(s *setup) { s.watcher.Providers = []multicluster.Provider{first, second} })
	r.put(r.east, "kept", "1")
	hooks := r.hooks()
	hooks.Known = func(context.Context, string) ([]reconcile.Request, error) {
		return []reconcile.Request{{NamespacedName: r.key("kept")}, {NamespacedName: r.key("gone")}}, nil
	}
	r.loop(hooks, reconcile.Options{})
	r.start()
	r.awaitStatus("one", func(c *assert.CollectT, status multicluster.ClusterStatus) {
		require.Len(c, status.Stuck, 1)
		assert.Contains(c, status.Stuck[0].Message, "a provider that comes first has not synced")
	})
	mend()
	r.await("one reconcile kept=1", "one deleted gone")
	require.Empty(t, r.about("deleted kept"))
	require.Empty(t, r.about("removed"))
}

func TestG1SecretsThatCannotBeListedDelayNoProvider(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(s *setup) {
		s.watcher.Providers = []multicluster.Provider{newInventory(multicluster.Registration{Name: "west", Config: configOf(t, s.fleet.Member("west"))})}
		s.watcher.ReadyTimeout, s.watcher.WarmStandby = time.Second, true
	})
	r.join(r.east)
	r.fleet.Hub.Cut()
	r.watch()
	r.start()
	r.flush(r.west)
	await.That(t, func(c *assert.CollectT) { assert.NoError(c, r.watcher.Ready()) })
	require.ErrorContains(t, errors.Join(r.watcher.Status().Errors...), "the hub's Secrets")
	r.fleet.Hub.Heal()
	r.flush(r.east)
}

func TestKubernetesClusterOverlaysTheLabels(t *testing.T) {
	t.Parallel()
	fleet := servers.Fork(t)
	hub, name := fleet.Hub.Client(), fleet.Namespace
	follow := func(s *setup) {
		s.watcher.FollowKubernetesClusters = true
		s.watcher.Providers = []multicluster.Provider{newInventory(multicluster.Registration{
			Name: name, Config: configOf(t, fleet.Member("east")), Labels: map[string]string{"env": "test", "zone": "a"},
		})}
	}
	awaitLabels := func(r *rig, env string) {
		r.awaitStatus(name, func(c *assert.CollectT, status multicluster.ClusterStatus) {
			assert.Equal(c, map[string]string{"env": env, "zone": "a"}, status.Labels)
		})
	}
	early := rigOn(t, fleet, follow)
	early.start()
	await.Value(t, early.watcher.Listed())
	awaitLabels(early, "test")
	require.Empty(t, early.watcher.Status().Errors, "a missing CRD is no fault")

	early.must(fleet.Hub.InstallCRDs(fleettest.CRDs{Paths: []string{"../../../deploy/crds/multicluster.skein.dev_kubernetesclusters.yaml"}}))
	record := &unstructured.Unstructured{}
	record.SetGroupVersionKind(v1alpha1.SchemeGroupVersion.WithKind("KubernetesCluster"))
	record.SetName(name)
	record.SetLabels(map[string]string{"env": "prod"})
	early.must(hub.Create(early.ctx, record))
	awaitLabels(early, "prod")

	late := rigOn(t, fleet, follow, func(s *setup) { s.watcher.Namespaces = nil })
	late.must(late.watcher.OnStatusChange(late.ctx, func(_ context.Context, cluster string) error {
		status, err := late.watcher.ClusterStatus(cluster)
		late.note("env=%s", status.Labels["env"])
		return err
	}))
	fleet.Hub.Cut()
	late.start()
	await.That(t, func(c *assert.CollectT) {
		assert.ErrorContains(c, late.watcher.Ready(), "cannot watch the hub's KubernetesClusters")
	})
	require.Empty(t, late.watcher.ListClusters())
	fleet.Hub.Heal()
	late.await("env=prod")
	require.Empty(t, late.about("env=test"))

	late.patch(fleet.Hub, record, `{"metadata": {"labels": {"env": "stage"}}}`)
	awaitLabels(late, "stage")
	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "kubernetesclusters.multicluster.skein.dev"}}
	late.must(hub.Delete(late.ctx, crd))
	awaitLabels(late, "test")
	late.awaitGone(fleet.Hub, crd)
}
