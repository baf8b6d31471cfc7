package object_test

import (
	"encoding/hex"
	"math/rand"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/kube/content"
)

var configMaps = corev1.SchemeGroupVersion.WithKind("ConfigMap")

func TestEveryBuiltInKindComesBackWhole(t *testing.T) {
	kinds := 0
	for gvk, structure := range scheme.Scheme.AllKnownTypes() {
		if _, ok := reflect.TypeAssert[client.Object](reflect.New(structure)); !ok {
			continue
		}
		kinds++
		example, _ := reflect.TypeAssert[client.Object](reflect.New(structure))
		codec := object.NewCodec(example, gvk)
		for seed := range int64(3) {
			obj := content.Empty(example)
			fuzzer.FuzzerFor(metafuzzer.Funcs, rand.NewSource(seed), scheme.Codecs).Fill(obj)
			held := codec.Store(content.Copy(obj))
			require.Equal(t, obj, held.Copy(), gvk)
			for _, finalizer := range obj.GetFinalizers() {
				require.True(t, held.HasFinalizer(finalizer) || finalizer == "" || strings.Contains(finalizer, "\n"), gvk)
			}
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
	held := object.NewCodec(obj, configMaps).Store(obj)
	for _, label := range []string{"app", "empty", "long", "note", "datum", "ap", "web", ""} {
		want, has := obj.Labels[label]
		require.Equal(t, want, held.Labels().Get(label), label)
		require.Equal(t, has, held.Labels().Has(label), label)
	}
}

func TestCopiesAreTheCallersOwn(t *testing.T) {
	for _, codec := range []*object.Codec{nil, object.NewCodec(&corev1.ConfigMap{}, configMaps)} {
		held := codec.Store(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "web"}}})
		held.Copy().GetLabels()["app"] = "changed"
		pinned := held.Pin()
		held.Copy().GetLabels()["app"] = "changed"
		runtime.GC()
		require.Same(t, pinned, held.Shared())
		require.Equal(t, "web", held.Labels().Get("app"))
	}
}

func TestAnObjectThatEncodingWouldChangeIsHeldAsItIs(t *testing.T) {
	made := metav1.NewTime(time.Unix(1e9, 0).In(time.FixedZone("", 3600)))
	obj := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "n", Name: "a", UID: "u", Labels: map[string]string{"a": "b"}, CreationTimestamp: made}}
	require.Equal(t, obj, object.NewCodec(obj, configMaps).Store(obj.DeepCopy()).Copy())
}

func TestUnstructuredMetadataKeepsEmptyApartFromAbsent(t *testing.T) {
	for _, metadata := range []content.Fields{
		{}, {"name": "a"}, {"name": "a", "namespace": "", "labels": content.Fields{}}, {"name": "a", "labels": nil},
		{"name": "a", "namespace": "n", "uid": "u", "resourceVersion": "1", "labels": content.Fields{"app": ""}},
	} {
		obj := &unstructured.Unstructured{Object: content.Fields{"metadata": metadata}}
		require.Equal(t, obj, object.NewCodec(obj, configMaps).Store(obj.DeepCopy()).Copy())
	}
}

// noise does not compress, but for its hexadecimal form.
func noise(seed int64) string {
	data := make([]byte, 1000)
	rand.New(rand.NewSource(seed)).Read(data)
	return hex.EncodeToString(data)
}

func TestOnlySecretsAreCompressedAlone(t *testing.T) {
	for kind, shared := range map[string]bool{"ConfigMap": true, "Secret": false} {
		codec := object.NewCodec(&unstructured.Unstructured{}, corev1.SchemeGroupVersion.WithKind(kind))
		store := func() *object.Stored {
			return codec.Store(&unstructured.Unstructured{Object: content.Fields{"data": noise(1)}})
		}
		first, second := store(), store()
		require.Equal(t, shared, second.Size() < 100, "%s takes %d bytes", kind, second.Size())
		require.Equal(t, first.Copy(), second.Copy())
	}
}

func TestAPinnedObjectIsNotHeldTwice(t *testing.T) {
	codec := object.NewCodec(&corev1.ConfigMap{}, configMaps)
	pinned := codec.Store(&corev1.ConfigMap{Data: map[string]string{"a": noise(1)}})
	pinned.Pin()
	runtime.GC()
	// Had the first kept its encoding, its dictionary would still be in use, and of no help to the next.
	require.Less(t, codec.Store(&corev1.ConfigMap{Data: map[string]string{"a": noise(2)}}).Size(), 100)
	runtime.KeepAlive(pinned)
}

func TestMayContainRulesOutWhatIsAbsent(t *testing.T) {
	obj := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "web", Labels: map[string]string{"app": "shop"}}, Data: map[string]string{"a": "cart"}}
	held := object.NewCodec(obj, configMaps).Store(obj)
	require.True(t, held.MayContain("web", "shop", "cart"))
	require.False(t, held.MayContain("web", "stock"))
}

func TestAStoredObjectFitsItsSizeClass(t *testing.T) {
	require.LessOrEqual(t, reflect.TypeFor[object.Stored]().Size(), uintptr(144))
}

func TestAnOfferedObjectIsNeverBothSharedAndACopy(t *testing.T) {
	for _, sharedFirst := range []bool{false, true} {
		for _, codec := range []*object.Codec{nil, object.NewCodec(&corev1.ConfigMap{}, configMaps)} {
			obj := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: map[string]string{"app": "web"}}}
			want, held := obj.DeepCopy(), codec.Store(obj)
			if held.Offer(obj); sharedFirst {
				held.Shared()
			}
			for range 2 {
				own := held.Copy()
				require.Equal(t, want, own)
				own.GetLabels()["app"] = "changed"
				require.Equal(t, want, held.Shared())
			}
		}
	}
}
