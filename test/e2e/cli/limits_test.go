package cli_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skein/skein/test/internal/hub"
)

// longAliases has 190 KB, and expands to 3 GB.
func longAliases() string {
	return "a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a,", 30_000) + "]\n"
}

func TestFilesOverTheLimitsAreRefusedByName(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ command, text, want string }{
		"aliases for sync":        {"sync --config FILE", longAliases(), "aliases that expand"},
		"aliases for gen":         {"gen --config FILE", longAliases(), "aliases that expand"},
		"aliases in a kubeconfig": {"cluster list --kubeconfig FILE", longAliases(), "aliases that expand"},
		"aliases in KUBECONFIG":   {"cluster list", longAliases(), "aliases that expand"},
		"30 MB with a key items":  {"plan -f FILE", planMenu + "items: [" + strings.Repeat("1,", 15_000_000) + "]", "is too large"},
		"9,000 deep":              {"plan -f FILE", planMenu + "a: " + strings.Repeat("[", 9000) + strings.Repeat("]", 9000), "more than 200 levels"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "given.yaml")
			require.NoError(t, os.WriteFile(path, []byte(c.text), 0o600))
			args := strings.Fields(c.command)
			if last := len(args) - 1; args[last] == "FILE" {
				args[last] = path
			}
			p := startSkein(t, []string{fmt.Sprintf("KUBECONFIG=%s.missing%c%[1]s", path, filepath.ListSeparator)}, args...)
			require.Equal(t, 1, p.Wait())
			assert.Contains(t, p.Stderr.String(), path)
			assert.Contains(t, p.Stderr.String(), c.want)
		})
	}
}

func TestSecretWithManyAliasesIsInvalidAlone(t *testing.T) {
	d := newDesk(t)
	d.register("good", d.east)
	bad := d.register("bad", d.west)
	bad.Data["kubeconfig"] = []byte(longAliases())
	d.must(d.fleet.Hub.Client().Update(d.ctx, bad))

	out, said := d.ok("cluster", "list")
	assert.Regexp(t, `(?m)^bad +Invalid `, out)
	assert.Regexp(t, `(?m)^good +Ready `, out)
	assert.NotContains(t, out+said, "xxx")
}

func TestNoWritableFolderIsNeeded(t *testing.T) {
	t.Parallel()
	// Not even root can make a folder below a file.
	none := filepath.Join(os.DevNull, "none")
	fleet := filepath.Join(t.TempDir(), "fleet.yaml")
	require.NoError(t, os.WriteFile(fleet, []byte(joinDocuments(planCluster, planPolicy, planMenu)), 0o600))
	for _, args := range [][]string{{"version"}, {"crds"}, {"plan", "-f", fleet}} {
		p := startSkein(t, []string{"TMPDIR=" + none, "HOME=" + none, "XDG_CACHE_HOME=" + none}, args...)
		require.Zero(t, p.Wait(), p.Stderr.String())
		assert.NotEmpty(t, p.Stdout.String())
	}
}

func TestPlanEndsOnASignalWhileItReads(t *testing.T) {
	t.Parallel()
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self, "plan", "-f", "-")
	cmd.Env = hub.Env()
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	// This is more than a pipe holds, so it returns once the command is reading.
	_, err = stdin.Write([]byte(strings.Repeat("\n", 1<<20)))
	require.NoError(t, err)
	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	assert.EqualError(t, cmd.Wait(), "signal: terminated")
}
