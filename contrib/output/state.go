package output

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	k8ssets "k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/kube/revision"
)

// scope is one owner on one cluster.
type scope struct{ owner, cluster string }

// scopes are an applier's. The zero value is empty.
type scopes struct {
	mu      sync.Mutex
	byScope map[scope]*scopeState
}

// scopeState is what an applier knows of a scope, beyond what the cache says.
type scopeState struct {
	users int           // guarded by scopes.mu
	turn  chan struct{} // held by the pass that uses the fields below

	kinds map[schema.GroupVersionKind]records
	// stalled is when each step last went for a whole timeout without an answer.
	stalled map[step]time.Time
}

// acquire returns a scope's scopeState, once no other pass is using it.
func (all *scopes) acquire(ctx context.Context, s scope) (m *scopeState, release func(), err error) {
	all.mu.Lock()
	if all.byScope == nil {
		all.byScope = map[scope]*scopeState{}
	}
	if m = all.byScope[s]; m == nil {
		m = &scopeState{turn: make(chan struct{}, 1), kinds: map[schema.GroupVersionKind]records{}, stalled: map[step]time.Time{}}
		all.byScope[s] = m
	}
	m.users++
	all.mu.Unlock()

	leave := func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		if m.users--; m.users == 0 && m.empty() {
			delete(all.byScope, s)
		}
	}
	select {
	case m.turn <- struct{}{}:
		return m, func() { <-m.turn; leave() }, nil
	case <-ctx.Done():
		leave()
		return nil, nil, fmt.Errorf("waiting for another apply: %w", context.Cause(ctx))
	}
}

// keep forgets the clusters that are not among these.
func (all *scopes) keep(clusters []string) {
	registered := k8ssets.New(clusters...)
	all.mu.Lock()
	defer all.mu.Unlock()
	maps.DeleteFunc(all.byScope, func(s scope, m *scopeState) bool { return m.users == 0 && !registered.Has(s.cluster) })
}

func (m *scopeState) of(gvk schema.GroupVersionKind) records {
	if m.kinds[gvk] == nil {
		m.kinds[gvk] = records{}
	}
	return m.kinds[gvk]
}

func (m *scopeState) empty() bool {
	for _, each := range m.kinds {
		if len(each) > 0 {
			return false
		}
	}
	return len(m.stalled) == 0
}

type records map[client.ObjectKey]*record

func (all records) of(key client.ObjectKey) *record {
	if all[key] == nil {
		all[key] = &record{}
	}
	return all[key]
}

// record is the last that was done about one object.
type record struct {
	state state
	// manifest and body are the digests of what was applied, and of what the server made of it.
	manifest, body content.Digest
	// output is that of an object that gives manifest. It is several times cheaper to work out.
	output content.Digest
	// uid and version are of the server's copy, when it was last known to match or was pruned.
	uid     types.UID
	version string

	created time.Time // by this applier
	// basis has, as read, the clusters that may be the reason for the object. It stays nil until
	// those are known: until the object is made anew, or desired with no known cluster unread.
	basis *coverage
}

type state int

const (
	// untouched is for an object that this applier has neither compared nor written.
	untouched state = iota
	applied
	// unsure follows a request that failed, and may yet have taken effect.
	unsure
	pruned
)

// knows reports whether the record is of obj, and at least as recent.
func (r *record) knows(obj client.Object) bool {
	return r.uid == obj.GetUID() && (r.version == obj.GetResourceVersion() || revision.Compare(r.version, obj.GetResourceVersion()) > 0)
}

// isPruned reports whether obj has been pruned, and only lingers in the cache.
func (r *record) isPruned(obj client.Object) bool { return r.state == pruned && r.knows(obj) }
