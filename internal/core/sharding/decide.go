package sharding

// situation is what a replica knows of one cluster.
type situation struct {
	leaseValid bool
	leaving    bool
	registered bool
	wanted     bool // it is registered, and this replica wins it
	removalDue bool // it was removed, and this replica has not seen the clean-up done

	leased  bool // it has a Lease
	named   bool // which names this replica
	held    bool // as this replica knows from its own write, so it may work
	taken   bool // or which names another that may be at work
	stopped bool // this replica has no work on it
}

type action int

const (
	wait action = iota
	acquire
	serve
	cleanUp
	release
	discard
	// collect is discard for a Lease that nobody seems to have a use for.
	collect
)

// decide returns a replica's next step. A held cluster that is not wanted has been told to stop already.
func decide(s situation) action {
	switch {
	case !s.leaseValid || s.taken:
		return wait
	case s.held && s.wanted:
		return serve
	case s.wanted:
		return acquire
	case !s.leased, s.named && !s.stopped:
		return wait
	case s.leaving || s.registered:
		if s.named {
			return release
		}
		return wait
	// The Lease of a removed cluster stays until its clean-up is done, so that another replica can finish that.
	case s.removalDue && s.held:
		return cleanUp
	case s.removalDue:
		return acquire
	case s.held:
		return discard
	default:
		return collect
	}
}
