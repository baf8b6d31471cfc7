package core_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/test/internal/await"
)

func (r *rig) awaitCached(cluster string, list client.ObjectList, names []string, opts ...client.ListOption) {
	r.t.Helper()
	await.That(r.t, func(c *assert.CollectT) {
		reader, err := r.watcher.Client(cluster)
		require.NoError(c, err)
		require.NoError(c, reader.List(r.ctx, list, opts...))
		var got []string
		require.NoError(c, meta.EachListItem(list, func(item runtime.Object) error {
			obj, err := meta.Accessor(item)
			got = append(got, obj.GetName())
			return err
		}))
		assert.ElementsMatch(c, names, got)
	})
}

func TestScopesNarrowEachClusterAndKind(t *testing.T) {
	t.Parallel()
	r := running(t, func(s *setup) {
		s.watcher.Cache.Scopes = append(s.watcher.Cache.Scopes,
			multicluster.Scope{Clusters: func(c string) bool { return c == "east" }, Namespaces: []string{s.fleet.Namespace, s.fleet.Namespace + "-second"}},
			multicluster.Scope{Kind: &corev1.ConfigMap{}, Labels: labels.SelectorFromSet(labels.Set{"mesh": "yes"})},
			multicluster.Scope{Kind: &corev1.Namespace{}, Fields: fields.OneTermEqualSelector("metadata.name", "default")},
		)
	})
	second, third := r.namespace("second", r.east, r.west), r.namespace("third", r.east, r.west)
	for _, member := range r.fleet.Members() {
		r.put(member, "unlabelled", "1")
		r.must(member.Client().Create(r.ctx, &corev1.ServiceAccount{ObjectMeta: r.meta("account")}))
		for name, namespace := range map[string]string{"first": r.fleet.Namespace, "second": second, "third": third} {
			r.must(member.Client().Create(r.ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: labels.Set{"mesh": "yes"}}}))
		}
	}
	r.awaitCached("east", &corev1.ConfigMapList{}, []string{"first", "second"})
	r.awaitCached("east", &corev1.ConfigMapList{}, []string{"second"}, client.InNamespace(second))
	r.awaitCached("east", &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMapList"}}, []string{"first", "second"})
	r.awaitCached("west", &corev1.ConfigMapList{}, []string{"first"})
	r.awaitCached("west", &corev1.ServiceAccountList{}, []string{"account"})
	r.awaitCached("east", &corev1.NamespaceList{}, []string{"default"})
	r.must(r.client("east").Get(r.ctx, r.key("default"), &corev1.Namespace{}))

	err := r.client("east").Get(r.ctx, client.ObjectKey{Namespace: third, Name: "third"}, &corev1.ConfigMap{})
	require.ErrorContains(t, err, "is not cached")
	require.False(t, apierrors.IsNotFound(err))
	require.ErrorContains(t, r.client("east").List(r.ctx, &corev1.ConfigMapList{}, client.InNamespace(third)), "is not cached")

	// Listing one namespace again must leave the other's objects alone.
	r.watch()
	r.await("east reconcile first=", "east reconcile second=")
	r.outage(r.east, func() { r.put(r.east, "first", "", labelled("mesh", "no")) })
	r.awaitSynced("east")
	r.awaitCached("east", &corev1.ConfigMapList{}, []string{"second"})
	r.awaitExactly("deleted", "east deleted first")
}

func TestSecretSaysWhichNamespacesToCache(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(s *setup) { s.watcher.Cache.Scopes = nil })
	other := r.namespace("other", r.east)
	r.put(r.east, "a", "1")
	r.must(r.east.Client().Create(r.ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: other, Name: "b"}}))
	secret := r.register(r.key("east"), r.kubeconfig(r.east))
	confine := func(namespaces string) {
		r.patch(r.fleet.Hub, secret, `{"metadata":{"annotations":{%q:%q}}}`, kubeconfig.NamespacesAnnotation, namespaces)
	}
	confine(r.fleet.Namespace)
	r.start()
	r.awaitCached("east", &corev1.ConfigMapList{}, []string{"a"})
	confine(r.fleet.Namespace + ", " + other)
	r.awaitCached("east", &corev1.ConfigMapList{}, []string{"a", "b"})
}

func TestTransformsAndIndexesApplyToPresentAndFutureClusters(t *testing.T) {
	t.Parallel()
	byValue := multicluster.NewIndex(&corev1.ConfigMap{}, "value", func(obj configMap) []string { return []string{obj.Data["value"]} })
	r := newRig(t, func(s *setup) {
		s.watcher.Cache.Indexes = []multicluster.Index{byValue}
		s.watcher.Cache.Transforms = []multicluster.Transform{
			multicluster.NewTransform[client.Object](nil, func(cluster string, obj client.Object) { obj.SetLabels(map[string]string{"from": cluster}) }),
			multicluster.NewTransform(&corev1.ConfigMap{}, func(_ string, obj configMap) {
				obj.Data["value"] += "!"
				obj.Name = "renamed"
			}),
		}
	})
	for _, member := range r.fleet.Members() {
		r.put(member, "a1", "x")
		r.put(member, "a2", "y")
		r.put(member, "b1", "x")
	}
	r.join(r.east)
	r.start()
	r.awaitCached("east", &corev1.ConfigMapList{}, []string{"a1", "b1"}, client.MatchingFields{"value": "x!"})

	r.must(r.watcher.AddIndex(multicluster.NewIndex(&corev1.ConfigMap{}, "initial", func(obj configMap) []string { return []string{obj.Name[:1]} })))
	require.ErrorContains(t, r.watcher.AddIndex(byValue), "has it already")
	r.join(r.west)
	for _, cluster := range []string{"east", "west"} {
		r.awaitCached(cluster, &corev1.ConfigMapList{}, []string{"a1"},
			client.MatchingFields{"value": "x!", "initial": "a"}, client.MatchingLabels{"from": cluster}, client.InNamespace(r.fleet.Namespace))
		r.awaitCached(cluster, &corev1.ConfigMapList{}, nil, client.MatchingLabels{"from": "north"})
	}
	require.ErrorContains(t, r.client("east").List(r.ctx, &corev1.ConfigMapList{}, client.MatchingFields{"other": "x"}), "needs an index")
	var page corev1.ConfigMapList
	r.must(r.client("east").List(r.ctx, &page, client.Limit(2)))
	require.Len(t, page.Items, 2)
}

func TestManagedFieldsAreDroppedFromTheCacheOnly(t *testing.T) {
	t.Parallel()
	for _, keep := range []bool{false, true} {
		r := running(t, func(s *setup) { s.watcher.Cache.KeepManagedFields = keep })
		r.must(r.east.Client().Create(r.ctx, &corev1.ConfigMap{ObjectMeta: r.meta("a"), Data: map[string]string{"k": "v"}}, client.FieldOwner("author")))
		r.awaitCached("east", &corev1.ConfigMapList{}, []string{"a"})
		cached := &corev1.ConfigMap{}
		r.must(r.client("east").Get(r.ctx, r.key("a"), cached))
		require.Equal(t, keep, len(cached.ManagedFields) > 0)

		cached.Data["more"] = "v"
		r.must(r.client("east").Update(r.ctx, cached, client.FieldOwner("editor")))
		require.Len(t, r.get(r.east, "a").ManagedFields, 2)
	}
}

func TestInformersBehaveAsControllerRuntimes(t *testing.T) {
	t.Parallel()
	r := running(t)
	r.put(r.east, "a", "1")
	mgr, err := r.watcher.Cluster("east")
	r.must(err)
	informer, err := mgr.GetCache().GetInformerForKind(r.ctx, corev1.SchemeGroupVersion.WithKind("ConfigMap"))
	r.must(err)
	require.True(t, informer.HasSynced())
	r.awaitCached("east", &corev1.ConfigMapList{}, []string{"a"})

	registration, err := informer.AddEventHandlerWithResyncPeriod(toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc:    func(_ any, initial bool) { r.note("added, initial=%t", initial) },
		UpdateFunc: func(old, current any) { r.note("updated, same=%t", old == current) },
	}, time.Second)
	r.must(err)
	await.Value(t, registration.HasSyncedChecker().Done())
	require.Contains(t, r.entries(), "added, initial=true")
	r.put(r.east, "b", "1")
	r.await("added, initial=false", "updated, same=true")
	r.must(informer.RemoveEventHandler(registration))

	r.must(mgr.GetCache().RemoveInformer(r.ctx, &corev1.ConfigMap{}))
	require.True(t, informer.IsStopped())
	r.watch()
	r.flush(r.east)
	require.ErrorContains(t, mgr.GetCache().RemoveInformer(r.ctx, &corev1.ConfigMap{}), "while a loop uses it")
}
