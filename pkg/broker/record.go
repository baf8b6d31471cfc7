package broker

import (
	"slices"
	"time"

	"github.com/skein/skein/internal/core/applier"
	"github.com/skein/skein/pkg/broker/internal/wire"
)

// maxEvents is how many events may be queued for one name. Beyond that, a creation and its deletion cancel out.
const maxEvents = 1000

// event is something that happened to a source.
type event struct {
	op     Operation
	source *wire.Object
	at     time.Time
	// dropped means that the copy is to be left as it is, and no longer repaired.
	dropped bool
	// filterFailed means that the ShouldProcessFunc panicked, and must be asked again.
	filterFailed bool
	// lost is set on a Delete that must wait for the grace period.
	lost loss
}

// ends reports whether the source is no longer synced after e.
func (e event) ends() bool { return e.op == Delete || e.dropped }

// location is where a copy is, or would be.
type location struct {
	targetIndex *targetIndex
	key         wire.Key
}

// cleanup is a copy to remove, once the source's events are done.
type cleanup struct {
	location
	// superseded is set if the source may now have its copy under another name. If it is nil, the source seems to be gone.
	superseded *wire.Ownership
	// moved is whether the source is known to have its copy under another name.
	moved bool
	lost  loss
}

// record is what a pipeline knows of one source name. The pipeline's lock guards it.
type record struct {
	events   []event
	cleanups []cleanup

	// location is set if the source has a copy, or is trying to create one.
	location location
	// originNamespace is the value of the copy's wire.NamespaceLabel.
	originNamespace string
	// synced is the state of the source at lastWrite. A repair uses it, so that updates which a hook has dropped stay dropped.
	synced    *wire.Object
	lastWrite *wire.LastWrite
	// needsCheck is whether the copy may have drifted. needsRead is whether its cached state cannot be trusted.
	needsCheck, needsRead bool
	repairs               applier.Damper

	running bool
	taken   bool // whether the current run handles events[0]
	dirty   bool // the copy changed during the run
	// attempts counts the unsuccessful runs of the current task.
	attempts int
	failure  error
	// unlocated is whether the source was in the first list, and the location of its copy is not known yet.
	unlocated bool
	counted   bool // whether the pending gauge includes it
}

// add queues e. Creations and deletions keep their order, and an update is merged into a waiting creation or update.
func (r *record) add(e event) {
	waiting := r.events
	if r.taken {
		waiting = waiting[1:]
	}
	if len(waiting) > 0 {
		switch last := &waiting[len(waiting)-1]; {
		case last.ends():
		case e.op == Update && !e.dropped:
			last.source, last.filterFailed = e.source, last.filterFailed && e.filterFailed
			return
		case e.ends() && last.op == Update:
			*last = e
			if len(r.events) == 1 {
				r.attempts = 0
			}
			return
		case e.ends() && len(waiting) >= maxEvents:
			r.events = r.events[:len(r.events)-1]
			return
		}
	}
	if len(r.events) == 0 && !r.running {
		r.attempts = 0 // The attempts were for a repair or a clean-up.
	}
	r.events = append(r.events, e)
}

// cancelLoss handles the creation of a source. If a lost source has come back, it cancels the pending deletion, so that the copy is updated in
// place.
func (r *record) cancelLoss(created event) {
	for n := range r.cleanups {
		r.cleanups[n].lost = loss{}
	}
	last := len(r.events) - 1
	switch {
	case last < 0 || r.events[last].lost.at.IsZero():
	case created.dropped || r.events[last].lost.origin != created.source.Origin || last == 0 && r.taken:
		r.events[last].lost = loss{}
	default:
		r.events = r.events[:last]
	}
}

// endedLater reports whether a later event deletes or drops the source of the first event.
func (r *record) endedLater() bool {
	return !r.events[0].ends() && slices.ContainsFunc(r.events[1:], event.ends)
}

func (r *record) pop() {
	r.events[0] = event{}
	if r.events = r.events[1:]; len(r.events) == 0 {
		r.events = nil
	}
}

func (r *record) addCleanup(c cleanup) {
	if !slices.ContainsFunc(r.cleanups, func(other cleanup) bool { return other.location == c.location }) {
		r.cleanups = append(r.cleanups, c)
	}
}

func (r *record) pending() bool {
	return r.running || len(r.events) > 0 || r.needsCheck || len(r.cleanups) > 0
}
