package compat_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/test/internal/await"
)

func (r *recorder) secrets(t *testing.T) {
	var secrets []*object
	for _, convention := range kubeconfig.Conventions() {
		name := string(convention)
		file, err := kubeconfig.FromRESTConfig(name, &rest.Config{
			Host: "https://" + name + ".example.com", BearerToken: sampleToken, TLSClientConfig: rest.TLSClientConfig{CAData: r.east.Config().CAData},
		})
		require.NoError(t, err)
		secret, err := kubeconfig.ToSecret(convention, "clusters", name, file)
		require.NoError(t, err)
		secret.Annotations = map[string]string{kubeconfig.NamespacesAnnotation: "orders,shop"}
		if convention == kubeconfig.Skein {
			secret.Name, secret.Annotations[kubeconfig.NameAnnotation] = "renamed", name
		}
		secrets = append(secrets, asObject(t, secret))
	}
	r.save(t, "secrets.yaml", secrets...)
}

func configMap(t *testing.T, namespace, name string) *object {
	return &object{Object: parse[map[string]any](t, `{apiVersion: v1, kind: ConfigMap, data: {count: "3", local: here},
		metadata: {namespace: `+namespace+`, name: `+name+`, labels: {share: "true", team: tills}}}`)}
}

func (r *recorder) finalizer(t *testing.T) {
	obj := restore(t, configMap(t, "guarded", "lock"))[0]
	runFinalizerLoop(t)
	await.That(t, func(c *assert.CollectT) { assert.NotEmpty(c, reread(t.Context(), c, obj).GetFinalizers()) })
	r.save(t, "finalizer.yaml", reread(t.Context(), t, obj))
}

func (r *recorder) output(t *testing.T) {
	applyOutputs(t, map[string]string{"host": "till.shop"}, "route")
	r.save(t, "output.yaml", list(t, servers.Hub, "v1", "ConfigMap", client.InNamespace(metav1.NamespaceDefault))...)
}

func (r *recorder) broker(t *testing.T) {
	namespace := func(name string) *object {
		return &object{Object: parse[map[string]any](t, "{apiVersion: v1, kind: Namespace, metadata: {name: "+name+"}}")}
	}
	create(t, servers.Hub.Client(), namespace("broker"))
	create(t, r.west.Client(), namespace("imported"))
	create(t, r.east.Client(), configMap(t, "orders", "open"))
	create(t, r.east.Client(), configMap(t, "orders", "withdrawn"))
	for _, member := range servers.Members() {
		synced := startSync(t, r.given, member.Name, member)
		await.Value(t, synced)
		await.Value(t, synced)
	}
	r.save(t, "broker.yaml", slices.Concat(
		list(t, r.east, "v1", "ConfigMap", client.InNamespace("orders")),
		list(t, servers.Hub, "v1", "ConfigMap", client.InNamespace("broker")),
		list(t, r.west, "v1", "ConfigMap", client.InNamespace("imported")),
	)...)
}

func (r *recorder) leases(t *testing.T) {
	// The test's replica must not see these Leases expire.
	awaitOwner(t, watch(t, multicluster.Options{Sharding: &multicluster.Sharding{Identity: "old", LeaseDuration: time.Hour}}), "old")
	r.save(t, "leases.yaml", list(t, servers.Hub, "coordination.k8s.io/v1", "Lease", client.InNamespace(servers.Namespace))...)
}
