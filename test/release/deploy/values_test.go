package deploy_test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/yaml"
)

func TestValuesStayText(t *testing.T) {
	t.Parallel()
	template := get(t, fleet.Hub, &appsv1.Deployment{ObjectMeta: named(home, "skein-yes-sync")}).Spec.Template
	assert.Equal(t, "images.example.com:5000/skein:1.10", template.Spec.Containers[0].Image)
	assert.Equal(t, "123", template.Spec.ImagePullSecrets[0].Name)
	assert.Equal(t, "key: value\n# {{ not a template }}", template.Annotations["example.com/note"])
	assert.Equal(t, "no", template.Spec.NodeSelector["example.com/spot"])
	assert.Equal(t, release, template.Labels["app.kubernetes.io/instance"])
}

// These values are in no installed release, so the API server validates the rendered objects.
func TestOtherValuesMakeValidObjects(t *testing.T) {
	t.Parallel()
	digest := "sha256:" + strings.Repeat("0", 64)
	output, err := helm(t.Context(), "template", "1."+strings.Repeat("x", 51), chart, "--namespace", "default", "--values", "testdata/values.yaml",
		"--values", "testdata/other-values.yaml", "--set", "image.digest="+digest)
	require.NoError(t, err)
	documents, err := yaml.ReadManifests([]string{"-"}, false, strings.NewReader(output))
	require.NoError(t, err)
	for _, document := range documents {
		assert.NoError(t, fleet.Hub.Client().Create(t.Context(), document.Object, client.DryRunAll, client.FieldValidation("Strict")))
	}
	for _, want := range []string{
		"skein@" + digest, "--cluster-namespace=kube-public", "--search-url=https://search.example.com", "--search-cert-dir=/etc/skein/tls",
		"--survey-interval=5m", "GOMEMLIMIT", `"mountPath":"/data"`, "claimName", "Recreate", "fsGroup", "LoadBalancer", "tolerations:", "priorityClassName:",
		"--cluster-kubeconfig=/etc/skein/kubeconfigs-1", "--allow-program=/plugins/login", `"runAsUser":65532`, `"securityContext":{"runAsUser":7}`,
	} {
		assert.Contains(t, output, want)
	}
	assert.NotRegexp(t, "--has-peers|--tls-cert-file|read-address", output)
}

func TestProjectionHasOneTemporaryFolder(t *testing.T) {
	t.Parallel()
	for mounts, want := range map[string]string{`[]`: "skein-tmp", `[{"name": "own", "mountPath": "/tmp"}]`: "own", `[{"name": "own", "mountPath": "/tmp/"}]`: "own"} {
		output, err := helm(t.Context(), "template", "skein", chart, "--values", "testdata/values.yaml", "--set-json", "projection.volumeMounts="+mounts)
		require.NoError(t, err)
		found := regexp.MustCompile(`"mountPath":"/tmp/?","name":"([^"]+)"`).FindAllStringSubmatch(output, -1)
		require.Len(t, found, 1, mounts)
		assert.Equal(t, want, found[0][1])
	}
}

func TestTokenRenewalCanBeLimited(t *testing.T) {
	t.Parallel()
	patchRule := regexp.MustCompile(`resources: \[secrets\], (.*)verbs: \[patch\]`)
	for value, want := range map[string][]string{"enabled=true": {""}, "clusters={east,west}": {`resourceNames: ["east","west"], `}, "enabled=false": nil} {
		output, err := helm(t.Context(), "template", "skein", chart, "--set", "hub.tokenRenewal."+value)
		require.NoError(t, err)
		var limits []string
		for _, rule := range patchRule.FindAllStringSubmatch(output, -1) {
			limits = append(limits, rule[1])
		}
		assert.Equal(t, want, limits, value)
	}
}

func TestBadValuesAreRefused(t *testing.T) {
	t.Parallel()
	const resource = `sync.config={"clusterID":"a","resources":[{"apiVersion":"v1","kind":"Secret"`
	// The schema reports all of a run's faults, and Helm takes a while to start.
	for _, faults := range []map[string]string{{
		`replica=2`:                             "'replica' not allowed",
		`image.tag=1.1`:                         "/image/tag",
		`image.repository="skein:latest"`:       "/image/repository",
		`logLevel="loud"`:                       "/logLevel",
		`hub.controllers=["polcy"]`:             "/hub/controllers/0",
		`hub.replicas=-1`:                       "/hub/replicas",
		`hub.clusterNamespace="a\nb: c"`:        "/hub/clusterNamespace",
		`hub.clusterProfiles.namespaces=["a"]`:  "/hub/clusterProfiles/providers",
		`hub.id="prod"`:                         "/hub/id",
		`hub.policy.resources=["*"]`:            "/hub/policy/resources/0",
		`hub.search.url="http://example.com"`:   "/hub/search/url",
		`sync.enabled=true`:                     "/sync/broker/kubeconfigSecret",
		resource + `,"namespace":"default"}]}`:  "'plural'",
		`projection.enabled=true`:               "/projection/datasourceNamespaces",
		`projection.resources={"limit":{}}`:     "'limit' not allowed",
		`podAnnotations={"example.com/a":true}`: "/podAnnotations",
	}, {
		`hub.controllers=["policy","search"]`:               "/hub/policy/resources",
		resource + `,"plural":"secrets","namespaces":[]}]}`: "/sync/config/resources/0/namespaces",
		`hub.replicas=2`:                    "/hub/replicas",
		`hub.search.serviceType="NodePort"`: "/hub/replicas",
		`hub.search.tlsSecret="tls"`:        "/hub/search/url",
	}, {
		`projection={"enabled":true,"datasourceNamespaces":["default"]}`: "default has the members' credentials",
	}, {
		`sync={"enabled":true,"broker":{"namespace":"b","kubeconfigSecret":"b"}},` + resource + `,"plural":"secrets"}]}`: "imports need a place",
	}} {
		args := []string{"template", chart, "--namespace", "default"}
		for _, value := range slices.Sorted(maps.Keys(faults)) {
			args = append(args, "--set-json", value)
		}
		output, err := helm(t.Context(), args...)
		require.Error(t, err)
		for _, message := range faults {
			assert.Contains(t, output, message)
		}
	}
}

func TestChartPassesLint(t *testing.T) {
	t.Parallel()
	_, err := helm(t.Context(), "lint", "--strict", chart, "--values", "testdata/values.yaml")
	require.NoError(t, err)
}

func TestValuesInTheManualRender(t *testing.T) {
	t.Parallel()
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(readFile(t, "../../../docs/deploy.md"), -1)
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		path := filepath.Join(t.TempDir(), "values.yaml")
		require.NoError(t, os.WriteFile(path, block[1], 0o600))
		_, err := helm(t.Context(), "template", chart, "--values", path)
		require.NoError(t, err)
	}
}

func TestTheHubMayPatchPoliciesOnlyIfAsked(t *testing.T) {
	t.Parallel()
	patchRule := regexp.MustCompile(`propagationpolicies\], verbs: \[.*patch`)
	for value, want := range map[string]bool{"propagateNamespaces=true": false, "removeKarmadaFinalizers=true": true} {
		output, err := helm(t.Context(), "template", "skein", chart, "--values", "testdata/values.yaml", "--set", "hub.policy."+value)
		require.NoError(t, err)
		assert.Equal(t, want, patchRule.MatchString(output), value)
	}
}
