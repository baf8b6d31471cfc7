package core_test

import (
	"context"
	"reflect"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/test/internal/await"
)

func TestHookGetsTheWholeObjectAndItsUpdateLosesNothing(t *testing.T) {
	t.Parallel()
	for _, keepDecoded := range []bool{false, true} {
		r := running(t, func(s *setup) { s.watcher.Cache.KeepDecoded = keepDecoded })
		labels := map[string]string{"app": "web"}
		original := &appsv1.Deployment{ObjectMeta: r.meta("web"), Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(0)), Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
				SecurityContext: &corev1.PodSecurityContext{RunAsUser: new(int64(0))},
				Volumes:         []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
				Containers: []corev1.Container{{Name: "web", Image: "web:1", Args: []string{"", "é"}, Resources: corev1.ResourceRequirements{
					Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1536Mi")},
				}}},
			}},
		}}
		r.must(r.east.Client().Create(r.ctx, original, client.FieldOwner("author")))

		given := make(chan *appsv1.Deployment, 10)
		r.must(reconcile.NewLoop[*appsv1.Deployment]("deployments", r.watcher, reconcile.Options{}).Add(r.ctx, reconcile.Hooks[*appsv1.Deployment]{
			Reconcile: func(_ context.Context, _ string, obj *appsv1.Deployment) (reconcile.Result, error) {
				given <- obj
				return reconcile.Result{}, nil
			},
		}))
		got, want := await.Value(t, given), original.DeepCopy()
		want.ManagedFields, want.TypeMeta = nil, metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}
		require.Equal(t, want, got)

		got.Spec.Template.Spec.Containers[0].Image = "web:2"
		cached := &appsv1.Deployment{}
		r.must(r.client("east").Get(r.ctx, r.key("web"), cached))
		require.Equal(t, want, cached, "the hook's copy must be its own")

		r.must(r.client("east").Update(r.ctx, got, client.FieldOwner("editor")))
		want.Spec.Template.Spec.Containers[0].Image = "web:2"
		require.Equal(t, want.Spec, got.Spec)
		require.Len(t, got.ManagedFields, 2)
	}
}

func TestKeepDecodedHoldsForOneKind(t *testing.T) {
	t.Parallel()
	r := running(t, func(s *setup) {
		s.watcher.Cache.Scopes = append([]multicluster.Scope{{Kind: &corev1.ConfigMap{}, KeepDecoded: true}}, s.watcher.Cache.Scopes...)
	})
	for obj, decoded := range map[client.Object]bool{&corev1.ConfigMap{ObjectMeta: r.meta("a")}: true, &corev1.ServiceAccount{ObjectMeta: r.meta("a")}: false} {
		obj.SetAnnotations(map[string]string{"a": "b"})
		r.must(r.east.Client().Create(r.ctx, obj))
		// Only a decoded object's own memory outlasts a collection.
		annotations := func() uintptr {
			r.must(r.client("east").Get(r.ctx, r.key("a"), obj, client.UnsafeDisableDeepCopy))
			return reflect.ValueOf(obj.GetAnnotations()).Pointer()
		}
		first, kept := annotations(), obj.GetAnnotations()
		runtime.GC()
		require.Equal(t, decoded, annotations() == first, "%T", obj)
		runtime.KeepAlive(kept)
	}
}

func TestClientGosIndexersAreGivenObjects(t *testing.T) {
	t.Parallel()
	r := running(t)
	mgr, err := r.watcher.Cluster("east")
	r.must(err)
	informer, err := mgr.GetCache().GetInformer(r.ctx, &corev1.ConfigMap{})
	r.must(err)
	r.must(informer.AddIndexers(toolscache.Indexers{"type": func(item any) ([]string, error) {
		r.note("%T", item)
		return nil, nil
	}}))
	r.put(r.east, "a", "1")
	r.await("*v1.ConfigMap")
}

func TestMapperAgreesWithControllerRuntimes(t *testing.T) {
	t.Parallel()
	r := running(t)
	mgr, err := r.watcher.Cluster("east")
	r.must(err)
	config := r.east.Config()
	httpClient, err := rest.HTTPClientFor(config)
	r.must(err)
	reference, err := apiutil.NewDynamicRESTMapper(config, httpClient)
	r.must(err)
	server, err := discovery.NewDiscoveryClientForConfigAndClient(config, httpClient)
	r.must(err)

	kinds := []schema.GroupVersionKind{
		{Version: "v1", Kind: "pod"}, {Version: "v1", Kind: "PodList"}, {Version: "v1", Kind: "Scale"}, {Version: "v1", Kind: "Nothing"},
		{Group: "apps", Kind: "Deployment"}, {Group: "apps", Version: "v9", Kind: "Deployment"}, {Group: "none.test", Version: "v1", Kind: "Thing"},
	}
	for _, version := range []schema.GroupVersion{corev1.SchemeGroupVersion, appsv1.SchemeGroupVersion} {
		page, err := server.ServerResourcesForGroupVersion(version.String())
		r.must(err)
		for _, served := range page.APIResources {
			kinds = append(kinds, version.WithKind(served.Kind))
		}
	}
	for _, gvk := range kinds {
		want, wantErr := reference.RESTMapping(gvk.GroupKind(), gvk.Version)
		got, err := mgr.GetRESTMapper().RESTMapping(gvk.GroupKind(), gvk.Version)
		assert.Equal(t, want, got, gvk)
		assert.Equal(t, meta.IsNoMatchError(wantErr), meta.IsNoMatchError(err), gvk)
	}
	found, err := mgr.GetRESTMapper().KindFor(schema.GroupVersionResource{Resource: "pods"})
	r.must(err)
	require.Equal(t, "Pod", found.Kind)
}
