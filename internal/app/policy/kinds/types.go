package kinds

import (
	"encoding/json"
	"math"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	builtin "k8s.io/client-go/kubernetes/scheme"
	strictjson "sigs.k8s.io/json"

	"github.com/skein/skein/internal/kube/content"
)

// Schemas returns the OpenAPI schema of each version of a CustomResourceDefinition's kind. They are parts of definition.
func Schemas(definition *unstructured.Unstructured) map[schema.GroupVersionKind]content.Fields {
	return byVersion(definition, func(version field) content.Fields { return version.at("schema", "openAPIV3Schema").object() })
}

// CheckTypes returns an error, which may quote a value, if one of the fields has the wrong type for the kind. Absent fields are no error.
// unknown tells of the fields that a built-in kind does not have. openAPI is the schema of any other kind, and may be nil.
func CheckTypes(gvk schema.GroupVersionKind, openAPI, fields content.Fields) (unknown []error, err error) {
	typed, err := builtin.Scheme.New(gvk)
	if runtime.IsNotRegisteredError(err) {
		if err = checkSchema(openAPI, fields); err == nil {
			typed, fields = &metav1.PartialObjectMetadata{}, content.Fields{"metadata": fields["metadata"]}
		}
	}
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	return strictjson.UnmarshalStrict(encoded, typed, strictjson.DisallowUnknownFields)
}

// checkSchema checks only types, since the schema's other rules may depend on fields that value leaves out.
func checkSchema(openAPI content.Fields, value any) error {
	if number, ok := value.(float64); ok && number == math.Trunc(number) {
		value = int64(number)
	}
	if openAPI == nil || value == nil {
		return nil
	}
	wanted, actual := goType(openAPI), reflect.TypeOf(value)
	takesInteger := openAPI["type"] == "number" || openAPI["x-kubernetes-int-or-string"] == true
	if wanted != nil && actual != wanted && (!takesInteger || actual.Kind() != reflect.Int64) {
		return &json.UnmarshalTypeError{Value: actual.String(), Type: wanted}
	}
	switch value := value.(type) {
	case content.Fields:
		for key, child := range value {
			inner := content.Map(openAPI, "properties", key)
			if inner == nil {
				inner = content.Map(openAPI, "additionalProperties")
			}
			if err := checkSchema(inner, child); err != nil {
				return err
			}
		}
	case []any:
		for _, item := range value {
			if err := checkSchema(content.Map(openAPI, "items"), item); err != nil {
				return err
			}
		}
	}
	return nil
}

// goType returns nil for a schema that allows any type.
func goType(openAPI content.Fields) reflect.Type {
	switch name := openAPI["type"]; {
	case name == "string", openAPI["x-kubernetes-int-or-string"] == true:
		return reflect.TypeFor[string]()
	case name == "integer":
		return reflect.TypeFor[int64]()
	case name == "number":
		return reflect.TypeFor[float64]()
	case name == "boolean":
		return reflect.TypeFor[bool]()
	case name == "array":
		return reflect.TypeFor[[]any]()
	case name == "object":
		return reflect.TypeFor[content.Fields]()
	default:
		return nil
	}
}
