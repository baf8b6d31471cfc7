package core_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/transport"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/multicluster"
)

// tunnelTo returns an HTTP proxy that leads every CONNECT to member.
func tunnelTo(t *testing.T, member *fleettest.Cluster) *url.URL {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		far, err := (&net.Dialer{}).DialContext(t.Context(), "tcp", hostOf(member.ProxyConfig()))
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer func() { _ = far.Close() }() // The other direction may have closed it.
		near, _, err := http.NewResponseController(w).Hijack()
		if !assert.NoError(t, err) {
			return
		}
		defer func() { _ = near.Close() }()
		// An error of either direction only ends the tunnel.
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			_, _ = io.Copy(far, near)
			_ = far.Close()
		}()
		_, _ = io.Copy(near, far)
	}))
	t.Cleanup(server.Close)
	return &url.URL{Scheme: "http", Host: server.Listener.Addr().String()}
}

func TestConfigureReachesMembersThroughTunnels(t *testing.T) {
	t.Parallel()
	fleet := servers.Fork(t)
	east, west := fleet.Member("east"), fleet.Member("west")
	// Both Secrets have the address of a server that refuses everything, and west's has a wrong token too.
	closed := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(closed.Close)
	unreachable := func(cluster *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
		cluster.Server = "https://" + closed.Listener.Addr().String()
	}
	tunnel, token := tunnelTo(t, west), configOf(t, west).BearerToken
	var open, sawHub atomic.Bool
	r := rigOn(t, fleet, func(s *setup) {
		s.watcher.IncludeHub = true
		s.watcher.Configure = func(cluster string, config *rest.Config) error {
			switch {
			case cluster == multicluster.LocalCluster:
				sawHub.Store(true)
				config.UserAgent = "edited"
			case cluster == "west":
				config.Proxy, config.BearerToken = http.ProxyURL(tunnel), ""
				config.Wrap(func(next http.RoundTripper) http.RoundTripper {
					return transport.NewBearerAuthRoundTripper(token, next)
				})
			case !open.Load():
				return errors.New("the tunnel is not up")
			default:
				config.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
					return (&net.Dialer{}).DialContext(ctx, network, hostOf(east.ProxyConfig()))
				}
			}
			return nil
		}
	})
	r.register(r.key("east"), r.kubeconfig(east, unreachable))
	r.register(r.key("west"), r.kubeconfig(west, unreachable, withToken("wrong")))
	r.watch()
	r.start()
	r.flush(west)
	require.Contains(t, r.awaitState("east", multicluster.StateDisconnected, multicluster.ReasonConfigureFailed).Message, "the tunnel is not up")
	open.Store(true)
	r.flush(east)
	r.outage(east, func() {})
	r.flush(east)
	r.awaitSynced(multicluster.LocalCluster)
	require.True(t, sawHub.Load())
	require.NotEqual(t, "edited", r.hub.GetConfig().UserAgent)
}

func TestClientOptionsHoldForEachMember(t *testing.T) {
	t.Parallel()
	r := running(t, func(s *setup) {
		s.watcher.Client = client.Options{FieldOwner: "mine", Cache: &client.CacheOptions{DisableFor: []client.Object{&corev1.Secret{}}, Unstructured: true}}
		s.watcher.Cache.Transforms = []multicluster.Transform{multicluster.NewTransform(nil, func(_ string, obj client.Object) { obj.SetAnnotations(nil) })}
	})
	for _, member := range []*fleettest.Cluster{r.east, r.west} {
		c := r.client(member.Name)
		created := &corev1.ConfigMap{ObjectMeta: r.meta("a"), Data: map[string]string{"value": member.Name}}
		created.Annotations = map[string]string{"note": "kept"}
		r.must(c.Create(r.ctx, created))
		require.Equal(t, "mine", r.get(member, "a").ManagedFields[0].Manager)

		// The update has to read what the transform removed from the server, although unstructured objects are cached.
		obj := &corev1.ConfigMap{}
		r.must(c.Get(r.ctx, r.key("a"), obj))
		require.Equal(t, map[string]string{"value": member.Name}, obj.Data)
		require.Empty(t, obj.Annotations)
		obj.Data["value"] = "edited"
		r.must(c.Update(r.ctx, obj))
		stored := r.get(member, "a")
		require.Equal(t, "edited kept", stored.Data["value"]+" "+stored.Annotations["note"])
	}

	east, untyped := r.client("east"), &unstructured.Unstructured{}
	untyped.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ServiceAccount"))
	require.True(t, apierrors.IsNotFound(east.Get(r.ctx, r.key("a"), untyped)))
	r.must(east.Create(r.ctx, &corev1.ServiceAccount{ObjectMeta: r.meta("a")}))
	r.must(east.Get(r.ctx, r.key("a"), untyped))
	r.must(east.Create(r.ctx, &corev1.Secret{ObjectMeta: r.meta("a")}))
	r.must(east.Get(r.ctx, r.key("a"), &corev1.Secret{}))
	r.outage(r.east, func() {
		r.must(east.Get(r.ctx, r.key("a"), untyped))
		require.ErrorIs(t, east.Get(r.ctx, r.key("a"), &corev1.Secret{}), multicluster.ErrClusterNotConnected)
	})
}

func TestClientOptionDryRunWritesNothing(t *testing.T) {
	t.Parallel()
	r := running(t, func(s *setup) { s.watcher.Client.DryRun = new(true) })
	r.must(r.client("east").Create(r.ctx, &corev1.ConfigMap{ObjectMeta: r.meta("a")}))
	for _, c := range []client.Client{r.client("east"), r.east.Client()} {
		require.True(t, apierrors.IsNotFound(c.Get(r.ctx, r.key("a"), &corev1.ConfigMap{})))
	}
}
