package cli_test

import (
	"context"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/skein/skein/internal/app/cli/kubefile"
	"github.com/skein/skein/internal/testenv"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/process"
)

// devFolders are where dev up writes its kubeconfigs, and its servers their data.
type devFolders struct{ kubeconfigs, scratch string }

func newDevFolders(t *testing.T) devFolders {
	t.Helper()
	t.Parallel()
	return devFolders{filepath.Join(t.TempDir(), "new"), t.TempDir()}
}

func (f devFolders) up(t *testing.T, flags ...string) *process.Process {
	t.Helper()
	binaries, err := testenv.ServersDir(t.Context(), io.Discard)
	require.NoError(t, err)
	return startSkein(t, []string{"KUBEBUILDER_ASSETS=" + binaries, "TMPDIR=" + f.scratch}, append([]string{"dev", "up", "--dir", f.kubeconfigs}, flags...)...)
}

// await returns the path of a cluster's kubeconfig once it is there, and its server's address.
func (f devFolders) await(t *testing.T, cluster string) (path, address string) {
	t.Helper()
	path = filepath.Join(f.kubeconfigs, cluster+".kubeconfig")
	await.That(t, func(c *assert.CollectT) { assert.FileExists(c, path) })
	info, err := os.Stat(path)
	require.NoError(t, err)
	require.EqualValues(t, 0o600, info.Mode().Perm())
	config, err := clientcmd.BuildConfigFromFlags("", path)
	require.NoError(t, err)
	server, err := url.Parse(config.Host)
	require.NoError(t, err)
	return path, server.Host
}

func assertStopped(ctx context.Context, t assert.TestingT, address string) {
	conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", address)
	if !assert.ErrorContains(t, err, "refused") && err == nil {
		assert.NoError(t, conn.Close())
	}
}

func assertEmpty(t assert.TestingT, folders ...string) {
	for _, folder := range folders {
		left, err := os.ReadDir(folder)
		assert.NoError(t, err)
		assert.Empty(t, left)
	}
}

func TestDevUpRunsUntilInterruptedAndLeavesNothing(t *testing.T) {
	f := newDevFolders(t)
	dev := f.up(t, "--members", "north", "--join")
	hub, hubAddress := f.await(t, "hub")
	_, northAddress := f.await(t, "north")

	second := f.up(t)
	require.Equal(t, 1, second.Wait())
	require.Contains(t, second.Stderr.String(), "a fleet is running")
	list := startSkein(t, nil, "cluster", "list", "--kubeconfig", hub)
	require.Zero(t, list.Wait())
	require.Regexp(t, `north +Ready`, list.Stdout.String())
	complete := startSkein(t, []string{"KUBECONFIG=" + hub}, "__complete", "cluster", "leave", "")
	require.Zero(t, complete.Wait())
	require.Contains(t, complete.Stdout.String(), "north\n")

	dev.Interrupt()
	assertStopped(t.Context(), t, hubAddress)
	assertStopped(t.Context(), t, northAddress)
	assertEmpty(t, f.kubeconfigs, f.scratch)
}

func TestDevUpThatIsKilledOrInterruptedEarlyLeavesNoServer(t *testing.T) {
	f := newDevFolders(t)
	dev := f.up(t, "--members", "")
	_, address := f.await(t, "hub")
	dev.Kill()
	await.That(t, func(c *assert.CollectT) {
		assertStopped(t.Context(), c, address)
		assertEmpty(c, f.scratch)
	})

	again := f.up(t, "--members", "")
	again.Stderr.Await(t, "Starting")
	again.Interrupt()
	assertEmpty(t, f.kubeconfigs, f.scratch)
}

func TestDevUpKeepsKubeconfigsThatMayBeInUse(t *testing.T) {
	d := newDesk(t)
	path := d.path(d.fleet.Hub)
	d.must(kubefile.Write(path, "skein-dev-hub", d.east.ProxyConfig()))
	up := func(want string) {
		p := devFolders{d.dir, t.TempDir()}.up(t, "--members", "")
		p.Stderr.Await(t, "Error|Starting")
		require.Contains(t, p.Stderr.String(), want)
		require.FileExists(t, path)
	}
	d.east.Hang()
	up("a fleet is running")

	// Tools add their contexts to the file that KUBECONFIG names.
	d.east.Cut()
	file, err := clientcmd.LoadFromFile(path)
	d.must(err)
	file.Contexts["mine"] = file.Contexts["skein-dev-hub"]
	d.must(clientcmd.WriteToFile(*file, path))
	up("has other contexts")
}
