// Package marshal turns a Go value into bytes, and back into an equal value in the same process.
//
// JSON, CBOR and gob each lose something: private fields, a pointer to zero, an empty map against a nil one, or a float that is whole.
// They also decode several times slower. This encoding has no names or types in it, so it must never be stored or sent.
// Each string's bytes are in it unchanged.
package marshal

import (
	"encoding/binary"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/api/resource"
)

// maxDepth ends a walk through a value that refers to itself.
const maxDepth = 1000

// The types that an interface may hold, which are those of decoded JSON.
const (
	jsonNull byte = iota
	jsonBool
	jsonInt
	jsonFloat
	jsonString
	jsonArray
	jsonObject
)

// Append adds the encoding of what pointer points to. It returns false for a value that might not come back equal: one with a function,
// a channel, a private pointer, an interface that holds more than JSON, or a time with a zone of its own.
// A protobuf message comes back as from proto.Clone, and a time without its monotonic reading.
func Append(to []byte, pointer reflect.Value) (encoded []byte, ok bool) {
	e := encoder{buf: to}
	e.value(pointer.Elem())
	return e.buf, !e.failed
}

type encoder struct {
	buf    []byte
	depth  int
	failed bool
}

// enter reports whether the walk may go one level deeper. If so, leave must follow.
func (e *encoder) enter() bool {
	e.depth++
	e.failed = e.failed || e.depth > maxDepth
	return !e.failed
}

func (e *encoder) leave() { e.depth-- }

// value needs v to be addressable.
func (e *encoder) value(v reflect.Value) {
	if !e.enter() {
		return
	}
	switch kind := v.Kind(); {
	case kind == reflect.String:
		e.string(v.String())
	case kind == reflect.Struct:
		e.structure(v)
	case kind == reflect.Pointer:
		if e.bool(!v.IsNil()); !v.IsNil() {
			e.value(v.Elem())
		}
	case kind == reflect.Slice:
		e.length(v.Len(), v.IsNil())
		e.elements(v)
	case kind == reflect.Array:
		e.elements(v)
	case kind == reflect.Map:
		e.mapping(v)
	case kind == reflect.Interface:
		e.failed = v.NumMethod() > 0 && !v.IsNil()
		e.json(v.Interface())
	case kind == reflect.Bool:
		e.bool(v.Bool())
	case v.CanInt():
		e.int(v.Int())
	case v.CanUint():
		e.uint(v.Uint())
	case v.CanFloat():
		e.uint(math.Float64bits(v.Float()))
	default:
		e.failed = true
	}
	e.leave()
}

func (e *encoder) structure(v reflect.Value) {
	switch {
	case is[time.Time](v):
		e.time(pointerTo[*time.Time](v).Round(0))
		return
	case is[resource.Quantity](v):
		// JSON shows a quantity as a string, so a search of the encoding must find that. String changes its receiver.
		e.string(new(*pointerTo[*resource.Quantity](v)).String())
	case isMessage(v):
		encoded, err := proto.MarshalOptions{Deterministic: true, AllowPartial: true}.Marshal(pointerTo[proto.Message](v))
		e.string(string(encoded))
		e.failed = err != nil
		return
	}
	for n := range v.NumField() {
		field := v.Field(n)
		if field.IsZero() {
			continue
		}
		// A private pointer may be compared by its address, as in netip.Addr.
		e.failed = e.failed || !field.CanSet() && field.Kind() == reflect.Pointer
		e.uint(uint64(n + 1))
		e.value(settable(field))
	}
	e.uint(0)
}

func (e *encoder) time(t time.Time) {
	e.int(t.Unix())
	e.int(int64(t.Nanosecond()))
	local := time.Unix(t.Unix(), int64(t.Nanosecond()))
	e.bool(t != local)
	e.failed = t != local && t != local.UTC() // Equal would ignore the zone.
}

func (e *encoder) elements(v reflect.Value) {
	if v.Type().Elem().Kind() == reflect.Uint8 {
		e.buf = append(e.buf, v.Bytes()...)
		return
	}
	for n := range v.Len() {
		e.value(v.Index(n))
	}
}

// mapping writes string keys in order, so that objects which are alike have encodings which are alike.
func (e *encoder) mapping(v reflect.Value) {
	switch {
	case is[map[string]string](v):
		appendMap(e, *pointerTo[*map[string]string](v), e.string)
		return
	case is[map[string]any](v):
		appendMap(e, *pointerTo[*map[string]any](v), e.json)
		return
	}
	type entry struct{ key, value reflect.Value }
	entries := make([]entry, 0, v.Len())
	for each := v.MapRange(); each.Next(); {
		next := entry{reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()}
		next.key.SetIterKey(each)
		next.value.SetIterValue(each)
		entries = append(entries, next)
	}
	if v.Type().Key().Kind() == reflect.String {
		slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.key.String(), b.key.String()) })
	}
	e.length(len(entries), v.IsNil())
	for _, each := range entries {
		e.value(each.key)
		e.value(each.value)
	}
}

func appendMap[V any](e *encoder, m map[string]V, value func(V)) {
	e.length(len(m), m == nil)
	keys := slices.AppendSeq(make([]string, 0, 16), maps.Keys(m))
	slices.Sort(keys)
	for _, key := range keys {
		e.string(key)
		value(m[key])
	}
}

func (e *encoder) json(value any) {
	if !e.enter() {
		return
	}
	switch value := value.(type) {
	case nil:
		e.buf = append(e.buf, jsonNull)
	case bool:
		e.buf = append(e.buf, jsonBool)
		e.bool(value)
	case int64:
		e.buf = append(e.buf, jsonInt)
		e.int(value)
	case float64:
		e.buf = append(e.buf, jsonFloat)
		e.uint(math.Float64bits(value))
	case string:
		e.buf = append(e.buf, jsonString)
		e.string(value)
	case []any:
		e.buf = append(e.buf, jsonArray)
		e.length(len(value), value == nil)
		for _, element := range value {
			e.json(element)
		}
	case map[string]any:
		e.buf = append(e.buf, jsonObject)
		appendMap(e, value, e.json)
	default:
		e.failed = true
	}
	e.leave()
}

// length is 0 for a nil slice or map, and otherwise one more than its length.
func (e *encoder) length(n int, isNil bool) {
	if isNil {
		n = -1
	}
	e.uint(uint64(n + 1))
}

func (e *encoder) string(s string) {
	e.uint(uint64(len(s)))
	e.buf = append(e.buf, s...)
}

func (e *encoder) bool(b bool) {
	if b {
		e.uint(1)
	} else {
		e.uint(0)
	}
}

func (e *encoder) int(n int64)   { e.buf = binary.AppendVarint(e.buf, n) }
func (e *encoder) uint(n uint64) { e.buf = binary.AppendUvarint(e.buf, n) }
