package search_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skein/skein/internal/app/search/server"
	"github.com/skein/skein/internal/testenv"
	"github.com/skein/skein/test/internal/process"
)

// kubectl starts the real program against the search API, in the test's namespace.
func (r *fixture) kubectl(args ...string) *process.Process {
	binaries, err := testenv.ServersDir(r.Context(), os.Stderr)
	require.NoError(r, err)
	address, authority := r.findAPI()
	dir := r.TempDir()
	require.NoError(r, os.WriteFile(filepath.Join(dir, "ca.crt"), authority, 0o600))
	return process.Start(r, []string{"HOME=" + dir}, filepath.Join(binaries, "kubectl"), append(args, "-n", r.namespace,
		"--kubeconfig", controller.Kubeconfig, "--server", address+server.Path, "--certificate-authority", filepath.Join(dir, "ca.crt"))...)
}

func (r *fixture) kubectlPrints(args ...string) string {
	r.Helper()
	p := r.kubectl(args...)
	require.Zero(r, p.Wait(), p.Stderr.String())
	return r.shorten(p.Stdout.String())
}

// table returns the pattern for a whole table. In its lines, a space stands for any number of them.
func table(lines ...string) string {
	return "^" + strings.ReplaceAll(strings.Join(lines, `\n`), " ", " +") + `\n$`
}

func TestKubectlSortsATableThatNamesTheClusters(t *testing.T) {
	r := newParallelFixture(t)
	r.populate()
	const byImage = "--sort-by=.spec.template.spec.containers[0].image"

	assert.Regexp(t, table("NAME CLUSTER AGE", `odd west \w+`, `web east \w+`, `web west \w+`, `api east \w+`), r.kubectlPrints("get", "deploy", byImage))
	assert.Equal(t, "odd web web api", r.kubectlPrints("get", "deploy", byImage, "-o", "jsonpath={.items[*].metadata.name}"))
	assert.Regexp(t, table("NAME CLUSTER AGE APP", `api east \w+ api`, `web east \w+ web`, `web west \w+ web`),
		r.kubectlPrints("get", "deploy", "-l", "app", "-L", "app", "--chunk-size", "2"))
	assert.Regexp(t, table("NAME CLUSTER AGE", `web east \w+`, `web west \w+`), r.kubectlPrints("get", "deploy", "web"))

	p := r.kubectl("get", "deploy", "-l", "app=api", "--watch")
	p.Stdout.Await(t, r.expand(table("NAME CLUSTER AGE", `api $east \w+`)))
	r.west.apply(deployment("api", "shop/API:2", "app: api"))
	p.Stdout.Await(t, r.expand(table("NAME CLUSTER AGE", `api $east \w+`, `api $west \w+`)))
}
