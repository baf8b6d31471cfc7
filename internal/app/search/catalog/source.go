package catalog

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/cache"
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

// The reasons that affect a source's State.
const (
	ReasonSyncing   = "Syncing"
	ReasonNotServed = cache.ReasonKindNotServed
)

const maxMessage = 400

// Condition says why a source is not being watched. The zero value means that nothing is wrong.
type Condition struct {
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

// Syncing is the condition of a source that is being listed and has had no error.
func Syncing() Condition { return Condition{ReasonSyncing, "it is being listed"} }

// SourceStatus is the state of one source.
type SourceStatus struct {
	Cluster string `json:"cluster"`
	// Namespace is empty for all.
	Namespace string `json:"namespace,omitempty"`
	State     State  `json:"state"`
	Condition
	// Since is when it entered the state.
	Since time.Time `json:"since"`

	// listed is whether the current watch has completed its first list.
	listed bool
}

// String says what is wrong with a source that is not synced.
func (s SourceStatus) String() string {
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
	status    SourceStatus
	condition Condition
	complete  bool
	// incomplete are the namespaces that may have objects which the list lacked.
	incomplete Namespaces
}

// newSource inherits the state of before, the source that has covered the namespace so far, which may be nil.
func (k *Kind) newSource(cluster, namespace string, before *Source) *Source {
	s := &Source{kind: k, condition: Syncing()}
	if before != nil {
		s.status, s.complete = before.status, before.complete
	}
	s.status.Cluster, s.status.Namespace, s.status.listed = cluster, namespace, false
	s.recomputeState()
	return s
}

// Restart returns a new source for a new watch. The old source's objects stay until the new watch deletes them.
func (k *Kind) Restart(cluster, namespace string) *Source {
	k.mu.Lock()
	data := k.byCluster[cluster]
	s := k.newSource(cluster, namespace, data.sources[namespace])
	data.sources[namespace] = s
	k.notifyFeeds()
	k.mu.Unlock()
	k.changed(cluster)
	return s
}

// Objects returns what the source holds.
func (s *Source) Objects() (objects []*object.Stored) {
	s.ifCurrent(func(data *clusterData) {
		for e := range data.objects.Within(s.status.Namespace, client.ObjectKey{}) {
			objects = append(objects, e.Stored)
		}
	})
	return objects
}

// Put adds or replaces an object.
func (s *Source) Put(obj *object.Stored) {
	filter := s.kind.filterOf(obj)
	s.change(obj.Key, func(objects tree) Change { return Change{Old: objects.Put(obj, filter), New: obj} })
}

// Delete removes an object.
func (s *Source) Delete(key client.ObjectKey) {
	s.change(key, func(objects tree) Change { return Change{Old: objects.Remove(key)} })
}

func (s *Source) change(key client.ObjectKey, apply func(tree) Change) {
	s.ifCurrent(func(data *clusterData) {
		// A watch of a cluster-scoped kind ignores its namespace.
		if namespace := s.status.Namespace; namespace != "" && namespace != key.Namespace {
			return
		}
		change := apply(data.objects)
		change.Cluster = s.status.Cluster
		s.kind.record(change, s.status.listed)
	})
}

// Listed says that the watch's first list has been applied, or that the kind is gone. In the incomplete namespaces, objects may be missing from it.
func (s *Source) Listed(incomplete ...string) {
	s.updateStatus(func() {
		if !s.status.listed || !slices.Equal(s.incomplete, incomplete) {
			s.status.listed, s.incomplete, s.complete = true, incomplete, s.complete || len(incomplete) == 0
		}
	})
}

// Report records why the watch does not work, or that it does. Only the first message for a reason is kept, since the wording varies.
func (s *Source) Report(condition Condition) {
	s.updateStatus(func() {
		if condition.Reason != s.condition.Reason {
			s.condition = Condition{condition.Reason, fmt.Sprintf("%.*s", maxMessage, condition.Message)}
		}
	})
}

func (s *Source) updateStatus(update func()) {
	var cluster string
	s.ifCurrent(func(*clusterData) {
		before, incomplete := s.status, s.incomplete
		update()
		s.recomputeState()
		if s.status != before || !slices.Equal(s.incomplete, incomplete) {
			cluster = s.status.Cluster
			s.kind.notifyFeeds()
		}
	})
	if cluster != "" {
		s.kind.changed(cluster)
	}
}

func (s *Source) ifCurrent(current func(*clusterData)) {
	s.kind.mu.Lock()
	defer s.kind.mu.Unlock()
	if data := s.kind.byCluster[s.status.Cluster]; data != nil && data.sources[s.status.Namespace] == s {
		current(data)
	}
}

func (s *Source) recomputeState() {
	state, condition := Stale, s.condition
	switch {
	case condition.Reason == "" && s.status.listed:
		state, s.complete = Synced, true
	case condition.Reason == ReasonNotServed && s.empty():
		state, s.complete = NotServed, false
	case !s.complete:
		state = Missing
	}
	if state != Synced && condition.Reason == "" {
		condition = Syncing()
	}
	if state != s.status.State {
		s.status.State, s.status.Since = state, time.Now().UTC().Truncate(time.Second)
	}
	s.status.Condition = condition
}

func (s *Source) empty() bool {
	for range s.kind.byCluster[s.status.Cluster].objects.Within(s.status.Namespace, client.ObjectKey{}) {
		return false
	}
	return true
}
