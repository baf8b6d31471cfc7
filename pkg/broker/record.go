package broker

import (
	"slices"
	"time"

	"github.com/skein/skein/pkg/broker/internal/wire"
)

// maxEvents is how many events may wait for one name before a creation and its deletion cancel out.
const maxEvents = 1000

// event is something that happened to a source.
type event struct {
	op     Operation
	source *wire.Object
	at     time.Time
	// dropped marks one after which the copy is left as it is, and no longer repaired.
	dropped bool
	// unjudged marks one at which the ShouldProcessFunc panicked.
	unjudged bool
	// lost delays a Delete.
	lost loss
}

// ends reports whether the source is of no more interest after e.
func (e event) ends() bool { return e.op == Delete || e.dropped }

// place is where a copy is, or would be.
type place struct {
	shelf *shelf
	key   wire.Key
}

// chore is a copy to remove, once the source's events are done.
type chore struct {
	place
	// superseded is set if the source may have its copy elsewhere now. Otherwise the source seems to be gone.
	superseded *wire.Claim
	// moved is whether that is known.
	moved bool
	lost  loss
}

// record is what a pipeline knows of one source name. The pipeline's lock guards it.
type record struct {
	events []event
	chores []chore

	// place is that of the copy, if the source has one or is trying to.
	place place
	// originNamespace is the label that it gives the copy.
	originNamespace string
	// synced is the state of the source that receipt is for. A repair starts from it, so it lets no dropped update through.
	synced  *wire.Object
	receipt *wire.Receipt
	// suspect is whether the copy may have drifted, and doubt whether only the server can tell what it is now.
	suspect, doubt bool
	repairs        int
	repaired       time.Time

	running bool
	taken   bool // the run is for the first event
	stirred bool // the copy changed during the run
	// attempts counts the runs that have not finished the first task.
	attempts int
	failure  error
	// unplaced is whether it was in the first list, and it is not yet known where its copy goes.
	unplaced bool
	counted  bool // as pending
}

// add puts e in line. Creations and deletions keep their order, and an update merges into whatever will read the newest state.
func (r *record) add(e event) {
	waiting := r.events
	if r.taken {
		waiting = waiting[1:]
	}
	if len(waiting) > 0 {
		switch last := &waiting[len(waiting)-1]; {
		case last.ends():
		case e.op == Update && !e.dropped:
			last.source, last.unjudged = e.source, last.unjudged && e.unjudged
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
		r.attempts = 0 // They were at a repair or a chore.
	}
	r.events = append(r.events, e)
}

// cancelLoss takes the creation of a source. If that is a lost one coming back, its copy is updated in place.
func (r *record) cancelLoss(created event) {
	for n := range r.chores {
		r.chores[n].lost = loss{}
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

// overtaken reports whether the first event is about a source that a later one ends.
func (r *record) overtaken() bool {
	return !r.events[0].ends() && slices.ContainsFunc(r.events[1:], event.ends)
}

func (r *record) pop() {
	r.events[0] = event{}
	if r.events = r.events[1:]; len(r.events) == 0 {
		r.events = nil
	}
}

func (r *record) addChore(c chore) {
	if !slices.ContainsFunc(r.chores, func(other chore) bool { return other.place == c.place }) {
		r.chores = append(r.chores, c)
	}
}

func (r *record) pending() bool {
	return r.running || len(r.events) > 0 || r.suspect || len(r.chores) > 0
}
