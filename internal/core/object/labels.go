package object

import (
	"iter"
	"maps"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/skein/skein/internal/util/marshal"
)

// Labels returns the object's labels, without decompressing or decoding the rest of it.
func (o *Stored) Labels() labels.Labels {
	whole, encoded := o.form()
	if whole != nil {
		return labels.Set(whole.GetLabels())
	}
	return encodedLabels(encoded.Head())
}

// AllLabels is Labels for a caller that wants each key and value.
func (o *Stored) AllLabels() iter.Seq2[string, string] {
	whole, encoded := o.form()
	if whole != nil {
		return maps.All(whole.GetLabels())
	}
	return encodedLabels(encoded.Head()).all
}

// encodedLabels reads labels in place, which is quicker than building their map.
type encodedLabels []byte

func (e encodedLabels) Lookup(label string) (string, bool) {
	for key, value := range marshal.Pairs(e) {
		if string(key) == label {
			return string(value), true
		}
	}
	return "", false
}

func (e encodedLabels) Has(label string) bool {
	_, found := e.Lookup(label)
	return found
}

func (e encodedLabels) Get(label string) string {
	value, _ := e.Lookup(label)
	return value
}

func (e encodedLabels) all(yield func(key, value string) bool) {
	for key, value := range marshal.Pairs(e) {
		if !yield(string(key), string(value)) {
			return
		}
	}
}
