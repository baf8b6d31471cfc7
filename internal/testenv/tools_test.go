package testenv_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skein/skein/internal/testenv"
)

// onlyInstaller leaves one installer on the PATH, a shell script, and returns the empty tool cache.
func onlyInstaller(t *testing.T, name, script string) string {
	t.Helper()
	bin, cache := t.TempDir(), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\nPATH=/usr/bin:/bin\nset -e\n"+script), 0o700))
	t.Setenv("PATH", bin)
	t.Setenv("SKEIN_TOOL_CACHE", cache)
	t.Setenv("KUBEBUILDER_ASSETS", "")
	return cache
}

func TestInstallsOnce(t *testing.T) {
	for name, script := range map[string]string{
		"micromamba":    `test "$4" = --prefix; mkdir -p "$5/bin"; touch "$5/bin/etcd" "$5/bin/kube-apiserver"`,
		"setup-envtest": `test "$3" = --bin-dir; d="$4/k8s/1.34.1"; mkdir -p "$d"; touch "$d/etcd" "$d/kube-apiserver"; chmod 555 "$d"; echo "$d"`,
	} {
		t.Run(name, func(t *testing.T) {
			cache := onlyInstaller(t, name, script)
			var progress strings.Builder
			for range 2 {
				dir, err := testenv.ServersDir(t.Context(), &progress)
				require.NoError(t, err)
				require.FileExists(t, filepath.Join(dir, "kube-apiserver"))
			}
			require.Equal(t, 1, strings.Count(progress.String(), "Installing"))
			left, err := os.ReadDir(cache)
			require.NoError(t, err)
			require.Len(t, left, 1)
		})
	}
}

func TestInstallsTheChosenVersion(t *testing.T) {
	for name, script := range map[string]string{
		"micromamba":    `mkdir -p "$5/bin"; touch "$5/bin/etcd"; echo "$@" >"$5/bin/kube-apiserver"`,
		"setup-envtest": `mkdir "$4/k8s"; touch "$4/k8s/etcd"; echo "$@" >"$4/k8s/kube-apiserver"; echo "$4/k8s"`,
	} {
		t.Run(name, func(t *testing.T) {
			onlyInstaller(t, name, script)
			for _, version := range []string{"1.30", "1.31"} {
				t.Setenv("SKEIN_KUBERNETES_VERSION", version)
				dir, err := testenv.ServersDir(t.Context(), io.Discard)
				require.NoError(t, err)
				arguments, err := os.ReadFile(filepath.Join(dir, "kube-apiserver"))
				require.NoError(t, err)
				require.Regexp(t, "(kubernetes-server=|use )"+version, string(arguments))
			}
			t.Setenv("SKEIN_KUBERNETES_VERSION", "v1.30.3")
			_, err := testenv.ServersDir(t.Context(), io.Discard)
			require.ErrorContains(t, err, "must be a minor version")
		})
	}
}

func TestBuildsEtcdOnceWithoutTheCallersFlags(t *testing.T) {
	onlyInstaller(t, "micromamba", `mkdir -p "$5/bin"; touch "$5/bin/etcd" "$5/bin/kube-apiserver"`)
	builds := filepath.Join(t.TempDir(), "builds")
	script := `#!/bin/sh
PATH=/usr/bin:/bin
set -e
test -s "$3/go.sum"
for program; do :; done
mkdir -p "$(dirname "$program")"
echo built >"$program"
echo "$GOFLAGS $GOWORK" >>` + builds
	require.NoError(t, os.WriteFile(filepath.Join(os.Getenv("PATH"), "go"), []byte(script), 0o700))
	t.Setenv("GOFLAGS", "-race")
	t.Setenv("GOWORK", "/some/go.work")

	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			dir, err := testenv.ServersDir(t.Context(), io.Discard)
			assert.NoError(t, err)
			for program, want := range map[string]string{"etcd": "built\n", "etcdutl": "built\n", "kube-apiserver": ""} {
				got, err := os.ReadFile(filepath.Join(dir, program))
				assert.NoError(t, err)
				assert.Equal(t, want, string(got), program)
			}
		})
	}
	callers.Wait()
	got, err := os.ReadFile(builds)
	require.NoError(t, err)
	require.Equal(t, "-buildvcs=false off\n", string(got))
}

func TestFailedInstallSaysWhyAndLeavesNothing(t *testing.T) {
	cache := onlyInstaller(t, "micromamba", `mkdir -p "$5/bin"; echo no network >&2; exit 1`)
	_, err := testenv.ServersDir(t.Context(), io.Discard)
	require.ErrorContains(t, err, "no network")
	require.ErrorContains(t, err, "KUBEBUILDER_ASSETS")
	left, err := os.ReadDir(cache)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestWrongAssetsFolderIsAnError(t *testing.T) {
	t.Setenv("KUBEBUILDER_ASSETS", t.TempDir())
	_, err := testenv.ServersDir(t.Context(), io.Discard)
	require.ErrorContains(t, err, "etcd is missing")
}
