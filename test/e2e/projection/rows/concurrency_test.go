package rows_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

const writers = 6

// race sends requests all at once, in turn to each server, and counts their statuses.
func race(replicas []*fixture, send func(r *fixture, writer int) reply) map[int]int {
	var (
		running sync.WaitGroup
		codes   [writers]int
	)
	for writer := range writers {
		running.Go(func() { codes[writer] = send(replicas[writer%len(replicas)], writer).code })
	}
	running.Wait()
	counts := map[int]int{}
	for _, code := range codes {
		counts[code]++
	}
	return counts
}

func TestOneUpdateWinsEachVersion(t *testing.T) {
	onEach(t, func(t *testing.T, r *fixture) {
		r.insert("a")
		round := 0
		for guard, edit := range map[string]string{"guarded": "", "unguarded": unguarded} {
			r.serve(edit)
			for _, replicas := range [][]*fixture{{r}, {r, r.peer()}} {
				for range 4 {
					round++
					read := "name: a, resourceVersion: '" + r.get(acme+"/a").version() + "'"
					assert.Equal(t, map[int]int{200: 1, 409: writers - 1}, race(replicas, func(r *fixture, writer int) reply {
						return r.put(acme+"/a", order(read, fmt.Sprintf("spec: {total: %d}", 100*round+writer)))
					}), "%s SQL on %d servers", guard, len(replicas))
				}
			}
		}
	})
}

func TestUnconditionalWritesAllLandOnce(t *testing.T) {
	onEach(t, func(t *testing.T, r *fixture) {
		replicas := []*fixture{r.serve(), r.peer()}
		label := func(r *fixture, writer int) reply {
			return r.patch(acme+"/a", fmt.Sprintf("metadata: {labels: {writer%d: here}}", writer))
		}
		assert.Equal(t, map[int]int{201: 1, 409: writers - 1}, race(replicas, func(r *fixture, _ int) reply { return r.post(acme, order("name: a", "")) }))
		assert.Equal(t, map[int]int{200: writers}, race(replicas, label))
		labels, _ := r.get(acme + "/a").field("metadata.labels")
		assert.Len(t, labels, writers)
		assert.Equal(t, map[int]int{200: 1, 404: writers - 1}, race(replicas, func(r *fixture, _ int) reply { return r.delete(acme + "/a") }))

		// With no version at all, one server still takes the writes of an object in turn.
		r.insert("a")
		r.serve(unversioned, `queries: {update: {sql: "UPDATE orders SET labels = :labels WHERE id = :name"}}`)
		assert.Equal(t, map[int]int{200: writers}, race([]*fixture{r}, label))
		labels, _ = r.get(acme + "/a").field("metadata.labels")
		assert.Len(t, labels, writers)
	})
}
