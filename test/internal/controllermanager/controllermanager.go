// Package controllermanager runs the real kube-controller-manager for a test.
package controllermanager

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/skein/skein/internal/app/cli/kubefile"
	"github.com/skein/skein/internal/testenv"
	"github.com/skein/skein/internal/testenv/suite"
	"github.com/skein/skein/test/internal/process"
)

// Start runs the named controllers, such as "namespace-controller", with admin's credentials until the test ends.
// They act on the whole cluster, so the tests that share it should not run meanwhile.
func Start(t testing.TB, admin *rest.Config, controllers ...string) *process.Process {
	t.Helper()
	return StartWithFlags(t, admin, nil, controllers...)
}

// StartWithFlags is [Start] for controllers that need flags of their own.
func StartWithFlags(t testing.TB, admin *rest.Config, flags []string, controllers ...string) *process.Process {
	t.Helper()
	require.NoError(t, suite.CheckSlow("kube-controller-manager"))
	programs, err := testenv.ServersDir(t.Context(), os.Stderr)
	require.NoError(t, err)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, kubefile.Write(kubeconfig, "admin", admin))
	return process.Start(t, nil, filepath.Join(programs, "kube-controller-manager"), append([]string{"--kubeconfig", kubeconfig,
		"--controllers", strings.Join(controllers, ","), "--leader-elect=false", "--secure-port=0",
		"--kube-api-qps=1000", "--kube-api-burst=1000"}, flags...)...)
}
