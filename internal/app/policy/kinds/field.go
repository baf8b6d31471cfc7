package kinds

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein/skein/internal/kube/content"
)

// field is a value inside an unstructured object. A value that is absent, null or of the wrong type reads as zero. err returns the first type
// error from anywhere in the object.
type field struct {
	value any
	path  string
	first *error
}

func read(obj *unstructured.Unstructured) field {
	return field{value: obj.Object, first: new(error)}
}

func (f field) err() error { return *f.first }

func (f field) mustBe(what string) {
	if *f.first == nil {
		*f.first = fmt.Errorf("%s: must be %s", f.path, what)
	}
}

func as[T any](f field, what string) T {
	value, ok := f.value.(T)
	if !ok && f.present() {
		f.mustBe(what)
	}
	return value
}

func (f field) present() bool          { return f.value != nil }
func (f field) text() string           { return as[string](f, "a string") }
func (f field) isTrue() bool           { return as[bool](f, "true or false") }
func (f field) object() content.Fields { return as[content.Fields](f, "an object") }
func (f field) list() []any            { return as[[]any](f, "a list") }

func (f field) at(keys ...string) field {
	for _, key := range keys {
		f.value = f.object()[key]
		switch {
		case !f.present(): // No error can name it, so spare the string.
		case f.path == "":
			f.path = key
		default:
			f.path += "." + key
		}
	}
	return f
}

func (f field) items() []field {
	list := f.list()
	items := make([]field, len(list))
	for i, value := range list {
		items[i] = field{value: value, path: f.path + "[" + strconv.Itoa(i) + "]", first: f.first}
	}
	return items
}

func (f field) integer() int64 {
	if number, ok := f.value.(float64); ok && number == math.Trunc(number) && math.Abs(number) <= 1<<53 {
		return int64(number)
	}
	return as[int64](f, "a whole number")
}

func (f field) countOr(absent int32) int32 {
	if !f.present() {
		return absent
	}
	count := f.integer()
	if count < 0 || count > math.MaxInt32 {
		f.mustBe("from 0 to 2147483647")
		return 0
	}
	return int32(count)
}

func (f field) count() int32 { return f.countOr(0) }

func (f field) time() time.Time {
	if !f.present() {
		return time.Time{}
	}
	parsed, err := time.Parse(time.RFC3339, f.text())
	if err != nil {
		f.mustBe("a time")
	}
	return parsed
}

// Arithmetic on a quantity such as 1e-999999999 takes minutes.
var hugeExponent = regexp.MustCompile(`[eE][-+]?\d{3}`)

func (f field) quantity() resource.Quantity {
	if !f.present() {
		return resource.Quantity{}
	}
	if text := fmt.Sprint(f.value); !hugeExponent.MatchString(text) {
		if quantity, err := resource.ParseQuantity(text); err == nil && quantity.Sign() >= 0 {
			return quantity
		}
	}
	f.mustBe("a quantity of 0 or more")
	return resource.Quantity{}
}
