package broker_test

import (
	"context"
	"os"
	"regexp"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/skein/skein/pkg/broker"
)

func TestABadConfigurationNamesItsField(t *testing.T) {
	for want, spoil := range map[string]func(*fixture){
		"ResourceConfigs is empty":                           func(r *fixture) { r.config.ResourceConfigs = nil },
		`LocalClusterID: "no spaces" is no label value`:      func(r *fixture) { r.config.LocalClusterID = "no spaces" },
		`Name: "a/b" is no label value`:                      func(r *fixture) { r.config.Name = "a/b" },
		`LocalNamespace: "A" is no namespace's name`:         func(r *fixture) { r.config.LocalNamespace = "A" },
		`BrokerNamespace: "a.b" is no namespace's name`:      func(r *fixture) { r.config.BrokerNamespace = "a.b" },
		"BrokerNamespace is empty":                           func(r *fixture) { r.config.BrokerNamespace = "" },
		"Workers is -1":                                      func(r *fixture) { r.config.Workers = -1 },
		"LocalRestConfig and LocalClient are both nil":       func(r *fixture) { r.config.LocalClient = nil },
		"LocalRestConfig: preparing the transport":           func(r *fixture) { r.config.LocalRestConfig = &rest.Config{BearerTokenFile: r.TempDir() + "/none"} },
		"$BROKER_K8S_APISERVER is not set":                   func(r *fixture) { r.config.BrokerClient = nil },
		"RestMapper is nil":                                  func(r *fixture) { r.config.RestMapper = nil },
		"[0].LocalResourceType: it is nil":                   func(r *fixture) { r.resource.LocalResourceType = nil },
		"[0].BrokerResourceType: it is nil":                  func(r *fixture) { r.resource.BrokerResourceType = (*corev1.Pod)(nil) },
		"[0].LocalResourceType: an Unstructured needs":       func(r *fixture) { r.resource.LocalResourceType = &unstructured.Unstructured{} },
		"[0].LocalResourceType: *v1.ConfigMap is not in the": func(r *fixture) { r.config.Scheme = runtime.NewScheme() },
		"[0].LocalSourceNamespace: ":                         func(r *fixture) { r.resource.LocalSourceNamespace = "a/b" },
		"[0].LocalSourceLabelSelector: ":                     func(r *fixture) { r.resource.LocalSourceLabelSelector = "a in b" },
		"[0].LocalSourceFieldSelector: ":                     func(r *fixture) { r.resource.LocalSourceFieldSelector = "name" },
		"[0].BrokerSourceLabelSelector: ":                    func(r *fixture) { r.resource.BrokerSourceLabelSelector = new("=") },
		"[0].BrokerSourceFieldSelector: ":                    func(r *fixture) { r.resource.BrokerSourceFieldSelector = new("name") },
		"[0].BrokerResyncPeriod is -1s":                      func(r *fixture) { r.resource.BrokerResyncPeriod = -time.Second },
		"[0].DisableExport and DisableImport":                func(r *fixture) { r.resource.DisableExport, r.resource.DisableImport = true, true },
		"[0].LocalTransform and TransformLocalToBroker":      func(r *fixture) { r.resource.LocalTransform, r.resource.TransformLocalToBroker = prefixing, prefixing },
		`[0].SyncCounterOpts: ""`:                            func(r *fixture) { r.resource.SyncCounterOpts = &prometheus.GaugeOpts{} },
	} {
		t.Setenv(broker.EnvironmentVariable("APIServer"), "")
		t.Setenv(broker.EnvironmentVariable("RemoteNamespace"), "")
		run(t, func(r *fixture) {
			spoil(r)
			_, err := broker.NewSyncer(r.config)
			assert.ErrorContains(r, err, want)
		})
	}
}

func TestTheBrokersNamespaceIsTheExplicitOneOrTheVariables(t *testing.T) {
	t.Setenv("BROKER_K8S_REMOTENAMESPACE", "from-variable")
	for explicit, want := range map[string]string{"hub": "hub", "": "from-variable"} {
		run(t, func(r *fixture) {
			r.config.BrokerNamespace = explicit
			r.start()
			r.local.put("app/a", "1")
			r.hub.holds(want + "/a=1")
			assert.Equal(r, want, r.GetBrokerNamespace())
			assert.Same(r, r.hub, r.GetBrokerClient())
			assert.Same(r, r.local, r.GetLocalClient())
		})
	}
}

func TestStartWaitsForTheCachesItIsToldTo(t *testing.T) {
	unauthorized := apierrors.NewUnauthorized("bad token")
	for name, c := range map[string]struct {
		local, hub        error
		awaitLocal, await *bool
		took              time.Duration
		want              string
	}{
		"not for the broker":     {hub: errOutage},
		"not for the local":      {local: errOutage, awaitLocal: new(false)},
		"for the local":          {local: errOutage, took: time.Hour, want: `stopped before the caches had synced\nwatching v1 ConfigMap in cluster "east": connection refused`},
		"for the broker":         {hub: errOutage, await: new(true), took: time.Hour, want: "in the broker: connection refused"},
		"not long for a kind":    {local: apierrors.NewNotFound(corev1.Resource("configmaps"), ""), took: 10 * time.Second, want: "not found"},
		"not long for a refusal": {hub: unauthorized, await: new(true), took: 10 * time.Second, want: "in the broker: bad token"},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *fixture) {
				r.local.refuse(c.local)
				r.hub.refuse(c.hub)
				r.resource.LocalWaitForCacheSync, r.resource.BrokerWaitForCacheSync = c.awaitLocal, c.await
				s, err := broker.NewSyncer(r.config)
				require.NoError(r, err)
				ctx, cancel := context.WithTimeout(r.Context(), time.Hour)
				defer cancel()
				began := time.Now()
				if err = s.Start(ctx.Done()); c.want == "" {
					require.NoError(r, err)
				} else {
					require.Error(r, err)
					assert.Regexp(r, c.want, err.Error())
					assert.ErrorContains(r, s.Ready(), "stopped")
				}
				assert.Equal(r, c.took, time.Since(began))
				assert.ErrorContains(r, s.Start(ctx.Done()), "started before")
			})
		})
	}
}

func TestReadinessAndMetricsTellOfARefusal(t *testing.T) {
	run(t, func(r *fixture) {
		r.hub.refuse(apierrors.NewUnauthorized("bad token"))
		r.local.put("app/a", "1")
		s, err := broker.NewSyncer(r.config)
		require.NoError(r, err)
		require.ErrorContains(r, s.Ready(), "not been started")
		ctx, cancel := context.WithCancel(r.Context())
		ended := make(chan error, 1)
		go func() { ended <- s.Run(ctx) }()
		passRetries()
		assert.True(r, apierrors.IsUnauthorized(s.Ready()))
		assert.InDelta(r, 1, r.metric("skein_broker_watches_down", labels.Set{"side": "broker"}), 0)
		assert.Positive(r, r.metric("skein_broker_watch_errors_total", labels.Set{"reason": "unauthorized"}))
		assert.Positive(r, r.metric("skein_broker_runs_total", labels.Set{"result": "unauthorized"}))

		r.hub.refuse(nil)
		time.Sleep(10 * time.Second)
		synctest.Wait()
		require.NoError(r, s.Ready())
		r.hub.holds("hub/a=1") // As soon as the watch is back, whatever its own backoff.
		assert.InDelta(r, 1, r.metric("skein_broker_lag_seconds", nil), 0)
		assertSeriesAreDocumented(r)

		r.hub.refuse(errOutage)
		r.local.put("app/a", "2")
		cancel()
		require.NoError(r, <-ended)
		for _, gauge := range []string{"watches_down", "pending_objects", "failing_objects"} {
			assert.Zero(r, r.metric("skein_broker_"+gauge, nil), gauge)
		}
	})
}

func TestAFakeThatLacksTheKindIsAnErrorAndNoCrash(t *testing.T) {
	run(t, func(r *fixture) {
		r.config.BrokerClient = newServer(r.T, runtime.NewScheme())
		r.start()
		assert.ErrorContains(r, r.Ready(), "must register resource to list kind")
	})
}

func assertSeriesAreDocumented(r *fixture) {
	page, err := os.ReadFile("../../docs/broker.md")
	require.NoError(r, err)
	documented, served := map[string][]string{}, map[string][]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(skein_\\w+)` \\|([^|]*)\\|").FindAllStringSubmatch(string(page), -1) {
		documented[row[1]] = slices.Sorted(slices.Values(append(regexp.MustCompile(`\w+`).FindAllString(row[2], -1), "syncer")))
	}
	families, err := r.registry.Gather()
	require.NoError(r, err)
	for _, family := range families {
		for _, label := range family.GetMetric()[0].GetLabel() {
			served[family.GetName()] = append(served[family.GetName()], label.GetName())
		}
	}
	assert.Equal(r, documented, served)
}

func TestCacheReadsGoByKindAndNeverPanic(t *testing.T) {
	untyped := func(kind string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": kind}}
	}
	run(t, func(r *fixture) {
		r.config.ResourceConfigs = nil
		for _, kind := range []string{"ConfigMap", "Secret"} {
			r.config.ResourceConfigs = append(r.config.ResourceConfigs, broker.ResourceConfig{
				LocalResourceType: untyped(kind), BrokerResourceType: untyped(kind), LocalWaitForCacheSync: new(false),
			})
		}
		r.local.put("app/mine", "1", "tier=a")
		r.local.refuse(errOutage)
		r.hub.put("hub/theirs", "1", fromWest)
		r.start()
		_, _, err := r.GetLocalResource("mine", "app", &corev1.ConfigMap{})
		require.ErrorIs(r, err, errOutage, "a cache that has not synced does not read as empty")
		time.AfterFunc(time.Minute, func() { r.local.refuse(nil) })
		assert.NotEmpty(r, r.ListLocalResources(untyped("ConfigMap")), "a list waits")
		passRetries()

		assert.Len(r, r.ListLocalResources(&corev1.ConfigMap{}), 2)
		assert.Empty(r, r.ListLocalResources(untyped("Secret")))
		want := configMap("app/mine", "1", "tier=a")
		want.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}
		assert.Equal(r, []runtime.Object{want}, r.ListLocalResourcesBySelector(&corev1.ConfigMap{}, labels.Set{"tier": "a"}.AsSelector()))
		for name, there := range map[string]bool{"mine": true, "none": false} {
			obj, found, err := r.GetLocalResource(name, "app", &corev1.ConfigMap{})
			require.NoError(r, err)
			assert.Equal(r, []bool{there, there}, []bool{found, obj != nil})
		}

		_, _, err = r.GetLocalResource("mine", "app", &corev1.Pod{})
		require.ErrorContains(r, err, "no ResourceConfig exports v1 Pod")
		r.log.take()
		assert.Nil(r, r.ListLocalResources(nil))
		assert.Len(r, r.log.take(), 1)
	})
}

func TestFederators(t *testing.T) {
	run(t, func(r *fixture) {
		r.start()
		r.hub.put("hub/up", "1", fromEast)
		up, down := r.GetBrokerFederator(), r.GetLocalFederator()
		for _, value := range []string{"1", "2", "2"} {
			require.NoError(r, up.Distribute(r.Context(), configMap("any/up", value)))
			require.NoError(r, down.Distribute(r.Context(), configMap("any/down", value, fromWest)))
		}
		assert.Equal(r, []string{"get", "update", "get", "update", "get"}, r.hub.requests())
		assert.Equal(r, "east", r.hub.get("hub/up").Labels[broker.ClusterIDLabelKey])
		r.start()
		r.hub.holds("hub/up=2")
		r.local.holds("imported/down=2")

		west := broker.NewFederator(r.hub, r.config.RestMapper, "hub", "west", "finalizers")
		require.ErrorIs(r, west.Distribute(r.Context(), configMap("any/up", "3")), broker.ErrOtherOrigin)
		require.ErrorIs(r, west.Delete(r.Context(), configMap("any/up", "")), broker.ErrOtherOrigin)
		for range 2 {
			require.NoError(r, up.Delete(r.Context(), configMap("any/up", "")))
		}
		r.hub.holds()

		kept := configMap("any/kept", "1")
		kept.UID, kept.Finalizers = "uid", []string{"example.com/hold"}
		require.NoError(r, west.Distribute(r.Context(), kept))
		want := metav1.ObjectMeta{Namespace: "hub", Name: "kept", Labels: map[string]string{broker.ClusterIDLabelKey: "west"}, Finalizers: kept.Finalizers}
		assert.Equal(r, want, r.hub.get("hub/kept").ObjectMeta)

		assert.ErrorContains(r, up.Distribute(r.Context(), nil), "it is nil")
		assert.ErrorContains(r, broker.NewFederator(nil, nil, "", "").Delete(r.Context(), kept), "needs a client")
		assert.ErrorContains(r, broker.NewFederator(r.hub, r.config.RestMapper, "", "").Distribute(r.Context(), configMap("/a", "")), "no namespace")
	})
}
