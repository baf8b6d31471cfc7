package cli_test

import (
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/skein/skein/internal/assets"
	"github.com/skein/skein/test/internal/await"
)

func TestDevUpRunsUntilInterruptedAndLeavesNothing(t *testing.T) {
	t.Parallel()
	binaries, err := assets.Dir(t.Context(), io.Discard)
	require.NoError(t, err)
	dir, scratch := filepath.Join(t.TempDir(), "new"), t.TempDir()
	hub := filepath.Join(dir, "hub.kubeconfig")
	dev := startSkein(t, []string{"KUBEBUILDER_ASSETS=" + binaries, "TMPDIR=" + scratch}, "dev", "up", "--members", "north", "--dir", dir, "--join")
	await.That(t, func(c *assert.CollectT) { assert.FileExists(c, hub) })

	list := startSkein(t, nil, "cluster", "list", "--kubeconfig", hub)
	require.Zero(t, list.Wait())
	require.Regexp(t, `north +Ready`, list.Stdout.String())
	complete := startSkein(t, []string{"KUBECONFIG=" + hub}, "__complete", "cluster", "leave", "")
	require.Zero(t, complete.Wait())
	require.Contains(t, complete.Stdout.String(), "north\n")

	var addresses []string
	for _, path := range []string{hub, filepath.Join(dir, "north.kubeconfig")} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		require.EqualValues(t, 0o600, info.Mode().Perm())
		config, err := clientcmd.BuildConfigFromFlags("", path)
		require.NoError(t, err)
		server, err := url.Parse(config.Host)
		require.NoError(t, err)
		addresses = append(addresses, server.Host)
	}

	dev.Interrupt()
	for _, address := range addresses {
		_, err := (&net.Dialer{}).DialContext(t.Context(), "tcp", address)
		require.ErrorContains(t, err, "refused")
	}
	for _, folder := range []string{dir, scratch} {
		left, err := os.ReadDir(folder)
		require.NoError(t, err)
		require.Empty(t, left)
	}
}
