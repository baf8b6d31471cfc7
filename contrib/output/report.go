package output

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/contrib/internal/fanout"
	"github.com/skein/skein/internal/core/applier"
	"github.com/skein/skein/internal/kube/content"
)

// Report says what an apply did, by cluster. With [ErrPending], it has what the last apply in the background did, once.
type Report map[string]Counts

// Counts are numbers of objects. Those that failed are in none of them.
type Counts struct {
	Written, Unchanged, Pruned int
	// Held are no longer wanted, but were kept because an input lacks a cluster, an output may have been meant for their cluster,
	// or they still own an output that stays.
	Held int
	// Waiting cannot be written until their namespace or their owner exists, or until a finalizer lets an older object go.
	Waiting int

	// results is nil unless OutputOpts.Results is set. A pointer keeps Counts comparable.
	results *results
}

// State is how the apply of one object has ended.
type State string

// The states.
const (
	Written   State = "Written"
	Unchanged State = "Unchanged"
	// Waiting is as in [Counts]. It is also for an object whose cluster is leaving, or has [ErrPending].
	Waiting State = "Waiting"
	// Failed is for an object that was refused, or that could not be sent.
	Failed State = "Failed"
)

func stateAfter(result applier.Result, err error) State {
	switch {
	case applier.IsWaiting(err):
		return Waiting
	case err != nil:
		return Failed
	case result.Written:
		return Written
	default:
		return Unchanged
	}
}

// Result is what became of one output.
type Result struct {
	// Object is the snapshot's own, and must not be changed.
	Object client.Object
	State  State
	// Err says why the object is Waiting or has Failed.
	Err error
}

// Result returns what became of the output for cluster that has like's Go type, namespace and name.
// It reports false if there is none, or [OutputOpts].Results was not set.
func (r Report) Result(cluster string, like client.Object) (result Result, found bool) {
	if all := r[cluster].results; all != nil {
		if n, found := all.index[resultKeyOf(like)]; found {
			return all.list[n], true
		}
	}
	return Result{}, false
}

// Results yields each output's cluster and result, in order of cluster, kind and name. It needs [OutputOpts].Results.
func (r Report) Results() iter.Seq2[string, Result] {
	return func(yield func(string, Result) bool) {
		for _, cluster := range slices.Sorted(maps.Keys(r)) {
			all := r[cluster].results
			for n := 0; all != nil && n < len(all.list); n++ {
				if !yield(cluster, all.list[n]) {
					return
				}
			}
		}
	}
}

type results struct {
	list  []Result
	index map[resultKey]int
}

type resultKey struct {
	goType reflect.Type
	name   client.ObjectKey
}

func resultKeyOf(obj client.Object) resultKey {
	return resultKey{reflect.TypeOf(obj), client.ObjectKeyFromObject(obj)}
}

var errLeaving = errors.New("its cluster is leaving")

// resultsOf returns a result for each output of s for cluster, also for those that done did not get to.
func (s *Snapshot) resultsOf(cluster string, done passResult) *results {
	untried := Result{State: Waiting, Err: errLeaving} // Nothing else ends a pass early without a failure.
	if n := len(done.failures); n > 0 {
		last := done.failures[n-1]
		if untried.Err = last; !errors.Is(last, ErrPending) {
			untried = Result{State: Failed, Err: fmt.Errorf("%w: %w", fanout.ErrUntried, last)}
		}
	}
	all := &results{index: map[resultKey]int{}}
	for _, group := range s.groups {
		for e := range group.Set.In(cluster) {
			key := resultKeyOf(e.Object)
			result, tried := done.results[key]
			// A pass in the background may have had an older snapshot.
			if !tried || result.Object != e.Object && !content.Same(result.Object, e.Object, func(all content.Fields) content.Fields { return all }) {
				result = untried
			}
			result.Object, all.index[key] = e.Object, len(all.list)
			all.list = append(all.list, result)
		}
	}
	return all
}

// report counts an output, and keeps its result if that is asked for.
func (p *pass) report(result Result) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch result.State {
	case Written:
		p.counts.Written++
	case Unchanged:
		p.counts.Unchanged++
	case Waiting:
		p.counts.Waiting++
	case Failed:
	}
	if p.results != nil {
		p.results[resultKeyOf(result.Object)] = result
	}
}
