package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skein/skein/pkg/kubeconfig"
)

func TestAPluginsPromptIsPrintedWhileItWaits(t *testing.T) {
	d := newDesk(t)
	loggedIn := filepath.Join(t.TempDir(), "logged-in")
	path, file := d.withUser(d.east, loginPlugin(`echo Open https://login.test >&2; until test -e '`+loggedIn+`'; do sleep 0.1; done`))
	secret, err := kubeconfig.ToSecret(kubeconfig.Skein, d.fleet.Namespace, "east", file)
	d.must(err)
	d.must(d.fleet.Hub.Client().Create(d.ctx, secret))

	d.fails("--allow-program: ", "cluster", "list", "--allow-program", "./sh")
	refused := d.start("cluster", "list", "-o", "wide", "--allow-program", "aws")
	assert.Zero(t, refused.Wait())
	assert.Regexp(t, `east +Invalid .*"sh".*--allow-program`, refused.Stdout.String())

	list := d.start("cluster", "list", "--allow-program", "aws", "--allow-program", "sh -c")
	watch := startSkein(t, []string{"KUBECONFIG=" + path}, "watch", "namespaces", "--all-contexts")
	const prompt = "east: the login plugin sh is still running; it said: Open https://login.test"
	list.Stderr.Await(t, prompt)
	watch.Stderr.Await(t, prompt)
	d.must(os.WriteFile(loggedIn, nil, 0o600))
	assert.Zero(t, list.Wait())
	assert.Regexp(t, `east +Ready`, list.Stdout.String())
	watch.Stdout.Await(t, "kube-system")
	watch.Interrupt()
}
