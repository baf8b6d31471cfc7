package core_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/test/internal/await"
)

// loginScript is told apart by the cluster's TLS server name alone, so that clusters with one exec can fare differently.
const loginScript = `#!/bin/sh
cd "$(dirname "$0")"
case $KUBERNETES_EXEC_INFO in
*failing.test*) echo "$ANSWER"; printf '\033[31mthe session of %s has expired\n' "$ANSWER" >&2; exit 3 ;;
*hanging.test*) echo "Open https://login.test and enter ABCD-1234" >&2; sleep 600 > held & wait ;;
esac
echo run >> runs
echo "$ANSWER"
`

// This test counts the process's goroutines, so it does not run in parallel.
func TestG8PluginAffectsItsOwnClusterAloneAndEndsWithIt(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "login"), []byte(loginScript), 0o700))
	require.NoError(t, exec.CommandContext(t.Context(), "mkfifo", filepath.Join(dir, "held")).Run())
	r := newRig(t, func(s *setup) {
		s.watcher.ProbeTimeout = time.Hour // The hanging plugin's cluster stays Connecting.
		s.watcher.Secrets.AllowedPrograms = []string{"ANSWER=* " + filepath.Join(dir, "login"), "ANSWER=* " + filepath.Join(dir, "absent")}
	})
	r.watch()
	r.start()
	// Once an Event is written, the watcher's own goroutines are all there.
	r.register(r.key("bystander"), nil)
	r.awaitEvent(r.key("bystander"), kubeconfig.ReasonEmpty)
	baseline := goleak.IgnoreCurrent()

	var token string
	register := func(name, command, serverName string) {
		r.register(r.key(name), r.kubeconfig(r.east, func(cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
			const version = "client.authentication.k8s.io/v1"
			if token = user.Token; serverName != "" {
				cluster.TLSServerName = serverName
			}
			*user = clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
				APIVersion: version, InteractiveMode: clientcmdapi.IfAvailableExecInteractiveMode, ProvideClusterInfo: true,
				Command: command, InstallHint: "Get it from the platform team.",
				Env: []clientcmdapi.ExecEnvVar{{Name: "ANSWER", Value: fmt.Sprintf(`{"apiVersion":%q,"kind":"ExecCredential","status":{"token":%q}}`, version, token)}},
			}}
		}))
	}
	register("hanging", "login", "hanging.test")
	require.Contains(t, r.awaitState("hanging", multicluster.StateConnecting, multicluster.ReasonWaitingForPlugin).Message, "https://login.test and enter ABCD-1234")
	// The pipe opens once the plugin's child runs, and ends once that is gone.
	held, err := os.Open(filepath.Join(dir, "held"))
	r.must(err)
	defer func() { assert.NoError(t, held.Close()) }()

	register("missing", "absent", "")
	register("refused", "./login", "")
	register("failing", "login", "failing.test")
	register("sound", "login", "")
	r.awaitSynced("sound")
	require.Contains(t, r.awaitState("refused", multicluster.StateInvalid, kubeconfig.ReasonUnsafe).Message, `"./login"`)
	require.Contains(t, r.awaitState("missing", multicluster.StateDisconnected, multicluster.ReasonUnreachable).Message, "absent was not found; Get it from the platform team.")
	const said = "failed with exit code 3; it said: the session of [redacted] has expired"
	require.Contains(t, r.awaitState("failing", multicluster.StateDisconnected, multicluster.ReasonUnreachable).Message, said)
	require.Contains(t, r.awaitEvent(r.key("failing"), multicluster.ReasonUnreachable).Message, said)
	require.Contains(t, fmt.Sprint(r.logs.All()), said)
	require.NotContains(t, fmt.Sprint(r.logs.All(), r.watcher.Status()), token)

	r.east.Cut()
	r.awaitState("sound", multicluster.StateDisconnected, multicluster.ReasonUnreachable)
	r.east.Heal()
	r.put(r.east, "a", "1")
	r.await("sound reconcile a=1")
	runs, err := os.ReadFile(filepath.Join(dir, "runs"))
	r.must(err)
	require.Equal(t, "run\n", string(runs), "the token outlasts probes and an outage")

	for _, name := range []string{"hanging", "missing", "refused", "failing", "sound"} {
		r.must(r.fleet.Hub.Client().Delete(r.ctx, &corev1.Secret{ObjectMeta: r.meta(name)}))
	}
	r.awaitClusters("bystander")
	r.must(await.Result(t, func() error {
		_, err := io.ReadAll(held)
		return err
	}))
	await.That(t, func(c *assert.CollectT) {
		assert.NoError(c, goleak.Find(baseline, goleak.IgnoreAnyFunction("github.com/stretchr/testify/assert.EventuallyWithT")))
	})
}
