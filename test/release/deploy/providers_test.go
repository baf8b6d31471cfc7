package deploy_test

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	multicluster "github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/test/internal/clusterprofile"
)

func TestHubTakesClustersFromAMountedSecretAndFromClusterProfiles(t *testing.T) {
	t.Parallel()
	const namespace = "providers"
	fork := fleet.Fork(t)
	profiles := clusterprofile.New(t, fork)
	profiles.Put(t, "profiled", fork.Member("east"), nil)
	var file struct{ Providers json.RawMessage }
	require.NoError(t, json.Unmarshal(readFile(t, profiles.ProviderFile), &file))
	_, err := helm(t.Context(), "install", "skein", chart, "--namespace", namespace, "--create-namespace", "--skip-crds",
		"--set", "hub.kubeconfigSecrets={fleet.example}", "--set", "hub.clusterProfiles.namespaces={"+fork.Namespace+"}",
		"--set", "hub.allowPrograms={/plugins/login}", "--set-json", "hub.clusterProfiles.providers="+string(file.Providers))
	require.NoError(t, err)

	mounted, err := kubeconfig.FromRESTConfig("mounted", east.Config())
	require.NoError(t, err)
	data, err := clientcmd.Write(*mounted)
	require.NoError(t, err)
	create(t, fleet.Hub, &corev1.Secret{ObjectMeta: named(namespace, "fleet.example"), Data: map[string][]byte{"east": data}})

	p := newPod(t, namespace, "skein-hub")
	p.env = append(p.env, "HOME="+p.root) // The plugin finds its namespace only if its home is a folder, as in a container.
	p.hostPaths = []string{filepath.Dir(profiles.ProviderFile)}
	p.start()
	for _, name := range []string{"mounted", "profiled"} {
		record := get(t, fleet.Hub, &multicluster.KubernetesCluster{ObjectMeta: named("", name)}, func(c *assert.CollectT, record *multicluster.KubernetesCluster) {
			assert.Equal(c, "Ready", record.Status.State, record.Status.Conditions)
		})
		defer func() { assert.NoError(t, fleet.Hub.Client().Delete(t.Context(), record)) }()
	}
	p.stop()
	assertDenied(t, namespace, "skein-hub", "list clusterprofiles.multicluster.x-k8s.io "+namespace, "get secrets "+fork.Namespace)
}
