package core_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/test/internal/await"
)

// This test counts the process's goroutines, so it does not run in parallel.
func TestStandaloneWatcherNeedsNoHub(t *testing.T) {
	r := newRig(t)
	r.put(r.east, "a", "1")
	config, labels := configOf(t, r.east), map[string]string{"env": "test"}
	p := newInventory(
		multicluster.Registration{Name: "east", Config: config, Labels: labels},
		multicluster.Registration{Name: "empty"},
		multicluster.Registration{Name: "unsafe", Err: &kubeconfig.Error{Reason: kubeconfig.ReasonUnsafe, Message: "it runs a program"}},
	)
	baseline := goleak.IgnoreCurrent()
	var err error
	r.watcher, err = multicluster.NewStandalone(multicluster.Options{
		Name: "standalone", Providers: []multicluster.Provider{p},
		Cache: multicluster.CacheOptions{Scopes: []multicluster.Scope{{Namespaces: []string{r.fleet.Namespace}}}},
	})
	r.must(err)
	r.watch()
	r.must(r.watcher.RegisterClusterSetup("plain", r.plainController()))
	require.ErrorContains(t, r.watcher.Ready(), "has not started")
	ctx, stop := context.WithCancel(r.ctx)
	done := make(chan error, 1)
	go func() { done <- r.watcher.Start(ctx) }()

	r.await("east reconcile a=1", "east plain a")
	await.That(t, func(c *assert.CollectT) { assert.NoError(c, r.watcher.Ready()) })
	r.must(r.watcher.Healthy())
	r.awaitState("empty", multicluster.StateInvalid, multicluster.ReasonInvalidRegistration)
	r.awaitState("unsafe", multicluster.StateInvalid, kubeconfig.ReasonUnsafe)
	require.Contains(t, series(t, "standalone"), "skein_cluster_state{cluster=east,reason=Connected,state=Ready,watcher=standalone}")
	require.ErrorContains(t, r.watcher.Start(ctx), "started before")
	mgr, err := r.watcher.Cluster("east")
	r.must(err)
	require.NotNil(t, mgr.GetWebhookServer())
	require.NotNil(t, mgr.GetConverterRegistry())

	// A provider may use its values again.
	clear(config.CAData)
	config.BearerToken, labels["env"] = "wrong", "prod"
	r.outage(r.east, func() {})
	status := r.awaitState("east", multicluster.StateReady, multicluster.ReasonConnected)
	require.Equal(t, "provider 1 test", status.Source+" "+status.Labels["env"])

	stop()
	r.must(await.Value(t, done))
	require.ErrorIs(t, r.watcher.Healthy(), multicluster.ErrShutdown)
	require.Empty(t, r.about("removed"))
	await.That(t, func(c *assert.CollectT) {
		assert.Zero(c, r.east.Connections())
		assert.Empty(c, series(c, "standalone"))
		assert.NoError(c, goleak.Find(baseline, goleak.IgnoreAnyFunction("github.com/stretchr/testify/assert.EventuallyWithT")))
	})
}

func TestWrongOptionsOfProvidersFailAtOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	some := []multicluster.Provider{newInventory()}
	withCache := func(cache client.CacheOptions) multicluster.Options {
		return multicluster.Options{Providers: some, Client: client.Options{Cache: &cache}}
	}
	for want, opts := range map[string]multicluster.Options{
		"Providers is required":                        {},
		"provider 2 in option Providers is nil":        {Providers: append(some, (*inventory)(nil))},
		"Namespaces needs a hub":                       {Providers: some, Namespaces: []string{"a"}},
		"IncludeHub needs a hub":                       {Providers: some, IncludeHub: true},
		"Sharding needs a hub":                         {Providers: some, Sharding: &multicluster.Sharding{}},
		"WarmStandby needs a hub":                      {Providers: some, WarmStandby: true},
		"FollowKubernetesClusters needs a hub":         {Providers: some, FollowKubernetesClusters: true},
		"cannot have HTTPClient":                       {Providers: some, Client: client.Options{HTTPClient: &http.Client{}}},
		"set the option Scheme":                        {Providers: some, Client: client.Options{Scheme: runtime.NewScheme()}},
		`FieldValidation is "strict"`:                  {Providers: some, Client: client.Options{FieldValidation: "strict"}},
		"or Cache.Reader":                              withCache(client.CacheOptions{Reader: r.east.Client()}),
		"EnableReadYourWritesConsistency cannot be":    withCache(client.CacheOptions{EnableReadYourWritesConsistency: new(false)}),
		"DisableFor: *v1alpha1.KubernetesCluster is n": withCache(client.CacheOptions{DisableFor: []client.Object{&v1alpha1.KubernetesCluster{}}}),
	} {
		_, err := multicluster.NewStandalone(opts)
		require.ErrorContains(t, err, want)
	}
	_, err := multicluster.NewWatcher(r.hub, multicluster.Options{Providers: some, Sharding: &multicluster.Sharding{}})
	require.ErrorContains(t, err, "Sharding.Namespace is required when Namespaces is empty")
	require.ErrorContains(t, r.watcher.Start(r.ctx), "starts with its manager")
}
