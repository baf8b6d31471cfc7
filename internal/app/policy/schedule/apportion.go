package schedule

import (
	"cmp"
	"container/heap"
	"hash/fnv"
	"math/bits"

	"k8s.io/apimachinery/pkg/types"
)

// Apportion divides total by Webster's method: one at a time, to the largest weight / (2 × given + 1). A tie goes to the one with fewer, and
// then by name, in a direction that depends on the UID. Raising the total never lowers a share.
func Apportion(total int64, weights map[string]int64, uid types.UID) map[string]int64 {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(uid)) // A hash never fails.
	queue := &recipients{descending: uid != "" && hash.Sum32()%2 == 1}
	var all float64
	for name, weight := range weights {
		if weight > 0 {
			queue.all = append(queue.all, recipient{name: name, weight: weight})
			all += float64(weight)
		}
	}
	if len(queue.all) == 0 {
		return nil
	}

	// Each starts with what it is certain to get, so that the time depends on the number of clusters, not of replicas.
	certain := float64(total - int64(len(queue.all)))
	for n := range queue.all {
		c := &queue.all[n]
		c.given = max(0, int64(certain*(float64(c.weight)/all))-2)
		total -= c.given
	}
	for heap.Init(queue); total > 0; total-- {
		queue.all[0].given++
		heap.Fix(queue, 0)
	}
	given := make(map[string]int64, len(queue.all))
	for _, c := range queue.all {
		given[c.name] = c.given
	}
	return given
}

type recipient struct {
	name          string
	weight, given int64
}

// recipients is a heap of a fixed size, with the next to get a replica on top.
type recipients struct {
	heap.Interface // Push and Pop are not needed.
	all            []recipient
	descending     bool
}

func (c *recipients) Len() int      { return len(c.all) }
func (c *recipients) Swap(i, j int) { c.all[i], c.all[j] = c.all[j], c.all[i] }

func (c *recipients) Less(i, j int) bool {
	a, b := c.all[i], c.all[j]
	// The quotients are compared by cross-multiplying, in 128 bits.
	aHigh, aLow := bits.Mul64(uint64(a.weight), uint64(2*b.given+1))
	bHigh, bLow := bits.Mul64(uint64(b.weight), uint64(2*a.given+1))
	if order := cmp.Or(cmp.Compare(bHigh, aHigh), cmp.Compare(bLow, aLow), cmp.Compare(a.given, b.given)); order != 0 {
		return order < 0
	}
	return a.name < b.name != c.descending
}
