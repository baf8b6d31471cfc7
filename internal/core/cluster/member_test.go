package cluster

import (
	"context"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/skein/skein/internal/core/transport"
)

// get sends a request through the connection, as its clients do.
func get(t *testing.T, c *Connection) error {
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, c.Manager.GetConfig().Host, http.NoBody)
	require.NoError(t, err)
	resp, err := c.Manager.GetHTTPClient().Do(req)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

func TestMemberIsProbedOnceInEachInterval(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fixture) {
		f.register("east")
		since := f.requireState("east", StateReady, ReasonConnected).Since
		after(5 * probeInterval)
		require.Equal(t, 6, f.servers.requests)
		require.Equal(t, since, f.requireState("east", StateReady, ReasonConnected).Since)
		require.Equal(t, []string{ReasonConnected}, f.events())
	})
}

func TestOneFailedProbeIsNoOutage(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fixture) {
		f.register("east")
		f.servers.mu.Lock()
		f.servers.failNext = 1
		f.servers.mu.Unlock()
		after(probeInterval)
		require.Zero(t, f.servers.failNext)
		require.Equal(t, []string{ReasonConnected}, f.events())
	})
}

func TestRequestOnASilentConnectionEndsWhenThatIsReplaced(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fixture) {
		f.register("east")
		f.servers.set("east", "hung")
		began, ended := time.Now(), make(chan error)
		go func() { ended <- get(t, f.Connection("east")) }()
		after(probeInterval) // The probe is now waiting too.
		f.servers.set("east", "")
		require.ErrorIs(t, <-ended, transport.ErrNotConnected)
		require.Equal(t, probeInterval+probeTimeout, time.Since(began))
		require.NoError(t, get(t, f.Connection("east")))
		require.Equal(t, []string{ReasonConnected}, f.events())
	})
}

func TestConnectionLastsThroughAnOutage(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fixture) {
		f.register("east")
		connection := f.Connection("east")
		f.servers.set("east", "down")
		require.Error(t, get(t, connection))
		after(time.Second) // The failed request brings the probe forward.
		f.requireState("east", StateDisconnected, ReasonUnreachable)
		require.ErrorIs(t, get(t, connection), transport.ErrNotConnected)

		after(time.Hour)
		require.Less(t, f.servers.requests, 500, "it backs off to one attempt in each interval")
		f.servers.set("east", "")
		after(probeInterval)
		f.requireState("east", StateReady, ReasonConnected)
		require.Same(t, connection, f.Connection("east"))
		require.NoError(t, get(t, connection))
		require.Equal(t, []string{ReasonConnected, ReasonUnreachable, ReasonConnected}, f.events())
	})
}

func TestCorrectedAddressWaitsForNoProbeAndNoBackoff(t *testing.T) {
	for fault, state := range map[string]string{"hung": StateConnecting, "down": StateDisconnected} {
		withFleet(t, func(t *testing.T, f *fixture) {
			f.servers.set("wrong", fault)
			f.register("east", withHost("wrong"))
			require.Equal(t, state, f.Member("east").Status().State)
			_, err := f.Manager("east")
			require.ErrorIs(t, err, transport.ErrNotConnected)
			f.register("east")
			require.Equal(t, "http://east", f.requireState("east", StateReady, ReasonConnected).Server)
		})
	}
}

func TestMemberSaysWhyItCannotConnect(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fixture) {
		f.register("east", invalid)
		after(time.Hour)
		f.requireState("east", StateInvalid, "Malformed")
		f.register("east", withToken("bad"))
		f.requireState("east", StateDisconnected, ReasonUnauthorized)
		f.servers.set("east", "hung")
		f.register("east")
		after(probeTimeout)
		f.requireState("east", StateDisconnected, ReasonUnreachable)
		require.Equal(t, []string{"Malformed", ReasonUnauthorized, ReasonUnreachable}, f.events())
	})
}

func TestRotationKeepsTheConnection(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fixture) {
		f.register("east")
		connection := f.Connection("east")
		f.register("east")
		require.Equal(t, 1, f.servers.requests, "the same credentials change nothing")

		f.register("east", withToken("second"))
		require.Same(t, connection, f.Connection("east"))
		f.servers.token = ""
		require.NoError(t, get(t, connection))
		require.Equal(t, "second", f.servers.token)
		require.Equal(t, []string{ReasonConnected, ReasonRotated}, f.events())
	})
}

func TestBadEditLeavesTheWorkingCredentialsInUse(t *testing.T) {
	for reason, edit := range map[string]func(*Registration){ReasonRotationFailed: withToken("bad"), "Malformed": invalid} {
		withFleet(t, func(t *testing.T, f *fixture) {
			f.register("east")
			connection, edited := f.Connection("east"), time.Now()
			f.register("east", edit)
			after(time.Minute)
			require.Equal(t, edited, f.requireState("east", StateDegraded, reason).Problems[0].Since)
			f.servers.token = ""
			require.NoError(t, get(t, connection))
			require.Equal(t, "first", f.servers.token)

			f.register("east")
			require.Equal(t, []string{ReasonConnected, reason, ReasonConnected}, f.events())
		})
	}
}

func TestEditThatMayLeadElsewhereReplacesTheConnection(t *testing.T) {
	for name, edit := range map[string]func(*Registration){
		"address":    withHost("elsewhere"),
		"namespaces": func(r *Registration) { r.Namespaces = []string{"shop"} },
		"source":     func(r *Registration) { r.Source.SetUID("2") },
		"proxy":      func(r *Registration) { r.Config.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: "proxy"}) },
	} {
		withFleet(t, func(t *testing.T, f *fixture) {
			f.register("east")
			old := f.Connection("east")
			f.register("east", edit)
			require.Equal(t, ErrReplaced, context.Cause(old.Context), name)
			require.ErrorIs(t, get(t, old), ErrReplaced, name)
			require.NoError(t, get(t, f.Connection("east")), name)
		})
	}
}

func TestRemovalEndsAllWorkOnTheCluster(t *testing.T) {
	for _, fault := range []string{"", "down", "hung"} {
		withFleet(t, func(t *testing.T, f *fixture) {
			f.servers.set("east", fault)
			f.register("east")
			require.False(t, f.Idle("east"))
			f.events()
			f.remove("east", ErrRemoved)
			require.True(t, f.Idle("east"), fault)
			_, err := f.Status("east")
			require.ErrorIs(t, err, ErrNotFound)
			after(time.Hour)
			require.Equal(t, 1, f.servers.requests)
			require.Equal(t, []string{ReasonRemoved}, f.events())
		})
	}
}

func TestCredentialsAreReportedInTheLastTenthOfTheirLife(t *testing.T) {
	withFleet(t, func(_ *testing.T, f *fixture) {
		f.register("east", func(r *Registration) { r.Issued, r.Expires = time.Now(), time.Now().Add(100*time.Minute) })
		after(89 * time.Minute)
		f.requireState("east", StateReady, ReasonConnected)
		after(2 * time.Minute)
		f.requireState("east", StateDegraded, ReasonCredentialsExpiring)
	})
}

func TestOldestProblemGivesTheReason(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fixture) {
		f.register("east")
		connection := f.Connection("east")
		connection.Report("z", "Older", "one message")
		after(time.Second)
		connection.Report("a", "Newer", "")
		connection.Report("z", "Older", "another message")
		require.Equal(t, "z: another message", f.requireState("east", StateDegraded, "Older").Message)
		connection.Report("z", "", "")
		f.requireState("east", StateDegraded, "Newer")
		connection.Report("a", "", "")
		require.Equal(t, []string{ReasonConnected, "Older", "Newer", ReasonConnected}, f.events())
	})
}

func TestConfigsAreComparedByMeaning(t *testing.T) {
	proxied := func(user string) *rest.Config {
		return &rest.Config{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: "proxy", User: url.User(user)})}
	}
	require.True(t, sameConfig(proxied("a"), proxied("a")))
	require.False(t, sameConfig(proxied("a"), proxied("b")))
	require.False(t, sameConfig(proxied("a"), &rest.Config{}))
	require.False(t, sameConfig(nil, &rest.Config{}))
	require.True(t, sameConfig(&rest.Config{BearerTokenFile: "f", BearerToken: "a"}, &rest.Config{BearerTokenFile: "f", BearerToken: "b"}))
	require.False(t, sameConfig(&rest.Config{TLSClientConfig: rest.TLSClientConfig{KeyData: []byte("a")}}, &rest.Config{}))
}

// The provider's goroutine compares each new registration with this one, so a write to it would be a data race.
func TestConnectingLeavesTheRegistrationUnchanged(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fixture) {
		extension := &runtime.Unknown{Raw: []byte("{}")}
		plugin := &clientcmdapi.ExecConfig{APIVersion: "client.authentication.k8s.io/v1", Config: extension}
		f.register("east", func(r *Registration) { r.Config.ExecProvider = plugin })
		f.requireState("east", StateReady, ReasonConnected)
		require.Same(t, extension, plugin.Config)
	})
}
