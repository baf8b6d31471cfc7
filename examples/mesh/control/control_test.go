package control_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/yaml"

	"github.com/skein/skein/contrib/debug"
	"github.com/skein/skein/contrib/ezkube"
	skinput "github.com/skein/skein/contrib/input"
	"github.com/skein/skein/contrib/refs"
	"github.com/skein/skein/examples/mesh/api/v1alpha1"
	"github.com/skein/skein/examples/mesh/control"
	"github.com/skein/skein/examples/mesh/input"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/multicluster"
)

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "default", Name: name} }

func service(name string) *corev1.Service {
	return &corev1.Service{ObjectMeta: named(name), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
}

func TestTranslate(t *testing.T) {
	global, web := &v1alpha1.GlobalService{ObjectMeta: named("web")}, service("web")
	ezkube.SetClusterName(web, "east")
	hub := input.NewInputHubSnapshotManualBuilder("hub").AddGlobalServices([]*v1alpha1.GlobalService{global}).Build()
	fleet := input.NewInputFleetSnapshotManualBuilder("fleet").AddServices([]*corev1.Service{web}).
		WithClusters(skinput.Clusters{Current: []string{"east", "west"}}).Build()

	out := control.Translate(t.Context(), hub, fleet)

	assert.ElementsMatch(t, []string{"web-in-east.default.west"}, out.GetServices().Keys().UnsortedList())
	assert.Equal(t, []refs.ClusterObjectRef{{ClusterName: "east", Namespace: "default", Name: "web"}}, global.Status.Backends)
}

func TestMesh(t *testing.T) {
	if testing.Short() {
		t.Skip("starts API servers")
	}
	m := newMesh(t)
	ctx, hub := t.Context(), m.fleet.Hub.Client()
	east, west := m.fleet.Member("east"), m.fleet.Member("west")
	global := &v1alpha1.GlobalService{ObjectMeta: named("web"), Spec: v1alpha1.GlobalServiceSpec{Failover: true}}
	require.NoError(t, hub.Create(ctx, global))
	stop := m.start()
	m.awaitReady("web", "NoBackends")

	t.Log("It converges.")
	require.NoError(t, east.Client().Create(ctx, service("web")))
	require.NoError(t, west.Client().Create(ctx, service("web")))
	m.awaitOutputs(east, "web-in-west: web.default.svc.west.mesh", "web-routes: map[web:primary web-in-west:standby]")
	both := []string{"web-in-east: web.default.svc.east.mesh", "web-routes: map[web:primary web-in-east:standby]"}
	m.awaitOutputs(west, both...)
	assert.Len(t, m.awaitReady("web", "Routed").Status.Backends, 2)
	shown := httptest.NewRecorder()
	m.history.ServeHTTP(shown, httptest.NewRequestWithContext(ctx, http.MethodGet, "/snapshots/output?clusters=west", http.NoBody))
	assert.Contains(t, shown.Body.String(), "web-in-east")

	t.Log("It undoes an edit.")
	require.NoError(t, west.Client().Delete(ctx, &corev1.ConfigMap{ObjectMeta: named("web-routes")}))
	before := m.awaitOutputs(west, both...)

	t.Log("Through an outage it keeps what came from the cluster, and serves the other.")
	east.Cut()
	m.awaitReady("web", "ClustersBehind")
	require.NoError(t, hub.Create(ctx, &v1alpha1.GlobalService{ObjectMeta: named("db")}))
	require.NoError(t, west.Client().Create(ctx, service("db")))
	m.awaitOutputs(west, append(both, "db-routes: map[db:primary]")...)

	t.Log("So it does through a restart in the outage, when it has never read the cluster.")
	stop()
	require.NoError(t, hub.Create(ctx, &v1alpha1.GlobalService{ObjectMeta: named("cache")}))
	m.start()
	m.awaitReady("cache", "ClustersBehind")
	after := m.awaitOutputs(west, append(both, "db-routes: map[db:primary]")...)
	assert.Subset(t, after, before, "nothing was written again, or deleted and made again")

	t.Log("When the cluster is back, it catches up.")
	require.NoError(t, east.Client().Delete(ctx, service("web")))
	east.Heal()
	m.awaitOutputs(west, "web-routes: map[web:primary]", "db-routes: map[db:primary]")
	m.awaitOutputs(east, "web-in-west: web.default.svc.west.mesh", "web-routes: map[web-in-west:standby]",
		"db-in-west: db.default.svc.west.mesh", "db-routes: map[db-in-west:primary]")
	m.awaitReady("web", "Routed")

	t.Log("It prunes for a GlobalService that is deleted, and for a cluster that leaves.")
	require.NoError(t, hub.Delete(ctx, global))
	m.awaitOutputs(west, "db-routes: map[db:primary]")
	require.NoError(t, west.Leave(ctx))
	m.awaitOutputs(east)
	m.awaitReady("db", "NoBackends")
}

type mesh struct {
	t       *testing.T
	fleet   *fleettest.Fleet
	history *debug.SnapshotHistory
}

// newMesh starts a fleet whose members allow no more than role.yaml does.
func newMesh(t *testing.T) *mesh {
	ctrl.SetLogger(logr.Discard())
	scheme := runtime.NewScheme()
	require.NoError(t, v1alpha1.AddToScheme(scheme))
	fleet := fleettest.New(t, fleettest.Options{Members: []string{"east", "west"}, Scheme: scheme})
	require.NoError(t, fleet.Hub.InstallCRDs(fleettest.CRDs{Paths: []string{"../crds"}}))

	var role rbacv1.ClusterRole
	manifest, err := os.ReadFile("../role.yaml")
	require.NoError(t, err)
	require.NoError(t, yaml.UnmarshalStrict(manifest, &role))
	for _, member := range fleet.Members() {
		require.NoError(t, member.Restrict(t.Context(), role.Rules...))
	}
	return &mesh{t: t, fleet: fleet, history: debug.NewSnapshotHistory()}
}

func (m *mesh) start() (stop func()) {
	hub, err := m.fleet.NewManager(manager.Options{})
	require.NoError(m.t, err)
	clusters, err := multicluster.NewWatcher(hub, multicluster.Options{Namespaces: []string{m.fleet.Namespace}, ProbeInterval: time.Second})
	require.NoError(m.t, err)
	ctx, cancel := context.WithCancel(m.t.Context())
	require.NoError(m.t, control.Add(ctx, hub, clusters, m.history))

	stopped := make(chan error)
	go func() { stopped <- hub.Start(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(m.t, <-stopped)
	})
	m.t.Cleanup(stop)
	return stop
}

func (m *mesh) await(check func(c *assert.CollectT)) {
	m.t.Helper()
	require.EventuallyWithT(m.t, check, time.Minute, 25*time.Millisecond)
}

func (m *mesh) awaitReady(name, reason string) *v1alpha1.GlobalService {
	m.t.Helper()
	global := &v1alpha1.GlobalService{}
	m.await(func(c *assert.CollectT) {
		require.NoError(c, m.fleet.Hub.Client().Get(m.t.Context(), types.NamespacedName{Namespace: "default", Name: name}, global))
		ready := apimeta.FindStatusCondition(global.Status.Conditions, "Ready")
		require.NotNil(c, ready)
		assert.Equal(c, reason, ready.Reason, ready.Message)
	})
	return global
}

// awaitOutputs waits until member has exactly these outputs, and returns their resource versions.
func (m *mesh) awaitOutputs(member *fleettest.Cluster, want ...string) (versions []string) {
	m.t.Helper()
	m.await(func(c *assert.CollectT) {
		var services corev1.ServiceList
		var routes corev1.ConfigMapList
		require.NoError(c, member.Client().List(m.t.Context(), &services, client.HasLabels{control.OwnerLabel}))
		require.NoError(c, member.Client().List(m.t.Context(), &routes, client.HasLabels{control.OwnerLabel}))
		var got []string
		versions = nil
		for _, each := range services.Items {
			got, versions = append(got, each.Name+": "+each.Spec.ExternalName), append(versions, each.ResourceVersion)
		}
		for _, each := range routes.Items {
			got, versions = append(got, fmt.Sprintf("%s: %v", each.Name, each.Data)), append(versions, each.ResourceVersion)
		}
		assert.ElementsMatch(c, want, got)
	})
	return versions
}
