package core_test

import (
	"encoding/base64"
	"fmt"
	"math/rand"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/test/internal/await"
	fixture "github.com/skein/skein/test/internal/fixture/api/v1"
)

// One widget is read as a Pod, as a Route, which is made of protobuf messages, and with no Go type. Each type lacks the other's fields.
func TestCachedObjectsAreThoseOfADecodedCache(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	crd, widgets := r.widgetCRD(), r.widgetKind()
	crd.Spec.Versions[0].Schema.OpenAPIV3Schema.XPreserveUnknownFields = new(true)
	r.install(r.east, crd)
	r.putWidget(r.east, "empty")

	const seeds = 12
	written := map[schema.GroupVersionKind][]client.Object{}
	write := func(from, to int64) {
		for seed := from; seed < to; seed++ {
			for _, obj := range r.randomObjects(seed) {
				gvk := obj.GetObjectKind().GroupVersionKind()
				r.must(r.east.Client().Create(r.ctx, obj))
				written[gvk] = append(written[gvk], obj)
			}
		}
	}
	write(0, seeds/2)

	var checks []func()
	for _, types := range [][2]runtime.Object{{&corev1.Pod{}, &corev1.PodList{}}, {&fixture.Route{}, &fixture.RouteList{}}} {
		known := runtime.NewScheme()
		known.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.ConfigMap{}, &corev1.ConfigMapList{}, &corev1.Secret{}, &corev1.SecretList{})
		known.AddKnownTypeWithName(widgets, types[0])
		known.AddKnownTypeWithName(widgets.GroupVersion().WithKind(widgets.Kind+"List"), types[1])
		metav1.AddToGroupVersion(known, corev1.SchemeGroupVersion)
		metav1.AddToGroupVersion(known, widgets.GroupVersion())
		plain := rest.CopyConfig(r.east.Config())
		plain.Wrap(withoutStreamingLists)
		decoded := r.startCache(ctrlcache.New, r.east.Config(), known)
		encoded := []ctrlcache.Cache{r.startCache(multicluster.NewCache, r.east.Config(), known), r.startCache(multicluster.NewCache, plain, known)}

		for gvk := range written {
			typed, err := known.New(gvk)
			r.must(err)
			for _, form := range []runtime.Object{typed, &unstructured.Unstructured{}, &metav1.PartialObjectMetadata{}} {
				if _, ofRoutes := types[0].(*fixture.Route); ofRoutes && (gvk != widgets || form != typed) {
					continue
				}
				form.GetObjectKind().SetGroupVersionKind(gvk)
				example, _ := form.(client.Object)
				check := func() {
					for _, obj := range written[gvk] {
						want := r.awaitCopy(decoded, obj, example)
						for path, c := range encoded {
							assert.True(t, sameObject(want, r.awaitCopy(c, obj, example)), "%s %s as %T, list path %d", gvk.Kind, obj.GetName(), form, path)
						}
					}
				}
				check()
				checks = append(checks, check)
			}
		}
	}
	write(seeds/2, seeds) // These come over the watches.
	require.Len(t, checks, 10)
	for _, check := range checks {
		check()
	}
}

// randomObjects returns a ConfigMap, a Secret and a widget. Every sixth seed gives the largest that a server takes, which do not compress.
func (r *rig) randomObjects(seed int64) []client.Object {
	random := rand.New(rand.NewSource(seed))
	noise := make([]byte, random.Intn(1<<random.Intn(16)))
	if seed%6 == 1 {
		noise = make([]byte, corev1.MaxSecretSize)
	}
	random.Read(noise)
	metadata := r.meta(fmt.Sprint("seed-", seed))
	metadata.Labels, metadata.Annotations = map[string]string{}, map[string]string{"note": strings.Repeat("é\x00<", random.Intn(100))}
	for n := range random.Intn(4) {
		metadata.Labels[fmt.Sprint("label-", n)] = strings.Repeat("v", random.Intn(3))
	}

	var pod corev1.PodSpec
	fuzzer.FuzzerFor(metafuzzer.Funcs, random, scheme.Codecs).NumElements(0, 2).Fill(&pod)
	spec, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&pod)
	r.must(err)
	spec["overhead"] = content.Fields{"cpu": "1000m", "memory": "0.5Gi", "storage": random.Int63n(5)}
	spec["token"], spec["timeout"], spec["deny"], spec["retries"] = base64.StdEncoding.EncodeToString(noise), "1.5s", false, int64(0)
	spec["extension"] = content.Fields{"all": []any{nil, random.Float64(), random.Int63(), 1e30, content.Fields{}, []any{}, ""}}
	widget := r.widget(metadata.Name)
	widget.Object["spec"], widget.Object["unknown"] = spec, true
	widget.SetLabels(metadata.Labels)

	return []client.Object{
		&corev1.ConfigMap{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: metadata, BinaryData: map[string][]byte{"a": noise, "empty": {}}},
		&corev1.Secret{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: *metadata.DeepCopy(), Data: map[string][]byte{"a": noise}},
		widget,
	}
}

func (r *rig) startCache(newCache ctrlcache.NewCacheFunc, config *rest.Config, known *runtime.Scheme) ctrlcache.Cache {
	options := manager.Options{Scheme: known, NewCache: newCache}
	options.Metrics.BindAddress, options.Cache.DefaultNamespaces = "0", map[string]ctrlcache.Config{r.fleet.Namespace: {}}
	mgr, err := manager.New(config, options)
	r.must(err)
	run(r.t, mgr)
	return mgr.GetCache()
}

// awaitCopy reads obj from c, in example's form.
func (r *rig) awaitCopy(c ctrlcache.Cache, obj, example client.Object) client.Object {
	got := content.Copy(example)
	await.That(r.t, func(collect *assert.CollectT) {
		assert.NoError(collect, c.Get(r.ctx, client.ObjectKeyFromObject(obj), got))
	})
	return got
}

func sameObject(a, b client.Object) bool {
	x, isRoute := a.(*fixture.Route)
	if y, _ := b.(*fixture.Route); isRoute {
		return x.TypeMeta == y.TypeMeta && reflect.DeepEqual(x.ObjectMeta, y.ObjectMeta) && proto.Equal(&x.Spec, &y.Spec) && proto.Equal(&x.Status, &y.Status)
	}
	return reflect.DeepEqual(a, b)
}

type roundTripperFunc func(*http.Request) (*http.Response, error)

func (f roundTripperFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// withoutStreamingLists refuses them as an older server does.
func withoutStreamingLists(next http.RoundTripper) http.RoundTripper {
	return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
		if req.URL.Query().Has("sendInitialEvents") {
			return &http.Response{StatusCode: http.StatusUnprocessableEntity, Body: http.NoBody, Request: req}, nil
		}
		return next.RoundTrip(req)
	})
}
