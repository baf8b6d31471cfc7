package sync_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein/skein/internal/app/sync"
	"github.com/skein/skein/pkg/broker"
)

const (
	top       = "clusterID: east\nlocalNamespace: imported\nbroker: {namespace: hub, kubeconfig: hub.kubeconfig}\n"
	resources = "resources:\n  - {apiVersion: v1, kind: Secret}\n"
	clean     = top + resources
)

// with adds a second resource, on line 6.
func with(keys string) string { return clean + "  - {apiVersion: v1, kind: ConfigMap, " + keys + "}\n" }

func edited(old, replacement string) string { return strings.Replace(clean, old, replacement, 1) }

func read(t *testing.T, content string, env map[string]string) (config sync.Config, path string, err error) {
	path = filepath.Join(t.TempDir(), "sync.yaml")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	config, err = sync.Read(path, func(name string) string { return env[name] })
	return config, path, err
}

// settings returns the syncer's configuration less its hooks, which cannot be compared.
func settings(config sync.Config) broker.SyncerConfig {
	for n := range config.Syncer.ResourceConfigs {
		r := &config.Syncer.ResourceConfigs[n]
		r.LocalTransform, r.BrokerTransform = nil, nil
	}
	return config.Syncer
}

func ofKind(apiVersion, kind string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind}}
}

func TestFileAsPeopleSaveIt(t *testing.T) {
	secret := ofKind("v1", "Secret")
	for name, content := range map[string]string{
		"clean":           clean,
		"BOM and CRLF":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"empty documents": "# Ours.\n---\n---\n" + clean + "---\n# Nothing more.\n...\n",
		"empty keys":      clean + "name:\nworkers:\n",
		"merges":          top + "resources: [{<<: [{apiVersion: v1}, {<<: {kind: Secret}}]}]",
		"JSON": "{\n\t" + `"clusterID": "east", "localNamespace": "imported", "broker": {"namespace": "hub", "kubeconfig": "hub.kubeconfig"},
			"resources": [{"apiVersion": "v1", "kind": "Secret"}]}`,
	} {
		config, path, err := read(t, content, nil)
		require.NoError(t, err, name)
		assert.Equal(t, filepath.Join(filepath.Dir(path), "hub.kubeconfig"), config.BrokerKubeconfig, name)
		assert.Equal(t, broker.SyncerConfig{
			Name: "skein-sync", LocalClusterID: "east", LocalNamespace: "imported", BrokerNamespace: "hub",
			ResourceConfigs: []broker.ResourceConfig{{LocalResourceType: secret, BrokerResourceType: secret}},
		}, settings(config), name)
	}
}

func TestTranslation(t *testing.T) {
	config, _, err := read(t, `
clusterID: east
name: shop
workers: 3
keepNamespaces: true
broker: {namespace: hub, kubeconfig: /etc/hub, context: main}
resources:
  - apiVersion: apps/v1
    kind: Deployment
    namespaces: [a, b]
    labelSelector: app=web
    fieldSelector: metadata.name=web
    brokerLabelSelector: ""
    brokerFieldSelector: metadata.name!=db
    resyncPeriod: 10m
  - {apiVersion: v1, kind: Secret, direction: export}
  - {apiVersion: v1, kind: Secret, direction: import}
`, map[string]string{"BROKER_K8S_REMOTENAMESPACE": "other"})
	require.NoError(t, err)
	assert.Equal(t, []string{"/etc/hub", "main"}, []string{config.BrokerKubeconfig, config.BrokerContext})

	deployment, secret := ofKind("apps/v1", "Deployment"), ofKind("v1", "Secret")
	first := broker.ResourceConfig{
		LocalResourceType: deployment, BrokerResourceType: deployment, LocalSourceNamespace: "a",
		LocalSourceLabelSelector: "app=web", LocalSourceFieldSelector: "metadata.name=web",
		BrokerSourceLabelSelector: new(""), BrokerSourceFieldSelector: new("metadata.name!=db"),
		LocalResyncPeriod: 10 * time.Minute, BrokerResyncPeriod: 10 * time.Minute,
	}
	second := first
	second.LocalSourceNamespace, second.DisableImport = "b", true
	assert.Equal(t, broker.SyncerConfig{
		Name: "shop", Workers: 3, LocalClusterID: "east", BrokerNamespace: "hub",
		ResourceConfigs: []broker.ResourceConfig{
			first, second,
			{LocalResourceType: secret, BrokerResourceType: secret, DisableImport: true},
			{LocalResourceType: secret, BrokerResourceType: secret, DisableExport: true},
		},
	}, settings(config))
}

func TestBrokerFromTheEnvironment(t *testing.T) {
	const exportOnly = "clusterID: east\nresources: [{apiVersion: v1, kind: Secret, direction: export}]"
	env := map[string]string{"BROKER_K8S_APISERVER": "broker.invalid", "BROKER_K8S_REMOTENAMESPACE": "hub"}
	config, _, err := read(t, exportOnly, env)
	require.NoError(t, err)
	assert.Equal(t, "hub", config.Syncer.BrokerNamespace)
	assert.Empty(t, config.BrokerKubeconfig)

	env["BROKER_K8S_REMOTENAMESPACE"] = "Hub"
	_, _, err = read(t, exportOnly, env)
	require.ErrorContains(t, err, `broker.namespace, from $BROKER_K8S_REMOTENAMESPACE: "Hub" is not`)
}

func TestManyLabels(t *testing.T) {
	var labels strings.Builder
	for n := range 50_000 {
		fmt.Fprintf(&labels, "k%d: v,", n)
	}
	config, _, err := read(t, with("setLabels: {"+labels.String()+"}"), nil)
	require.NoError(t, err)
	assert.Len(t, config.Syncer.ResourceConfigs, 2)

	_, _, err = read(t, with("setLabels: {"+labels.String()+"k0: again}"), nil)
	assert.ErrorContains(t, err, `"k0" already defined`)
}

func TestBadFiles(t *testing.T) {
	for _, test := range []struct{ content, want string }{
		{"", "it is empty"},
		{"# Soon.\n---\n", "it is empty"},
		{clean + "---\n" + clean, "more than one document"},
		{clean + strings.Repeat("#", 1<<20), "larger than 1 MiB"},
		{with("dropFields: [&a " + strings.Repeat("x", 100_000) + strings.Repeat(",*a", 30_000) + "]"), "aliases that expand to more than 3 MiB"},
		{"a-token", "line 1: expected a mapping; the keys here are clusterID,"},
		{"resources:\n\t- kind: A", "line 2"},
		{"&a {<<: *a}", "contains itself"},
		{clean + "clusterId: west", `line 6: unknown key "clusterId"; the keys here are clusterID, name, workers, localNamespace, keepNamespaces, broker, resources`},
		{edited("namespace: hub", "token: x"), `broker: line 3: unknown key "token"; the keys here are namespace, kubeconfig, context`},
		{with("selector: a"), `resources[1]: line 6: unknown key "selector"; the keys here are apiVersion, kind,`},
		{with("<<: {selector: a}"), `resources[1]: line 6: unknown key "selector"`},
		{clean + "clusterID: west", `clusterID: line 6: mapping key "clusterID" already defined at line 1`},
		{with("kind: Pod"), `resources[1].kind: line 6: mapping key "kind" already defined`},
		{with("setLabels: {a: b, a: c}"), `resources[1].setLabels.a: line 6: mapping key "a" already defined`},
		{clean + "workers: many", "workers: line 6: cannot unmarshal"},
		{clean + "workers: -1", "workers: it cannot be negative"},
		{edited("east", ""), "clusterID: it is required"},
		{edited("east", "east/1"), `clusterID: "east/1" is not a label value`},
		{clean + "name: My sync", `name: "My sync" is not a DNS label`},
		{edited("imported", ""), "localNamespace: imports need a place"},
		{edited("imported", "a.b"), `localNamespace: "a.b" is not a namespace's name`},
		{clean + "keepNamespaces: true", "localNamespace and keepNamespaces: set only one"},
		{edited("namespace: hub, ", ""), "broker.namespace: it is required, unless $BROKER_K8S_REMOTENAMESPACE is set"},
		{edited("hub,", "Hub,"), `broker.namespace: "Hub" is not`},
		{edited("hub.kubeconfig", `""`), "broker.kubeconfig: it is required, unless $BROKER_K8S_APISERVER is set"},
		{edited("kubeconfig:", "context:"), "broker.context: it needs broker.kubeconfig"},
		{top, "resources: list at least one kind"},
		{edited(", kind: Secret", ""), "resources[0].kind: it is required"},
		{edited("Secret", "secrets"), `resources[0].kind: "secrets" is not`},
		{edited("apiVersion: v1, ", ""), "resources[0].apiVersion: it is required"},
		{edited("v1", "apps/"), `resources[0].apiVersion: "apps/" is not`},
		{edited("v1", "a/b/v1"), `resources[0].apiVersion: "a/b/v1" is not`},
		{with("namespaces: shop"), "resources[1].namespaces: line 6: cannot unmarshal"},
		{with("namespaces: [~]"), "resources[1].namespaces[0]: line 6: the item is empty"},
		{with(`namespaces: [a, ""]`), `resources[1].namespaces[1]: "" is not`},
		{with("namespaces: []"), "resources[1].namespaces: line 6: the list is empty"},
		{with("namespaces: ~"), "resources[1].namespaces: line 6: the list is empty"},
		{with("namespaces: [a, a]"), `resources[1].namespaces[1]: "a" is listed twice`},
		{with("labelSelector: {app: web}"), "resources[1].labelSelector: line 6: cannot unmarshal"},
		{with("labelSelector: a b"), "resources[1].labelSelector: "},
		{with("fieldSelector: a"), "resources[1].fieldSelector: "},
		{with("brokerLabelSelector: a b"), "resources[1].brokerLabelSelector: "},
		{with("brokerFieldSelector: a"), "resources[1].brokerFieldSelector: "},
		{with("labelSelector: a=b, setLabels: {a: c}"), "resources[1].brokerLabelSelector: it is required, since labelSelector uses a,"},
		{with("labelSelector: a=b, renameLabels: {a: c}"), "resources[1].brokerLabelSelector: it is required"},
		{with("fieldSelector: metadata.namespace=a"), "resources[1].brokerFieldSelector: it is required"},
		{with("fieldSelector: metadata.name=a, uniqueNames: true"), "resources[1].brokerFieldSelector: it is required"},
		{with("fieldSelector: spec.type=a, dropFields: [spec]"), "resources[1].brokerFieldSelector: it is required"},
		{with("direction: up"), `resources[1].direction: "up" is not both, export or import`},
		{with("direction: import, namespaces: [a]"), "resources[1].namespaces: it has no effect with direction: import"},
		{with("direction: export, brokerLabelSelector: a"), "resources[1].brokerLabelSelector: it has no effect with direction: export"},
		{with("resyncPeriod: 30"), `resources[1].resyncPeriod: "30" is not a duration`},
		{with("resyncPeriod: -1m"), `resources[1].resyncPeriod: "-1m" is not a duration`},
		{with("setLabels: {a: b c}"), `resources[1].setLabels.a: "b c" is not a label value`},
		{with("setLabels: {submariner-io/clusterID: b}"), "resources[1].setLabels: submariner-io/clusterID is the syncer's own label"},
		{with("renameLabels: {a: }"), `resources[1].renameLabels.a: "" is not a label key`},
		{with("renameLabels: {a: c, b: c}"), `resources[1].renameLabels.b: another label is renamed to "c" too`},
		{with(`dropFields: ["a[*].b"]`), `resources[1].dropFields[0]: "a[*].b" is not of the form`},
		{with("dropFields: [data, metadata.name]"), "resources[1].dropFields[1]: nothing can be dropped from metadata"},
	} {
		_, path, err := read(t, test.content, nil)
		if assert.ErrorContains(t, err, test.want) {
			assert.ErrorContains(t, err, path)
			assert.NotContains(t, err.Error(), "\n")
		}
	}
}
