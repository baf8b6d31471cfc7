package rows_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

const rivals = 6

// race sends requests all at once, in turn to each server, and counts their statuses.
func race(replicas []*rig, send func(r *rig, rival int) reply) map[int]int {
	var (
		running sync.WaitGroup
		codes   [rivals]int
	)
	for rival := range rivals {
		running.Go(func() { codes[rival] = send(replicas[rival%len(replicas)], rival).code })
	}
	running.Wait()
	counts := map[int]int{}
	for _, code := range codes {
		counts[code]++
	}
	return counts
}

func TestOneUpdateWinsEachVersion(t *testing.T) {
	onEach(t, func(t *testing.T, r *rig) {
		r.insert("a")
		round := 0
		for guard, edit := range map[string]string{"guarded": "", "unguarded": unguarded} {
			r.serve(edit)
			for _, replicas := range [][]*rig{{r}, {r, r.peer()}} {
				for range 4 {
					round++
					read := "name: a, resourceVersion: '" + r.get(acme+"/a").version() + "'"
					assert.Equal(t, map[int]int{200: 1, 409: rivals - 1}, race(replicas, func(r *rig, rival int) reply {
						return r.put(acme+"/a", order(read, fmt.Sprintf("spec: {total: %d}", 100*round+rival)))
					}), "%s SQL on %d servers", guard, len(replicas))
				}
			}
		}
	})
}

func TestUnconditionalWritesAllLandOnce(t *testing.T) {
	onEach(t, func(t *testing.T, r *rig) {
		replicas := []*rig{r.serve(), r.peer()}
		label := func(r *rig, rival int) reply {
			return r.patch(acme+"/a", fmt.Sprintf("metadata: {labels: {rival%d: here}}", rival))
		}
		assert.Equal(t, map[int]int{201: 1, 409: rivals - 1}, race(replicas, func(r *rig, _ int) reply { return r.post(acme, order("name: a", "")) }))
		assert.Equal(t, map[int]int{200: rivals}, race(replicas, label))
		labels, _ := r.get(acme + "/a").field("metadata.labels")
		assert.Len(t, labels, rivals)
		assert.Equal(t, map[int]int{200: 1, 404: rivals - 1}, race(replicas, func(r *rig, _ int) reply { return r.delete(acme + "/a") }))

		// With no version at all, one server still takes the writes of an object in turn.
		r.insert("a")
		r.serve(unversioned, `queries: {update: {sql: "UPDATE orders SET labels = :labels WHERE id = :name"}}`)
		assert.Equal(t, map[int]int{200: rivals}, race([]*rig{r}, label))
		labels, _ = r.get(acme + "/a").field("metadata.labels")
		assert.Len(t, labels, rivals)
	})
}
