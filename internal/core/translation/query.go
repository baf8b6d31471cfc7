package translation

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein/skein/internal/core/transport"
)

// table is one way to look things up, such as a kind by name, or one index.
type table struct{ description string }

// queryID is a read. For a selector, the key has the namespace and the selector's text.
type queryID struct {
	table   *table
	cluster string
	key     Key
}

func (id queryID) String() string {
	text := id.table.description
	if id.key != (Key{}) {
		text += " " + strings.Trim(id.key.String(), "/")
	}
	if id.cluster == AllClusters {
		return text
	}
	return fmt.Sprintf("%s on %s", text, transport.Describe(id.cluster))
}

// query is a read that some key has made in its last run, or its present one.
type query struct {
	queryID
	// Most have one reader, and a map would cost each of them hundreds of bytes.
	reader       *keyState
	otherReaders sets.Set[*keyState]
	// found is the result of a read by name on AllClusters, or nil. Nobody may change it.
	found []Found
}

func (q *query) addReader(k *keyState) {
	switch {
	case q.reader == nil:
		q.reader = k
	case q.otherReaders == nil:
		q.otherReaders = sets.New(k)
	default:
		q.otherReaders.Insert(k)
	}
}

// removeReader reports whether any is left.
func (q *query) removeReader(k *keyState) bool {
	if q.otherReaders.Delete(k); q.reader == k {
		q.reader = nil
	}
	return q.reader != nil || len(q.otherReaders) > 0
}

// scope is where a selector looks. An empty namespace is all.
type scope struct {
	table     *table
	namespace string
}

// subscribe has the run's key run again when the result changes. It must be under the same hold of t.mu as the read.
func (r *Run) subscribe(id queryID) *query {
	t := r.t
	q := t.queries[id]
	if q == nil {
		q = &query{queryID: id}
		t.queries[id] = q
	}
	if _, subscribed := r.reads[q]; !subscribed {
		q.addReader(r.state)
	}
	r.reads[q] = true
	return q
}

func (r *Run) subscribeSelector(id queryID, selector labels.Selector) {
	t, where := r.t, scope{id.table, id.key.Namespace}
	if t.selectors[where] == nil {
		t.selectors[where] = map[*query]labels.Selector{}
	}
	t.selectors[where][r.subscribe(id)] = selector
}

// keepReads ends the subscriptions that the run has not renewed.
func (r *Run) keepReads() {
	t, k := r.t, r.state
	k.reads = slices.Delete(k.reads, 0, len(k.reads))
	for q, renewed := range r.reads {
		if renewed {
			k.reads = append(k.reads, q)
			continue
		}
		if q.removeReader(k) {
			continue
		}
		delete(t.queries, q.queryID)
		where := scope{q.table, q.key.Namespace}
		if delete(t.selectors[where], q); len(t.selectors[where]) == 0 {
			delete(t.selectors, where)
		}
	}
}

// notify queues the keys that have read key on that cluster, or on all.
func (t *Translation) notify(table *table, cluster string, key Key) {
	t.enqueueReaders(t.queries[queryID{table, cluster, key}])
	if cluster != AllClusters {
		t.enqueueReaders(t.queries[queryID{table, AllClusters, key}])
	}
}

// notifySelectors queues the keys whose selectors match an object.
func (t *Translation) notifySelectors(table *table, cluster, namespace string, labelsOf func() labels.Labels) {
	var objectLabels labels.Labels
	for _, in := range [...]string{"", namespace} {
		for q, selector := range t.selectors[scope{table, in}] {
			if objectLabels == nil {
				objectLabels = labelsOf()
			}
			if (q.cluster == cluster || q.cluster == AllClusters) && selector.Matches(objectLabels) {
				t.enqueueReaders(q)
			}
		}
	}
}

func (t *Translation) enqueueReaders(q *query) {
	if q == nil {
		return
	}
	if q.reader != nil {
		t.enqueue(q.reader.key)
	}
	for k := range q.otherReaders {
		t.enqueue(k.key)
	}
}

// remove takes item out of a list that has no order.
func remove[T comparable](list []T, item T) []T {
	if n := slices.Index(list, item); n >= 0 {
		last := len(list) - 1
		list[n] = list[last]
		return slices.Delete(list, last, last+1)
	}
	return list
}
