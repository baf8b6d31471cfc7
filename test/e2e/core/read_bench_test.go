package core_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/test/internal/await"
)

const benchObjects = 1000

// cachedForm is one way to read the benchmark's objects.
type cachedForm struct {
	name   string
	gvk    schema.GroupVersionKind
	path   string // of the collection, with a verb for the namespace
	object client.Object
	list   client.ObjectList
}

// BenchmarkCachedRead gives the price of caching objects compressed, on 1,000 Pods of 100 apps and as many custom objects of that shape.
func BenchmarkCachedRead(b *testing.B) {
	ctx, fleet := b.Context(), servers.Fork(b, "east")
	east, r := fleet.Member("east"), &rig{fleet: fleet}
	crd := r.widgetCRD()
	crd.Spec.Versions[0].Schema.OpenAPIV3Schema.XPreserveUnknownFields = new(true)
	require.NoError(b, east.InstallCRDs(fleettest.CRDs{Objects: []*apiextensionsv1.CustomResourceDefinition{crd}}))
	require.NoError(b, east.Join(ctx))
	for n := range benchObjects {
		created := pod(fleet.Namespace, n)
		require.NoError(b, east.Client().Create(ctx, created))
		widget, err := content.Unstructured(&corev1.Pod{ObjectMeta: pod(fleet.Namespace, n).ObjectMeta, Spec: created.Spec}, r.widgetKind())
		require.NoError(b, err)
		require.NoError(b, east.Client().Create(ctx, widget))
	}

	widgets := "/apis/" + r.widgetKind().GroupVersion().String() + "/namespaces/%s/widgets"
	for _, form := range []cachedForm{
		{"built-in", corev1.SchemeGroupVersion.WithKind("Pod"), "/api/v1/namespaces/%s/pods", &corev1.Pod{}, &corev1.PodList{}},
		{"custom", r.widgetKind(), widgets, &corev1.Pod{}, &corev1.PodList{}},
		{"unstructured", r.widgetKind(), widgets, &unstructured.Unstructured{}, &unstructured.UnstructuredList{}},
	} {
		b.Run(form.name+"/decode-reply", func(b *testing.B) { benchmarkReply(b, fleet, form) })
		for _, keepDecoded := range []bool{false, true} {
			b.Run(fmt.Sprintf("%s/decoded=%t", form.name, keepDecoded), func(b *testing.B) { benchmarkReads(b, fleet, form, keepDecoded) })
		}
	}
}

func benchmarkReply(b *testing.B, fleet *fleettest.Fleet, form cachedForm) {
	b.Helper()
	server, err := discovery.NewDiscoveryClientForConfig(fleet.Member("east").Config())
	require.NoError(b, err)
	reply, err := server.RESTClient().Get().AbsPath(fmt.Sprintf(form.path, fleet.Namespace), "pod-0").
		SetHeader("Accept", runtime.ContentTypeProtobuf+","+runtime.ContentTypeJSON).DoRaw(b.Context())
	require.NoError(b, err)
	decode := func(into client.Object) error { return json.Unmarshal(reply, into) }
	if form.gvk.Group == corev1.GroupName {
		protobuf, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), runtime.ContentTypeProtobuf)
		decode = func(into client.Object) error { return runtime.DecodeInto(protobuf.Serializer, reply, into) }
	}
	for b.Loop() {
		if err := decode(content.Empty(form.object)); err != nil {
			b.Fatal(err)
		}
	}
}

func benchmarkReads(b *testing.B, fleet *fleettest.Fleet, form cachedForm, keepDecoded bool) {
	b.Helper()
	ctx, known, listKind := b.Context(), runtime.NewScheme(), form.gvk.GroupVersion().WithKind(form.gvk.Kind+"List")
	known.AddKnownTypeWithName(form.gvk, &corev1.Pod{})
	known.AddKnownTypeWithName(listKind, &corev1.PodList{})
	form.object.GetObjectKind().SetGroupVersionKind(form.gvk)
	form.list.GetObjectKind().SetGroupVersionKind(listKind)

	hub, err := fleet.NewManager(manager.Options{})
	require.NoError(b, err)
	watcher, err := multicluster.NewWatcher(hub, multicluster.Options{
		Namespaces: []string{fleet.Namespace}, Scheme: known,
		Cache: multicluster.CacheOptions{KeepDecoded: keepDecoded, Scopes: []multicluster.Scope{{Namespaces: []string{fleet.Namespace}}}},
	})
	require.NoError(b, err)
	run(b, hub)
	var reader client.Reader
	await.That(b, func(c *assert.CollectT) {
		member, err := watcher.Cluster("east")
		require.NoError(c, err)
		reader = member.GetCache()
		require.NoError(c, reader.List(ctx, content.Copy(form.list)))
	})

	var keys []client.ObjectKey
	for n := range benchObjects {
		keys = append(keys, client.ObjectKeyFromObject(pod(fleet.Namespace, n)))
	}
	for name, read := range map[string]func() error{
		"get":     func() error { return reader.Get(ctx, keys[rand.IntN(len(keys))], content.Copy(form.object)) },
		"list":    func() error { return reader.List(ctx, content.Copy(form.list)) },
		"list-10": func() error { return reader.List(ctx, content.Copy(form.list), client.MatchingLabels{"app": "app-0"}) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := read(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func pod(namespace string, n int) *corev1.Pod {
	app := "app-" + strconv.Itoa(n%100)
	size := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("250m"), corev1.ResourceMemory: resource.MustParse("256Mi")}
	container := corev1.Container{Name: app, Image: app + ":1.0", Resources: corev1.ResourceRequirements{Requests: size, Limits: size}}
	for setting := range 8 {
		container.Env = append(container.Env, corev1.EnvVar{Name: "SETTING_" + strconv.Itoa(setting), Value: app})
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "pod-" + strconv.Itoa(n), Labels: map[string]string{"app": app, "tier": "web", "version": "v1"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{container}},
	}
}
