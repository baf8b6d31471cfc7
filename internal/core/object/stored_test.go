package object_test

import (
	"math/rand"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	"k8s.io/apimachinery/pkg/api/equality"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/object"
)

var configMaps = corev1.SchemeGroupVersion.WithKind("ConfigMap")

func TestEveryBuiltInKindComesBackWhole(t *testing.T) {
	kinds := 0
	for gvk, structure := range scheme.Scheme.AllKnownTypes() {
		if _, ok := reflect.TypeAssert[client.Object](reflect.New(structure)); !ok {
			continue
		}
		kinds++
		for seed := range int64(3) {
			obj, _ := reflect.TypeAssert[client.Object](reflect.New(structure))
			codec := object.NewCodec(obj, gvk)
			require.NotNil(t, codec, gvk)
			fuzzer.FuzzerFor(metafuzzer.Funcs, rand.NewSource(seed), scheme.Codecs).Fill(obj)
			obj.GetObjectKind().SetGroupVersionKind(gvk)
			// A server's objects have been through protobuf already, which has no form for some of what the fuzzer makes.
			first, err := codec.Store(obj)
			require.NoError(t, err)
			served := first.Copy()
			held, err := codec.Store(first.Copy())
			require.NoError(t, err)
			require.Equal(t, served, held.Copy(), gvk)
			require.Equal(t, gvk, served.GetObjectKind().GroupVersionKind())
			require.True(t, equality.Semantic.DeepEqual(obj.GetAnnotations(), served.GetAnnotations()), gvk)
			require.Equal(t, client.ObjectKeyFromObject(obj), held.Key)
			for label, value := range obj.GetLabels() {
				require.Equal(t, value, held.Labels().Get(label), gvk)
			}
		}
	}
	require.Greater(t, kinds, 100)
}

func TestLabelsAreReadInPlace(t *testing.T) {
	obj := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Name: "a", Generation: 300, Annotations: map[string]string{"note": "x"},
			Labels: map[string]string{"app": "web", "empty": "", "long": strings.Repeat("v", 200)},
		},
		Data: map[string]string{"datum": "x"},
	}
	held, err := object.NewCodec(obj, configMaps).Store(obj)
	require.NoError(t, err)
	for _, label := range []string{"app", "empty", "long", "note", "datum", "ap", "web", ""} {
		want, has := obj.Labels[label]
		require.Equal(t, want, held.Labels().Get(label), label)
		require.Equal(t, has, held.Labels().Has(label), label)
	}
}

func TestCopiesAreTheCallersOwn(t *testing.T) {
	for _, codec := range []*object.Codec{nil, object.NewCodec(&corev1.ConfigMap{}, configMaps)} {
		held, err := codec.Store(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "web"}}})
		require.NoError(t, err)
		held.Copy().GetLabels()["app"] = "changed"
		pinned := held.Pin()
		held.Copy().GetLabels()["app"] = "changed"
		runtime.GC()
		require.Same(t, pinned, held.Shared())
		require.Equal(t, "web", held.Labels().Get("app"))
	}
}

func TestTypesThatProtobufWouldCutAreNotEncoded(t *testing.T) {
	type extended struct {
		corev1.ConfigMap
		Extra string
	}
	require.Nil(t, object.NewCodec(&extended{}, configMaps))
	require.Nil(t, object.NewCodec(&unstructured.Unstructured{}, configMaps))
	require.NotNil(t, object.NewCodec(&metav1.PartialObjectMetadata{}, configMaps))
}
