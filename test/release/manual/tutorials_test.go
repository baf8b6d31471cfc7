package manual_test

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skein/skein/internal/testenv"
	"github.com/skein/skein/internal/testenv/suite"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/process"
	"github.com/skein/skein/test/internal/tofu"
)

func TestTutorials(t *testing.T) {
	suite.SkipIfShort(t)
	t.Parallel()
	followTutorials(t, map[string]string{
		"tutorial.md": "## Next", "policy-tutorial.md": "[Policies](policy.md) is", "search.md": "## skein search", "projection.md": "## In a cluster",
		"moving-in.md": "### Providers", "karmada.md": "## 6. Remove Karmada",
	})
}

func TestSlowTerraformTutorial(t *testing.T) {
	suite.SkipIfShort(t)
	openTofu, err := tofu.Program(t.Context())
	require.NoError(t, err)
	followTutorials(t, map[string]string{"terraform.md": "| Attribute |"}, filepath.Dir(openTofu))
}

// followTutorials runs each page down to the text that ends has for it. programDirs are added to the PATH.
func followTutorials(t *testing.T, ends map[string]string, programDirs ...string) {
	t.Helper()
	checkout, err := filepath.Abs(root)
	require.NoError(t, err)
	servers, err := testenv.ServersDir(t.Context(), os.Stderr)
	require.NoError(t, err)
	bin := t.TempDir()
	require.NoError(t, process.Build(t.Context(), root, "./cmd/...", bin))
	env := []string{
		"PATH=" + strings.Join(slices.Concat([]string{bin, servers}, programDirs, []string{os.Getenv("PATH")}), string(os.PathListSeparator)),
		"GOFLAGS=" + strings.Join(append(process.BuildFlags(), os.Getenv("GOFLAGS")), " "), "GORACE=atexit_sleep_ms=0", "KUBECONFIG=" + os.DevNull,
	}

	// The pages run one by one, since two fleets at once would start too slowly on two cores.
	for page, end := range ends {
		t.Run(page, func(t *testing.T) {
			text, _, found := strings.Cut(read(t, "docs/"+page), end)
			require.True(t, found, end)
			r := tutorial{t: t, dir: t.TempDir(), env: append(slices.Clone(env), "KUBECACHEDIR="+t.TempDir()), exported: filepath.Join(t.TempDir(), "exported")}
			switch page {
			case "policy-tutorial.md":
				require.NoError(t, os.CopyFS(filepath.Join(r.dir, "policy"), os.DirFS(root+"/examples/policy")))
			case "karmada.md":
				require.NoError(t, os.CopyFS(filepath.Join(r.dir, "karmada"), os.DirFS(root+"/examples/karmada")))
			case "moving-in.md":
				require.NoError(t, os.CopyFS(r.dir, os.DirFS("testdata/guestbook")))
			}
			r.follow(blocksOf(strings.NewReplacer(
				// The checkout stands in for the release, and ports are ones that are free.
				"go get github.com/skein/skein", "go mod edit -require github.com/skein/skein@v0.0.0 -replace github.com/skein/skein="+shellescape.Quote(checkout),
				// go run passes no signal on.
				"go run ./cmd", "go build -o manager ./cmd\n./manager", "go run ./services", "go build -o program ./services\n./program", "go run .", "go build -o program .\n./program",
				"--example shop", "--example shop --secure-port "+r.freePort(), "6444", r.freePort(),
			).Replace(text)))
		})
	}
}

// tutorial runs the blocks of a page, in a folder that starts empty.
type tutorial struct {
	t   *testing.T
	dir string
	env []string
	// exported is a file that carries variables from one block to the next.
	exported string
}

func (r tutorial) freePort() string {
	address, err := process.FreeAddress(r.t.Context())
	require.NoError(r.t, err)
	return process.PortOf(address)
}

func (r tutorial) follow(blocks []block) {
	var running []*process.Process
	var printed func() string
	for _, b := range blocks {
		at := strings.LastIndex(strings.TrimSpace(b.text), "\n") + 1
		before, last := b.text[:at], b.text[at:]
		switch {
		case b.option == "install":
		case b.language == "diff":
			r.patch(filepath.Join(r.dir, b.value), b.text)
		case b.option == "file":
			require.NoError(r.t, os.WriteFile(filepath.Join(r.dir, b.value), []byte(b.text), 0o600))
		case b.option == "until":
			r.run(before)
			p := process.Start(r.t, r.env, "bash", r.arguments("exec "+last)...)
			printed, running = func() string { return p.Stdout.String() + p.Stderr.String() }, append(running, p)
			await.That(r.t, func(c *assert.CollectT) { assert.Contains(c, printed(), b.value) })
		case b.language == "sh":
			first := r.run(b.text)
			printed = func() (output string) {
				if output, first = first, ""; output == "" {
					output, _ = r.try(last) // A failure shows as the wrong output.
				}
				return output
			}
		default:
			await.That(r.t, func(c *assert.CollectT) { assertShows(c, printed(), b.text) })
		}
	}
	for _, p := range slices.Backward(running) {
		p.Interrupt()
	}
}

// patch applies hunks that lines of @@ separate. For a file that does not exist, the diff is the whole of it.
func (r tutorial) patch(file, diff string) {
	content, err := os.ReadFile(file)
	missing, text := errors.Is(err, fs.ErrNotExist), string(content)
	require.True(r.t, err == nil || missing, err)
	for hunk := range strings.SplitSeq(diff, "@@\n") {
		var before, after string
		for line := range strings.Lines(hunk) {
			rest := cmp.Or(line[1:], "\n") // An empty line may have lost its space.
			if line[0] != '+' {
				before += rest
			}
			if line[0] != '-' {
				after += rest
			}
		}
		if missing {
			text = before
		}
		require.Equal(r.t, 1, strings.Count(text, before), "%s must have this once:\n%s", file, before)
		text = strings.Replace(text, before, after, 1)
	}
	require.NoError(r.t, os.MkdirAll(filepath.Dir(file), 0o700))
	require.NoError(r.t, os.WriteFile(file, []byte(text), 0o600))
}

func (r tutorial) arguments(script string) []string {
	return []string{"-e", "-o", "pipefail", "-c", `touch "$2"; source "$2"; cd "$1"` + "\n" + script + "\n" + `export -p > "$2"`, "bash", r.dir, r.exported}
}

func (r tutorial) try(script string) (string, error) {
	cmd := exec.CommandContext(r.t.Context(), "bash", r.arguments(script)...)
	cmd.Env = append(os.Environ(), r.env...)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (r tutorial) run(script string) string {
	output, err := r.try(script)
	require.NoError(r.t, err, "%s\n%s", script, output)
	return output
}

// assertShows finds each line of the manual's in the output, whatever its spacing, ages and patch versions.
func assertShows(t assert.TestingT, output, shown string) {
	varying := regexp.MustCompile(`\b\d+s\b|\bv1\\\.\d+\\\.\d+`)
	for line := range strings.Lines(shown) {
		assert.Regexp(t, `(?m)^`+varying.ReplaceAllString(strings.Join(strings.Fields(regexp.QuoteMeta(line)), " +"), `\S+`)+` *$`, output)
	}
}
