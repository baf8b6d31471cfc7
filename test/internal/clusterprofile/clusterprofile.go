// Package clusterprofile sets up a cluster inventory for a test, with the CRD and the secretreader plugin of sigs.k8s.io/cluster-inventory-api.
package clusterprofile

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/test/internal/process"
)

const (
	module  = "sigs.k8s.io/cluster-inventory-api"
	version = "v0.2.0"
	sums    = module + " " + version + " h1:gGbfhTLP+RWo2wZSNJNItrhsUrgVhxRlZCDizir/kF4=\n" +
		module + " " + version + "/go.mod h1:7J3M6srZ1I4snZR+p5zxgEBdXnia3tlHo5ODMHJpEUk=\n"
)

// Inventory is the ClusterProfiles in a fleet's namespace on its hub.
type Inventory struct {
	// ProviderFile names the plugin, which reads a member's token from a Secret in that namespace.
	ProviderFile string
	// CRDs are installed on the hub.
	CRDs fleettest.CRDs

	fleet *fleettest.Fleet
}

// New installs the CRD and builds the plugin, which takes a few seconds.
func New(t testing.TB, fleet *fleettest.Fleet) *Inventory {
	t.Helper()
	dir := t.TempDir()
	plugin, source := build(t, dir)
	i := &Inventory{
		ProviderFile: filepath.Join(dir, "providers.json"), fleet: fleet,
		CRDs: fleettest.CRDs{Paths: []string{copyCRD(t, source, dir)}},
	}
	require.NoError(t, fleet.Hub.InstallCRDs(i.CRDs))

	hub, err := kubeconfig.FromRESTConfig("hub", fleet.Hub.Config())
	require.NoError(t, err)
	hub.Contexts["hub"].Namespace = fleet.Namespace
	require.NoError(t, clientcmd.WriteToFile(*hub, filepath.Join(dir, "hub")))
	// Without KUBERNETES_SERVICE_HOST, the plugin uses KUBECONFIG also when the test runs in a Pod.
	require.NoError(t, os.WriteFile(i.ProviderFile, fmt.Appendf(nil, `{"providers": [{"name": "secretreader", "execConfig": {
  "apiVersion": "client.authentication.k8s.io/v1", "command": %q, "provideClusterInfo": true,
  "env": [{"name": "KUBECONFIG", "value": %q}, {"name": "KUBERNETES_SERVICE_HOST", "value": ""}]
}}]}`, plugin, filepath.Join(dir, "hub")), 0o600))
	return i
}

// copyCRD disables the one validation rule that Kubernetes 1.30 cannot compile. It checks the name of a profile's manager, which skein does not read.
func copyCRD(t testing.TB, source, dir string) (path string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(source, "config/crd/bases/multicluster.x-k8s.io_clusterprofiles.yaml"))
	require.NoError(t, err)
	path = filepath.Join(dir, "crd.yaml")
	require.NoError(t, os.WriteFile(path, bytes.ReplaceAll(text, []byte("!format.labelValue().validate(self).hasValue()"), []byte("true")), 0o600))
	return path
}

// build adds the module to a copy of skein's go.mod. So the plugin shares the test's compiled packages, and skein does not require it.
func build(t testing.TB, dir string) (plugin, source string) {
	t.Helper()
	goTool := func(args ...string) string {
		var stderr strings.Builder
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Stderr, cmd.Env = &stderr, append(os.Environ(), "GOWORK=off")
		out, err := cmd.Output()
		require.NoError(t, err, "go %s\n%s", strings.Join(args, " "), stderr.String())
		return strings.TrimSpace(string(out))
	}
	checkout := filepath.Dir(goTool("env", "GOMOD"))
	for name, more := range map[string]string{"go.mod": "require " + module + " " + version + "\n", "go.sum": sums} {
		text, err := os.ReadFile(filepath.Join(checkout, name))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), append(text, more...), 0o600))
	}
	flags := []string{"-mod=mod", "-modfile", filepath.Join(dir, "go.mod")}
	plugin = filepath.Join(dir, "secretreader")
	goTool(slices.Concat([]string{"build", "-o", plugin}, flags, process.BuildFlags(), []string{module + "/plugins/secretreader/cmd/plugin"})...)
	return plugin, goTool(slices.Concat([]string{"list"}, flags, []string{"-m", "-f", "{{.Dir}}", module})...)
}

// Profile returns an object that only names the profile of that name.
func (i *Inventory) Profile(name string) *unstructured.Unstructured {
	profile := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "multicluster.x-k8s.io/v1alpha2", "kind": "ClusterProfile"}}
	profile.SetNamespace(i.fleet.Namespace)
	profile.SetName(name)
	return profile
}

// Put creates or updates the profile of that name, with the member's present credentials and address, which is its proxy's.
// A new token goes into a Secret of its own, so the profile changes with it.
func (i *Inventory) Put(t testing.TB, name string, member *fleettest.Cluster, labels map[string]string) {
	t.Helper()
	file, err := member.Kubeconfig(t.Context())
	require.NoError(t, err)
	config, err := kubeconfig.ToRESTConfig(file)
	require.NoError(t, err)
	hub := i.fleet.Hub.Client()
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: i.fleet.Namespace, Name: fmt.Sprintf("token-%.8x", sha256.Sum256([]byte(config.BearerToken)))},
		StringData: map[string]string{"token": config.BearerToken},
	}
	require.NoError(t, client.IgnoreAlreadyExists(hub.Create(t.Context(), secret)))

	profile := i.Profile(name)
	_, err = controllerutil.CreateOrUpdate(t.Context(), hub, profile, func() error {
		profile.SetLabels(labels)
		return unstructured.SetNestedField(profile.Object, "test", "spec", "clusterManager", "name")
	})
	require.NoError(t, err)
	status, err := json.Marshal(map[string]any{"status": map[string]any{"accessProviders": []any{map[string]any{
		"name": "secretreader",
		"cluster": map[string]any{
			"server": config.Host, "certificate-authority-data": config.CAData, "tls-server-name": config.ServerName,
			"extensions": []any{map[string]any{"name": "client.authentication.k8s.io/exec", "extension": map[string]any{"clusterName": secret.Name}}},
		},
	}}}})
	require.NoError(t, err)
	require.NoError(t, hub.Status().Patch(t.Context(), profile, client.RawPatch(types.MergePatchType, status)))
}

// Delete deletes the profile of that name.
func (i *Inventory) Delete(t testing.TB, name string) {
	t.Helper()
	require.NoError(t, i.fleet.Hub.Client().Delete(t.Context(), i.Profile(name)))
}
