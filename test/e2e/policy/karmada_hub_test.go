package policy_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/app/cli/crds"
	"github.com/skein/skein/internal/testenv"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/hub"
	"github.com/skein/skein/test/internal/process"
)

// karmadaCRDs downloads Karmada's module, which skein does not require, and returns its CRDs of policies and bindings.
func karmadaCRDs(t *testing.T) fleettest.CRDs {
	t.Helper()
	download := exec.CommandContext(t.Context(), "go", "mod", "download", "-json", "github.com/karmada-io/karmada@v1.19.2")
	download.Dir, download.Env = t.TempDir(), append(os.Environ(), "GOWORK=off")
	output, err := download.Output()
	require.NoError(t, err, "%s", output)
	var module struct{ Dir, Sum string }
	require.NoError(t, json.Unmarshal(output, &module))
	require.Equal(t, "h1:GNljiM3WnXroPMSK/zlHv9HcOPlVIt9VtHvOaWLk5SM=", module.Sum)
	bases := filepath.Join(module.Dir, "charts/karmada/_crds/bases")
	return fleettest.CRDs{Paths: []string{filepath.Join(bases, "policy"), filepath.Join(bases, "work")}}
}

// followKarmadaGuide runs the commands under "Keeping Karmada's API server as the hub".
func followKarmadaGuide(t *testing.T, kubeconfig string) {
	t.Helper()
	page, err := os.ReadFile("../../../docs/karmada.md")
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(page), "## Keeping Karmada's API server as the hub")
	_, script, found := strings.Cut(section, "```sh\n")
	require.True(t, found)
	script, _, _ = strings.Cut(script, "```")
	programs, err := testenv.ServersDir(t.Context(), os.Stderr)
	require.NoError(t, err)
	env := append(hub.Env(), "KUBECONFIG="+kubeconfig, "KUBECACHEDIR="+t.TempDir(), "PATH="+programs+string(os.PathListSeparator)+os.Getenv("PATH"))
	require.Zero(t, process.Start(t, env, "bash", "-e", "-o", "pipefail", "-c", `skein() { "$0" "$@"; }`+"\n"+script, os.Args[0]).Wait())
}

func TestSlowKarmadasAPIServerBecomesTheHubOnlyAfterTheRemedies(t *testing.T) {
	t.Parallel()
	server := fleettest.New(t, fleettest.Options{CRDs: karmadaCRDs(t)}).Hub
	r := &rig{TB: t, namespace: "default", expand: strings.NewReplacer().Replace}
	r.hub = place{Cluster: server, r: r}
	kubeconfig, err := hub.WriteKubeconfig(t.TempDir(), server.Config())
	require.NoError(t, err)
	start := func() *process.Process {
		return process.Start(t, hub.Env(), os.Args[0], "hub", "--controllers", "policy,search", "--search-bind-address", "127.0.0.1:0", "--kubeconfig", kubeconfig)
	}
	refusal := func() string {
		p := start()
		require.Equal(t, 1, p.Wait())
		return p.Stderr.String()
	}
	lease := func(renewed time.Time) string {
		return "apiVersion: coordination.k8s.io/v1\nkind: Lease\nmetadata: {namespace: karmada-system, name: karmada-controller-manager}\n" +
			"spec: {leaseDurationSeconds: 600, renewTime: '" + renewed.UTC().Format(metav1.RFC3339Micro) + "'}"
	}
	kinds := discovery.NewDiscoveryClientForConfigOrDie(server.Config())
	withFinalizer := func(name string) string {
		return strings.Replace(propagation(name, "placement: {}", "ConfigMap"), "metadata: {", "metadata: {finalizers: [karmada.io/propagation-policy-controller], ", 1)
	}

	r.hub.apply(namespace("karmada-system"), lease(time.Now()), withFinalizer("p"), withFinalizer("deleted"), quota("overall: {pods: 9}"), `
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata: {name: a-configmap, finalizers: [karmada.io/binding-controller, example.com/other, karmada.io/binding-dependencies-distributor]}
spec: {resource: {apiVersion: v1, kind: ConfigMap, name: a}}`, `
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1alpha1.search.karmada.io}
spec: {group: search.karmada.io, version: v1alpha1, groupPriorityMinimum: 2000, versionPriority: 10, service: {namespace: karmada-system, name: absent}}`)
	r.hub.delete("PropagationPolicy/deleted")
	await.That(t, func(c *assert.CollectT) { assert.Error(c, crds.CheckOwn(t.Context(), kinds, "search.karmada.io")) })
	message := refusal()
	assert.Contains(t, message, "karmada-controller-manager is running")
	assert.NotContains(t, message, "skein crds")

	r.hub.apply(lease(time.Now().Add(-time.Hour)))
	message = refusal()
	for _, part := range []string{
		"Karmada's CRDs for clusteroverridepolicies, clusterpropagationpolicies, federatedresourcequotas, overridepolicies, propagationpolicies",
		"kubectl delete --ignore-not-found apiservice v1alpha1.search.karmada.io; skein crds | kubectl apply", "kubectl get resourcebindings,",
	} {
		assert.Contains(t, message, part)
	}
	r.hub.has("CustomResourceDefinition/placements.placement.skein.dev", uid, absent)

	followKarmadaGuide(t, kubeconfig)
	binding := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "work.karmada.io/v1alpha2", Kind: "ResourceBinding"}}
	require.NoError(t, server.Client().Get(t.Context(), client.ObjectKey{Namespace: r.namespace, Name: "a-configmap"}, binding))
	assert.Equal(t, []string{"example.com/other"}, binding.Finalizers)
	page, err := os.ReadFile("../../../docs/karmada.md")
	require.NoError(t, err)
	assert.Contains(t, message, regexp.MustCompile(`kubectl get resourcebindings.*`).FindString(string(page)), "the hub gives the remedy that has just been run")
	await.That(t, func(c *assert.CollectT) {
		assert.NoError(c, crds.CheckOwn(t.Context(), kinds, "policy.karmada.io", "search.karmada.io"))
	})
	running := start()
	r.hub.await("PropagationPolicy/p", condition("Valid", "status"), "True")
	r.hub.await("FederatedResourceQuota/q", condition("Valid", "status"), "True")
	r.hub.await("PropagationPolicy/deleted", uid, absent)
	running.Interrupt()
}
