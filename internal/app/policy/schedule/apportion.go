package schedule

import (
	"cmp"
	"container/heap"
	"hash/fnv"
	"math/bits"

	"k8s.io/apimachinery/pkg/types"
)

// Apportion divides total by Webster's method: one at a time, to the largest weight / (2 × given + 1).
// A tie goes to who has fewer, and then by name, in a direction that the UID picks. Raising the total never lowers a share.
func Apportion(total int64, weights map[string]int64, uid types.UID) map[string]int64 {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(uid)) // A hash never fails.
	line := &claimants{descending: uid != "" && hash.Sum32()%2 == 1}
	var all float64
	for name, weight := range weights {
		if weight > 0 {
			line.all = append(line.all, claimant{name: name, weight: weight})
			all += float64(weight)
		}
	}
	if len(line.all) == 0 {
		return nil
	}

	// Each is sure to get this much, so the time depends on the number of clusters, not of replicas.
	certain := float64(total - int64(len(line.all)))
	for n := range line.all {
		c := &line.all[n]
		c.given = max(0, int64(certain*(float64(c.weight)/all))-2)
		total -= c.given
	}
	for heap.Init(line); total > 0; total-- {
		line.all[0].given++
		heap.Fix(line, 0)
	}
	given := make(map[string]int64, len(line.all))
	for _, c := range line.all {
		given[c.name] = c.given
	}
	return given
}

type claimant struct {
	name          string
	weight, given int64
}

// claimants is a heap of a fixed size, with the next to be served on top.
type claimants struct {
	heap.Interface // Push and Pop are not needed.
	all            []claimant
	descending     bool
}

func (c *claimants) Len() int      { return len(c.all) }
func (c *claimants) Swap(i, j int) { c.all[i], c.all[j] = c.all[j], c.all[i] }

func (c *claimants) Less(i, j int) bool {
	a, b := c.all[i], c.all[j]
	// The quotients are compared by cross-multiplying, in 128 bits.
	aHigh, aLow := bits.Mul64(uint64(a.weight), uint64(2*b.given+1))
	bHigh, bLow := bits.Mul64(uint64(b.weight), uint64(2*a.given+1))
	if order := cmp.Or(cmp.Compare(bHigh, aHigh), cmp.Compare(bLow, aLow), cmp.Compare(a.given, b.given)); order != 0 {
		return order < 0
	}
	return a.name < b.name != c.descending
}
