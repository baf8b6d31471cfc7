package contrib_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/skein/skein/contrib/controllerutils"
	"github.com/skein/skein/contrib/ezkube"
	core "github.com/skein/skein/contrib/k8s/core/v1"
	"github.com/skein/skein/contrib/k8s/core/v1/providers"
	"github.com/skein/skein/pkg/multicluster"
	testv1 "github.com/skein/skein/test/internal/fixture/api/v1"
	"github.com/skein/skein/test/internal/fixture/routepb"
)

func TestTypedClient(t *testing.T) {
	r := newRig(t)
	clientset, err := core.NewClientsetFromConfig(r.east.Config())
	r.must(err)
	configMaps := clientset.ConfigMaps()

	for _, name := range []string{"a", "b", "c"} {
		r.must(configMaps.CreateConfigMap(r.ctx, r.configMap("", name, "1")))
	}
	a, err := configMaps.GetConfigMap(r.ctx, r.key("a"))
	r.must(err)
	a.Data["value"] = "2"
	r.must(configMaps.UpdateConfigMap(r.ctx, a))
	r.must(configMaps.PatchConfigMap(r.ctx, r.configMap("", "b", "3"), client.Merge))
	r.must(configMaps.DeleteConfigMap(r.ctx, r.key("c")))
	assert.Equal(t, []string{"a=2", "b=3"}, r.values(r.east))

	gone, err := configMaps.GetConfigMap(r.ctx, r.key("c"))
	assert.True(t, apierrors.IsNotFound(err), err)
	assert.Nil(t, gone)

	provided, err := providers.ConfigMapClientFromConfigFactoryProvider()(r.east.Config())
	r.must(err)
	list, err := provided.ListConfigMap(r.ctx, client.InNamespace(r.fleet.Namespace))
	r.must(err)
	assert.Len(t, list.Items, 2)
	r.must(configMaps.DeleteAllOfConfigMap(r.ctx, client.InNamespace(r.fleet.Namespace)))
	assert.Empty(t, r.values(r.east))
}

func TestClusterAnnotationIsNeverStored(t *testing.T) {
	r := running(t)
	_, err := core.NewMulticlusterClientset(r.clients).Cluster("north")
	require.ErrorIs(t, err, multicluster.ErrClusterNotFound)
	services, err := core.NewMulticlusterServiceClient(r.clients).Cluster("west")
	r.must(err)
	untyped, err := r.clients.Cluster("west")
	r.must(err)

	obj := &corev1.Service{ObjectMeta: r.meta("west", "web"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
	unnamed := func() client.Patch {
		base := obj.DeepCopy()
		ezkube.SetClusterName(base, "")
		return client.MergeFrom(base)
	}
	for _, write := range []struct {
		name string
		do   func() error
	}{
		{"create", func() error { return services.CreateService(r.ctx, obj) }},
		{"update", func() error { return services.UpdateService(r.ctx, obj) }},
		{"patch", func() error { return services.PatchService(r.ctx, obj, unnamed()) }},
		{"merge", func() error { return services.PatchService(r.ctx, obj, client.Merge) }},
		{"update status", func() error { return services.UpdateServiceStatus(r.ctx, obj) }},
		{"patch status", func() error { return services.PatchServiceStatus(r.ctx, obj, unnamed()) }},
		{"subresource", func() error { return untyped.SubResource("status").Update(r.ctx, obj) }},
		{"upsert", func() error { obj.Spec.Ports[0].Port = 81; return services.UpsertService(r.ctx, obj) }},
	} {
		require.NoError(t, write.do(), write.name)
		assert.Empty(t, get(r, r.west, "web", &corev1.Service{}).Annotations, write.name)
		assert.Equal(t, "west", ezkube.GetClusterName(obj), write.name)
		assert.Empty(t, obj.GenerateName, write.name)
	}

	annotated := get(r, r.west, "web", &corev1.Service{})
	annotated.Annotations = map[string]string{"theirs": "kept"}
	r.must(r.west.Client().Update(r.ctx, annotated))
	patch := client.MergeFrom(obj.DeepCopy())
	obj.Labels = map[string]string{ezkube.ClusterAnnotation: "true"}
	r.must(services.PatchService(r.ctx, obj, patch))
	assert.Equal(t, annotated.Annotations, get(r, r.west, "web", &corev1.Service{}).Annotations)
}

func TestClusterAnnotationIsNotStoredByAManagersClientOrAnApply(t *testing.T) {
	r := running(t)
	member, err := r.watcher.Cluster("west")
	r.must(err)
	c, owner := member.GetClient(), client.FieldOwner("test")
	obj := r.web("west", 80)
	untyped := func() *unstructured.Unstructured {
		named := r.untypedRoute("web", "{}")
		named.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Service"))
		named.SetAnnotations(obj.Annotations)
		return named
	}
	configuration := corev1ac.Service("web", obj.Namespace).WithAnnotations(obj.Annotations)
	for _, write := range []struct {
		name string
		do   func() error
	}{
		{"create", func() error { return c.Create(r.ctx, obj) }},
		{"update", func() error { return c.Update(r.ctx, obj) }},
		{"update status", func() error { return c.Status().Update(r.ctx, obj) }},
		{"raw patch", func() error {
			data, err := untyped().MarshalJSON()
			return errors.Join(err, c.Patch(r.ctx, obj, client.RawPatch(types.MergePatchType, data)))
		}},
		{"apply", func() error { return c.Apply(r.ctx, configuration, owner) }},
		{"apply unstructured", func() error { return c.Apply(r.ctx, client.ApplyConfigurationFromUnstructured(untyped()), owner) }},
		{"apply status", func() error {
			return c.Status().Apply(r.ctx, client.ApplyConfigurationFromUnstructured(untyped()), owner)
		}},
	} {
		require.NoError(t, write.do(), write.name)
		assert.Empty(t, get(r, r.west, "web", &corev1.Service{}).Annotations, write.name)
		assert.Equal(t, "west", ezkube.GetClusterName(obj), write.name)
	}
	assert.Equal(t, obj.Annotations, configuration.Annotations)
}

func TestClusterAnnotationIsNotStoredByAClientsetOfAMember(t *testing.T) {
	r := running(t)
	member, err := r.watcher.Cluster("west")
	r.must(err)
	for name, encoding := range map[string]string{"json": runtime.ContentTypeJSON, "protobuf": runtime.ContentTypeProtobuf} {
		config := rest.CopyConfig(member.GetConfig())
		config.ContentType = encoding
		clientset, err := corev1client.NewForConfig(config)
		r.must(err)
		obj := r.configMap("west", name, ezkube.ClusterAnnotation)
		obj.Annotations["skein.dev/cluster-name"], obj.Labels = "kept", map[string]string{ezkube.ClusterAnnotation: "true"}
		_, err = clientset.ConfigMaps(obj.Namespace).Create(r.ctx, obj, metav1.CreateOptions{})
		r.must(err)
		stored := get(r, r.west, name, &corev1.ConfigMap{})
		assert.Equal(t, map[string]string{"skein.dev/cluster-name": "kept"}, stored.Annotations, name)
		assert.Equal(t, obj.Labels, stored.Labels, name)
		assert.Equal(t, obj.Data, stored.Data, name)
	}
}

func TestUpsert(t *testing.T) {
	r := running(t, rarelyProbing)
	cached, err := r.clients.Cluster("east")
	r.must(err)
	upsert := func(value string, want controllerutil.OperationResult, transitions ...controllerutils.TransitionFunc[*corev1.ConfigMap]) {
		t.Helper()
		obj := r.configMap("east", "a", value)
		result, err := controllerutils.Upsert(r.ctx, cached, obj, transitions...)
		r.must(err)
		assert.Equal(t, want, result)
		assert.NotEmpty(t, obj.UID)
	}
	upsert("1", controllerutil.OperationResultCreated)

	held := get(r, r.east, "a", &corev1.ConfigMap{})
	held.Finalizers = []string{"example.com/theirs"}
	r.must(r.east.Client().Update(r.ctx, held))
	r.awaitCached(r.east, "a", &corev1.ConfigMap{})
	assert.Empty(t, r.requests(r.east, func() { upsert("1", controllerutil.OperationResultNone) }))

	raced := false
	upsert("2", controllerutil.OperationResultUpdated, func(existing, desired *corev1.ConfigMap) error {
		if !raced {
			raced, held.Data["theirs"] = true, "written meanwhile"
			r.must(r.east.Client().Update(r.ctx, held))
		}
		desired.Data["theirs"] = existing.Data["theirs"]
		return nil
	})
	stored := get(r, r.east, "a", &corev1.ConfigMap{})
	assert.Equal(t, map[string]string{"value": "2", "theirs": "written meanwhile"}, stored.Data)
	assert.Equal(t, held.Finalizers, stored.Finalizers)

	refused, untouched := errors.New("refused"), r.configMap("", "a", "3")
	_, err = controllerutils.Upsert(r.ctx, cached, untouched, func(_, _ *corev1.ConfigMap) error { return refused })
	require.ErrorIs(t, err, refused)
	_, err = controllerutils.UpsertImmutable(r.ctx, cached, untouched)
	r.must(err)
	assert.Equal(t, r.configMap("", "a", "3"), untouched)
}

func TestUpdateStatusNeitherLosesNorRepeatsAWrite(t *testing.T) {
	r := newRig(t)
	c := r.east.Client()
	r.must(c.Create(r.ctx, &testv1.Route{ObjectMeta: r.meta("", "a")}))
	fresh, stale := get(r, r.east, "a", &testv1.Route{}), get(r, r.east, "a", &testv1.Route{})
	update := func(obj *testv1.Route, want controllerutil.OperationResult) {
		t.Helper()
		result, err := controllerutils.UpdateStatus(r.ctx, c, obj)
		r.must(err)
		assert.Equal(t, want, result)
	}

	update(fresh, controllerutil.OperationResultNone)
	fresh.Status.State = routepb.RouteStatus_ACCEPTED
	update(fresh, controllerutil.OperationResultUpdated)
	update(fresh, controllerutil.OperationResultNone)

	stale.Status.ObservedGeneration = 1
	_, err := controllerutils.UpdateStatus(r.ctx, c, stale)
	assert.True(t, apierrors.IsConflict(err), err)
	assert.Equal(t, routepb.RouteStatus_ACCEPTED, get(r, r.east, "a", &testv1.Route{}).Status.State)

	stale.ResourceVersion = ""
	update(stale, controllerutil.OperationResultUpdated)
	assert.EqualValues(t, 1, get(r, r.east, "a", &testv1.Route{}).Status.ObservedGeneration)
}
