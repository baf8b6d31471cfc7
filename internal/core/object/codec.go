package object

import (
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/util/compress"
	"github.com/skein/skein/internal/util/marshal"
)

// usualSize has room for the encoding of most objects.
const usualSize = 4 << 10

// Codec stores the objects of one kind and Go type. A nil Codec stores them as they are.
type Codec struct {
	structure  reflect.Type
	compressor *compress.Compressor
}

// NewCodec returns a codec for objects of example's type. Those that one codec stores are compressed with each other's help.
func NewCodec(example client.Object, gvk schema.GroupVersionKind) *Codec {
	return &Codec{structure: reflect.TypeOf(example).Elem(), compressor: CompressorFor(gvk)}
}

// CompressorFor returns a new compressor, which for Secrets uses no dictionary: that would keep one's values after it is deleted.
func CompressorFor(gvk schema.GroupVersionKind) *compress.Compressor {
	if gvk.GroupKind() == (schema.GroupKind{Group: corev1.GroupName, Kind: "Secret"}) {
		return nil
	}
	return &compress.Compressor{}
}

// Store takes obj over. Nobody may change it afterwards, or read it meanwhile. An object that its encoding would change is stored as it is.
func (c *Codec) Store(obj client.Object) *Stored {
	if c == nil {
		return Whole(obj)
	}
	o, labels := describe(obj), obj.GetLabels()
	o.removeFrom(obj, labels)
	head, _ := marshal.Append(make([]byte, 0, usualSize), reflect.ValueOf(&labels))
	body, exact := marshal.Append(head[len(head):], reflect.ValueOf(obj))
	o.restoreTo(obj, labels)
	if !exact {
		return Whole(obj)
	}
	o.codec, o.encoded = c, c.compressor.Compress(head, body)
	return o
}

func (o *Stored) decode(encoded compress.Value) client.Object {
	pointer := reflect.New(o.codec.structure)
	marshal.Read(encoded.Body(), pointer)
	obj, _ := reflect.TypeAssert[client.Object](pointer)
	var labels map[string]string
	marshal.Read(encoded.Head(), reflect.ValueOf(&labels))
	o.restoreTo(obj, labels)
	return obj
}

// removeFrom clears the fields that are held outside the body. Empty ones stay, since an unstructured object tells empty from absent.
func (o *Stored) removeFrom(obj client.Object, labels map[string]string) {
	setUnlessEmpty(obj.SetNamespace, o.Key.Namespace, "")
	setUnlessEmpty(obj.SetName, o.Key.Name, "")
	setUnlessEmpty(obj.SetUID, o.UID, "")
	setUnlessEmpty(obj.SetResourceVersion, o.Version, "")
	if len(labels) > 0 {
		obj.SetLabels(nil)
	}
}

func (o *Stored) restoreTo(obj client.Object, labels map[string]string) {
	setUnlessEmpty(obj.SetNamespace, o.Key.Namespace, o.Key.Namespace)
	setUnlessEmpty(obj.SetName, o.Key.Name, o.Key.Name)
	setUnlessEmpty(obj.SetUID, o.UID, o.UID)
	setUnlessEmpty(obj.SetResourceVersion, o.Version, o.Version)
	if len(labels) > 0 {
		obj.SetLabels(labels)
	}
}

func setUnlessEmpty[S ~string](set func(S), original, value S) {
	if original != "" {
		set(value)
	}
}
