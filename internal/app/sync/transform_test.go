package sync_test

import (
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/skein/skein/examples/endpoint-slices/share"
	"github.com/skein/skein/internal/app/sync"
	"github.com/skein/skein/pkg/broker"
)

func lastResource(t *testing.T, content string) broker.ResourceConfig {
	config, _, err := read(t, content, nil)
	require.NoError(t, err)
	return config.Syncer.ResourceConfigs[len(config.Syncer.ResourceConfigs)-1]
}

func object(t *testing.T, content string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte(content), &obj.Object))
	return obj
}

func transformed[T runtime.Object](t *testing.T, transform broker.TransformFunc, from T) T {
	result, retry := transform(from, 0, broker.Create)
	require.False(t, retry)
	typed, ok := result.(T)
	require.True(t, ok, "the result is a %T", result)
	return typed
}

func TestExport(t *testing.T) {
	for _, test := range []struct{ keys, from, want string }{
		{"", "metadata: {namespace: shop}", "metadata: {namespace: shop, labels: {submariner-io/originatingNamespace: shop}}"},
		{"renameLabels: {a: b, b: a, c: d, e: f}", "metadata: {labels: {a: one, b: two, c: three}}", "metadata: {labels: {b: one, a: two, d: three}}"},
		{"renameLabels: {a: b}, setLabels: {b: set, c: true}", "metadata: {labels: {a: one}}", `metadata: {labels: {b: set, c: "true"}}`},
		{
			"setLabels: {a: b}, dropFields: [data.key]",
			"{metadata: {annotations: {a: b, kubectl.kubernetes.io/last-applied-configuration: secret}}, data: {key: secret}}",
			"{metadata: {annotations: {a: b}, labels: {a: b}}, data: {}}",
		},
		{
			"setLabels: {a: b}, dropFields: [status, spec.ports.nodePort, spec.type.inner, spec.absent.inner]",
			"{spec: {type: NodePort, ports: [{port: 1, nodePort: 2}, {port: 3}]}, status: {a: b}}",
			"{metadata: {labels: {a: b}}, spec: {type: NodePort, ports: [{port: 1}, {port: 3}]}}",
		},
	} {
		assert.Equal(t, object(t, test.want), transformed(t, lastResource(t, with(test.keys)).LocalTransform, object(t, test.from)), test.keys)
	}
}

func TestUniqueNames(t *testing.T) {
	nameOf := func(kind, name, namespace, cluster string) string {
		obj := ofKind("v1", kind)
		obj.SetName(name)
		obj.SetNamespace(namespace)
		return transformed(t, lastResource(t, strings.Replace(with("uniqueNames: true"), "east", cluster, 1)).LocalTransform, obj).GetName()
	}
	assert.Equal(t, "web-shop-east-732c4063ce", nameOf("Service", "web", "shop", "east"), "a change would rename the copies in every fleet")
	assert.Equal(t, "web-east-181484a2d0", nameOf("Node", "web", "", "east"))

	long := strings.Repeat("a", 252)
	seen := map[string]bool{}
	for _, parts := range [][3]string{
		{"a-b", "c", "d"}, {"a", "b-c", "d"}, {"a", "b", "c-d"}, {"a", "b", "c.d"}, {"a", "b", "C_d"}, {"a-b-c", "", "d"},
		{long + "1", "b", "c"}, {long + "2", "b", "c"}, {long + "1", "b", "d"}, {long[:51] + ".b", "b", "c"},
	} {
		name := nameOf("Service", parts[0], parts[1], parts[2])
		assert.Empty(t, validation.IsDNS1035Label(name), name)
		assert.False(t, seen[name], name)
		seen[name] = true
	}
	assert.Len(t, nameOf("CronJob", long[:52], "b", "c"), 52)
	assert.True(t, utf8.ValidString(nameOf("Role", "a"+strings.Repeat("é", 40), "b", "c")))
}

func TestKeepNamespaces(t *testing.T) {
	assert.Nil(t, lastResource(t, clean).BrokerTransform)
	land := lastResource(t, edited("localNamespace: imported", "keepNamespaces: true")).BrokerTransform
	const labelled, bare, clusterWide = "metadata: {namespace: hub, labels: {submariner-io/originatingNamespace: shop}}", "metadata: {namespace: hub}", "metadata: {name: a}"
	for from, want := range map[string]string{labelled: "shop", bare: "", clusterWide: ""} {
		assert.Equal(t, want, transformed(t, land, object(t, from)).GetNamespace(), from)
		deleted, _ := land(object(t, from), 0, broker.Delete)
		assert.Equal(t, from == bare, deleted == nil, from)
	}
}

func TestExampleFileDoesWhatTheProgramDoes(t *testing.T) {
	const example = "../../../examples/endpoint-slices/"
	file, err := sync.Read(example+"sync.yaml", func(string) string { return "broker.invalid" })
	require.NoError(t, err)
	program, err := share.Config("east", nil, nil)
	require.NoError(t, err)
	selection := func(c broker.SyncerConfig) []string {
		r := c.ResourceConfigs[0]
		return []string{c.Name, c.LocalNamespace, c.BrokerNamespace, r.LocalSourceNamespace, r.LocalSourceLabelSelector, *r.BrokerSourceLabelSelector}
	}
	assert.Equal(t, selection(program), selection(file.Syncer))

	sample, err := os.ReadFile(example + "web-slice.yaml")
	require.NoError(t, err)
	var source, got discoveryv1.EndpointSlice
	require.NoError(t, yaml.UnmarshalStrict(sample, &source))
	want := transformed(t, program.ResourceConfigs[0].LocalTransform, &source)
	exported := transformed(t, file.Syncer.ResourceConfigs[0].LocalTransform, object(t, string(sample)))
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(exported.Object, &got))
	assert.Contains(t, got.Name, "web-x7k2p-default-east-")
	want.Name, want.Labels[broker.OrigNamespaceLabelKey] = got.Name, "default"
	assert.Equal(t, want, &got)
}
