package marshal

import (
	"reflect"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/runtime/protoimpl"
)

func is[T any](v reflect.Value) bool { return v.Type() == reflect.TypeFor[T]() }

// pointerTo returns v's address as a P, or a zero P if it is none.
func pointerTo[P any](v reflect.Value) P {
	pointer, _ := reflect.TypeAssert[P](v.Addr())
	return pointer
}

// isMessage reports whether a struct is a generated protobuf message. Having its methods is not enough, since embedding one gives those.
func isMessage(v reflect.Value) bool {
	return v.NumField() > 0 && is[protoimpl.MessageState](v.Field(0)) && pointerTo[proto.Message](v) != nil
}

// settable gives access to a private field, such as the amount of a resource.Quantity.
func settable(field reflect.Value) reflect.Value {
	if field.CanSet() {
		return field
	}
	return reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem()
}
