// Package mcs_test runs SIG-Multicluster's conformance suite against examples/mcs.
// Both are built in the example's module, so that skein's go.mod needs neither.
package mcs_test

import (
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"github.com/skein/skein/internal/app/cli/kubefile"
	"github.com/skein/skein/internal/testenv/suite"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/test/internal/controllermanager"
	"github.com/skein/skein/test/internal/process"
)

const (
	example = "../../../examples/mcs"
	// specsWithoutTraffic is the number of specs in service_import.go and endpoint_slice.go. The others need exec, DNS or traffic.
	specsWithoutTraffic = 17
)

// labelFilters split the specs into parts that take about as long. The specs mostly wait, so the parts run at once.
var labelFilters = []string{"ClusterIP", "Headless || ExternalName || EndpointSlice", "!(ClusterIP || Headless || ExternalName || EndpointSlice)"}

// report is the suite's report.yaml.
type report struct {
	SuiteFailure string
	Groups       []struct {
		Tests []struct {
			Desc, Message               string
			Passed, Skipped, Conformant bool
		}
	}
}

func TestExampleIsConformant(t *testing.T) {
	suite.SkipIfShort(t)
	ctrllog.SetLogger(logr.Discard())
	dir := t.TempDir()
	controller, specs, hub := filepath.Join(dir, "mcs"), filepath.Join(dir, "conformance.test"), filepath.Join(dir, "hub")
	require.NoError(t, process.Build(t.Context(), example, ".", controller))
	goTool(t, slices.Concat([]string{"test", "-c", "-vet=off", "-o", specs}, process.BuildFlags(), []string{"sigs.k8s.io/mcs-api/conformance"})...)

	fleet := startFleet(t)
	require.NoError(t, kubefile.Write(hub, "hub", fleet.Hub.Config()))
	running := process.Start(t, nil, controller, "--kubeconfig", hub)

	// The suite's waits are short and fixed, so it runs once the controller is known to work.
	t.Run("an import becomes headless", func(t *testing.T) { testImportBecomesHeadless(t, fleet) })
	t.Run("the suite", func(t *testing.T) { requireConformant(t, runSuite(t, specs, membersKubeconfig(t, fleet))) })
	running.Interrupt()
	assert.NotContains(t, running.Stderr.String(), "Serving metrics server", "it opens no port unless asked")
}

func requireConformant(t *testing.T, folders []string) {
	t.Helper()
	conformant := sets.New[string]()
	for _, folder := range folders {
		// A spec can be non-conformant without failing the run.
		part := readYAML[report](t, filepath.Join(folder, "report.yaml"))
		assert.Empty(t, part.SuiteFailure)
		for _, group := range part.Groups {
			for _, spec := range group.Tests {
				if !spec.Skipped && assert.True(t, spec.Passed && spec.Conformant, spec.Desc+spec.Message) {
					conformant.Insert(spec.Desc)
				}
			}
		}
	}
	require.Len(t, conformant, specsWithoutTraffic)
}

// startFleet gives the controller no more on a member than the example's role.
func startFleet(t *testing.T) *fleettest.Fleet {
	t.Helper()
	crds := filepath.Join(goTool(t, "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/mcs-api"), "config", "crd")
	role := readYAML[rbacv1.ClusterRole](t, filepath.Join(example, "role.yaml"))
	fleet := fleettest.New(t, fleettest.Options{Members: []string{"east", "west"}})
	for n, member := range fleet.Members() {
		require.NoError(t, member.InstallCRDs(fleettest.CRDs{Paths: []string{crds}}))
		require.NoError(t, member.Restrict(t.Context(), role.Rules...))
		controllermanager.Start(t, member.Config(), "deployment", "replicaset", "endpointslice", "namespace", "garbagecollector")
		startNode(t, member.Client(), netip.AddrFrom4([4]byte{10, byte(n + 1), 0, 0}))
	}
	return fleet
}

// membersKubeconfig writes a file with an administrator's context for each member.
func membersKubeconfig(t *testing.T, fleet *fleettest.Fleet) (path string) {
	t.Helper()
	all := clientcmdapi.NewConfig()
	for _, member := range fleet.Members() {
		file, err := kubeconfig.FromRESTConfig(member.Name, member.Config())
		require.NoError(t, err)
		current := file.Contexts[file.CurrentContext]
		all.Clusters[member.Name], all.AuthInfos[member.Name] = file.Clusters[current.Cluster], file.AuthInfos[current.AuthInfo]
		all.Contexts[member.Name] = &clientcmdapi.Context{Cluster: member.Name, AuthInfo: member.Name}
	}
	path = filepath.Join(t.TempDir(), "members")
	require.NoError(t, clientcmd.WriteToFile(*all, path))
	return path
}

// runSuite returns the folders in which its parts wrote their reports.
func runSuite(t *testing.T, binary, members string) (folders []string) {
	t.Helper()
	var parts sync.WaitGroup
	for _, filter := range labelFilters {
		cmd := exec.CommandContext(t.Context(), binary, "-kubeconfig", members, "-contexts=east,west", "-ginkgo.no-color", "-ginkgo.timeout=10m",
			"-ginkgo.focus-file=service_import.go", "-ginkgo.focus-file=endpoint_slice.go", "-ginkgo.label-filter="+filter)
		cmd.Dir = t.TempDir()
		folders = append(folders, cmd.Dir)
		parts.Go(func() {
			output, err := cmd.CombinedOutput()
			assert.NoError(t, err, "%s\n%s", filter, output)
		})
	}
	parts.Wait()
	return folders
}

// goTool runs go in the example's module.
func goTool(t *testing.T, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Stderr = example, &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "go %s\n%s", strings.Join(args, " "), stderr.String())
	return strings.TrimSpace(string(out))
}

func readYAML[T any](t *testing.T, path string) (value T) {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(text, &value))
	return value
}
