package core_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/zapr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/process"
)

type configMap = *corev1.ConfigMap

// rig is one test's fork of the servers, with a hub manager and a watcher that sees only the fork's namespace.
type rig struct {
	*journal
	t          *testing.T
	ctx        context.Context
	fleet      *fleettest.Fleet
	east, west *fleettest.Cluster
	hub        manager.Manager
	watcher    *multicluster.Watcher
	logs       *observer.ObservedLogs
	stop       func()
}

type setup struct {
	fleet   *fleettest.Fleet
	hub     manager.Options
	watcher multicluster.Options
}

// newRig returns a rig that is not started and has no member joined.
func newRig(t *testing.T, edits ...func(*setup)) *rig {
	t.Helper()
	return rigOn(t, servers.Fork(t), edits...)
}

func rigOn(t *testing.T, fleet *fleettest.Fleet, edits ...func(*setup)) *rig {
	t.Helper()
	core, logs := observer.New(zap.DebugLevel)
	s := setup{fleet: fleet, hub: manager.Options{Logger: zapr.NewLogger(zap.New(core))}}
	s.watcher.Namespaces = []string{fleet.Namespace}
	s.watcher.Cache.Scopes = []multicluster.Scope{{Namespaces: []string{fleet.Namespace}}}
	s.watcher.ProbeInterval = time.Second
	for _, edit := range edits {
		edit(&s)
	}

	r := &rig{journal: &journal{t: t}, t: t, ctx: t.Context(), fleet: fleet, east: fleet.Member("east"), west: fleet.Member("west"), logs: logs}
	var err error
	r.hub, err = fleet.NewManager(s.hub)
	require.NoError(t, err)
	r.watcher, err = multicluster.NewWatcher(r.hub, s.watcher)
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("status: %+v\njournal: %q", r.watcher.Status(), r.entries())
			for _, line := range logs.All()[max(0, logs.Len()-40):] {
				t.Log(line.Time.Format(time.TimeOnly), line.Message, line.ContextMap())
			}
		}
	})
	return r
}

// running returns a started rig whose members are both Ready.
func running(t *testing.T, edits ...func(*setup)) *rig {
	t.Helper()
	r := newRig(t, edits...)
	r.join(r.east, r.west)
	r.start()
	r.awaitState("east", multicluster.StateReady, multicluster.ReasonConnected)
	r.awaitState("west", multicluster.StateReady, multicluster.ReasonConnected)
	return r
}

// rarelyProbing makes sure that whatever happens within a test's patience was not found by a timer.
func rarelyProbing(s *setup) { s.watcher.ProbeInterval, s.watcher.ProbeTimeout = time.Hour, time.Hour }

func (r *rig) start() { r.stop = run(r.t, r.hub) }

// run starts mgr until the test ends or the result is called. It must stop without an error.
func run(t testing.TB, mgr manager.Manager) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- mgr.Start(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(t, await.Value(t, done))
	})
	t.Cleanup(stop)
	return stop
}

func (r *rig) must(err error) {
	r.t.Helper()
	require.NoError(r.t, err)
}

func (r *rig) join(members ...*fleettest.Cluster) {
	r.t.Helper()
	for _, member := range members {
		r.must(member.Join(r.ctx))
	}
}

// hooks write "<cluster> reconcile <name>=<value>", "<cluster> deleted <name>" and "<cluster> removed" into the journal.
func (r *rig) hooks() reconcile.Hooks[configMap] {
	return reconcile.Hooks[configMap]{
		Reconcile: func(_ context.Context, cluster string, obj configMap) (reconcile.Result, error) {
			r.note("%s reconcile %s=%s", cluster, obj.Name, obj.Data["value"])
			return reconcile.Result{}, nil
		},
		Deleted: func(_ context.Context, cluster string, req reconcile.Request) error {
			r.note("%s deleted %s", cluster, req.Name)
			return nil
		},
		ClusterRemoved: func(_ context.Context, cluster string) error {
			r.note("%s removed", cluster)
			return nil
		},
	}
}

// around returns the journal's hooks, with before called ahead of each Reconcile. Its error is the hook's.
func (r *rig) around(before func(ctx context.Context, cluster string, obj configMap) error) reconcile.Hooks[configMap] {
	hooks := r.hooks()
	record := hooks.Reconcile
	hooks.Reconcile = func(ctx context.Context, cluster string, obj configMap) (reconcile.Result, error) {
		if err := before(ctx, cluster, obj); err != nil {
			return reconcile.Result{}, err
		}
		return record(ctx, cluster, obj)
	}
	return hooks
}

func (r *rig) loop(hooks reconcile.Hooks[configMap], opts reconcile.Options, predicates ...predicate.Predicate) *reconcile.Loop[configMap] {
	r.t.Helper()
	loop := reconcile.NewLoop[configMap]("maps", r.watcher, opts)
	r.must(loop.Add(r.ctx, hooks, predicates...))
	return loop
}

// watch adds a loop with the journal's hooks.
func (r *rig) watch() { r.loop(r.hooks(), reconcile.Options{}) }

// flush returns once the loop on member has dealt with all that was written there before.
func (r *rig) flush(member *fleettest.Cluster) {
	r.t.Helper()
	name := fmt.Sprintf("%s%d", marker, time.Now().UnixNano())
	r.put(member, name, "")
	r.await(member.Name + " reconcile " + name + "=")
}

func (r *rig) client(cluster string) client.Client {
	r.t.Helper()
	c, err := r.watcher.Client(cluster)
	r.must(err)
	return c
}

func (r *rig) awaitStatus(cluster string, check func(c *assert.CollectT, status multicluster.ClusterStatus)) (status multicluster.ClusterStatus) {
	r.t.Helper()
	await.That(r.t, func(c *assert.CollectT) {
		var err error
		status, err = r.watcher.ClusterStatus(cluster)
		require.NoError(c, err)
		check(c, status)
	})
	return status
}

func (r *rig) awaitState(cluster string, state multicluster.State, reason string) multicluster.ClusterStatus {
	r.t.Helper()
	return r.awaitStatus(cluster, func(c *assert.CollectT, status multicluster.ClusterStatus) {
		assert.Equal(c, string(state)+" "+reason, string(status.State)+" "+status.Reason, status.Message)
	})
}

// awaitSynced waits until the cluster is Ready and every loop and handler is at work on it.
func (r *rig) awaitSynced(cluster string) {
	r.t.Helper()
	r.awaitStatus(cluster, func(c *assert.CollectT, status multicluster.ClusterStatus) {
		assert.Equal(c, multicluster.StateReady, status.State, status.Message)
		assert.Empty(c, status.Pending)
	})
}

func (r *rig) awaitClusters(names ...string) {
	r.t.Helper()
	await.That(r.t, func(c *assert.CollectT) { assert.Equal(c, names, r.watcher.ListClusters()) })
}

// outage cuts member off, runs during once the watcher knows, and heals it.
func (r *rig) outage(member *fleettest.Cluster, during func()) {
	r.t.Helper()
	member.Cut()
	r.awaitState(member.Name, multicluster.StateDisconnected, multicluster.ReasonUnreachable)
	during()
	member.Heal()
}

func (r *rig) events(secret client.ObjectKey) ([]corev1.Event, error) {
	var events corev1.EventList
	err := r.fleet.Hub.Client().List(r.ctx, &events, client.InNamespace(secret.Namespace),
		client.MatchingFields{"involvedObject.kind": "Secret", "involvedObject.name": secret.Name})
	return events.Items, err
}

func (r *rig) awaitEvent(secret client.ObjectKey, reason string) (found corev1.Event) {
	r.t.Helper()
	await.That(r.t, func(c *assert.CollectT) {
		events, err := r.events(secret)
		require.NoError(c, err)
		n := slices.IndexFunc(events, func(e corev1.Event) bool { return e.Reason == reason })
		require.GreaterOrEqual(c, n, 0, "no Event %s on %s", reason, secret)
		found = events[n]
	})
	return found
}

func (r *rig) awaitLog(message string) observer.LoggedEntry {
	r.t.Helper()
	await.That(r.t, func(c *assert.CollectT) { assert.Positive(c, r.logs.FilterMessageSnippet(message).Len(), message) })
	return r.logs.FilterMessageSnippet(message).All()[0]
}

// marker starts the names of the objects that flush makes.
const marker = "marker-"

// journal is what the hooks have seen, in order.
type journal struct {
	t     *testing.T
	mu    sync.Mutex
	lines []string
}

func (j *journal) note(format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, fmt.Sprintf(format, args...))
}

func (j *journal) entries() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.lines)
}

// about returns the entries that contain text, but for flush's.
func (j *journal) about(text string) []string {
	return slices.DeleteFunc(j.entries(), func(line string) bool { return !strings.Contains(line, text) || strings.Contains(line, marker) })
}

func (j *journal) await(lines ...string) {
	j.t.Helper()
	await.That(j.t, func(c *assert.CollectT) { assert.Subset(c, j.entries(), lines) })
}

// awaitExactly waits until the entries that contain text are these, in this order.
func (j *journal) awaitExactly(text string, lines ...string) {
	j.t.Helper()
	await.That(j.t, func(c *assert.CollectT) { assert.Equal(c, lines, j.about(text)) })
}

// gate holds hooks, whatever their contexts say, until it is opened or the test ends.
type gate struct {
	reached chan struct{}
	opened  chan struct{}
	open    func()
	arrive  func()
}

func newGate(t *testing.T) *gate {
	g := &gate{reached: make(chan struct{}), opened: make(chan struct{})}
	g.open, g.arrive = sync.OnceFunc(func() { close(g.opened) }), sync.OnceFunc(func() { close(g.reached) })
	context.AfterFunc(t.Context(), g.open)
	return g
}

func (g *gate) pass() {
	g.arrive()
	<-g.opened
}

func freeAddress(t *testing.T) string {
	t.Helper()
	address, err := process.FreeAddress(t.Context())
	require.NoError(t, err)
	return address
}

func httpStatus(t *testing.T, url string) int {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, http.NoBody)
	require.NoError(t, err)
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	require.NoError(t, resp.Body.Close())
	return resp.StatusCode
}
