package controller

import "github.com/skein/skein/internal/core/cache"

// Sync is how well a view knows its kind on one cluster, over all the connections so far. The zero value knows nothing.
type Sync struct {
	Loaded   bool // a first list has been passed on
	Read     bool // and is from the server that the name now stands for
	Current  bool // and nothing has failed since, though the watch may be about to be renewed
	Refused  bool // waiting will not get it read
	Unserved bool
	// Lacks is Unserved, as last known.
	Lacks bool
	// everUnserved outlasts an outage, in which Unserved is not known.
	everUnserved bool
}

// Next returns what is known after a call of Config.Reported.
func (s Sync) Next(state State) Sync {
	unserved := state.Reason() == cache.ReasonKindNotServed
	return Sync{
		Loaded: s.Loaded || state.Synced, Read: state.Synced, Current: state.Synced && state.Err == nil && state.Invalid == nil,
		Refused:  unserved || state.Reason() == cache.ReasonForbidden && !state.Listing,
		Unserved: unserved, everUnserved: s.everUnserved || unserved, Lacks: unserved || s.Lacks && !state.Live,
	}
}

// Missing reports whether the cluster may have objects of the kind that the view has never been told of.
// optional counts a cluster that does not serve the kind as having none.
func (s Sync) Missing(leaving, optional bool) bool {
	read := s.Read || leaving && s.Loaded // Its watches have ended, and its server is the same.
	return !read && (!optional || !s.everUnserved)
}

// Settled reports whether waiting for the kind would gain nothing.
func (s Sync) Settled() bool { return s.Read || s.Refused }
