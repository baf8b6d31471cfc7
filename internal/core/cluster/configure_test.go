package cluster

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	clienttransport "k8s.io/client-go/transport"
)

type roundTripperFunc func(*http.Request) (*http.Response, error)

func (f roundTripperFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

//go:noinline
func addingToken(token string) clienttransport.WrapperFunc {
	return func(next http.RoundTripper) http.RoundTripper {
		return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
			req = req.Clone(req.Context())
			req.Header.Set("Authorization", "Bearer "+token)
			return next.RoundTrip(req)
		})
	}
}

func TestSameConfigWithFunctions(t *testing.T) {
	inUse := &rest.Config{
		Host: "https://east", Dial: (&net.Dialer{}).DialContext, WrapTransport: addingToken("a"), Transport: addingToken("a")(nil),
		Proxy:           http.ProxyURL(&url.URL{Host: "proxy"}),
		ExecProvider:    &clientcmdapi.ExecConfig{Command: "login", Config: &runtime.Unknown{Raw: []byte("a")}},
		TLSClientConfig: rest.TLSClientConfig{KeyData: []byte("a")},
	}
	for name, c := range map[string]struct {
		edit func(*rest.Config)
		same bool
	}{
		"a copy":                       {func(*rest.Config) {}, true},
		"the same proxy, read again":   {func(c *rest.Config) { c.Proxy = http.ProxyURL(&url.URL{Host: "proxy"}) }, true},
		"a warning handler":            {func(c *rest.Config) { c.WarningHandler = rest.NoWarnings{} }, true},
		"a proxy's password":           {func(c *rest.Config) { c.Proxy = http.ProxyURL(&url.URL{Host: "proxy", User: url.User("me")}) }, false},
		"a proxy function that panics": {func(c *rest.Config) { c.Proxy = func(*http.Request) (*url.URL, error) { panic("oops") } }, false},
		"another closure":              {func(c *rest.Config) { c.WrapTransport = addingToken("b") }, false},
		"another transport":            {func(c *rest.Config) { c.Transport = addingToken("b")(nil) }, false},
		"another dialer":               {func(c *rest.Config) { c.Dial = (&net.Dialer{Timeout: 1}).DialContext }, false},
		"the plugin's settings":        {func(c *rest.Config) { c.ExecProvider.Config = &runtime.Unknown{Raw: []byte("b")} }, false},
		"a key, in place":              {func(c *rest.Config) { c.KeyData[0] = 'b' }, false},
	} {
		edited := CopyConfig(inUse)
		c.edit(edited)
		require.Equal(t, c.same, sameConfig(edited, inUse), name)
	}
}

func TestTokenSourceRotatesOnlyWhenItIsAnother(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fixture) {
		with := func(wrap clienttransport.WrapperFunc) func(*Registration) {
			return func(r *Registration) { r.Config.WrapTransport = wrap }
		}
		first := addingToken("a")
		f.register("east", with(first))
		f.register("east", with(first), func(r *Registration) { r.Labels = map[string]string{"tier": "gold"} })
		after(time.Hour)
		require.Equal(t, []string{ReasonConnected}, f.events())
		f.register("east", with(addingToken("b")))
		after(time.Hour)
		require.Equal(t, []string{ReasonRotated}, f.events())
		require.Equal(t, "b", f.servers.token)
	})
}

func TestAnotherProviderMakesANewConnection(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fixture) {
		f.register("east", func(r *Registration) { r.Source, r.Provider = nil, "provider 1" })
		connection := f.Connection("east")
		f.register("east", withToken("bad"), func(r *Registration) { r.Source, r.Provider = nil, "provider 2" })
		require.Equal(t, ErrReplaced, context.Cause(connection.Context))
		status := f.requireState("east", StateDisconnected, ReasonUnauthorized)
		require.Contains(t, status.Message, "provider 2 has to give valid ones")
		require.Equal(t, "provider 2", status.Source)
	})
}

func TestConfigureIsCalledOnceForEachConfiguration(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fixture) {
		var calls atomic.Int32
		f.Options.Configure = func(_ string, config *rest.Config) error {
			calls.Add(1)
			config.Host, config.WrapTransport = "http://tunnel", addingToken("configured-"+config.BearerToken)
			return nil
		}
		f.servers.set("east", "down")
		f.register("east")
		connection := f.Connection("east")
		require.Equal(t, "http://tunnel", connection.Manager.GetConfig().Host)
		f.servers.set("tunnel", "down")
		after(time.Minute)
		f.servers.set("tunnel", "")
		f.register("east", func(r *Registration) { r.Labels = map[string]string{"tier": "gold"} })
		after(time.Hour)
		require.Equal(t, []string{ReasonConnected, ReasonUnreachable, ReasonConnected}, f.events())
		require.EqualValues(t, 1, calls.Load())

		f.register("east", withToken("second"))
		require.Equal(t, "configured-second", f.servers.token)
		require.Same(t, connection, f.Connection("east"))
		f.register("east", withHost("west"))
		require.Equal(t, ErrReplaced, context.Cause(connection.Context), "one tunnel may lead to another cluster")
	})
}

func TestFaultOfConfigureShowsAndIsRetried(t *testing.T) {
	for message, fault := range map[string]func(mended chan struct{}) error{
		"no tunnel":        func(chan struct{}) error { return errors.New("no tunnel") },
		"panic: oops":      func(chan struct{}) error { panic("oops") },
		"has not returned": func(mended chan struct{}) error { <-mended; return nil },
	} {
		withFleet(t, func(t *testing.T, f *fixture) {
			mended := make(chan struct{})
			f.Options.Configure = func(cluster string, config *rest.Config) error {
				select {
				case <-mended:
				default:
					if cluster == "east" || config.BearerToken == "second" {
						return fault(mended)
					}
				}
				return nil
			}
			f.register("east")
			f.register("west")
			f.requireState("west", StateReady, ReasonConnected)
			f.register("west", withToken("second"))
			after(time.Minute)
			require.Contains(t, f.requireState("east", StateDisconnected, ReasonConfigureFailed).Message, message)
			require.Contains(t, f.requireState("west", StateDegraded, ReasonRotationFailed).Message, message)
			f.servers.set("west", "down")
			after(time.Minute)
			f.requireState("west", StateDisconnected, ReasonUnreachable)

			f.servers.set("west", "")
			close(mended)
			after(time.Minute)
			f.requireState("east", StateReady, ReasonConnected)
			f.requireState("west", StateReady, ReasonConnected)
		})
	}
}

func TestWrapperThatPanicsAffectsItsClusterAlone(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fixture) {
		f.register("east", func(r *Registration) {
			r.Config.WrapTransport = func(http.RoundTripper) http.RoundTripper { panic("oops") }
		})
		require.Contains(t, f.requireState("east", StateDisconnected, ReasonUnreachable).Message, "panic: oops")
	})
}
