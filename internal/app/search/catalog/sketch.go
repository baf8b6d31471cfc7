package catalog

import (
	"hash/maphash"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/skein/skein/internal/stored"
)

// sketch is a Bloom filter of an object's labels. With eight labels, it rules out 99.5% of the objects
// that lack a wanted one, without a look at them and for a fraction of an inverted index's memory.
type sketch [2]uint64

const bitsPerLabel = 3

func (s sketch) has(label sketch) bool { return s[0]&label[0] == label[0] && s[1]&label[1] == label[1] }

type sketcher struct{ seed maphash.Seed }

func newSketcher() sketcher { return sketcher{maphash.MakeSeed()} }

func (k sketcher) add(s sketch, key, value string) sketch {
	hash := maphash.Comparable(k.seed, [2]string{key, value})
	for range bitsPerLabel {
		s[hash>>6&1] |= 1 << (hash & 63)
		hash >>= 7
	}
	return s
}

func (k sketcher) entryOf(obj *stored.Object) entry {
	e := entry{Object: obj}
	for key, value := range obj.AllLabels() {
		e.labels = k.add(e.labels, key, value)
	}
	return e
}

// sieve has, for each requirement that lists values, the labels that would meet it.
type sieve [][]sketch

func (k sketcher) sieveOf(selector labels.Selector) (s sieve) {
	if selector == nil {
		return nil
	}
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		if slices.Contains([]selection.Operator{selection.Equals, selection.DoubleEquals, selection.In}, r.Operator()) {
			var choices []sketch
			for _, value := range r.ValuesUnsorted() {
				choices = append(choices, k.add(sketch{}, r.Key(), value))
			}
			s = append(s, choices)
		}
	}
	return s
}

// passes is false only for labels that the selector does not match.
func (s sieve) passes(labels sketch) bool {
	for _, choices := range s {
		if !slices.ContainsFunc(choices, labels.has) {
			return false
		}
	}
	return true
}
