package catalog

import (
	"hash/maphash"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/skein/skein/internal/core/object"
)

// A label query skips clusters by their census and objects by their sketch. The two take a fraction of an inverted index's memory.

// label is the hash of a key and its value.
type label uint32

// sketch is a Bloom filter of an object's labels. With eight labels, it rules out 99.5% of the objects that lack a wanted one.
type sketch struct{ low, high uint64 } // Unlike an array, this is passed in registers.

const bitsPerLabel = 3

func (s sketch) with(l label) sketch {
	for range bitsPerLabel {
		if bit := uint64(1) << (l & 63); l&64 == 0 {
			s.low |= bit
		} else {
			s.high |= bit
		}
		l >>= 7
	}
	return s
}

func (s sketch) covers(other sketch) bool { return other.low&^s.low|other.high&^s.high == 0 }

// census counts the objects that have each label.
type census map[label]int32

func (c census) has(l label) bool { return c[l] > 0 }

type sketcher struct{ seed maphash.Seed }

func newSketcher() sketcher { return sketcher{maphash.MakeSeed()} }

func (k sketcher) label(key, value string) label {
	return label(maphash.Comparable(k.seed, [2]string{key, value}))
}

func (k sketcher) entryOf(obj *object.Stored) entry {
	e := entry{Stored: obj}
	for key, value := range obj.AllLabels() {
		e.labels = e.labels.with(k.label(key, value))
	}
	return e
}

// count takes nil for no object.
func (k sketcher) count(c census, obj *object.Stored, by int32) {
	if obj == nil {
		return
	}
	for key, value := range obj.AllLabels() {
		l := k.label(key, value)
		if c[l] += by; c[l] == 0 {
			delete(c, l)
		}
	}
}

// sieve has each requirement that lists values. Its answers are false only where the selector cannot match.
type sieve []choice

// choice has the labels that would meet a requirement.
type choice struct {
	labels   []label
	sketches []sketch
}

func (k sketcher) sieveOf(selector labels.Selector) (s sieve) {
	if selector == nil {
		return nil
	}
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		if slices.Contains([]selection.Operator{selection.Equals, selection.DoubleEquals, selection.In}, r.Operator()) {
			var c choice
			for _, value := range r.ValuesUnsorted() {
				l := k.label(r.Key(), value)
				c.labels, c.sketches = append(c.labels, l), append(c.sketches, sketch{}.with(l))
			}
			s = append(s, c)
		}
	}
	return s
}

func (s sieve) passesAny(objects census) bool {
	return !slices.ContainsFunc(s, func(c choice) bool { return !slices.ContainsFunc(c.labels, objects.has) })
}

func (s sieve) passes(object sketch) bool {
	for n := range s {
		if !slices.ContainsFunc(s[n].sketches, object.covers) {
			return false
		}
	}
	return true
}
