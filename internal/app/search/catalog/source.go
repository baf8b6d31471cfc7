package catalog

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/object"
)

// State says how far a source's objects can be trusted.
type State string

// The states of a source.
const (
	Synced    State = "Synced"
	Stale     State = "Stale"     // It was complete once, and is not being followed.
	Missing   State = "Missing"   // It has never been complete.
	NotServed State = "NotServed" // The cluster lacks the kind, so there is nothing to have.
)

// Reasons that the catalog gives a meaning to.
const (
	ReasonSyncing   = "Syncing"
	ReasonNotServed = "KindNotServed"
)

const maxMessage = 400

// Trouble is why a source is not being followed. Its zero value is none.
type Trouble struct {
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

// Syncing is the trouble of a source that has met no other.
func Syncing() Trouble { return Trouble{ReasonSyncing, "it is being listed"} }

// Standing is the state of one source.
type Standing struct {
	Cluster string `json:"cluster"`
	// Namespace is empty for all.
	Namespace string `json:"namespace,omitempty"`
	State     State  `json:"state"`
	Trouble
	// Since is when it entered the state.
	Since time.Time `json:"since"`

	// listed is whether the objects are all that the present watch has found, so that what is absent is gone.
	listed bool
}

// String says what is wrong with a source that is not synced.
func (s Standing) String() string {
	where := "cluster " + s.Cluster
	if s.Namespace != "" {
		where = "namespace " + s.Namespace + " of " + where
	}
	return fmt.Sprintf("%s is %s since %s: %s", where, strings.ToLower(string(s.State)), s.Since.Format(time.RFC3339), s.Message)
}

// Source is where one watch puts a kind's objects, from one namespace of a cluster or from all.
// Once it has been restarted or is no longer selected, calls have no effect.
type Source struct {
	kind *Kind

	// The kind's lock guards these.
	standing Standing
	trouble  Trouble
	complete bool
	// delivered is whether the watch has given its first list.
	delivered bool
	// inherited are objects of an earlier watch that this one has yet to confirm.
	inherited sets.Set[client.ObjectKey]
}

// newSource takes the source that has covered the namespace so far, or nil.
func (k *Kind) newSource(cluster, namespace string, before *Source) *Source {
	s := &Source{kind: k, trouble: Syncing()}
	if before != nil {
		s.standing, s.complete = before.standing, before.complete
	}
	s.standing.Cluster, s.standing.Namespace, s.standing.listed = cluster, namespace, false
	s.reassess()
	return s
}

// Restart returns the source for a new watch of what is selected. The objects stay until that has listed them.
func (k *Kind) Restart(cluster, namespace string) *Source {
	k.mu.Lock()
	shelf := k.shelves[cluster]
	s := k.newSource(cluster, namespace, shelf.sources[namespace])
	s.inherited = sets.New[client.ObjectKey]()
	for obj := range shelf.objects.within(namespace, client.ObjectKey{}) {
		s.inherited.Insert(obj.Key)
	}
	shelf.sources[namespace] = s
	k.nudgeFeeds()
	k.mu.Unlock()
	k.changed(cluster)
	return s
}

// Put adds or replaces an object.
func (s *Source) Put(obj *object.Stored) {
	e := s.kind.entryOf(obj)
	s.change(obj.Key, func(objects tree) Change { return Change{Old: objects.put(e), New: obj} })
}

// Delete removes an object.
func (s *Source) Delete(key client.ObjectKey) {
	s.change(key, func(objects tree) Change { return Change{Old: objects.remove(key)} })
}

func (s *Source) change(key client.ObjectKey, apply func(tree) Change) {
	s.while(func(shelf *shelf) {
		// A watch of a cluster-scoped kind ignores its namespace.
		if namespace := s.standing.Namespace; namespace != "" && namespace != key.Namespace {
			return
		}
		delete(s.inherited, key)
		change := apply(shelf.objects)
		change.Cluster = s.standing.Cluster
		s.kind.record(change, s.standing.listed)
	})
}

// Listed says that each object of the watch's first list has been put.
func (s *Source) Listed() {
	s.assess(func(shelf *shelf) {
		s.delivered = true
		s.finishList(shelf)
	})
}

// Gone says that a kind which is not served has been removed with its objects, and is not merely unserved at this version.
func (s *Source) Gone() {
	s.assess(func(shelf *shelf) {
		if s.trouble.Reason == ReasonNotServed {
			s.finishList(shelf)
		}
	})
}

// Report says what keeps the watch from following its cluster. Only the first message for a reason is kept, since the wording varies.
func (s *Source) Report(trouble Trouble) {
	s.assess(func(*shelf) {
		if trouble.Reason != s.trouble.Reason {
			s.trouble = Trouble{trouble.Reason, fmt.Sprintf("%.*s", maxMessage, trouble.Message)}
		}
		if trouble.Reason != ReasonNotServed {
			s.standing.listed = s.delivered
		}
	})
}

func (s *Source) finishList(shelf *shelf) {
	for key := range s.inherited {
		s.kind.record(Change{Cluster: s.standing.Cluster, Old: shelf.objects.remove(key)}, false)
	}
	s.inherited, s.complete, s.standing.listed = nil, true, true
}

func (s *Source) assess(update func(*shelf)) {
	var before, after Standing
	s.while(func(shelf *shelf) {
		before = s.standing
		update(shelf)
		s.reassess()
		if after = s.standing; after != before {
			s.kind.nudgeFeeds()
		}
	})
	if after != before {
		s.kind.changed(after.Cluster)
	}
}

func (s *Source) while(current func(*shelf)) {
	s.kind.mu.Lock()
	defer s.kind.mu.Unlock()
	if shelf := s.kind.shelves[s.standing.Cluster]; shelf != nil && shelf.sources[s.standing.Namespace] == s {
		current(shelf)
	}
}

func (s *Source) reassess() {
	state, trouble := Stale, s.trouble
	switch {
	case trouble.Reason == "" && s.standing.listed:
		state, s.complete = Synced, true
	case trouble.Reason == ReasonNotServed && s.empty():
		state, s.complete = NotServed, false
	case !s.complete:
		state = Missing
	}
	if state != Synced && trouble.Reason == "" {
		trouble = Syncing()
	}
	if state != s.standing.State {
		s.standing.State, s.standing.Since = state, time.Now().UTC().Truncate(time.Second)
	}
	s.standing.Trouble = trouble
}

func (s *Source) empty() bool {
	for range s.kind.shelves[s.standing.Cluster].objects.within(s.standing.Namespace, client.ObjectKey{}) {
		return false
	}
	return true
}
