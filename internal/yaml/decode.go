package yaml

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	strictjson "sigs.k8s.io/json"
)

// Decode returns the document as a T. A misspelt, wrongly cased or wrongly typed field is an error that names its path.
func Decode[T any](doc Document) (*T, error) {
	typed, unknown, err := decodeAs[T](doc.Object.Object)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", doc.Source, FindBadField(doc.Object.Object, func(value any) error {
			_, _, err := decodeAs[T](value)
			return err
		}))
	}
	if len(unknown) > 0 {
		return nil, fmt.Errorf("%s: %w", doc.Source, joinOnOneLine(unknown))
	}
	return typed, nil
}

// DecodeInput is Decode for a document that must be of one kind. It removes the status, which is no input.
func DecodeInput[T any](doc Document, kind schema.GroupVersionKind) (*T, error) {
	if doc.Object.GroupVersionKind() != kind {
		return nil, fmt.Errorf("%s: must have apiVersion: %s and kind: %s", doc.Source, kind.GroupVersion(), kind.Kind)
	}
	delete(doc.Object.Object, "status")
	return Decode[T](doc)
}

func decodeAs[T any](value any) (typed *T, unknown []error, err error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, nil, err
	}
	typed = new(T)
	unknown, err = strictjson.UnmarshalStrict(encoded, typed, strictjson.DisallowUnknownFields)
	return typed, unknown, err
}

// FindBadField narrows down a value that try cannot decode, by trying each of its children alone, and returns a FieldError.
// The decoder's own errors have no indexes or map keys, and no path at all for a quantity or a time.
func FindBadField(value any, try func(any) error) error { return findBadField(nil, value, try) }

func findBadField(path *field.Path, value any, try func(any) error) error {
	switch parent := value.(type) {
	case map[string]any:
		if try(map[string]any{}) != nil {
			break
		}
		for _, key := range slices.Sorted(maps.Keys(parent)) {
			tryChild := func(child any) error { return try(map[string]any{key: child}) }
			if tryChild(parent[key]) != nil {
				return findBadField(path.Child(key), parent[key], tryChild)
			}
		}
	case []any:
		if try([]any{}) != nil {
			break
		}
		tryItem := func(item any) error { return try([]any{item}) }
		for n, item := range parent {
			if tryItem(item) != nil {
				return findBadField(path.Index(n), item, tryItem)
			}
		}
	}
	return &FieldError{path, explainBadField(value, try(value))}
}

// FieldError is the error for a value that its field's type cannot hold.
type FieldError struct {
	// Path is nil for the value as a whole.
	Path *field.Path
	Why  string
}

func (e *FieldError) Error() string {
	if e.Path == nil {
		return e.Why
	}
	return e.Path.String() + ": " + e.Why
}

// explainBadField does not pass on the decoder's message, which may quote the value.
func explainBadField(value any, err error) string {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Sprintf("must be %s, but is %s", describeType(mismatch.Type), describe(value))
	}
	if _, ok := errors.AsType[*time.ParseError](err); ok {
		return "must be a time, such as 2006-01-02T15:04:05Z"
	}
	if _, ok := errors.AsType[base64.CorruptInputError](err); ok {
		return "must be base64"
	}
	if errors.Is(err, resource.ErrFormatWrong) || errors.Is(err, resource.ErrSuffix) || errors.Is(err, resource.ErrNumeric) {
		return "must be a quantity, such as 500m or 2Gi"
	}
	return "is not a valid value of this field"
}

func describeType(wanted reflect.Type) string {
	switch wanted.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice, reflect.Array:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "an object"
	case reflect.Int, reflect.Int32, reflect.Int64:
		return fmt.Sprintf("a whole number of %d bits", wanted.Bits())
	case reflect.Float64:
		return "a number"
	default:
		return "of type " + wanted.String()
	}
}
