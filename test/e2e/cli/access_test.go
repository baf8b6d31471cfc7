package cli_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/app/cli/kubefile"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/controllermanager"
)

// useGateway points member's kubeconfig at a gateway that has its own CA and takes only its own token.
func (d *desk) useGateway(member *fleettest.Cluster) {
	const token = "the-gateway's-token"
	target, err := url.Parse(member.Config().Host)
	d.must(err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(member.Config())
	d.must(err)
	gateway := httptest.NewTLSServer(http.StripPrefix("/k8s/clusters/c-1", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		r.Header.Del("Authorization")
		proxy.ServeHTTP(w, r)
	})))
	d.t.Cleanup(func() {
		gateway.Close()
		utilnet.CloseIdleConnectionsFor(proxy.Transport)
	})
	d.must(kubefile.Write(d.path(member), member.Name, &rest.Config{
		Host: gateway.URL + "/k8s/clusters/c-1", BearerToken: token,
		TLSClientConfig: rest.TLSClientConfig{ServerName: "example.com", CAData: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: gateway.Certificate().Raw})},
	}))
}

// This is not parallel, since the controller writes a ConfigMap into every namespace that exists meanwhile.
func TestSlowJoinThroughAGateway(t *testing.T) {
	d := deskAt(t, servers.Fork(t))
	west := d.fleet.Member("west")
	d.useGateway(west)
	d.fails("pass the member's own address with --server", d.joinArgs(west)...)
	require.Empty(t, d.traces(west))
	d.requireLeftTheHub()

	controllers := controllermanager.Start(t, west.Config(), "root-ca-certificate-publisher-controller")
	await.That(t, func(c *assert.CollectT) {
		assert.NoError(c, west.Client().Get(d.ctx, client.ObjectKey{Namespace: "kube-system", Name: "kube-root-ca.crt"}, &corev1.ConfigMap{}))
	})
	controllers.Kill()

	// The CA must be right even if the address cannot be tried from here.
	address := west.ProxyConfig().Host
	west.Cut()
	require.Contains(t, d.join(west, "--server", address), "Warning")
	west.Heal()
	d.requireReady()
	d.ok("cluster", "leave", d.name, "--member-kubeconfig", d.path(west))
	require.Empty(t, d.traces(west))

	require.NotContains(t, d.join(west, "--server", address), "Warning")
	d.requireReady()
	before := d.secret()
	d.join(west)
	require.Equal(t, before, d.secret())
	d.ok("cluster", "leave", d.name, "--member-kubeconfig", d.path(west))

	// An administrator who skips verification does not pass that on to the hub.
	careless := west.ProxyConfig()
	careless.Insecure, careless.CAData = true, nil
	d.must(kubefile.Write(d.path(west), west.Name, careless))
	d.join(west)
	require.False(t, d.stored().Config.Insecure)
	d.requireReady()
}

// withUser writes a kubeconfig for c in which user stands for an administrator's token.
func (d *desk) withUser(c *fleettest.Cluster, user func(token string) *clientcmdapi.AuthInfo) (string, *clientcmdapi.Config) {
	file, err := c.Kubeconfig(d.ctx)
	d.must(err)
	name := file.Contexts[file.CurrentContext].AuthInfo
	file.AuthInfos[name] = user(file.AuthInfos[name].Token)
	path := filepath.Join(d.t.TempDir(), "kubeconfig")
	d.must(clientcmd.WriteToFile(*file, path))
	return path, file
}

// loginPlugin runs script and then prints the token.
func loginPlugin(script string) func(token string) *clientcmdapi.AuthInfo {
	return func(token string) *clientcmdapi.AuthInfo {
		const version = "client.authentication.k8s.io/v1"
		return &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
			APIVersion: version, InteractiveMode: clientcmdapi.NeverExecInteractiveMode, Command: "sh",
			Args: []string{"-c", script + `; echo "$0"`, fmt.Sprintf(`{"apiVersion":%q,"kind":"ExecCredential","status":{"token":%q}}`, version, token)},
		}}
	}
}

func TestALoginPluginIsWaitedForAndNamed(t *testing.T) {
	d := newDesk(t)
	// The plugins take longer than a probe may.
	slowPath, slow := d.withUser(d.east, loginPlugin("sleep 6"))
	failingPath, failing := d.withUser(d.west, loginPlugin("echo your session has expired >&2; exit 3"))
	for name, file := range map[string]*clientcmdapi.Config{"slow": slow, "failing": failing} {
		secret, err := kubeconfig.ToSecret(kubeconfig.Skein, d.fleet.Namespace, name, file)
		d.must(err)
		d.must(d.fleet.Hub.Client().Create(d.ctx, secret))
	}
	list := d.start("cluster", "list", "-o", "wide", "--insecure-allow-exec")
	join := d.start("cluster", "join", d.name, "--member-kubeconfig", slowPath)
	refused := d.start("cluster", "join", d.name, "--member-kubeconfig", failingPath)

	assert.Zero(t, join.Wait())
	assert.Equal(t, 1, refused.Wait())
	assert.Regexp(t, `your session has expired\n.*the login plugin sh failed.*exit code 3`, refused.Stderr.String())
	assert.Zero(t, list.Wait())
	assert.Regexp(t, `failing +Disconnected .*the login plugin sh failed.*\nslow +Ready`, list.Stdout.String())
	assert.NotContains(t, refused.Stderr.String()+list.Stdout.String(), "the network")
}

func TestTheCommandTakesWhatKubectlTakes(t *testing.T) {
	d := newDesk(t)
	path, file := d.withUser(d.east, func(token string) *clientcmdapi.AuthInfo {
		return &clientcmdapi.AuthInfo{AuthProvider: &clientcmdapi.AuthProviderConfig{Name: "oidc", Config: map[string]string{
			"idp-issuer-url": d.east.ProxyConfig().Host, "client-id": "kubectl", "id-token": token,
		}}}
	})
	usable := file.CurrentContext
	file.AuthInfos["blanked"] = &clientcmdapi.AuthInfo{Token: "REDACTED"}
	file.Contexts["blanked"] = &clientcmdapi.Context{Cluster: file.Contexts[usable].Cluster, AuthInfo: "blanked"}
	file.CurrentContext = "blanked"
	d.must(clientcmd.WriteToFile(*file, path))

	d.fails("blanked out", "cluster", "join", d.name, "--member-kubeconfig", path)
	d.ok("cluster", "join", d.name, "--member-kubeconfig", path, "--member-context", usable)
}
