package search_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inventory "github.com/skein/skein/api/multicluster/v1alpha1"
	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/pkg/providers"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/clusterprofile"
	"github.com/skein/skein/test/internal/hub"
)

// restartWith restarts the hub with flags, which it keeps until the next call or the end of the test.
func (r *fixture) restartWith(flags ...string) {
	require.NoError(r, controller.Stop(os.Interrupt))
	require.NoError(r, controller.Start(flags...))
}

// writeFile writes a kubeconfig whose one context is the cluster, with the JSON of its labels.
func (p testCluster) writeFile(path, labels string) {
	file, err := kubeconfig.FromRESTConfig(p.joined(), p.Config())
	require.NoError(p.r, err)
	file.Contexts[p.joined()].Extensions = map[string]runtime.Object{providers.ContextExtension: &runtime.Unknown{Raw: []byte(p.r.expand(`{"labels": ` + labels + `}`))}}
	require.NoError(p.r, clientcmd.WriteToFile(*file, path))
}

// awaitRecord takes a pattern for the state and the source, or "gone".
func (p testCluster) awaitRecord(pattern string) (record inventory.KubernetesCluster) {
	p.r.Helper()
	await.That(p.r, func(c *assert.CollectT) {
		record = inventory.KubernetesCluster{Status: inventory.KubernetesClusterStatus{State: "gone"}}
		require.NoError(c, client.IgnoreNotFound(p.r.hub.Client().Get(p.r.Context(), client.ObjectKey{Name: p.joined()}, &record)))
		assert.Regexp(c, "^"+p.r.expand(pattern), record.Status.State+" "+record.Status.Source)
	})
	return record
}

// awaitPlacement waits for each cluster of the Deployment web, such as "east 2 Placed Applied".
func (r *fixture) awaitPlacement(want ...string) {
	r.Helper()
	await.That(r, func(c *assert.CollectT) {
		found := r.read("{apiVersion: placement.skein.dev/v1alpha1, kind: Placement, metadata: {namespace: $ns, name: web.deployment.apps}}")
		require.NoError(c, r.hub.Client().Get(r.Context(), client.ObjectKeyFromObject(found), found))
		copies, _, err := unstructured.NestedSlice(found.Object, "status", "clusters")
		require.NoError(c, err)
		var got []string
		for _, each := range copies {
			fields, _ := each.(map[string]any)
			got = append(got, r.shorten(fmt.Sprintf("%v %v %v %v", fields["name"], fields["replicas"], fields["role"], fields["state"])))
		}
		assert.Equal(c, want, got)
	})
}

func TestPoliciesAndSearchFollowTheLabelsOfProvidersClusters(t *testing.T) {
	r := newUnjoinedFixture(t)
	file, profiles := filepath.Join(t.TempDir(), "east"), clusterprofile.New(t, r.fork)
	r.east.writeFile(file, `{"test": "$ns"}`)
	profiles.Put(t, r.west.joined(), r.west.Cluster, map[string]string{"test": r.namespace})
	t.Cleanup(func() { r.restartWith() })
	r.restartWith("--cluster-kubeconfig", file, "--clusterprofile-provider-file", profiles.ProviderFile, "--clusterprofile-namespaces", r.namespace)
	r.east.awaitRecord("Ready Kubeconfig " + file)
	r.west.awaitRecord("Ready ClusterProfile $ns/$west")

	r.hub.apply(deployment("web", "nginx:1", ""), `{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {namespace: $ns, name: web},
		spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}], placement: {clusterAffinity: {labelSelector: {matchLabels: {test: $ns}}}}}}`)
	r.register("all", "$ours", kinds("apps/v1 Deployment $ns"))
	r.awaitPlacement("east 1 Placed Applied", "west 1 Placed Applied")
	r.awaitFound(deployments, "east/web", "west/web")

	t.Log("a profile's label changes")
	profiles.Put(t, r.west.joined(), r.west.Cluster, map[string]string{"test": "other"})
	r.awaitPlacement("east 1 Placed Applied")
	r.awaitFound(deployments, "east/web")
	assert.True(t, apierrors.IsNotFound(r.west.Client().Get(t.Context(), client.ObjectKey{Namespace: r.namespace, Name: "web"}, &appsv1.Deployment{})))

	t.Log("a KubernetesCluster's label goes over it, and a file's changes")
	r.west.label("")
	r.awaitPlacement("east 1 Placed Applied", "west 1 Placed Applied")
	r.east.writeFile(file, `{"test": "other"}`)
	r.awaitPlacement("west 1 Placed Applied")
	r.awaitFound(deployments, "west/web")

	t.Log("a cluster that its provider removes has left, and its record stays only if it was edited")
	profiles.Delete(t, r.west.joined())
	require.NoError(t, os.WriteFile(file, []byte("contexts: []\n"), 0o600))
	r.awaitPlacement("west 1 Removing Unreachable")
	r.awaitFound(deployments)
	assert.Equal(t, r.namespace, r.west.awaitRecord("Unregistered $").Labels["test"])
	r.east.awaitRecord("gone")
}

func TestSlowASlipWithAProviderDropsNothing(t *testing.T) {
	r, file := newUnjoinedFixture(t), filepath.Join(t.TempDir(), "west")
	const index = "kubernetes-replicationcontroller"
	r.west.writeFile(file, `{"test": "$ns"}`)
	t.Cleanup(func() { r.restartWith() })
	r.restartWith("--cluster-kubeconfig", file)
	r.east.join()
	r.west.awaitRecord("Ready")
	r.hub.apply("{apiVersion: multicluster.skein.dev/v1alpha1, kind: KubernetesCluster, metadata: {name: $west}, spec: {region: west}}")
	for _, member := range []testCluster{r.east, r.west} {
		await.That(t, func(c *assert.CollectT) { assert.NotEmpty(c, member.awaitRecord("Ready").Status.APIEnablements) })
		hub.AwaitSeen(t, r.hub.Client(), member.joined())
		member.apply("{apiVersion: v1, kind: ReplicationController, metadata: {namespace: $ns, name: a}, spec: {template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}}")
	}
	r.hub.apply(strings.Replace(deployment("web", "nginx:1", ""), "spec: {", "spec: {replicas: 4, ", 1),
		`{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {namespace: $ns, name: web},
		spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}], failover: {cluster: {}}, placement: {
			clusterAffinity: {labelSelector: {matchLabels: {test: $ns}}}, replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Weighted},
			clusterTolerations: [{key: cluster.karmada.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 0}]}}}`)
	r.awaitPlacement("east 2 Placed Applied", "west 2 Placed Applied")
	reg := r.register("all", "$ours", kinds("v1 ReplicationController $ns"), r.plainStore())
	r.awaitIndexed(index, "east/a", "west/a")
	before := r.west.awaitRecord("Ready")

	for _, slip := range []struct {
		name, labels, state, reason string
		flags                       []string
	}{
		{"no flag", `{"test": "$ns"}`, "Missing", "NotProvided", nil},
		{"a mistyped path", `{"test": "$ns"}`, "Missing", "NotProvided", []string{"--cluster-kubeconfig", file + "-typo"}},
		{"labels that cannot be read", `["test"]`, "Invalid", "Malformed", []string{"--cluster-kubeconfig", file}},
	} {
		t.Log(slip.name)
		require.NoError(t, controller.Stop(os.Interrupt))
		r.west.writeFile(file, slip.labels)
		require.NoError(t, controller.Start(slip.flags...))
		assert.Equal(t, before.UID, r.west.awaitRecord(slip.state).UID)
		r.awaitPlacement("east 2 Placed Applied", "west 2 Placed Unreachable")
		reg.await(search.ConditionSynced, "False "+slip.reason+".*cluster west is missing")
		reg.await(search.ConditionBackendReady, "True")
		assert.Len(t, r.documents(t, index), 2)

		// This also makes sure that the next round waits for its own statuses.
		r.west.writeFile(file, `{"test": "$ns"}`)
		r.restartWith("--cluster-kubeconfig", file)
		r.awaitPlacement("east 2 Placed Applied", "west 2 Placed Applied")
		reg.ready()
	}

	t.Log("a mistyped --cluster-namespace hides the Secret's cluster, and not the file's")
	var home corev1.Namespace
	require.NoError(t, r.hub.Client().Get(t.Context(), client.ObjectKey{Name: servers.Namespace}, &home))
	r.restartWith("--cluster-kubeconfig", file, "--cluster-namespace", r.namespace+"-typo", "--hub-id", string(home.UID))
	r.awaitPlacement("east 2 Placed Unreachable", "west 2 Placed Applied")
	reg.await(search.ConditionSynced, "False NoClusters")
	reg.await(search.ConditionBackendReady, "True")
	assert.Len(t, r.documents(t, index), 2)

	t.Log("a provider that never syncs holds the controllers up only for the ready timeout")
	r.restartWith("--clusterprofile-provider-file", file+"-typo")
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.Equal(c, inventory.StateMissing, r.west.awaitRecord("").Status.State)
	}, 30*time.Second+await.Timeout(), time.Second)
	r.awaitPlacement("east 2 Placed Applied", "west 2 Placed Unreachable")
	reg.await(search.ConditionSynced, "False NotProvided")
	assert.Len(t, r.documents(t, index), 2)

	t.Log("to delete the record of a missing cluster lets it go")
	r.hub.remove(new(r.west.awaitRecord("Missing")))
	r.awaitPlacement("east 4 Placed Applied", "west <nil> Removing Unreachable")
	r.awaitIndexed(index, "east/a")
}
