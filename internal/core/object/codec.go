package object

import (
	"fmt"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// message is an object with the protobuf methods that Kubernetes generates.
type message interface {
	client.Object
	Marshal() ([]byte, error)
	Unmarshal(data []byte) error
}

// Codec stores the objects of one Go type. A nil Codec stores them as they are.
type Codec struct {
	structure reflect.Type
	gvk       schema.GroupVersionKind
}

// NewCodec returns the codec for objects of example's type, or nil unless encoding them is sure to lose nothing.
//
// Having the methods is not enough: a type that embeds one of Kubernetes' inherits them, and they skip its own fields.
func NewCodec(example client.Object, gvk schema.GroupVersionKind) *Codec {
	if _, ok := example.(message); !ok {
		return nil
	}
	structure := reflect.TypeOf(example).Elem()
	if !strings.HasPrefix(structure.PkgPath(), "k8s.io/api/") && structure != reflect.TypeFor[metav1.PartialObjectMetadata]() {
		return nil
	}
	if metadata, _ := structure.FieldByName("ObjectMeta"); !strings.HasPrefix(metadata.Tag.Get("protobuf"), fmt.Sprintf("bytes,%d,", metadataField)) {
		return nil
	}
	return &Codec{structure: structure, gvk: gvk}
}

// Store takes obj over. Nobody may change it afterwards.
func (c *Codec) Store(obj client.Object) (*Stored, error) {
	encodable, ok := obj.(message)
	if c == nil || !ok {
		return Whole(obj), nil
	}
	o := describe(obj)
	o.codec = c
	var err error
	if o.encoded, err = encodable.Marshal(); err != nil {
		return nil, fmt.Errorf("encoding %s: %w", o.Key, err)
	}
	return o, nil
}

func (c *Codec) decode(encoded []byte) client.Object {
	obj, _ := reflect.TypeAssert[message](reflect.New(c.structure))
	if err := obj.Unmarshal(encoded); err != nil {
		panic(fmt.Sprintf("%v cannot read its own encoding: %v", c.structure, err))
	}
	// Protobuf leaves the kind out.
	obj.GetObjectKind().SetGroupVersionKind(c.gvk)
	return obj
}
