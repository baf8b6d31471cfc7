//go:build unix

package transport

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"

	"github.com/skein/skein/internal/util/goroutine"
)

const execV1 = "client.authentication.k8s.io/v1"

func script(text string, args ...string) *clientcmdapi.ExecConfig {
	return &clientcmdapi.ExecConfig{APIVersion: execV1, Command: "sh", Args: append([]string{"-c", text}, args...)}
}

func execCredential(version, status string) string {
	return fmt.Sprintf(`{"apiVersion":%q,"kind":"ExecCredential","status":%s}`, version, status)
}

func newLogins(ctx context.Context, t *testing.T) *Logins {
	t.Helper()
	goroutines := &goroutine.Group{}
	t.Cleanup(goroutines.Wait)
	return NewLogins(ctx, goroutines, func(string) {})
}

func logIn(ctx context.Context, t *testing.T, config *clientcmdapi.ExecConfig) (*credentials, error) {
	t.Helper()
	logins := newLogins(ctx, t)
	_, err := logins.NewPool(&rest.Config{Host: "https://member.test", ExecProvider: config, TLSClientConfig: rest.TLSClientConfig{ServerName: "east"}})
	require.NoError(t, err)
	return logins.recent[0].credentials(ctx)
}

func TestExecCredentialProtocol(t *testing.T) {
	const cluster = `"cluster":{"server":"https://member.test","tls-server-name":"east","config":{"audience":"a"}},`
	for version, info := range map[string]string{execV1: cluster, execV1 + "beta1": ""} {
		seen := filepath.Join(t.TempDir(), "seen")
		config := script(`cat; printf %s "$KUBERNETES_EXEC_INFO" > "$SEEN"; echo "$0"`, execCredential(version, `{"token":"t","expirationTimestamp":"2100-01-01T00:00:00Z"}`))
		config.APIVersion, config.ProvideClusterInfo, config.InteractiveMode = version, info != "", clientcmdapi.IfAvailableExecInteractiveMode
		config.Config = &runtime.Unknown{Raw: []byte(`{"audience":"a"}`), ContentType: runtime.ContentTypeJSON}
		config.Env = []clientcmdapi.ExecEnvVar{{Name: "SEEN", Value: seen}, {Name: "KUBERNETES_EXEC_INFO", Value: "overridden"}}
		config.PluginPolicy = clientcmdapi.PluginPolicy{PolicyType: clientcmdapi.PluginPolicyAllowlist, Allowlist: []clientcmdapi.AllowlistEntry{{Command: "sh"}}}
		got, err := logIn(t.Context(), t, config)
		require.NoError(t, err)
		assert.Equal(t, "t", got.token)
		assert.Equal(t, 2100, got.expires.UTC().Year())
		given, err := os.ReadFile(seen)
		require.NoError(t, err)
		assert.JSONEq(t, fmt.Sprintf(`{"apiVersion":%q,"kind":"ExecCredential","spec":{%s"interactive":false}}`, version, info), string(given))
	}
}

func TestPluginsFaultIsNamedWithoutItsOutput(t *testing.T) {
	prints := func(text string) *clientcmdapi.ExecConfig { return script(`echo "$0"`, text) }
	under := func(policy clientcmdapi.PolicyType, allowed ...clientcmdapi.AllowlistEntry) *clientcmdapi.ExecConfig {
		return &clientcmdapi.ExecConfig{APIVersion: execV1, Command: "true", PluginPolicy: clientcmdapi.PluginPolicy{PolicyType: policy, Allowlist: allowed}}
	}
	for _, c := range []struct {
		config *clientcmdapi.ExecConfig
		want   string
	}{
		{&clientcmdapi.ExecConfig{APIVersion: execV1, Command: "absent-plugin --key hush", InstallHint: "Install it\nwith brew"}, "absent-plugin was not found; Install it with brew"},
		{&clientcmdapi.ExecConfig{APIVersion: execV1, Command: filepath.Join(t.TempDir(), "absent")}, "was not found; install it"},
		{&clientcmdapi.ExecConfig{APIVersion: execV1, Command: t.TempDir()}, "failed: "},
		{&clientcmdapi.ExecConfig{APIVersion: execV1 + "alpha1", Command: "true"}, "use client.authentication.k8s.io/v1 or v1beta1"},
		{&clientcmdapi.ExecConfig{APIVersion: "v1", Command: "true"}, "use client.authentication.k8s.io/v1 or v1beta1"},
		{&clientcmdapi.ExecConfig{APIVersion: execV1, Command: "true", InteractiveMode: clientcmdapi.AlwaysExecInteractiveMode}, "needs a terminal"},
		{under(clientcmdapi.PluginPolicyDenyAll), "PluginPolicy"},
		{under(clientcmdapi.PluginPolicyAllowlist, clientcmdapi.AllowlistEntry{Command: "sh"}), "PluginPolicy"},
		{script(`echo hush; echo "$1 has expired" >&2; exit 3`, "--password", "hush"), "sh failed with exit code 3; it said: [redacted] has expired"},
		{script(`kill -9 $$`), "failed: signal: killed"},
		{script(`yes hush`), "was killed: it printed more than 1048576 bytes"},
		{script(`yes | head -c 3000000 >&2; echo last words >&2; exit 1`), "y y last words"},
		{script(`true`), "printed no ExecCredential"},
		{prints("hush"), "printed no ExecCredential"},
		{prints(execCredential(execV1+"beta1", `{"token":"hush"}`)), "printed no ExecCredential of " + execV1},
		{prints(execCredential(execV1, `{"token":"t","expirationTimestamp":"hush"}`)), "printed no ExecCredential"},
		{prints(execCredential(execV1, `null`)), "printed no ExecCredential"},
		{prints(execCredential(execV1, `{}`)), "neither a token nor"},
		{prints(execCredential(execV1, `{"token":"t","clientKeyData":"hush"}`)), "not a pair"},
	} {
		_, err := logIn(t.Context(), t, c.config)
		require.ErrorIs(t, err, ErrPlugin)
		assert.ErrorContains(t, err, c.want)
		assert.NotContains(t, err.Error(), "hush")
		assert.Less(t, len(err.Error()), 1000)
	}
}

func TestKilledPluginTakesItsChildrenAlong(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "fifo")
	require.NoError(t, syscall.Mkfifo(fifo, 0o600))
	ctx, remove := context.WithCancel(t.Context())
	defer remove()
	ended := make(chan error)
	go func() {
		_, err := logIn(ctx, t, script(`sleep 60 > "$0" & wait`, fifo))
		ended <- err
	}()
	// The pipe opens once the child runs, and ends once it is gone.
	child, err := os.Open(fifo)
	require.NoError(t, err)
	defer func() { assert.NoError(t, child.Close()) }()
	remove()
	require.ErrorIs(t, <-ended, context.Canceled)
	gone := make(chan error, 1)
	go func() {
		_, err := io.ReadAll(child)
		gone <- err
	}()
	select {
	case err := <-gone:
		require.NoError(t, err)
	case <-time.After(30 * time.Second):
		require.Fail(t, "the child still runs")
	}
}

func TestPluginMayLeaveAChildWithItsOutput(t *testing.T) {
	t.Parallel()
	got, err := logIn(t.Context(), t, script(`sleep 600 & printf "$0" $!`, execCredential(execV1, `{"token":"%s"}`)))
	require.NoError(t, err)
	child, err := strconv.Atoi(got.token)
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(child, syscall.SIGKILL))
}

func TestRenewedCertificateIsPresented(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Name", req.TLS.PeerCertificates[0].Subject.CommonName)
	}))
	server.EnableHTTP2, server.TLS = true, &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	answer := filepath.Join(t.TempDir(), "answer")
	pool, err := newLogins(t.Context(), t).NewPool(&rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}, ExecProvider: script(`cat "$0"`, answer)})
	require.NoError(t, err)
	defer pool.Close(nil)

	for _, name := range []string{"first", "second"} {
		certificate, key, err := cert.GenerateSelfSignedCertKey(name, nil, nil)
		require.NoError(t, err)
		status, err := json.Marshal(map[string]string{"clientCertificateData": string(certificate), "clientKeyData": string(key), "expirationTimestamp": "2000-01-01T00:00:00Z"})
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(answer, []byte(execCredential(execV1, string(status))), 0o600))
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, http.NoBody)
			require.NoError(c, err)
			resp, err := pool.transport.RoundTrip(req)
			require.NoError(c, err)
			assert.NoError(c, resp.Body.Close())
			assert.True(c, strings.HasPrefix(resp.Header.Get("Name"), name))
		}, 30*time.Second, 100*time.Millisecond)
	}
}
