// Package project_test checks what the repository promises to programs outside it.
package project_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/examples/service-export/export"
	"github.com/skein/skein/internal/testenv/suite"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/process"
)

const (
	module = "github.com/skein/skein"
	root   = "../../.."
)

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	goleak.VerifyTestMain(m)
}

func goTool(t *testing.T, dir string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "go %s\n%s", strings.Join(args, " "), stderr.String())
	return string(out)
}

func build(t testing.TB, dir, pkg string) (binary string) {
	t.Helper()
	binary = filepath.Join(t.TempDir(), "program")
	require.NoError(t, process.Build(t.Context(), dir, pkg, binary))
	return binary
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(root, path))
	require.NoError(t, err)
	return string(data)
}

func TestExamplesRunOverThreeClusters(t *testing.T) {
	suite.SkipIfShort(t)
	checkout, err := filepath.Abs(root)
	require.NoError(t, err)
	outside := t.TempDir()
	require.NoError(t, os.CopyFS(outside, os.DirFS("testdata/outside")))
	for name, content := range map[string]string{
		"main.go": read(t, "examples/minimal/main.go"),
		"go.sum":  read(t, "go.sum"),
		"go.mod":  strings.Replace(read(t, "go.mod"), module, "example.com/outside", 1),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(outside, name), []byte(content), 0o600))
	}
	goTool(t, outside, "mod", "edit", "-require", module+"@v0.0.0", "-replace", module+"="+checkout)
	skein := filepath.Join(t.TempDir(), "skein")
	require.NoError(t, os.Rename(build(t, root, "./cmd/skein"), skein))
	t.Setenv("PATH", filepath.Dir(skein)+string(os.PathListSeparator)+os.Getenv("PATH"))
	goTool(t, outside, "generate", "generated.go")
	goTool(t, outside, "generate", "addresses/main.go")
	addresses := build(t, outside, "./addresses")
	minimal, exporter := build(t, outside, "."), build(t, root, "./examples/service-export")

	fleet := fleettest.New(t, fleettest.Options{Members: []string{"east", "west", "north"}})
	file, err := kubeconfig.FromRESTConfig("hub", fleet.Hub.Config())
	require.NoError(t, err)
	hub := filepath.Join(t.TempDir(), "hub")
	require.NoError(t, clientcmd.WriteToFile(*file, hub))
	printing, exporting := process.Start(t, []string{"KUBECONFIG=" + hub}, minimal), process.Start(t, []string{"KUBECONFIG=" + hub}, exporter)
	copying := process.Start(t, []string{"KUBECONFIG=" + hub}, addresses)

	web := func() *corev1.Service {
		return &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web", Labels: map[string]string{export.Label: "true"}},
			Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}},
		}
	}
	for _, member := range fleet.Members() {
		require.NoError(t, member.Client().Create(t.Context(), web()))
		printing.Stdout.Await(t, member.Name+" has default/web at 10.")
		exporting.Stdout.Await(t, member.Name+": reconciled default/web")
	}
	require.NoError(t, fleet.Member("east").Client().Delete(t.Context(), web()))
	printing.Stdout.Await(t, "east lost default/web")
	require.NoError(t, fleet.Member("west").Leave(t.Context()))
	await.That(t, func(c *assert.CollectT) {
		var exports corev1.ConfigMapList
		require.NoError(c, fleet.Hub.Client().List(t.Context(), &exports, client.HasLabels{export.ClusterLabel}))
		require.Len(c, exports.Items, 1)
		assert.Equal(c, "web.default.north", exports.Items[0].Name)

		var copies corev1.ConfigMapList
		require.NoError(c, fleet.Hub.Client().List(t.Context(), &copies, client.HasLabels{"example.com/owner"}))
		var names []string
		for _, each := range copies.Items {
			names = append(names, each.Name)
		}
		assert.Equal(c, []string{"kubernetes.default.east", "kubernetes.default.north", "web.default.north"}, names)
	})
	copying.Interrupt()
	printing.Interrupt()
	exporting.Interrupt()
}

func TestCoreLinksNothingHeavy(t *testing.T) {
	linked := goTool(t, root, "list", "-deps", "./pkg/kubeconfig", "./pkg/multicluster", "./pkg/reconcile", "./pkg/events", "./contrib/...")
	require.Contains(t, linked, "sigs.k8s.io/controller-runtime/pkg/manager\n")
	heavy := regexp.MustCompile(`(?m)^(k8s\.io/apiserver/|sigs\.k8s\.io/controller-tools/|database/sql$|.*(cobra|opensearch|terraform|envtest|testify|/internal/app/)).*`)
	require.Empty(t, heavy.FindAllString(linked, -1))
	require.NotContains(t, read(t, "go.mod"), "replace")
}

func TestEveryPublicPackageHasAnExample(t *testing.T) {
	for dir := range strings.Lines(goTool(t, root, "list", "-f", "{{.Dir}}", "./pkg/...", "./api/...", "./codegen", "./contrib/...")) {
		if strings.Contains(dir, "/contrib/k8s/") || strings.Contains(dir, "/internal/") {
			continue
		}
		example, err := os.ReadFile(filepath.Join(strings.TrimSpace(dir), "example_test.go"))
		require.NoError(t, err)
		require.Contains(t, string(example), "\nfunc Example(")
	}
}
