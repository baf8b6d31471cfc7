package catalog

import (
	"hash/maphash"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/skein/skein/internal/core/object"
)

// A label query skips clusters by their label counts, and objects by their Bloom filters. Together these take a fraction of the memory of an
// inverted index.

// label is the hash of a key and its value.
type label uint32

// bloomFilter is a Bloom filter of an object's labels. With eight labels, it rules out 97% of the objects that lack a wanted one.
type bloomFilter uint64

// tree has a cluster's objects, each with the filter of its labels.
type tree = object.Tree[bloomFilter]

const bitsPerLabel = 3

func (s bloomFilter) with(l label) bloomFilter {
	for range bitsPerLabel {
		s |= 1 << (l & 63)
		l >>= 6
	}
	return s
}

func (s bloomFilter) covers(other bloomFilter) bool { return other&^s == 0 }

// labelCounts counts the objects that have each label. Labels may share a count, and one that has reached its limit stays there.
type labelCounts map[uint16]int16

func (c labelCounts) has(l label) bool { return c[uint16(l>>16)] > 0 }

func (c labelCounts) add(l label, by int16) {
	switch key := uint16(l >> 16); c[key] {
	case math.MaxInt16:
	case -by:
		delete(c, key)
	default:
		c[key] += by
	}
}

type labelHasher struct{ seed maphash.Seed }

func newLabelHasher() labelHasher { return labelHasher{maphash.MakeSeed()} }

func (k labelHasher) label(key, value string) label {
	return label(maphash.Comparable(k.seed, [2]string{key, value}))
}

func (k labelHasher) filterOf(obj *object.Stored) (filter bloomFilter) {
	for key, value := range obj.AllLabels() {
		filter = filter.with(k.label(key, value))
	}
	return filter
}

// count adds by, which is 1 or -1, to the count of each of obj's labels. obj may be nil.
func (k labelHasher) count(c labelCounts, obj *object.Stored, by int16) {
	if obj == nil {
		return
	}
	for key, value := range obj.AllLabels() {
		c.add(k.label(key, value), by)
	}
}

// prefilter has a selector's requirements that list values. It may pass an object that does not match, but never rejects one that does.
type prefilter []alternatives

// alternatives has the labels of which any one meets a requirement.
type alternatives struct {
	labels  []label
	filters []bloomFilter
}

func (k labelHasher) prefilterOf(selector labels.Selector) (s prefilter) {
	if selector == nil {
		return nil
	}
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		if slices.Contains([]selection.Operator{selection.Equals, selection.DoubleEquals, selection.In}, r.Operator()) {
			var c alternatives
			for _, value := range r.ValuesUnsorted() {
				l := k.label(r.Key(), value)
				c.labels, c.filters = append(c.labels, l), append(c.filters, bloomFilter(0).with(l))
			}
			s = append(s, c)
		}
	}
	return s
}

func (s prefilter) passesAny(objects labelCounts) bool {
	return !slices.ContainsFunc(s, func(c alternatives) bool { return !slices.ContainsFunc(c.labels, objects.has) })
}

func (s prefilter) passes(object bloomFilter) bool {
	for n := range s {
		if !slices.ContainsFunc(s[n].filters, object.covers) {
			return false
		}
	}
	return true
}
