package core_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
)

// pointing makes a ServiceAccount whose annotation names a ConfigMap as "cluster/name".
func (r *rig) pointing(name, target string) *corev1.ServiceAccount {
	account := &corev1.ServiceAccount{ObjectMeta: r.meta(name)}
	account.Annotations = map[string]string{"target": target}
	return account
}

func pointedAt(_ context.Context, _ string, obj *corev1.ServiceAccount) ([]reconcile.Target, error) {
	cluster, name, _ := strings.Cut(obj.Annotations["target"], "/")
	return []reconcile.Target{{Cluster: cluster, Namespace: obj.Namespace, Name: name}}, nil
}

func times(n int, line string) []string { return slices.Repeat([]string{line}, n) }

func TestOwnsReconcilesTheController(t *testing.T) {
	t.Parallel()
	r := running(t)
	parent, bystander := r.put(r.east, "parent", "1"), r.put(r.east, "bystander", "1")
	r.put(r.west, "parent", "1")
	r.loop(r.hooks(), reconcile.Options{Triggers: []reconcile.Trigger{reconcile.Owns(&corev1.ServiceAccount{})}})
	r.await("east reconcile parent=1", "east reconcile bystander=1", "west reconcile parent=1")

	child := &corev1.ServiceAccount{ObjectMeta: r.meta("child")}
	r.must(controllerutil.SetOwnerReference(bystander, child, r.hub.GetScheme()))
	r.must(controllerutil.SetControllerReference(parent, child, r.hub.GetScheme()))
	r.must(r.east.Client().Create(r.ctx, child))
	r.awaitExactly("east reconcile parent", times(2, "east reconcile parent=1")...)
	r.must(r.east.Client().Delete(r.ctx, child))
	r.awaitExactly("east reconcile parent", times(3, "east reconcile parent=1")...)
	require.Len(t, r.entries(), 5)
}

func TestOwnsFindsAnOwnerWithoutANamespace(t *testing.T) {
	t.Parallel()
	r := running(t)
	opts := reconcile.Options{Triggers: []reconcile.Trigger{reconcile.Owns(&corev1.ConfigMap{})}}
	r.must(reconcile.NewLoop[*corev1.Namespace]("namespaces", r.watcher, opts).Add(r.ctx, reconcile.Hooks[*corev1.Namespace]{
		Reconcile: func(_ context.Context, cluster string, obj *corev1.Namespace) (reconcile.Result, error) {
			r.note("%s %s", cluster, obj.Name)
			return reconcile.Result{}, nil
		},
	}, predicate.NewPredicateFuncs(func(client.Object) bool { return false })))
	r.put(r.east, "child", "1", func(obj configMap) {
		obj.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: obj.Namespace, UID: "any", Controller: new(true)}}
	})
	r.awaitExactly("", "east "+r.fleet.Namespace)
}

func TestWatchesReachesAcrossClusters(t *testing.T) {
	t.Parallel()
	r := running(t)
	r.put(r.west, "a", "1")
	r.put(r.west, "b", "1")
	var failed atomic.Bool
	trigger := reconcile.Watches(&corev1.ServiceAccount{}, func(ctx context.Context, cluster string, obj *corev1.ServiceAccount) ([]reconcile.Target, error) {
		if !failed.Swap(true) {
			return nil, errors.New("once")
		}
		return pointedAt(ctx, cluster, obj)
	})
	r.loop(r.hooks(), reconcile.Options{Triggers: []reconcile.Trigger{trigger}})
	r.await("west reconcile a=1", "west reconcile b=1")

	pointer := r.pointing("pointer", "west/a")
	r.must(r.east.Client().Create(r.ctx, pointer))
	r.awaitExactly(" a=", times(2, "west reconcile a=1")...)

	// Both the old and the new target hear of a change.
	r.patch(r.east, pointer, `{"metadata":{"annotations":{"target":"west/b"}}}`)
	r.awaitExactly(" a=", times(3, "west reconcile a=1")...)
	r.awaitExactly(" b=", times(2, "west reconcile b=1")...)

	r.must(r.east.Client().Create(r.ctx, r.pointing("astray", "north/a")))
	require.Contains(t, r.awaitLog("terminal error").ContextMap()["error"], `cluster "north"`)
}

func TestTriggerWatchesWhereItIsTold(t *testing.T) {
	t.Parallel()
	r := running(t, inOwnNamespace)
	r.put(r.west, "a", "1")
	r.must(r.west.Restrict(r.ctx, onConfigMaps("list", "watch")))
	trigger := reconcile.Watches(&corev1.ServiceAccount{}, pointedAt)
	r.loop(r.hooks(), reconcile.Options{
		Clusters: func(cluster string) bool { return cluster == "west" },
		Triggers: []reconcile.Trigger{trigger.In(multicluster.Single(r.hub)), trigger.In(r.watcher, "east")},
	})
	r.await("west reconcile a=1")

	r.must(r.fleet.Hub.Client().Create(r.ctx, r.pointing("policy", "west/a")))
	r.awaitExactly("", times(2, "west reconcile a=1")...)
	r.must(r.east.Client().Create(r.ctx, r.pointing("peer", "west/a")))
	r.awaitExactly("", times(3, "west reconcile a=1")...)
	r.awaitSynced("west")
}

func TestG6TriggerOfAMissingKindDoesNotHoldUpItsLoop(t *testing.T) {
	t.Parallel()
	r := running(t)
	r.loop(r.hooks(), reconcile.Options{Triggers: []reconcile.Trigger{reconcile.Owns(r.widget(""))}})
	require.Equal(t, "maps/Widget", r.awaitState("east", multicluster.StateDegraded, multicluster.ReasonKindNotServed).Problems[0].Source)
	r.flush(r.east)
}
