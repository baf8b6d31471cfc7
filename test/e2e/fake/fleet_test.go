package fake_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/skein/skein/contrib/input"
	"github.com/skein/skein/contrib/sets"
	"github.com/skein/skein/pkg/events"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	meshv1 "github.com/skein/skein/test/internal/fixture/mesh/v1alpha1"
)

// withFleet runs a test in parallel with the others, on synctest's clock, which also fails it if a goroutine is left.
func withFleet(t *testing.T, test func(t *testing.T, fleet *fleettest.FakeFleet)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		test(t, fleettest.Fake(t, fleettest.FakeOptions{Members: []string{"east", "west"}, Scheme: newScheme(t)}))
	})
}

// expect checks the calls since the last check, once nothing more happens.
func (j *journal) expect(t *testing.T, want ...string) {
	t.Helper()
	synctest.Wait()
	j.mu.Lock()
	defer j.mu.Unlock()
	assert.ElementsMatch(t, want, j.lines)
	j.lines = nil
}

func (j *journal) hooks() reconcile.Hooks[*corev1.ConfigMap] {
	return reconcile.Hooks[*corev1.ConfigMap]{
		Reconcile: func(_ context.Context, cluster string, obj *corev1.ConfigMap) (reconcile.Result, error) {
			j.add(cluster + " has " + obj.Name)
			return reconcile.Result{}, nil
		},
		Deleted: func(_ context.Context, cluster string, req reconcile.Request) error {
			j.add(cluster + " lost " + req.Name)
			return nil
		},
		ClusterRemoved: func(_ context.Context, cluster string) error {
			j.add(cluster + " left")
			return nil
		},
	}
}

func addLoop(t *testing.T, fleet *fleettest.FakeFleet, opts reconcile.Options, hooks reconcile.Hooks[*corev1.ConfigMap]) {
	require.NoError(t, reconcile.NewLoop[*corev1.ConfigMap]("test", fleet.Watcher, opts).Add(t.Context(), hooks))
}

func create(t *testing.T, cluster *fleettest.FakeCluster, obj client.Object) {
	t.Helper()
	require.NoError(t, cluster.Client().Create(t.Context(), obj))
}

func statusOf(t *testing.T, fleet *fleettest.FakeFleet, cluster string) multicluster.ClusterStatus {
	t.Helper()
	status, err := fleet.Watcher.ClusterStatus(cluster)
	require.NoError(t, err)
	return status
}

func TestClustersComeAndGo(t *testing.T) {
	withFleet(t, func(t *testing.T, fleet *fleettest.FakeFleet) {
		var calls journal
		addLoop(t, fleet, reconcile.Options{}, calls.hooks())
		north := fleet.AddMember("north")
		assert.Equal(t, multicluster.StateReady, statusOf(t, fleet, "north").State)
		create(t, north, configMap("a"))
		calls.expect(t, "north has a")

		north.SetLabels(map[string]string{"env": "prod"})
		assert.Equal(t, map[string]string{"env": "prod"}, statusOf(t, fleet, "north").Labels)
		calls.expect(t)

		north.Leave()
		calls.expect(t, "north left")
		assert.Equal(t, []string{"east", "west"}, fleet.Watcher.ListClusters())
		north.Join()
		calls.expect(t, "north has a")
		assert.Equal(t, map[string]string{"env": "prod"}, statusOf(t, fleet, "north").Labels)
	})
}

func TestCutAffectsOneClusterUntilItIsHealed(t *testing.T) {
	withFleet(t, func(t *testing.T, fleet *fleettest.FakeFleet) {
		var calls journal
		addLoop(t, fleet, reconcile.Options{}, calls.hooks())
		east, west := fleet.Member("east"), fleet.Member("west")
		// The outages end at different points of the probes' and the informers' backoff.
		for outage := time.Duration(0); outage < time.Minute; outage += outage/3 + 10*time.Millisecond {
			name, began := fmt.Sprint(outage.Milliseconds()), time.Now()
			east.Cut()
			assert.Equal(t, multicluster.StateDisconnected, statusOf(t, fleet, "east").State)
			create(t, east, configMap(name))
			create(t, west, configMap(name))
			calls.expect(t, "west has "+name)
			time.Sleep(outage)
			east.Heal()
			calls.expect(t, "east has "+name)
			assert.Less(t, time.Since(began)-outage, 2*time.Second, "on the fake clock, no probe interval has passed")
			assert.Equal(t, multicluster.StateReady, statusOf(t, fleet, "east").State)
		}
	})
}

func TestWatchesLastThroughTheirRenewals(t *testing.T) {
	withFleet(t, func(t *testing.T, fleet *fleettest.FakeFleet) {
		var calls journal
		addLoop(t, fleet, reconcile.Options{}, calls.hooks())
		create(t, fleet.Member("east"), configMap("a"))
		calls.expect(t, "east has a")
		since := statusOf(t, fleet, "east").Since
		time.Sleep(10 * time.Minute)
		create(t, fleet.Member("east"), configMap("b"))
		calls.expect(t, "east has b")
		assert.Equal(t, since, statusOf(t, fleet, "east").Since)
	})
}

func TestRestartKeepsTheClustersAsTheyAre(t *testing.T) {
	withFleet(t, func(t *testing.T, fleet *fleettest.FakeFleet) {
		var calls journal
		addLoop(t, fleet, reconcile.Options{}, calls.hooks())
		east, north := fleet.Member("east"), fleet.AddMember("north")
		fleet.StopWatcher()
		create(t, east, configMap("a"))
		north.Cut()
		fleet.Member("west").Leave()
		calls.expect(t)

		fleet.StartWatcher()
		assert.Equal(t, []string{"east", "north"}, fleet.Watcher.ListClusters())
		assert.Equal(t, multicluster.StateDisconnected, statusOf(t, fleet, "north").State)
		addLoop(t, fleet, reconcile.Options{}, calls.hooks())
		calls.expect(t, "east has a")
	})
}

func TestTriggersAndEventHandlers(t *testing.T) {
	withFleet(t, func(t *testing.T, fleet *fleettest.FakeFleet) {
		var calls journal
		addLoop(t, fleet, reconcile.Options{Triggers: []reconcile.Trigger{reconcile.Owns(&corev1.Secret{})}}, calls.hooks())
		require.NoError(t, events.NewWatcher[*corev1.Secret]("secrets", fleet.Watcher, events.Options{}).Add(t.Context(), events.Handlers[*corev1.Secret]{
			Create: func(_ context.Context, cluster string, obj *corev1.Secret) error {
				calls.add(cluster + " made " + obj.Name)
				return nil
			},
		}))
		east, owner, owned := fleet.Member("east"), configMap("owner"), &corev1.Secret{ObjectMeta: named("owned")}
		create(t, east, owner)
		calls.expect(t, "east has owner")
		require.NoError(t, ctrl.SetControllerReference(owner, owned, east.Client().Scheme()))
		create(t, east, owned)
		calls.expect(t, "east has owner", "east made owned")
	})
}

func TestPlainControllerReadsItsOwnWrites(t *testing.T) {
	withFleet(t, func(t *testing.T, fleet *fleettest.FakeFleet) {
		var calls journal
		require.NoError(t, fleet.Watcher.RegisterClusterSetup("plain", multicluster.ClusterSetupFunc(func(_ context.Context, cluster string, mgr ctrl.Manager) error {
			return ctrl.NewControllerManagedBy(mgr).For(&meshv1.GlobalService{}).Complete(ctrlreconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
				if err := mgr.GetClient().Create(ctx, configMap(req.Name)); err != nil {
					return ctrl.Result{}, err
				}
				calls.add(fmt.Sprint(cluster, " read ", mgr.GetClient().Get(ctx, req.NamespacedName, &corev1.ConfigMap{})))
				return ctrl.Result{}, nil
			}))
		})))
		create(t, fleet.Member("west"), &meshv1.GlobalService{ObjectMeta: named("web")})
		time.Sleep(time.Second) // controller-runtime polls for its sources.
		calls.expect(t, "west read <nil>")
	})
}

func TestControlPlaneWithInputsOnTheHub(t *testing.T) {
	withFleet(t, func(t *testing.T, fleet *fleettest.FakeFleet) {
		ctx, east := t.Context(), fleet.Member("east")
		onHub := input.NewSource("hub", multicluster.Single(fleet.StartManager()), sets.KindOf[*meshv1.GlobalService](meshv1.SchemeGroupVersion))
		onMembers := input.NewSource("members", fleet.Watcher, sets.KindOf[*corev1.Service](corev1.SchemeGroupVersion))
		var runs journal
		require.NoError(t, input.Reconcile(ctx, func(ctx context.Context) (reconcile.Result, error) {
			hub, hubErr := onHub.Snapshot(ctx, "hub")
			members, membersErr := onMembers.Snapshot(ctx, "members")
			if err := errors.Join(hubErr, membersErr); err != nil {
				return reconcile.Result{}, err
			}
			runs.add(fmt.Sprint(input.Get[*meshv1.GlobalService](hub).Length(), input.Get[*corev1.Service](members).Length(), members.StaleClusters()))
			return reconcile.Result{}, nil
		}, input.ReconcileOptions{}, onHub, onMembers))
		lastRun := func() string {
			time.Sleep(time.Second)
			all := runs.all()
			require.NotEmpty(t, all)
			return all[len(all)-1]
		}
		create(t, east, &corev1.Service{ObjectMeta: named("web")})
		assert.Equal(t, "0 1 []", lastRun())
		create(t, fleet.Hub, &meshv1.GlobalService{ObjectMeta: named("web")})
		assert.Equal(t, "1 1 []", lastRun())
		east.Cut()
		assert.Equal(t, "1 1 [east]", lastRun())
		east.Leave()
		assert.Equal(t, "1 0 []", lastRun())
	})
}

func TestCustomKindsNeedNoCRD(t *testing.T) {
	t.Parallel()
	scheme, gateway := newScheme(t), schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Gateway"}
	scheme.AddKnownTypeWithName(gateway, &unstructured.Unstructured{})
	scheme.AddKnownTypeWithName(gateway.GroupVersion().WithKind("GatewayList"), &unstructured.UnstructuredList{})
	c := fleettest.Fake(t, fleettest.FakeOptions{Scheme: scheme, ClusterScoped: []client.Object{&meshv1.GlobalService{}}}).Hub.Client()

	global := &meshv1.GlobalService{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
	require.NoError(t, c.Create(t.Context(), global))
	obj := manifest(t, "{apiVersion: example.com/v1, kind: Gateway, metadata: {namespace: default, name: web}}")
	require.NoError(t, c.Create(t.Context(), obj))
	require.NoError(t, c.Status().Update(t.Context(), obj))
	mapping, err := c.RESTMapper().RESTMapping(gateway.GroupKind())
	require.NoError(t, err)
	assert.Equal(t, "gateways", mapping.Resource.Resource)
}

// fatalT keeps the message of a Fatalf from the test.
type fatalT struct {
	*testing.T
	message string
}

func (f *fatalT) Fatalf(format string, args ...any) {
	f.message = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func fatal(t *testing.T, call func(fleettest.T)) string {
	f, done := &fatalT{T: t}, make(chan struct{})
	go func() {
		defer close(done)
		call(f)
	}()
	<-done
	return f.message
}

func TestMistakesFailTheTest(t *testing.T) {
	t.Parallel()
	east := fleettest.FakeOptions{Members: []string{"east"}}
	for want, mistake := range map[string]func(fleettest.T){
		"given twice":      func(t fleettest.T) { fleettest.Fake(t, fleettest.FakeOptions{Members: []string{"a", "a"}}) },
		"a member already": func(t fleettest.T) { fleettest.Fake(t, east).AddMember("east") },
		"Not_A_Name":       func(t fleettest.T) { fleettest.Fake(t, east).AddMember("Not_A_Name") },
		"hub is no member": func(t fleettest.T) { fleettest.Fake(t, east).Hub.Leave() },
		"GlobalService": func(t fleettest.T) {
			fleettest.Fake(t, fleettest.FakeOptions{ClusterScoped: []client.Object{&meshv1.GlobalService{}}})
		},
		"IncludeHub": func(t fleettest.T) {
			fleettest.Fake(t, fleettest.FakeOptions{Watcher: multicluster.Options{IncludeHub: true}})
		},
	} {
		assert.Contains(t, fatal(t, mistake), want)
	}
}

// BenchmarkFake starts a fleet until its members are connected, and stops it.
func BenchmarkFake(b *testing.B) {
	for _, size := range []int{3, 100} {
		var members []string
		for n := range size {
			members = append(members, fmt.Sprint("member-", n))
		}
		b.Run(fmt.Sprint("members=", size), func(b *testing.B) {
			for b.Loop() {
				fleettest.Fake(b, fleettest.FakeOptions{Members: members}).StopWatcher()
			}
		})
	}
}
