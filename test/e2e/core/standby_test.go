package core_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	ctrl "sigs.k8s.io/controller-runtime"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/skein/skein/pkg/events"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/test/internal/await"
)

// warm makes a rig one replica of several, which elect a leader.
func warm(s *setup) {
	s.watcher.WarmStandby = true
	s.hub.LeaderElection, s.hub.LeaderElectionReleaseOnCancel = true, true
	s.hub.LeaderElectionNamespace, s.hub.LeaderElectionID = s.fleet.Namespace, "leader"
	s.hub.LeaseDuration, s.hub.RenewDeadline, s.hub.RetryPeriod = new(5*time.Minute), new(4*time.Minute), new(200*time.Millisecond)
}

func leaseLock(t testing.TB, fleet *fleettest.Fleet, name, identity string) *resourcelock.LeaseLock {
	t.Helper()
	leases, err := coordination.NewForConfig(fleet.Hub.Config())
	require.NoError(t, err)
	return &resourcelock.LeaseLock{
		Client: leases, LeaseMeta: metav1.ObjectMeta{Namespace: fleet.Namespace, Name: name}, LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
	}
}

// leading returns a started rig that holds the Lease, and has no member joined.
func leading(t *testing.T) *rig {
	t.Helper()
	r := newRig(t, warm)
	r.start()
	await.Value(t, r.hub.Elected())
	return r
}

// standby is a second replica. It has a Secret of its own for east, which leads through a proxy that records its requests.
// No probe's timeout and no renewal of a watch adds to those.
type standby struct {
	*rig
	secret   client.ObjectKey
	requests *journal
}

func (r *rig) standby(edits ...func(*setup)) standby {
	r.t.Helper()
	secret := client.ObjectKey{Namespace: r.namespace("standby", r.fleet.Hub), Name: "east"}
	ownSecrets := func(s *setup) { s.watcher.Namespaces = []string{secret.Namespace} }
	server, err := url.Parse(r.east.Config().Host)
	r.must(err)
	proxy := httputil.NewSingleHostReverseProxy(server)
	proxy.Transport, err = rest.TransportFor(r.east.Config())
	r.must(err)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	requests := &journal{t: r.t}
	r.register(secret, r.impostor(func(w http.ResponseWriter, req *http.Request) {
		requests.note("%s %s?", req.Method, req.URL.Path)
		proxy.ServeHTTP(w, req)
	}))
	return standby{rigOn(r.t, r.fleet, append([]func(*setup){warm, rarelyRenewing, ownSecrets}, edits...)...), secret, requests}
}

// lists returns the lists and watches of a resource so far.
func (s standby) lists(resource string) []string { return s.requests.about("/" + resource + "?") }

func (s standby) writes() []string {
	return slices.DeleteFunc(s.requests.entries(), func(line string) bool { return strings.HasPrefix(line, http.MethodGet) })
}

// awaitOnEast waits until a running informer on east has the ConfigMap.
func (r *rig) awaitOnEast(name string) {
	r.t.Helper()
	await.That(r.t, func(c *assert.CollectT) {
		east, err := r.watcher.Client("east")
		require.NoError(c, err)
		assert.NoError(c, east.Get(r.ctx, r.key(name), &corev1.ConfigMap{}))
	})
}

func (r *rig) awaitReadyStandby() {
	r.t.Helper()
	await.Value(r.t, r.watcher.Listed())
	await.That(r.t, func(c *assert.CollectT) { assert.NoError(c, r.watcher.Ready()) })
	require.True(r.t, r.watcher.Status().Standby)
}

func (r *rig) withFinalizer() reconcile.Hooks[configMap] {
	hooks := r.hooks()
	hooks.FinalizerName = "example.com/standby"
	hooks.Finalize = func(_ context.Context, cluster string, obj configMap) error {
		r.note("%s finalize %s", cluster, obj.Name)
		return nil
	}
	return hooks
}

func TestStandbyRunsNothingAndTakesOverWithoutAList(t *testing.T) {
	t.Parallel()
	leader := leading(t)
	hooks := leader.withFinalizer()
	hooks.Finalize = func(context.Context, string, configMap) error { return errors.New("this is left to the next leader") }
	leader.loop(hooks, reconcile.Options{}, predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.GetLabels()["leader"] != "skip" }))
	leader.join(leader.east)

	// Readiness must not come by its timeout.
	s := leader.standby(func(s *setup) { s.watcher.ReadyTimeout = time.Hour })
	loop := s.loop(s.withFinalizer(), reconcile.Options{Triggers: []reconcile.Trigger{
		reconcile.Watches(&corev1.Secret{}, func(_ context.Context, cluster string, obj *corev1.Secret) ([]reconcile.Target, error) {
			s.note("%s trigger %s", cluster, obj.Name)
			return nil, nil
		}),
	}}, predicate.NewPredicateFuncs(func(obj client.Object) bool {
		s.note("predicate %s", obj.GetName())
		return true
	}))
	handle := func(event string) func(context.Context, string, configMap) error {
		return func(_ context.Context, _ string, obj configMap) error {
			s.note("event %s %s", event, obj.Name)
			return nil
		}
	}
	watcher := events.NewWatcher[configMap]("events", s.watcher, events.Options{})
	s.must(watcher.Add(s.ctx, events.Handlers[configMap]{Create: handle("create"), Delete: handle("delete")}))
	s.must(s.watcher.OnStatusChange(s.ctx, func(_ context.Context, cluster string) error {
		s.note("status of %s", cluster)
		return nil
	}))
	s.start()
	s.awaitReadyStandby()
	s.awaitSynced("east")

	s.must(s.east.Client().Create(s.ctx, &corev1.Secret{ObjectMeta: s.meta("key")}))
	s.put(s.east, "kept", "1")
	s.put(s.east, "kept", "2")
	pending := s.put(s.east, "pending", "1")
	leader.await("east reconcile kept=2", "east reconcile pending=1")
	s.delete(s.east, "pending")
	s.put(s.east, "gone", "1", labelled("leader", "skip"))
	s.delete(s.east, "gone")
	s.put(s.east, "bare", "1", labelled("leader", "skip"))
	s.awaitOnEast("bare")

	require.ErrorIs(t, loop.Enqueue(reconcile.Target{Cluster: "east", Namespace: s.fleet.Namespace, Name: "kept"}), multicluster.ErrStandby)
	require.ErrorIs(t, watcher.Send(s.ctx, "east", pending), multicluster.ErrStandby)
	assert.Empty(t, s.entries())
	assert.Empty(t, s.writes())
	recorded, err := s.events(s.secret)
	s.must(err)
	assert.Empty(t, recorded)
	maps, secrets := s.lists("configmaps"), s.lists("secrets")
	require.NotEmpty(t, maps)
	require.NotEmpty(t, secrets)

	leader.stop()
	s.await("east reconcile kept=2", "east reconcile bare=1", "east finalize pending", "east trigger key", "status of east",
		"event create kept", "event create bare", "event create pending", "east deleted pending", "event delete pending")
	s.awaitGone(s.east, pending)
	s.awaitEvent(s.secret, multicluster.ReasonConnected)
	s.flush(s.east)
	assert.Equal(t, []string{"east reconcile kept=2"}, s.about("reconcile kept"))
	assert.Empty(t, s.about("gone"), "a deletion before the takeover was the last leader's")
	assert.Equal(t, maps, s.lists("configmaps"))
	assert.Equal(t, secrets, s.lists("secrets"))
	assert.False(t, s.watcher.Status().Standby)
}

func TestStandbyRefusesWritesButNotReads(t *testing.T) {
	t.Parallel()
	leader := leading(t)
	s := leader.standby()
	existing := s.put(s.east, "existing", "1")
	s.start()
	s.awaitReadyStandby()
	s.awaitOnEast("existing")

	mgr, err := s.watcher.Cluster("east")
	s.must(err)
	clientset, err := kubernetes.NewForConfig(mgr.GetConfig())
	s.must(err)
	east, made := s.client("east"), &corev1.ConfigMap{ObjectMeta: s.meta("made")}
	for _, err := range []error{
		east.Create(s.ctx, made),
		east.Create(s.ctx, &rbacv1.Role{ObjectMeta: s.meta("role")}),
		east.Update(s.ctx, existing),
		east.Patch(s.ctx, existing, client.Merge),
		east.Delete(s.ctx, existing),
		clientset.CoreV1().ConfigMaps(existing.Namespace).Delete(s.ctx, existing.Name, metav1.DeleteOptions{}),
	} {
		require.ErrorIs(t, err, multicluster.ErrStandby)
		assert.ErrorContains(t, err, `cluster "east"`)
	}
	assert.Empty(t, s.writes())
	s.must(east.Create(s.ctx, made.DeepCopy(), client.DryRunAll))
	s.must(east.Create(s.ctx, &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get", Resource: "pods"},
	}}))
	s.awaitSynced("east")

	leader.stop()
	await.Value(t, s.hub.Elected())
	s.must(east.Create(s.ctx, made))
}

// everywhere is a runnable that needs no leader election.
type everywhere struct{ manager.RunnableFunc }

func (everywhere) NeedLeaderElection() bool { return false }

type addCluster func(cluster string)

func (f addCluster) AddCluster(_ context.Context, cluster string, _ manager.Manager) { f(cluster) }

func TestStandbyWarmsPlainControllersUp(t *testing.T) {
	t.Parallel()
	leader := leading(t)
	s := leader.standby(func(s *setup) { s.watcher.ReadyTimeout, s.hub.Controller.NeedLeaderElection = time.Hour, new(false) })
	noting := func(line string) manager.RunnableFunc {
		return func(context.Context) error {
			s.note("%s", line)
			return nil
		}
	}
	managers := make(chan manager.Manager, 1)
	s.must(s.watcher.RegisterClusterSetup("plain", multicluster.ClusterSetupFunc(func(ctx context.Context, _ string, mgr manager.Manager) error {
		managers <- mgr
		return errors.Join(
			mgr.Add(noting("leader's runnable")), mgr.Add(everywhere{noting("everyone's runnable")}),
			reconcile.NewLoop[*corev1.Secret]("single", multicluster.Single(mgr), reconcile.Options{}).Add(ctx, reconcile.Hooks[*corev1.Secret]{
				Reconcile: func(_ context.Context, _ string, obj *corev1.Secret) (reconcile.Result, error) {
					s.note("single %s", obj.Name)
					return reconcile.Result{}, nil
				},
			}),
			ctrl.NewControllerManagedBy(mgr).For(&corev1.ConfigMap{}).WithEventFilter(predicate.NewPredicateFuncs(func(obj client.Object) bool {
				s.note("predicate %s", obj.GetName())
				return true
			})).Complete(ctrlreconcile.Func(func(_ context.Context, req ctrl.Request) (ctrl.Result, error) {
				s.note("plain %s", req.Name)
				return ctrl.Result{}, nil
			})),
		)
	})))
	s.must(s.watcher.RegisterClusterSetup("writer", multicluster.ClusterSetupFunc(func(ctx context.Context, _ string, mgr manager.Manager) error {
		return mgr.GetClient().Create(ctx, &corev1.ConfigMap{ObjectMeta: s.meta("written")})
	})))
	s.watcher.RegisterClusterHandler(addCluster(func(cluster string) { s.note("added %s", cluster) }))
	s.must(s.east.Client().Create(s.ctx, &corev1.Secret{ObjectMeta: s.meta("key")}))
	s.start()
	s.awaitReadyStandby()
	s.awaitSynced("east")
	mgr := await.Value(t, managers)
	await.That(t, func(c *assert.CollectT) {
		assert.NotEmpty(c, s.lists("configmaps"))
		assert.NotEmpty(c, s.lists("secrets"))
	})
	s.must(s.client("east").Get(s.ctx, s.key("key"), &corev1.Secret{}))
	s.put(s.east, "gone", "1")
	s.awaitOnEast("gone")
	s.delete(s.east, "gone")
	s.put(s.east, "kept", "1")
	s.awaitOnEast("kept")
	s.awaitExactly("", "everyone's runnable")
	select {
	case <-mgr.Elected():
		t.Error("a member's manager is elected on a standby")
	default:
	}
	maps, secrets := s.lists("configmaps"), s.lists("secrets")

	leader.stop()
	await.Value(t, mgr.Elected())
	s.await("leader's runnable", "added east", "plain kept", "plain written", "single key")
	assert.Empty(t, s.about("gone"))
	assert.Equal(t, maps, slices.DeleteFunc(s.lists("configmaps"), func(line string) bool { return strings.HasPrefix(line, http.MethodPost) }))
	assert.Equal(t, secrets, s.lists("secrets"))
}

func TestStandbyDefersInformersEventHandlers(t *testing.T) {
	t.Parallel()
	leader := leading(t)
	s := leader.standby(func(s *setup) {
		s.watcher.ReadyTimeout = time.Hour
		s.hub.Cache.DefaultNamespaces = map[string]ctrlcache.Config{s.fleet.Namespace: {}}
	})
	noting := func(name string) toolscache.ResourceEventHandler {
		return toolscache.ResourceEventHandlerFuncs{AddFunc: func(any) { s.note("%s", name) }}
	}
	add := func(ctx context.Context, c ctrlcache.Cache, name string) error {
		informer, err := c.GetInformer(ctx, &corev1.ConfigMap{})
		if err == nil {
			_, err = informer.AddEventHandler(noting(name))
		}
		return err
	}
	s.must(s.watcher.RegisterClusterSetup("handlers", multicluster.ClusterSetupFunc(func(ctx context.Context, _ string, mgr manager.Manager) error {
		informer, err := mgr.GetCache().GetInformerForKind(s.ctx, corev1.SchemeGroupVersion.WithKind("ConfigMap"))
		if err != nil {
			return err
		}
		_, withOptions := informer.AddEventHandlerWithOptions(noting("options"), toolscache.HandlerOptions{})
		_, withPeriod := informer.AddEventHandlerWithResyncPeriod(noting("period"), time.Hour)
		mapped := &source.Informer{Informer: informer, Handler: handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []ctrl.Request {
			s.note("map")
			return nil
		})}
		return errors.Join(
			withOptions, withPeriod, add(ctx, mgr.GetCache(), "member"), add(ctx, multicluster.CacheUntil(ctx, s.hub.GetCache()), "hub"),
			ctrl.NewControllerManagedBy(mgr).Named("mapped").WatchesRawSource(mapped).Complete(ctrlreconcile.Func(nil)),
			mgr.Add(everywhere{func(ctx context.Context) error { return add(ctx, mgr.GetCache(), "everywhere") }}),
		)
	})))
	s.put(s.east, "a", "1")
	s.put(s.fleet.Hub, "a", "1")
	s.start()
	s.awaitReadyStandby()
	s.awaitSynced("east")
	east, err := s.watcher.Cluster("east")
	s.must(err)
	s.must(add(s.ctx, east.GetCache(), "outside"))
	s.await("everywhere")
	s.put(s.east, "b", "1")
	s.awaitExactly("", "everywhere", "everywhere")

	leader.stop()
	s.await("options", "period", "map", "member", "hub", "outside")
}

func TestStandbyLeavesARemovalToTheLeader(t *testing.T) {
	t.Parallel()
	leader := leading(t)
	s := rigOn(t, leader.fleet, warm)
	leader.watch()
	s.watch()
	causes := make(chan error, 2)
	s.must(s.watcher.RegisterClusterSetup("causes", multicluster.ClusterSetupFunc(func(ctx context.Context, _ string, _ manager.Manager) error {
		context.AfterFunc(ctx, func() { causes <- context.Cause(ctx) })
		return nil
	})))
	s.put(s.east, "a", "1")
	s.join(s.east, s.west)
	s.start()
	for _, r := range []*rig{leader, s} {
		r.awaitSynced("east")
		r.awaitSynced("west")
	}

	s.must(s.west.Leave(s.ctx))
	leader.await("west removed")
	cause := await.Value(t, causes)
	require.ErrorIs(t, cause, multicluster.ErrStandby)
	require.NotErrorIs(t, cause, multicluster.ErrRemoved)

	leader.stop()
	s.await("east reconcile a=1")
	s.must(s.east.Leave(s.ctx))
	s.awaitExactly("removed", "east removed")
	require.ErrorIs(t, await.Value(t, causes), multicluster.ErrRemoved)
}

func TestStandbyTakesOverNoClusterThatItCannotSee(t *testing.T) {
	t.Parallel()
	leader := leading(t)
	s := rigOn(t, leader.fleet, warm)
	s.watch()
	s.must(s.watcher.RegisterClusterSetup("plain", multicluster.ClusterSetupFunc(func(_ context.Context, cluster string, mgr manager.Manager) error {
		return ctrl.NewControllerManagedBy(mgr).For(&corev1.ConfigMap{}).Complete(ctrlreconcile.Func(func(_ context.Context, req ctrl.Request) (ctrl.Result, error) {
			s.note("%s plain %s", cluster, req.Name)
			return ctrl.Result{}, nil
		}))
	})))
	s.put(s.east, "outdated", "1")
	s.join(s.east, s.west)
	s.start()
	s.awaitReadyStandby()
	s.awaitOnEast("outdated")

	s.outage(s.east, func() {
		s.awaitStatus("east", func(c *assert.CollectT, status multicluster.ClusterStatus) {
			assert.Contains(c, status.Pending, "maps")
		})
		s.delete(s.east, "outdated")
		s.put(s.east, "new", "1")
		leader.stop()
		s.flush(s.west)
	})
	s.await("east reconcile new=1", "east plain new")
	assert.Empty(t, s.about("outdated"))
}

func TestStandbyLeadsOnlyOnceItSeesTheSecrets(t *testing.T) {
	t.Parallel()
	// Only the election goes around the hub's proxy. With LeaderElectionConfig, controller-runtime would leave an Event recorder running.
	direct := func(identity string) func(*setup) {
		return func(s *setup) { s.hub.LeaderElectionResourceLockInterface = leaseLock(t, s.fleet, "leader", identity) }
	}
	leader := newRig(t, warm, direct("first"))
	leader.start()
	await.Value(t, leader.hub.Elected())
	s := rigOn(t, leader.fleet, warm, direct("second"))
	s.loop(s.around(func(context.Context, string, configMap) error {
		s.note("clusters %v", s.watcher.ListClusters())
		return nil
	}), reconcile.Options{})
	s.put(s.east, "a", "1")
	s.join(s.east)
	s.start()
	s.awaitReadyStandby()

	s.fleet.Hub.Cut()
	await.That(t, func(c *assert.CollectT) { assert.NotEmpty(c, s.watcher.Status().Errors) })
	leader.stop()
	await.Value(t, s.hub.Elected())
	s.join(s.west)
	s.fleet.Hub.Heal()
	s.await("east reconcile a=1")
	assert.Equal(t, []string{"clusters [east west]"}, s.about("clusters"))
}

func TestSingleStandsByWithControllerRuntimesWarmup(t *testing.T) {
	t.Parallel()
	leader := leading(t)
	s := rigOn(t, leader.fleet, warm, func(s *setup) {
		s.hub.Controller.EnableWarmup = new(true)
		s.hub.Cache.DefaultNamespaces = map[string]ctrlcache.Config{s.fleet.Namespace: {}}
	})
	hub := multicluster.Single(s.hub)
	s.must(reconcile.NewLoop[configMap]("hub", hub, reconcile.Options{}).Add(s.ctx, s.hooks()))
	s.put(s.fleet.Hub, "a", "1")
	s.start()
	await.That(t, func(c *assert.CollectT) {
		status, err := hub.ClusterStatus(multicluster.LocalCluster)
		require.NoError(c, err)
		assert.Equal(c, multicluster.StateReady, status.State)
		assert.Empty(c, status.Pending)
	})
	assert.Empty(t, s.entries())

	leader.stop()
	s.awaitExactly("", " reconcile a=1")
}

func TestNewLeaderRecordsWhatItsStandbyFound(t *testing.T) {
	t.Parallel()
	leader := leading(t)
	s := leader.standby()
	broken, unnamed := client.ObjectKey{Namespace: s.secret.Namespace, Name: "broken"}, client.ObjectKey{Namespace: s.secret.Namespace, Name: strings.Repeat("a", 64)}
	s.register(broken, []byte("{"))
	s.register(unnamed, s.kubeconfig(s.west))
	s.start()
	s.awaitReadyStandby()
	status := s.watcher.Status()
	require.Len(t, status.Rejected, 1)
	require.Equal(t, multicluster.StateInvalid, status.Clusters[0].State)

	leader.stop()
	s.awaitEvent(broken, status.Clusters[0].Reason)
	s.awaitEvent(unnamed, status.Rejected[0].Reason)
}

func TestWarmStandbyChangesNothingWithoutAnElection(t *testing.T) {
	t.Parallel()
	r := running(t, func(s *setup) { s.watcher.WarmStandby = true })
	r.watch()
	r.must(r.client("east").Create(r.ctx, &corev1.ConfigMap{ObjectMeta: r.meta("a")}))
	r.await("east reconcile a=")
	r.awaitEvent(r.key("east"), multicluster.ReasonConnected)
	assert.False(t, r.watcher.Status().Standby)
}

func TestWarmStandbyNeedsReplicasThatStandBy(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, opts := range []multicluster.Options{{Sharding: &multicluster.Sharding{}}, {WithoutLeaderElection: true}} {
		opts.Name, opts.Namespaces, opts.WarmStandby = "other", []string{r.fleet.Namespace}, true
		_, err := multicluster.NewWatcher(r.hub, opts)
		assert.ErrorContains(t, err, "WarmStandby cannot be combined")
	}
}
