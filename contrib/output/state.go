package output

import (
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	k8ssets "k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/applier"
	"github.com/skein/skein/internal/kube/content"
)

// scope is one owner on one cluster.
type scope struct{ owner, cluster string }

// scopes is an applier's state. The zero value is empty.
type scopes struct {
	mu      sync.Mutex
	byScope map[scope]*scopeState
}

type scopeState struct {
	all   *scopes
	users int // calls in progress; guarded by scopes.mu
	queue applier.Queue[passResult]

	mu sync.Mutex
	// pendingRead are the clusters that passes in the background have read, since the last pass began.
	pendingRead k8ssets.Set[string]

	// Only the queue's running job uses these.
	kinds map[schema.GroupVersionKind]records
	// timedOut is when each step last went for a whole timeout without an answer.
	timedOut map[step]time.Time
	// resumer is nil until something is sent.
	resumer *resumer
}

// acquire returns a scope's state, which is kept at least until release is called.
func (all *scopes) acquire(s scope) (state *scopeState, release func()) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byScope == nil {
		all.byScope = map[scope]*scopeState{}
	}
	if state = all.byScope[s]; state == nil {
		state = &scopeState{all: all, kinds: map[schema.GroupVersionKind]records{}, timedOut: map[step]time.Time{}}
		all.byScope[s] = state
	}
	state.users++
	return state, func() { state.addUsers(-1) }
}

// addUsers keeps dropUnused away from the state while it has a user.
func (s *scopeState) addUsers(n int) {
	s.all.mu.Lock()
	defer s.all.mu.Unlock()
	s.users += n
}

// dropUnused forgets the idle scopes that are empty, or whose cluster is not registered.
func (all *scopes) dropUnused(clusters []string) {
	registered := k8ssets.New(clusters...)
	all.mu.Lock()
	defer all.mu.Unlock()
	maps.DeleteFunc(all.byScope, func(s scope, state *scopeState) bool {
		unused := state.users == 0 && state.queue.Idle() && (!registered.Has(s.cluster) || state.empty())
		if unused && state.resumer != nil {
			state.resumer.stop()
		}
		return unused
	})
}

func (s *scopeState) of(gvk schema.GroupVersionKind) records {
	if s.kinds[gvk] == nil {
		s.kinds[gvk] = records{}
	}
	return s.kinds[gvk]
}

// notePending keeps what a pass has read, since a newer one may replace it in the queue.
func (s *scopeState) notePending(seen *inputState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pendingRead = s.pendingRead.Union(seen.read)
}

// widenSources adds the clusters of passes that may never have run to the sources of every object.
func (s *scopeState) widenSources() {
	s.mu.Lock()
	read := s.pendingRead
	s.pendingRead = nil
	s.mu.Unlock()
	if len(read) == 0 {
		return
	}
	widened := map[*inputState]*inputState{}
	for _, each := range s.kinds {
		for _, r := range each {
			if r.sources != nil && widened[r.sources] == nil {
				widened[r.sources] = &inputState{read: r.sources.read.Union(read), notFound: r.sources.notFound}
			}
			r.sources = widened[r.sources]
		}
	}
}

func (s *scopeState) empty() bool {
	for _, each := range s.kinds {
		if len(each) > 0 {
			return false
		}
	}
	return len(s.timedOut) == 0
}

type records map[client.ObjectKey]*record

func (all records) of(key client.ObjectKey) *record {
	if all[key] == nil {
		all[key] = &record{}
	}
	return all[key]
}

// record is what an applier knows of one output.
type record struct {
	applier.OutputRecord
	// output is the digest of the object that was last applied, which is several times cheaper to work out than its manifest.
	output content.Digest
	// uid is for the object's dependents. It is empty unless the latest pass knows the object to exist, and to be this owner's.
	uid types.UID
	// failedAt is when the last attempt failed, or zero.
	failedAt time.Time
	created  time.Time // by this applier
	// sources are the input clusters that the object may derive from. It is not pruned while one of them is unread. They are
	// nil until known: until the object is created, or is desired while every known cluster has been read.
	sources *inputState
}
