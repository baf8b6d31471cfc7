// Package kubeproto encodes protobuf messages as the specs and statuses of Kubernetes objects. Generated code calls it.
//
// The form is protobuf's own JSON, with the two differences that Kubernetes' users expect: a 64-bit
// integer is written as a number, and a duration may be read as Go writes one, such as "100ms" or "1m30s".
package kubeproto

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
)

// Marshal returns m as JSON. Equal messages give equal bytes.
func Marshal(m proto.Message) ([]byte, error) {
	data, err := protojson.Marshal(m)
	if err == nil {
		data, err = rewrite(data, m, asNumber)
	}
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", proto.MessageName(m), err)
	}
	return data, nil
}

// Unmarshal replaces m with data. It passes over fields and enum values that m lacks, which a newer CRD may have.
func Unmarshal(data []byte, m proto.Message) error {
	if string(bytes.TrimSpace(data)) == "null" {
		return nil
	}
	lenient := protojson.UnmarshalOptions{DiscardUnknown: true}
	err := lenient.Unmarshal(data, m)
	if err != nil {
		if data, err = rewrite(data, m, asSeconds); err == nil {
			err = lenient.Unmarshal(data, m)
		}
	}
	if err != nil {
		return fmt.Errorf("decoding %s: %w", proto.MessageName(m), err)
	}
	return nil
}

// Copy returns a deep copy of m, or nil for nil.
func Copy[M proto.Message](m M) M { return proto.CloneOf(m) }

// CopyInto makes out a deep copy of in.
func CopyInto[M proto.Message](in, out M) {
	if proto.Message(in) != proto.Message(out) {
		proto.Reset(out)
		proto.Merge(out, in)
	}
}

// editor returns what is to stand for a JSON string, given the type that it encodes: a scalar's, or a message's full name.
type editor func(text, protoType string) any

func asNumber(text, protoType string) any {
	switch protoType {
	case "int64", "sint64", "sfixed64", "uint64", "fixed64", "google.protobuf.Int64Value", "google.protobuf.UInt64Value":
		// A server keeps a larger number as a float, which would lose digits.
		if number, err := strconv.ParseInt(text, 10, 64); err == nil {
			return number
		}
	}
	return text
}

func asSeconds(text, protoType string) any {
	if duration, err := time.ParseDuration(text); err == nil && protoType == "google.protobuf.Duration" {
		if seconds, err := protojson.Marshal(durationpb.New(duration)); err == nil {
			return json.RawMessage(seconds)
		}
	}
	return text
}

func rewrite(data []byte, m proto.Message, edit editor) ([]byte, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	return json.Marshal(edit.message(value, m.ProtoReflect().Descriptor()))
}

func (edit editor) message(value any, message protoreflect.MessageDescriptor) any {
	switch value := value.(type) {
	case string:
		return edit(value, string(message.FullName()))
	case map[string]any:
		// The JSON of a Struct or an Any has keys that are not its fields.
		if message.FullName().Parent() == "google.protobuf" {
			break
		}
		for key, item := range value {
			field := message.Fields().ByJSONName(key)
			if field == nil {
				field = message.Fields().ByTextName(key)
			}
			if field != nil {
				value[key] = edit.field(item, field)
			}
		}
	}
	return value
}

func (edit editor) field(value any, field protoreflect.FieldDescriptor) any {
	if entries, ok := value.(map[string]any); ok && field.IsMap() {
		for key, entry := range entries {
			entries[key] = edit.single(entry, field.MapValue())
		}
		return entries
	}
	if items, ok := value.([]any); ok && field.IsList() {
		for n, item := range items {
			items[n] = edit.single(item, field)
		}
		return items
	}
	return edit.single(value, field)
}

func (edit editor) single(value any, field protoreflect.FieldDescriptor) any {
	if message := field.Message(); message != nil {
		return edit.message(value, message)
	}
	if text, ok := value.(string); ok {
		return edit(text, field.Kind().String())
	}
	return value
}
