package policy_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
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
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inventory "github.com/skein/skein/api/multicluster/v1alpha1"
	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/yaml"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/hub"
)

// absent is the value of a field of an object that does not exist.
const absent = "(absent)"

// rig is a namespace on the hub, which the members lack, and three clusters. In a test's text, $ns is the
// namespace, $east, $west and $north are the clusters, and $ours is an affinity for all three.
type rig struct {
	testing.TB
	fork                   *fleettest.Fleet
	namespace              string
	hub, east, west, north place
	expand                 func(string) string
}

// place is a cluster as its administrator sees it.
type place struct {
	*fleettest.Cluster
	r *rig
	// name is the one under which it has joined.
	name string
}

func newParallelRig(t *testing.T) *rig {
	t.Parallel()
	return newRig(t)
}

func newRig(t testing.TB) *rig {
	r := &rig{TB: t, fork: servers.Fork(t)}
	r.namespace = r.fork.Namespace + "-app"
	at := func(cluster *fleettest.Cluster) place { return place{cluster, r, cluster.Name + "-" + r.namespace} }
	r.hub, r.east, r.west, r.north = at(r.fork.Hub), at(r.fork.Member("east")), at(r.fork.Member("west")), at(r.fork.Member("north"))
	r.expand = strings.NewReplacer(
		"$ns", r.namespace, "$east", r.east.name, "$west", r.west.name, "$north", r.north.name,
		"$ours", "clusterAffinity: {labelSelector: {matchLabels: {test: "+r.namespace+"}}}",
	).Replace
	r.hub.apply(namespace("$ns"))
	for _, member := range r.members() {
		member.join()
	}
	for _, member := range r.members() {
		r.hub.await("KubernetesCluster/"+member.name, `.status.conditions[?(@.type=="Surveyed")].status`, "True")
		// Replicas that were divided before the hub has seen that would leave this cluster out for good.
		hub.AwaitSeen(t, r.hub.Client(), member.name)
	}
	return r
}

func (r *rig) members() []place { return []place{r.east, r.west, r.north} }

func (p place) join() { p.joinWith(nil) }

func (p place) joinWith(secretLabels map[string]string) {
	r := p.r
	file, err := p.Kubeconfig(r.Context())
	require.NoError(r, err)
	secret, err := kubeconfig.ToSecret(kubeconfig.Skein, servers.Namespace, p.name, file)
	require.NoError(r, err)
	maps.Copy(secret.Labels, secretLabels)
	record := &inventory.KubernetesCluster{ObjectMeta: metav1.ObjectMeta{Name: p.name, Labels: map[string]string{"test": r.namespace}}}
	require.NoError(r, client.IgnoreAlreadyExists(r.hub.Client().Create(r.Context(), record)))
	require.NoError(r, r.hub.Client().Create(r.Context(), secret))
	r.Cleanup(p.leave)
}

func (p place) leave() {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: servers.Namespace, Name: p.name}}
	require.NoError(p.r, client.IgnoreNotFound(p.r.hub.Client().Delete(context.WithoutCancel(p.r.Context()), secret)))
}

func (r *rig) read(documents ...string) (objects []*unstructured.Unstructured) {
	r.Helper()
	read, err := yaml.ReadManifests([]string{"-"}, false, strings.NewReader(r.expand(strings.Join(documents, "\n---\n"))))
	require.NoError(r, err)
	for _, document := range read {
		objects = append(objects, document.Object)
	}
	return objects
}

// apply puts documents that have no namespace, and need one, into the test's.
func (p place) apply(documents ...string) {
	p.r.Helper()
	for _, obj := range p.r.read(documents...) {
		namespaced, err := p.Client().IsObjectNamespaced(obj)
		require.NoError(p.r, err)
		if namespaced && obj.GetNamespace() == "" {
			obj.SetNamespace(p.r.namespace)
		}
		require.NoError(p.r, p.Client().Apply(p.r.Context(), client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner("test"), client.ForceOwnership))
	}
}

func apiVersionOf(kind string) string {
	for apiVersion, kinds := range map[string][]string{
		"apps/v1": {"Deployment", "StatefulSet"}, "batch/v1": {"Job", "CronJob"}, "rbac.authorization.k8s.io/v1": {"ClusterRole"}, "test.skein.dev/v1": {"Gadget", "Pool", "Note", "Memo"},
		"storage.k8s.io/v1": {"StorageClass"}, "apiextensions.k8s.io/v1": {"CustomResourceDefinition"},
		"multicluster.skein.dev/v1alpha1": {"KubernetesCluster"}, "placement.skein.dev/v1alpha1": {"Placement"},
		"policy.karmada.io/v1alpha1": {"PropagationPolicy", "ClusterPropagationPolicy", "OverridePolicy", "FederatedResourceQuota"},
	} {
		if slices.Contains(kinds, kind) {
			return apiVersion
		}
	}
	return "v1"
}

// named takes "Kind/name".
func (p place) named(ref string) *unstructured.Unstructured {
	kind, name, _ := strings.Cut(p.r.expand(ref), "/")
	obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersionOf(kind), "kind": kind}}
	obj.SetNamespace(p.r.namespace)
	obj.SetName(name)
	return obj
}

// patch takes a merge patch, which goes to the subresource if it begins with the status.
func (p place) patch(ref, patch string) {
	p.r.Helper()
	merge := client.RawPatch(types.MergePatchType, []byte(p.r.expand(patch)))
	if strings.HasPrefix(patch, `{"status"`) {
		require.NoError(p.r, p.Client().Status().Patch(p.r.Context(), p.named(ref), merge))
	} else {
		require.NoError(p.r, p.Client().Patch(p.r.Context(), p.named(ref), merge))
	}
}

func (p place) delete(refs ...string) {
	p.r.Helper()
	for _, ref := range refs {
		require.NoError(p.r, p.Client().Delete(p.r.Context(), p.named(ref), client.PropagationPolicy(metav1.DeletePropagationBackground)))
	}
}

// field takes a JSONPath, as kubectl does.
func (p place) field(t require.TestingT, ref, path string) string {
	obj := p.named(ref)
	err := p.Client().Get(p.r.Context(), client.ObjectKeyFromObject(obj), obj)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return absent
	}
	require.NoError(t, err)
	var value strings.Builder
	query := jsonpath.New("").AllowMissingKeys(true)
	require.NoError(t, query.Parse("{"+p.r.expand(path)+"}"))
	require.NoError(t, query.Execute(&value, obj.Object))
	return value.String()
}

// uids fails if one of the objects is absent.
func (p place) uids(refs ...string) (all []string) {
	p.r.Helper()
	for _, ref := range refs {
		all = append(all, p.field(p.r, ref, uid))
	}
	require.NotContains(p.r, all, absent)
	return all
}

func (p place) await(ref, path, want string) {
	p.r.Helper()
	await.That(p.r, func(c *assert.CollectT) {
		assert.Equal(c, p.r.expand(want), p.field(c, ref, path), "%s on %s", ref, p.Name)
	})
}

func (p place) awaitPart(ref, path, want string) {
	p.r.Helper()
	await.That(p.r, func(c *assert.CollectT) {
		assert.Contains(c, p.field(c, ref, path), p.r.expand(want), "%s on %s", ref, p.Name)
	})
}

// has is await for what must be so already.
func (p place) has(ref, path, want string) {
	p.r.Helper()
	require.Equal(p.r, p.r.expand(want), p.field(p.r, ref, path), "%s on %s", ref, p.Name)
}

// awaitAll waits for a field's values on east, west and north.
func (r *rig) awaitAll(ref, path string, want ...string) {
	r.Helper()
	for n, member := range r.members() {
		member.await(ref, path, want[n])
	}
}

// condition is the path of a field of one.
func condition(name, field string) string {
	return fmt.Sprintf(".status.conditions[?(@.type==%q)].%s", name, field)
}

// awaitStates waits for the role and state of each cluster in a Placement, such as "east Placed Applied".
func (r *rig) awaitStates(name string, want ...string) {
	r.Helper()
	await.That(r, func(c *assert.CollectT) {
		var found placement.Placement
		require.NoError(c, r.hub.Client().Get(r.Context(), client.ObjectKey{Namespace: r.namespace, Name: name}, &found))
		var got []string
		for _, cluster := range found.Status.Clusters {
			got = append(got, strings.TrimSpace(fmt.Sprint(strings.TrimSuffix(cluster.Name, "-"+r.namespace), " ", cluster.Role, " ", cluster.State)))
		}
		status, err := json.Marshal(found.Status)
		require.NoError(c, err)
		assert.ElementsMatch(c, want, got, "%s", status)
	})
}

// awaitTombstones waits for the number of Placements that have moved out of the test's namespace.
func (r *rig) awaitTombstones(want int) {
	r.Helper()
	await.That(r, func(c *assert.CollectT) {
		var all placement.PlacementList
		require.NoError(c, r.hub.Client().List(r.Context(), &all, client.InNamespace(servers.Namespace)))
		assert.Len(c, slices.DeleteFunc(all.Items, func(p placement.Placement) bool { return !strings.HasPrefix(p.Name, "deleted-"+r.namespace) }), want)
	})
}

func (r *rig) awaitEvent(kind, reason string) {
	r.Helper()
	await.That(r, func(c *assert.CollectT) {
		var events corev1.EventList
		require.NoError(c, r.hub.Client().List(r.Context(), &events, client.InNamespace(r.namespace), client.MatchingFields{"involvedObject.kind": kind, "reason": reason}))
		assert.NotEmpty(c, events.Items)
	})
}

// restart ends the controller with a signal, calls meanwhile, and starts it again.
func (r *rig) restart(signal os.Signal, meanwhile func(), flags ...string) {
	r.Helper()
	require.NoError(r, controller.Stop(signal))
	defer func() { require.NoError(r, controller.Start(flags...)) }()
	meanwhile()
}

// report does what a member's controllers would: it gives Deployment/a a status, with that many replicas available.
func (p place) report(available int) {
	p.r.Helper()
	const ref = "Deployment/a"
	replicas, generation := p.field(p.r, ref, ".spec.replicas"), p.field(p.r, ref, ".metadata.generation")
	p.patch(ref, fmt.Sprintf(`{"status":{"observedGeneration":%s,"replicas":%s,"updatedReplicas":%[2]s,"readyReplicas":%d,"availableReplicas":%[3]d}}`, generation, replicas, available))
}
