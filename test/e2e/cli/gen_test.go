package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestGenRefusesBadFlags(t *testing.T) {
	d := newDesk(t)
	d.fails("give --package and --out", "gen", "--package", "k8s.io/api/core/v1")
	d.fails("--mocks does not go with --config", "gen", "--config", "skein.yaml", "--mocks")
	d.fails("none.yaml: no such file", "gen", "--config", "none.yaml")
	d.fails("name it after its output", "gen", "--package", "k8s.io/api/core/v1", "--out", "gen", "--template", "names.txt")
	d.fails(`cannot skip "all"`, "gen", "--package", "k8s.io/api/core/v1", "--out", "gen", "--skip", "all")
}

func TestGenChecksAndWrites(t *testing.T) {
	t.Parallel()
	// The command is given no home, which is where the go command keeps its caches.
	env, err := exec.CommandContext(t.Context(), "go", "env", "GOCACHE", "GOMODCACHE").Output()
	require.NoError(t, err)
	caches, dir := strings.Split(string(env), "\n"), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module example.com/out\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "kinds.md.tmpl"), []byte("{{range .Kinds}}{{.Plural}}{{end}}"), 0o600))
	gen := func(exit int, more ...string) string {
		args := []string{"gen", "--package", "k8s.io/api/batch/v1", "--kinds", "Job", "--out", dir, "--skip", "snapshots,sets", "--template", filepath.Join(dir, "kinds.md.tmpl")}
		p := startSkein(t, []string{"GOCACHE=" + caches[0], "GOMODCACHE=" + caches[1], "XDG_CONFIG_HOME=" + os.DevNull}, append(args, more...)...)
		require.Equal(t, exit, p.Wait(), p.Stderr.String())
		return p.Stderr.String()
	}
	assert.Regexp(t, `out of date(?s:.*)controller/reconcilers.go`, gen(1, "--check"))
	assert.NoDirExists(t, filepath.Join(dir, "controller"))
	assert.Contains(t, gen(0), "6 written, 0 removed")
	assert.FileExists(t, filepath.Join(dir, "kinds.md"))
	assert.NoDirExists(t, filepath.Join(dir, "input"))
	assert.Contains(t, gen(0, "--check"), "6 unchanged")
}
