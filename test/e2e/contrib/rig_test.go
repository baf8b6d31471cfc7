package contrib_test

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/skein/skein/contrib/ezkube"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/test/internal/await"
)

// rig is one test's fork of the servers, with a hub manager and a watcher that see only the fork's namespace.
type rig struct {
	t          testing.TB
	ctx        context.Context
	fleet      *fleettest.Fleet
	east, west *fleettest.Cluster
	hub        manager.Manager
	watcher    *multicluster.Watcher
	clients    multicluster.Client
	stop       func()

	mu    sync.Mutex
	notes []string
}

// newRig returns a rig whose members are joined, and that is not started.
func newRig(t testing.TB, edits ...func(*multicluster.Options)) *rig {
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	fleet := servers.Fork(t)
	for _, member := range fleet.Members() {
		require.NoError(t, member.Join(t.Context()))
	}
	return rigOn(t, fleet, edits...)
}

func rigOn(t testing.TB, fleet *fleettest.Fleet, edits ...func(*multicluster.Options)) *rig {
	r := &rig{t: t, ctx: t.Context(), fleet: fleet, east: fleet.Member("east"), west: fleet.Member("west")}
	options := multicluster.Options{Namespaces: []string{fleet.Namespace}, ProbeInterval: time.Second}
	options.Cache.Scopes = []multicluster.Scope{{Namespaces: []string{fleet.Namespace}}}
	for _, edit := range edits {
		edit(&options)
	}
	var err error
	r.hub, err = fleet.NewManager(manager.Options{Cache: cache.Options{DefaultNamespaces: map[string]cache.Config{fleet.Namespace: {}}}})
	r.must(err)
	r.watcher, err = multicluster.NewWatcher(r.hub, options)
	r.must(err)
	r.clients = multicluster.NewClient(r.watcher)
	return r
}

// rarelyProbing leaves a member with no requests but the test's.
func rarelyProbing(o *multicluster.Options) { o.ProbeInterval = time.Hour }

// running returns a started rig whose members are both connected.
func running(t testing.TB, edits ...func(*multicluster.Options)) *rig {
	r := newRig(t, edits...)
	r.start()
	r.awaitState("east", multicluster.StateReady)
	r.awaitState("west", multicluster.StateReady)
	return r
}

func (r *rig) start() {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- r.hub.Start(ctx) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(r.t, await.Value(r.t, done))
	})
	r.t.Cleanup(r.stop)
}

func (r *rig) must(err error) {
	r.t.Helper()
	require.NoError(r.t, err)
}

func (r *rig) await(check func(c *assert.CollectT)) {
	r.t.Helper()
	await.That(r.t, check)
}

func (r *rig) awaitState(cluster string, state multicluster.State) (status multicluster.ClusterStatus) {
	r.t.Helper()
	r.await(func(c *assert.CollectT) {
		var err error
		status, err = r.watcher.ClusterStatus(cluster)
		require.NoError(c, err)
		assert.Equal(c, state, status.State, status.Message)
	})
	return status
}

// note writes what a hook has seen. It returns nil, for the hook to return.
func (r *rig) note(format string, args ...any) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
	return nil
}

func (r *rig) noted() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.notes)
}

func (r *rig) awaitNotes(notes ...string) {
	r.t.Helper()
	r.await(func(c *assert.CollectT) { assert.Subset(c, r.noted(), notes) })
}

func (r *rig) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: r.fleet.Namespace, Name: name}
}

// meta names an object of the fork's namespace, in a cluster.
func (r *rig) meta(cluster, name string) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Namespace: r.fleet.Namespace, Name: name}
	ezkube.SetClusterName(&meta, cluster)
	return meta
}

func (r *rig) configMap(cluster, name, value string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: r.meta(cluster, name), Data: map[string]string{"value": value}}
}

// put creates or updates a ConfigMap, behind the watcher's back.
func (r *rig) put(on *fleettest.Cluster, name, value string) {
	r.t.Helper()
	if err := on.Client().Update(r.ctx, r.configMap("", name, value)); err != nil {
		r.must(on.Client().Create(r.ctx, r.configMap("", name, value)))
	}
}

func get[T client.Object](r *rig, on *fleettest.Cluster, name string, into T) T {
	r.t.Helper()
	r.must(on.Client().Get(r.ctx, r.key(name), into))
	return into
}

// values returns the ConfigMaps that the server has, as "name=value".
func (r *rig) values(on *fleettest.Cluster) []string {
	var list corev1.ConfigMapList
	r.must(on.Client().List(r.ctx, &list, client.InNamespace(r.fleet.Namespace)))
	var values []string
	for _, item := range list.Items {
		values = append(values, item.Name+"="+item.Data["value"])
	}
	return values
}

// awaitCached waits until the watcher's cache has the object as the server does.
func (r *rig) awaitCached(on *fleettest.Cluster, name string, like client.Object) {
	r.t.Helper()
	version := get(r, on, name, like).GetResourceVersion()
	r.await(func(c *assert.CollectT) {
		cached, err := r.watcher.Client(on.Name)
		require.NoError(c, err)
		require.NoError(c, cached.Get(r.ctx, r.key(name), like))
		assert.Equal(c, version, like.GetResourceVersion())
	})
}

// requests returns how many requests of each method reach a cluster through its proxy while work runs.
func (r *rig) requests(to *fleettest.Cluster, work func()) map[string]int {
	server, err := url.Parse(to.ProxyConfig().Host)
	r.must(err)
	count := func(sign int, into map[string]int) {
		families, err := ctrlmetrics.Registry.Gather()
		r.must(err)
		for _, family := range families {
			for _, series := range family.GetMetric() {
				labels := map[string]string{}
				for _, label := range series.GetLabel() {
					labels[label.GetName()] = label.GetValue()
				}
				if family.GetName() == "rest_client_requests_total" && labels["host"] == server.Host {
					into[labels["method"]] += sign * int(series.GetCounter().GetValue())
				}
			}
		}
	}
	byMethod := map[string]int{}
	count(-1, byMethod)
	work()
	count(1, byMethod)
	maps.DeleteFunc(byMethod, func(_ string, n int) bool { return n == 0 })
	return byMethod
}
