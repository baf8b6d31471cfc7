package translation

import (
	"fmt"
	"slices"

	"github.com/skein/skein/internal/core/transport"
)

func (t *Translation) hold(o *output) {
	t.endWrite(o)
	t.setHeld(o, true)
	o.digest = digest{}
}

// holdCauses says why an output must be left as it is.
type holdCauses struct {
	causes []string
	// onlyInvalid is set if each cause is an object that cannot be read.
	onlyInvalid bool
}

// holdOf compares an output's stored sources with what the run may have missed.
func (r *Run) holdOf(o *output) holdCauses {
	h := holdCauses{onlyInvalid: true}
	counts := func(u unread) bool { return u.lost || !o.is(confirmed) }
	unnamed := r.incomplete && !o.is(confirmed)
	// A view can show a cluster that has just joined before its status does. Its inputs are then unread, and have no gaps yet.
	if o.exists() && r.t.members[o.target.cluster] == nil {
		return holdCauses{causes: []string{notRegistered(o.target.cluster)}}
	}
	if !o.exists() || !unnamed && !slices.ContainsFunc(r.unread, counts) {
		return h
	}
	for _, s := range parseSources(o.obj.Shared().GetAnnotations()[SourcesAnnotation]) {
		if unnamed && r.t.members[s.cluster] == nil {
			h.causes, h.onlyInvalid = append(h.causes, notRegistered(s.cluster)+", and the list of clusters may be incomplete"), false
		}
		for _, u := range r.unread {
			if hides, byInvalid := u.hides(s); hides && counts(u) {
				h.causes, h.onlyInvalid = append(h.causes, u.cause(byInvalid)), h.onlyInvalid && byInvalid
			}
		}
	}
	return h
}

func notRegistered(cluster string) string { return transport.Describe(cluster) + " is not registered" }

func (u unread) cause(byInvalid bool) string {
	where := u.kind + " on " + transport.Describe(u.cluster)
	switch {
	case byInvalid:
		return "a " + where + " cannot be read"
	case u.unselected:
		return "the option Clusters of " + u.kind + " panics, or selects no registered cluster"
	case u.whole:
		return where + " has not been read"
	case len(u.unlisted) > 0:
		return fmt.Sprintf("%s has not been read in the namespaces %q", where, u.unlisted)
	default:
		return fmt.Sprintf("%s is read only in the namespaces %q, one of which is not found", where, u.confinedTo)
	}
}
