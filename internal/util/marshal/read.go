package marshal

import (
	"encoding/binary"
	"fmt"
	"iter"
	"math"
	"reflect"
	"time"

	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Read fills the zero value that pointer points to, with what Append made of a value of that type. It panics on any other input.
// The result shares no memory with encoded.
func Read(encoded []byte, pointer reflect.Value) {
	d := decoder{data: encoded}
	d.value(pointer.Elem())
}

// Pairs yields the keys and values of an encoded map[string]string, in place.
func Pairs(encoded []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		d := decoder{data: encoded}
		n, _ := d.length()
		for range n {
			if !yield(d.bytes(), d.bytes()) {
				return
			}
		}
	}
}

type decoder struct {
	data []byte
	at   int
}

func (d *decoder) value(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		v.SetString(d.string())
	case kind == reflect.Struct:
		d.structure(v)
	case kind == reflect.Pointer:
		if d.bool() {
			target := reflect.New(v.Type().Elem())
			v.Set(target)
			d.value(target.Elem())
		}
	case kind == reflect.Slice:
		d.slice(v)
	case kind == reflect.Array:
		d.elements(v)
	case kind == reflect.Map:
		d.mapping(v)
	case kind == reflect.Interface:
		if value := d.json(); value != nil {
			v.Set(reflect.ValueOf(value))
		}
	case kind == reflect.Bool:
		v.SetBool(d.bool())
	case v.CanInt():
		v.SetInt(d.int())
	case v.CanUint():
		v.SetUint(d.uint())
	default:
		v.SetFloat(math.Float64frombits(d.uint()))
	}
}

func (d *decoder) structure(v reflect.Value) {
	switch {
	case is[time.Time](v):
		*pointerTo[*time.Time](v) = d.time()
		return
	case is[resource.Quantity](v):
		d.bytes()
	case isMessage(v):
		options := proto.UnmarshalOptions{Merge: true, AllowPartial: true, RecursionLimit: math.MaxInt32}
		if err := options.Unmarshal(d.bytes(), pointerTo[proto.Message](v)); err != nil {
			panic(fmt.Sprintf("%v cannot read its own encoding: %v", v.Type(), err))
		}
		return
	}
	for n := d.uint(); n > 0; n = d.uint() {
		d.value(settable(v.Field(int(n - 1))))
	}
}

func (d *decoder) time() time.Time {
	t := time.Unix(d.int(), d.int())
	if isUTC := d.bool(); isUTC {
		return t.UTC()
	}
	return t
}

func (d *decoder) slice(v reflect.Value) {
	switch n, isNil := d.length(); {
	case isNil:
	case n == 0:
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	default:
		v.Grow(n) // Unlike MakeSlice, this allocates no header.
		v.SetLen(n)
		v.SetCap(n) // With room to spare, two who append to a shared object would write to one array.
		d.elements(v)
	}
}

func (d *decoder) elements(v reflect.Value) {
	if v.Type().Elem().Kind() == reflect.Uint8 {
		copy(v.Bytes(), d.take(v.Len()))
		return
	}
	for n := range v.Len() {
		d.value(v.Index(n))
	}
}

func (d *decoder) mapping(v reflect.Value) {
	switch {
	case is[map[string]string](v):
		*pointerTo[*map[string]string](v) = readMap(d, d.string)
		return
	case is[map[string]any](v):
		*pointerTo[*map[string]any](v) = readMap(d, d.json)
		return
	}
	n, isNil := d.length()
	if isNil {
		return
	}
	v.Set(reflect.MakeMapWithSize(v.Type(), n))
	key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
	for range n {
		key.SetZero()
		value.SetZero()
		d.value(key)
		d.value(value)
		v.SetMapIndex(key, value)
	}
}

func readMap[V any](d *decoder, value func() V) map[string]V {
	n, isNil := d.length()
	if isNil {
		return nil
	}
	m := make(map[string]V, n)
	for range n {
		key := d.string()
		m[key] = value()
	}
	return m
}

func (d *decoder) json() any {
	switch d.take(1)[0] {
	case jsonBool:
		return d.bool()
	case jsonInt:
		return d.int()
	case jsonFloat:
		return math.Float64frombits(d.uint())
	case jsonString:
		return d.string()
	case jsonArray:
		n, isNil := d.length()
		if isNil {
			return []any(nil)
		}
		array := make([]any, n)
		for n := range array {
			array[n] = d.json()
		}
		return array
	case jsonObject:
		return readMap(d, d.json)
	default:
		return nil
	}
}

func (d *decoder) length() (n int, isNil bool) {
	n = int(d.uint())
	return max(n-1, 0), n == 0
}

func (d *decoder) string() string { return string(d.bytes()) }
func (d *decoder) bytes() []byte  { return d.take(int(d.uint())) }
func (d *decoder) bool() bool     { return d.uint() != 0 }

func (d *decoder) int() int64 {
	n, size := binary.Varint(d.data[d.at:])
	d.at += size
	return n
}

func (d *decoder) uint() uint64 {
	n, size := binary.Uvarint(d.data[d.at:])
	d.at += size
	return n
}

func (d *decoder) take(n int) []byte {
	d.at += n
	return d.data[d.at-n : d.at]
}
