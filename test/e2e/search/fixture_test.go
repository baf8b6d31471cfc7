package search_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/app/search/apiclient"
	"github.com/skein/skein/internal/app/search/server"
	"github.com/skein/skein/internal/yaml"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/hub"
	"github.com/skein/skein/test/internal/process"
)

// fixture is a namespace on every server, and two clusters. In a test's text, $ns is the namespace, $east and $west are the clusters, and
// $ours is a targetCluster for both.
type fixture struct {
	*testing.T
	fork            *fleettest.Fleet
	namespace       string
	hub, east, west testCluster
	// expand fills the names in, and shorten turns them back.
	expand, shorten func(string) string
}

// testCluster is a cluster as its administrator sees it.
type testCluster struct {
	*fleettest.Cluster
	r *fixture
}

func newParallelFixture(t *testing.T) *fixture {
	t.Parallel()
	return newFixture(t)
}

func newFixture(t *testing.T) *fixture {
	r := newUnjoinedFixture(t)
	r.east.join()
	r.west.join()
	return r
}

func newUnjoinedFixture(t *testing.T) *fixture {
	fork := servers.Fork(t)
	r := &fixture{T: t, fork: fork, namespace: fork.Namespace}
	r.hub, r.east, r.west = testCluster{fork.Hub, r}, testCluster{fork.Member("east"), r}, testCluster{fork.Member("west"), r}
	r.expand = strings.NewReplacer("$ns", r.namespace, "$east", r.east.joined(), "$west", r.west.joined(),
		"$ours", "targetCluster: {labelSelector: {matchLabels: {test: "+r.namespace+"}}}").Replace
	r.shorten = strings.NewReplacer(r.east.joined(), "east", r.west.joined(), "west", r.namespace, "$ns").Replace
	r.findAPI() // An earlier test may just have restarted the hub.
	return r
}

// joined returns the name under which the cluster joins.
func (p testCluster) joined() string { return p.Name + "-" + p.r.namespace }

// join returns when the hub has seen the cluster. A registry that it saw first would be ready without it.
func (p testCluster) join() {
	p.label("")
	p.register(nil)
	hub.AwaitSeen(p.r, p.r.hub.Client(), p.joined())
}

// register makes only the cluster's Secret.
func (p testCluster) register(labels map[string]string, onlyNamespaces ...string) {
	file, err := p.Kubeconfig(p.r.Context())
	require.NoError(p.r, err)
	secret, err := kubeconfig.ToSecret(kubeconfig.Skein, servers.Namespace, p.joined(), file)
	require.NoError(p.r, err)
	for key, value := range labels {
		metav1.SetMetaDataLabel(&secret.ObjectMeta, key, value)
	}
	if len(onlyNamespaces) > 0 {
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, "skein.dev/namespaces", p.r.expand(strings.Join(onlyNamespaces, ",")))
	}
	require.NoError(p.r, p.r.hub.Client().Create(p.r.Context(), secret))
	p.r.Cleanup(p.leave)
}

func (p testCluster) label(env string) {
	p.r.hub.apply(fmt.Sprintf("{apiVersion: multicluster.skein.dev/v1alpha1, kind: KubernetesCluster, metadata: {name: %s, labels: {test: $ns, env: %q}}, spec: {region: %s}}", p.joined(), env, p.Name))
}

func (p testCluster) leave() {
	p.r.hub.remove(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: servers.Namespace, Name: p.joined()}})
}

func (p testCluster) remove(obj client.Object) {
	require.NoError(p.r, client.IgnoreNotFound(p.Client().Delete(context.WithoutCancel(p.r.Context()), obj, client.PropagationPolicy(metav1.DeletePropagationBackground))))
}

func (r *fixture) read(document string) *unstructured.Unstructured {
	r.Helper()
	read, err := yaml.ReadManifests([]string{"-"}, false, strings.NewReader(r.expand(document)))
	require.NoError(r, err)
	return read[0].Object
}

func (p testCluster) apply(documents ...string) {
	p.r.Helper()
	for _, document := range documents {
		require.NoError(p.r, p.Client().Apply(p.r.Context(), client.ApplyConfigurationFromUnstructured(p.r.read(document)), client.FieldOwner("test"), client.ForceOwnership))
	}
}

func (p testCluster) delete(documents ...string) {
	for _, document := range documents {
		p.remove(p.r.read(document))
	}
}

func namespace(name string) string {
	return "{apiVersion: v1, kind: Namespace, metadata: {name: " + name + "}}"
}

func configMap(namespace, name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s}, data: {setting: unindexed}}", namespace, name)
}

func deployment(name, image, labels string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: $ns, name: %s, labels: {%s}},
		spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: %q}]}}}}`, name, labels, image)
}

// kinds builds resourceSelectors from strings such as "apps/v1 Deployment $ns".
func kinds(selected ...string) string {
	for n, selector := range selected {
		parts := append(strings.Fields(selector), `""`)
		selected[n] = fmt.Sprintf("{apiVersion: %s, kind: %s, namespace: %s}", parts[0], parts[1], parts[2])
	}
	return "resourceSelectors: [" + strings.Join(selected, ", ") + "]"
}

// registry is one on the hub, which is deleted with the test.
type registry struct {
	r    *fixture
	name string
}

func (r *fixture) register(name string, spec ...string) registry {
	reg := registry{r, name + "-" + r.namespace}
	reg.edit(spec...)
	r.Cleanup(reg.delete)
	return reg
}

func (g registry) edit(spec ...string) {
	g.r.Helper()
	g.r.hub.apply(fmt.Sprintf("{apiVersion: search.karmada.io/v1alpha1, kind: ResourceRegistry, metadata: {name: %s}, spec: {%s}}", g.name, strings.Join(spec, ", ")))
}

func (g registry) get() (*search.ResourceRegistry, error) {
	found := &search.ResourceRegistry{}
	return found, g.r.hub.Client().Get(context.WithoutCancel(g.r.Context()), client.ObjectKey{Name: g.name}, found)
}

func (g registry) beginDeletion() {
	g.r.hub.remove(&search.ResourceRegistry{ObjectMeta: metav1.ObjectMeta{Name: g.name}})
}

// delete returns when the finalizer has let the registry go.
func (g registry) delete() {
	g.beginDeletion()
	await.That(g.r, func(c *assert.CollectT) {
		found, err := g.get()
		assert.True(c, apierrors.IsNotFound(err), "%v: %v", err, found.Status)
	})
}

// await takes a pattern for a condition of the present spec, such as "False Forbidden: .*", and returns the registry.
func (g registry) await(condition, pattern string) (found *search.ResourceRegistry) {
	g.r.Helper()
	await.That(g.r, func(c *assert.CollectT) {
		var err error
		found, err = g.get()
		require.NoError(c, err)
		is := meta.FindStatusCondition(found.Status.Conditions, condition)
		require.NotNil(c, is)
		assert.Equal(c, found.Generation, is.ObservedGeneration)
		assert.Regexp(c, "^"+pattern, g.r.shorten(fmt.Sprintf("%s %s: %s", is.Status, is.Reason, is.Message)), condition)
	})
	return found
}

func (g registry) ready() registry {
	g.r.Helper()
	g.await(search.ConditionReady, "True")
	return g
}

// start runs skein search with only a kubeconfig for the hub.
func (r *fixture) start(kubeconfig string, args ...string) *process.Process {
	for n := range args {
		args[n] = r.expand(args[n])
	}
	return process.Start(r, hub.Env(), os.Args[0], slices.Concat([]string{"search", "--kubeconfig", kubeconfig}, args)...)
}

// skein returns the output and the rest, with the names shortened.
func (r *fixture) skein(exit int, args ...string) (stdout, stderr string) {
	r.Helper()
	p := r.start(controller.Kubeconfig, args...)
	require.Equal(r, exit, p.Wait(), p.Stderr.String())
	return r.shorten(p.Stdout.String()), r.shorten(p.Stderr.String())
}

func (r *fixture) api(t require.TestingT, as *rest.Config) *apiclient.Client {
	address, authority, err := server.Find(r.Context(), r.hub.Client(), servers.Namespace)
	require.NoError(t, err)
	api, err := apiclient.New(as, address, authority, rest.NoWarnings{})
	require.NoError(t, err)
	return api
}

// get takes a Kubernetes path with its query.
func (r *fixture) get(t require.TestingT, as *rest.Config, path string) (page apiclient.Page, err error) {
	body, err := r.api(t, as).REST.Get().RequestURI(r.expand(path)).Stream(r.Context())
	if err != nil {
		return page, err
	}
	require.NoError(t, json.NewDecoder(body).Decode(&page))
	return page, body.Close()
}

func objectsOf(t require.TestingT, page apiclient.Page) []*unstructured.Unstructured {
	objects := make([]*unstructured.Unstructured, len(page.Items))
	for n, item := range page.Items {
		objects[n] = &unstructured.Unstructured{}
		require.NoError(t, objects[n].UnmarshalJSON(item))
	}
	return objects
}

// names returns the results as strings such as "east/web", in order.
func (r *fixture) names(t require.TestingT, page apiclient.Page) []string {
	names := []string{}
	for _, obj := range objectsOf(t, page) {
		names = append(names, r.shorten(obj.GetAnnotations()[search.ClusterAnnotation]+"/"+obj.GetName()))
	}
	return names
}

func (r *fixture) awaitFound(path string, want ...string) {
	r.Helper()
	await.That(r, func(c *assert.CollectT) {
		page, err := r.get(c, r.hub.Config(), path)
		require.NoError(c, err)
		assert.Equal(c, append([]string{}, want...), r.names(c, page), path)
	})
}

func (r *fixture) awaitRefusal(path, message string) {
	r.Helper()
	await.That(r, func(c *assert.CollectT) {
		_, err := r.get(c, r.hub.Config(), path)
		assert.ErrorContains(c, err, r.expand(message))
	})
}

// awaitConfigMaps waits for the number of ConfigMaps that informers hold of a cluster.
func (p testCluster) awaitConfigMaps(want int) {
	p.r.Helper()
	await.That(p.r, func(c *assert.CollectT) {
		assert.Equal(c, want, controller.Total(c, fmt.Sprintf(`skein_cache_objects\{cluster=%q,kind="ConfigMap"`, p.joined())))
	})
}

// awaitState waits for the cluster's status in the hub's metrics.
func (p testCluster) awaitState(state, reason string) {
	p.r.Helper()
	await.That(p.r, func(c *assert.CollectT) {
		assert.Equal(c, 1, controller.Total(c, fmt.Sprintf(`skein_cluster_state\{cluster=%q,reason=%q,state=%q`, p.joined(), reason, state)))
	})
}

func (g registry) awaitEvent(text string) {
	g.r.Helper()
	await.That(g.r, func(c *assert.CollectT) {
		var events corev1.EventList
		require.NoError(c, g.r.hub.Client().List(g.r.Context(), &events, client.MatchingFields{"involvedObject.name": g.name}))
		assert.True(c, slices.ContainsFunc(events.Items, func(event corev1.Event) bool { return strings.Contains(event.Message, text) }), events.Items)
	})
}
