package fleettest_test

import (
	"context"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/connrotation"

	"github.com/skein/skein/pkg/fleettest"
)

// plainClient reads and writes the ConfigMaps of one namespace, over connections of its own.
type plainClient struct {
	typedcorev1.ConfigMapInterface
	t     *testing.T
	dials atomic.Int32
}

func newPlainClient(t *testing.T, config *rest.Config, namespace string) *plainClient {
	t.Helper()
	c := &plainClient{t: t}
	dialer := connrotation.NewDialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		c.dials.Add(1)
		return (&net.Dialer{}).DialContext(ctx, network, address)
	})
	t.Cleanup(dialer.CloseAll)
	config.Dial, config.QPS, config.DisableCompression = dialer.DialContext, -1, true
	core, err := typedcorev1.NewForConfig(config)
	require.NoError(t, err)
	c.ConfigMapInterface = core.ConfigMaps(namespace)
	return c
}

// create returns the new object's resource version.
func (c *plainClient) create(name string, size int) int {
	c.t.Helper()
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"text": strings.Repeat("x", size)}}
	object, err := c.Create(c.t.Context(), object, metav1.CreateOptions{})
	require.NoError(c.t, err)
	version, err := strconv.Atoi(object.ResourceVersion)
	require.NoError(c.t, err)
	return version
}

func (c *plainClient) getWithin(timeout time.Duration, name string) error {
	ctx, cancel := context.WithTimeout(c.t.Context(), timeout)
	defer cancel()
	_, err := c.Get(ctx, name, metav1.GetOptions{})
	return err
}

func (c *plainClient) get(name string) error { return c.getWithin(time.Minute, name) }

func (c *plainClient) watchFrom(version int) <-chan watch.Event {
	c.t.Helper()
	running, err := c.Watch(c.t.Context(), metav1.ListOptions{ResourceVersion: strconv.Itoa(version)})
	require.NoError(c.t, err)
	c.t.Cleanup(running.Stop)
	return running.ResultChan()
}

// next returns the zero Event if the watch has ended.
func next(t *testing.T, events <-chan watch.Event) watch.Event {
	t.Helper()
	select {
	case event := <-events:
		return event
	case <-time.After(time.Minute):
		require.FailNow(t, "the watch is silent")
		return watch.Event{}
	}
}

func requireSilent(t *testing.T, events <-chan watch.Event) {
	t.Helper()
	select {
	case event := <-events:
		require.FailNow(t, "the watch is not silent", "%+v", event)
	case <-time.After(500 * time.Millisecond):
	}
}

func streamList(t *testing.T, fleet *fleettest.Fleet) (<-chan watch.Event, error) {
	t.Helper()
	hub := newPlainClient(t, fleet.Hub.ProxyConfig(), fleet.Namespace)
	hub.create("listed", 0)
	running, err := hub.Watch(t.Context(), metav1.ListOptions{
		SendInitialEvents: new(true), AllowWatchBookmarks: true, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
	})
	if err != nil {
		return nil, err
	}
	t.Cleanup(running.Stop)
	return running.ResultChan(), nil
}

func TestPlainLists(t *testing.T) {
	for env, option := range map[string]bool{"": true, "1": false} {
		t.Run("SKEIN_PLAIN_LISTS="+env, func(t *testing.T) {
			t.Setenv("SKEIN_PLAIN_LISTS", env)
			opts := fleettest.Options{PlainLists: option, APIServerFlags: map[string]string{"feature-gates": "APIResponseCompression=false"}}
			_, err := streamList(t, fleettest.New(t, opts))
			require.ErrorContains(t, err, "sendInitialEvents is forbidden")
		})
	}
}

func TestFaults(t *testing.T) {
	t.Setenv("SKEIN_PLAIN_LISTS", "")
	// The hub speaks HTTP/2 and the member HTTP/1.1.
	fleet := fleettest.New(t, fleettest.Options{Members: []string{"east"}, HTTP1: true})
	for _, test := range []struct {
		name string
		run  func(*testing.T, *fleettest.Fleet)
	}{
		{"lists stream by default", testStreamingList},
		{"protocols", testProtocols},
		{"slow", testSlow},
		{"silence over HTTP2", testSilenceHTTP2},
		{"silence over HTTP1", testSilenceHTTP1},
		{"restore", testRestore},
		{"restore of the hub with no outage", testRestoreWithNoOutage},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, fleet.Fork(t)) })
	}
}

func testStreamingList(t *testing.T, fleet *fleettest.Fleet) {
	t.Helper()
	events, err := streamList(t, fleet)
	require.NoError(t, err)
	require.Equal(t, watch.Added, next(t, events).Type)
	end, ok := next(t, events).Object.(*corev1.ConfigMap)
	require.True(t, ok)
	require.Contains(t, end.Annotations, metav1.InitialEventsAnnotationKey)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func testProtocols(t *testing.T, fleet *fleettest.Fleet) {
	t.Helper()
	for want, cluster := range map[string]*fleettest.Cluster{"HTTP/2.0": fleet.Hub, "HTTP/1.1": fleet.Member("east")} {
		var got string
		config := cluster.ProxyConfig()
		config.Wrap(func(inner http.RoundTripper) http.RoundTripper {
			return roundTripper(func(req *http.Request) (*http.Response, error) {
				resp, err := inner.RoundTrip(req)
				if err == nil {
					got = resp.Proto
				}
				return resp, err
			})
		})
		newPlainClient(t, config, fleet.Namespace).create("any", 0)
		require.Equal(t, want, got)
	}
}

func testSlow(t *testing.T, fleet *fleettest.Fleet) {
	t.Helper()
	hub := newPlainClient(t, fleet.Hub.ProxyConfig(), fleet.Namespace)
	hub.create("large", 500_000)
	fleet.Hub.Slow(1000)
	require.ErrorIs(t, hub.getWithin(time.Second, "large"), context.DeadlineExceeded)
	fleet.Hub.Heal()
	require.NoError(t, hub.get("large"))
}

func testSilenceHTTP2(t *testing.T, fleet *fleettest.Fleet) {
	t.Helper()
	old := newPlainClient(t, fleet.Hub.ProxyConfig(), fleet.Namespace)
	version := old.create("before", 0)
	silent := old.watchFrom(version)
	fleet.Hub.Silence()

	fresh := newPlainClient(t, fleet.Hub.ProxyConfig(), fleet.Namespace)
	fresh.create("after", 0)
	require.Equal(t, watch.Added, next(t, fresh.watchFrom(version)).Type)
	require.ErrorIs(t, old.getWithin(500*time.Millisecond, "before"), context.DeadlineExceeded)
	requireSilent(t, silent)
}

func testSilenceHTTP1(t *testing.T, fleet *fleettest.Fleet) {
	t.Helper()
	east := fleet.Member("east")
	c := newPlainClient(t, east.ProxyConfig(), fleet.Namespace)
	version := c.create("before", 0)
	silent := c.watchFrom(version)
	require.NoError(t, c.get("before"))
	east.Silence()

	c.create("after", 0)
	require.EqualValues(t, 2, c.dials.Load(), "the idle connection still works")
	require.Equal(t, watch.Added, next(t, c.watchFrom(version)).Type)
	east.Heal()
	c.create("healed", 0)
	requireSilent(t, silent)

	east.Cut()
	require.NotEqual(t, watch.Added, next(t, silent).Type)
}

func testRestore(t *testing.T, fleet *fleettest.Fleet) {
	t.Helper()
	ctx, east := t.Context(), fleet.Member("east")
	file, err := east.Kubeconfig(ctx)
	require.NoError(t, err)
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	require.NoError(t, err)
	withToken, hub := newPlainClient(t, config, fleet.Namespace), newPlainClient(t, fleet.Hub.Config(), fleet.Namespace)
	withToken.create("kept", 0)
	backup, err := east.Backup(ctx)
	require.NoError(t, err)
	require.ErrorContains(t, fleet.Hub.Restore(ctx, backup, fleettest.RestoreOptions{}), "not one of this cluster")
	hub.create("elsewhere", 0)

	for _, bump := range []bool{false, true} {
		var latest int
		for n := range 50 {
			latest = withToken.create("lost-"+strconv.Itoa(n), 0)
		}
		require.NoError(t, east.Restore(ctx, backup, fleettest.RestoreOptions{BumpRevision: bump}))
		require.NoError(t, withToken.get("kept"))
		require.True(t, apierrors.IsNotFound(withToken.get("lost-0")))
		require.Equal(t, bump, withToken.create("new", 0) > latest)
		if bump {
			require.True(t, apierrors.IsResourceExpired(apierrors.FromObject(next(t, withToken.watchFrom(latest)).Object)))
		}
		require.NoError(t, east.Client().List(ctx, &corev1.NamespaceList{}))
		require.NoError(t, hub.get("elsewhere"))
	}
	require.NoError(t, fleet.Compact(ctx))
}

func testRestoreWithNoOutage(t *testing.T, fleet *fleettest.Fleet) {
	t.Helper()
	ctx := t.Context()
	hub, direct := newPlainClient(t, fleet.Hub.ProxyConfig(), fleet.Namespace), newPlainClient(t, fleet.Hub.Config(), fleet.Namespace)
	hub.create("kept", 0)
	backup, err := fleet.Hub.Backup(ctx)
	require.NoError(t, err)
	var latest int
	for n := range 100 {
		latest = hub.create("lost-"+strconv.Itoa(n), 0)
	}
	before := hub.watchFrom(latest)

	probing, stopProbing := context.WithCancel(ctx)
	var prober sync.WaitGroup
	var failures int
	prober.Go(func() {
		for ticks := time.Tick(50 * time.Millisecond); probing.Err() == nil; <-ticks {
			if hub.get("kept") != nil {
				failures++
			}
		}
	})
	err = fleet.Hub.Restore(ctx, backup, fleettest.RestoreOptions{NoOutage: true})
	stopProbing()
	prober.Wait()
	require.NoError(t, err)
	assert.LessOrEqual(t, failures, 1, "only a request that was under way fails")
	assert.LessOrEqual(t, hub.dials.Load(), int32(2), "no connection is refused")

	require.NotEqual(t, watch.Added, next(t, before).Type)
	resumed := hub.watchFrom(latest)
	require.True(t, apierrors.IsNotFound(direct.get("lost-0")))
	require.Less(t, direct.create("new", 0), latest)
	requireSilent(t, resumed)

	require.NoError(t, fleet.Hub.Restart(ctx))
	require.NoError(t, fleet.Hub.Client().List(ctx, &corev1.NamespaceList{}))
}
