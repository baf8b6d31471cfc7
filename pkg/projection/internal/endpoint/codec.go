package endpoint

import (
	"fmt"
	"slices"

	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/runtime/serializer/cbor"
)

// Codecs returns the media types of the API: JSON, YAML and CBOR. Protobuf must not be offered,
// since the namespace controller would choose it, and no namespace could then finish deleting.
func Codecs(scheme *runtime.Scheme) runtime.NegotiatedSerializer {
	factory := serializer.NewCodecFactory(scheme, serializer.WithSerializer(cbor.NewSerializerInfo), serializer.WithStreamingCollectionEncodingToJSON())
	types := slices.DeleteFunc(factory.SupportedMediaTypes(), func(each runtime.SerializerInfo) bool { return each.MediaType == runtime.ContentTypeProtobuf })
	return codecs{factory.WithoutConversion(), types}
}

type codecs struct {
	runtime.NegotiatedSerializer
	types []runtime.SerializerInfo
}

func (c codecs) SupportedMediaTypes() []runtime.SerializerInfo { return c.types }

// objects is all that the handlers need to know of a kind that has one version and no Go type.
type objects struct {
	runtime.NegotiatedSerializer
	kind      schema.GroupVersionKind
	schema    *structural.Structural
	canSelect func(field string) bool
}

func (o objects) New(kind schema.GroupVersionKind) (runtime.Object, error) {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(kind)
	return obj, nil
}

func (o objects) Default(obj runtime.Object) {
	if content, ok := obj.(*unstructured.Unstructured); ok {
		defaulting.Default(content.Object, o.schema)
	}
}

func (o objects) Convert(in, out, _ any) error {
	return fmt.Errorf("%s has one version, so a %T is not converted to a %T", o.kind.Kind, in, out)
}

func (o objects) ConvertToVersion(in runtime.Object, _ runtime.GroupVersioner) (runtime.Object, error) {
	return in, nil
}

func (o objects) ConvertFieldLabel(_ schema.GroupVersionKind, label, value string) (string, string, error) {
	if !o.canSelect(label) {
		return "", "", fmt.Errorf("field label not supported: %s", label)
	}
	return label, value, nil
}

func (o objects) DecoderToVersion(decoder runtime.Decoder, _ runtime.GroupVersioner) runtime.Decoder {
	strict := slices.ContainsFunc(o.SupportedMediaTypes(), func(each runtime.SerializerInfo) bool { return each.StrictSerializer == decoder })
	return pruningDecoder{o, decoder, strict}
}

// pruningDecoder drops what the schema does not describe and, if it is strict, says what that was.
type pruningDecoder struct {
	objects objects
	decoder runtime.Decoder
	strict  bool
}

func (d pruningDecoder) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	decoded, kind, err := d.decoder.Decode(data, defaults, into)
	obj, isObject := decoded.(*unstructured.Unstructured)
	strictErr, onlyStrict := runtime.AsStrictDecodingError(err)
	if !isObject || err != nil && !onlyStrict {
		return decoded, kind, err
	}
	unknown, err := d.prune(obj)
	if err != nil {
		return nil, kind, err
	}
	d.objects.Default(obj)
	var errs []error
	if onlyStrict {
		errs = strictErr.Errors()
	}
	for _, path := range unknown {
		errs = append(errs, fmt.Errorf("unknown field %q", path))
	}
	if len(errs) > 0 {
		return obj, kind, runtime.NewStrictDecodingError(errs)
	}
	return obj, kind, nil
}

func (d pruningDecoder) prune(obj *unstructured.Unstructured) (unknown []string, err error) {
	schema := d.objects.schema
	unknown = pruning.PruneWithOptions(obj.Object, schema, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: d.strict})
	defaulting.PruneNonNullableNullsWithoutDefaults(obj.Object, schema)
	fieldErr, inMetadata := objectmeta.CoerceWithOptions(nil, obj.Object, schema, true, objectmeta.CoerceOptions{ReturnUnknownFieldPaths: d.strict})
	if fieldErr != nil {
		return nil, fieldErr
	}
	return append(unknown, inMetadata...), nil
}
