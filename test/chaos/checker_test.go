package chaos_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// The processes beside the replicas.
	unsharded = "unsharded"
	policies  = "policies"

	// spansKept is per cluster. It covers minutes, and the journals arrive within moments of each other.
	spansKept      = 2000
	violationsKept = 20
)

// checker checks each journal entry as it arrives. Its memory is bounded by the number of names in use,
// and by the deletions since the last checkpoint.
type checker struct {
	mu         sync.Mutex
	violations []error
	calls      map[hook]int

	// What the test did.
	deletedUpTo map[object]uint64    // the latest incarnation whose deletion was asked for
	leaves      map[string]int       // by cluster
	drifted     map[object]types.UID // the latest output or copy whose deletion was asked for
	hubRestores []interval

	// What the test did since the last checkpoint.
	leavesAtCheckpoint map[string]int
	restores           []memberRestore
	unmanaged          map[incarnation]bool // copies

	// What the controllers did.
	running     map[call]entry
	spans       map[string][]span // the replicas' latest hooks, by cluster
	connected   map[connection]bool
	disconnects map[connection]int // other than by a handover or a shutdown
	removals    map[clusterLoop]int
	brokenHooks map[string]int // hooks, by cluster
	views       map[view]entry // the last successful hook of each loop and object
	finalized   map[incarnation]bool
	applied     contents // the outputs and copies, as last read
}

type (
	view struct {
		loop   loop
		object object
	}
	call struct {
		process string
		view
	}
	span struct {
		process string
		start   entry
		end     time.Time
	}
	connection  struct{ process, cluster string }
	clusterLoop struct {
		loop    loop
		cluster string
	}
	incarnation struct {
		object object
		number uint64
	}
)

func newChecker() *checker {
	return &checker{
		calls: map[hook]int{}, deletedUpTo: map[object]uint64{}, leaves: map[string]int{},
		running: map[call]entry{}, spans: map[string][]span{}, connected: map[connection]bool{}, disconnects: map[connection]int{},
		removals: map[clusterLoop]int{}, brokenHooks: map[string]int{}, views: map[view]entry{}, finalized: map[incarnation]bool{},
		drifted: map[object]types.UID{}, unmanaged: map[incarnation]bool{}, applied: contents{},
	}
}

// willDelete must come before the request, whose effect a controller may see before the test sees the answer.
func (c *checker) willDelete(o object, upToIncarnation uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deletedUpTo[o] = max(c.deletedUpTo[o], upToIncarnation)
}

func (c *checker) willRemove(cluster string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leaves[cluster]++
}

func (c *checker) processDied(process string, exit error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.violate("G1: %s ended by itself: %v", process, exit)
}

// processEnded ends the hooks that a process was in when it was told to stop.
func (c *checker) processEnded(process string, at time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key := range c.running {
		if key.process == process {
			c.endCall(key, at)
		}
	}
	maps.DeleteFunc(c.connected, func(key connection, _ bool) bool { return key.process == process })
}

func (c *checker) observe(process string, e entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := call{process, view{e.Loop, e.object()}}
	switch {
	case e.Hook == hookAddCluster || e.Hook == hookRemoveCluster:
		c.checkHandler(process, e)
	case !e.Ended:
		c.startCall(key, e)
		return
	default:
		c.endCall(key, e.At)
	}
	if e.Failed {
		return
	}
	c.calls[e.Hook]++
	switch {
	case e.Hook == hookClusterRemoved:
		c.checkRemoval(e)
	case e.Loop.Role == reconciling:
		c.checkReconciling(key.view, e)
	case e.Loop.Role == watching:
		c.checkEvent(key.view, e)
	case e.Loop.Role == finalizing:
		c.noteFinalizing(key.view, e)
	}
}

func (c *checker) startCall(key call, e entry) {
	for other, start := range c.running {
		sameLoop := other.process == key.process && other.loop == key.loop && start.Cluster == e.Cluster
		if other == key || sameLoop && (e.Hook == hookClusterRemoved || start.Hook == hookClusterRemoved) {
			c.violate("G2: in %s, %s began during %s", key.process, e, start)
		}
	}
	c.running[key] = e
	if e.HookFault != noHookFault {
		c.brokenHooks[e.Cluster]++
	}
	if e.Loop.Role == finalizing && e.Hook == hookReconcile && (!e.State.Finalizer || e.State.Terminating) {
		c.violate("G4: %s, which lacks the finalizer or is being deleted", e)
	}
	if e.Hook == hookFinalize && e.State.Incarnation > c.deletedUpTo[e.object()] {
		c.violate("G4: %s, which nobody deleted", e)
	}
}

// endCall finds an overlap of two replicas when the second of their hooks is known to have ended.
func (c *checker) endCall(key call, at time.Time) {
	start, ok := c.running[key]
	delete(c.running, key)
	if !ok || key.process == unsharded {
		return
	}
	spans, ended := c.spans[start.Cluster], span{key.process, start, at}
	for _, other := range spans {
		if other.process != key.process && other.start.At.Before(at) && start.At.Before(other.end) && !c.mayOverlap(ended, other) {
			c.violate("G2: two replicas at once: %s ran %s until %s, and %s ran %s until %s",
				key.process, start, at.Format(clock), other.process, other.start, other.end.Format(clock))
			break
		}
	}
	c.spans[start.Cluster] = append(spans[max(0, len(spans)-spansKept+1):], ended)
}

func (c *checker) checkHandler(process string, e entry) {
	key, added := connection{process, e.Cluster}, e.Hook == hookAddCluster
	if c.connected[key] == added {
		c.violate("G7: in %s, %s of %s at %s is out of order", process, e.Hook, e.Cluster, e.At.Format(clock))
	}
	c.connected[key] = added
	if added || e.HandedOver {
		return
	}
	if c.disconnects[key]++; c.disconnects[key] > c.leaves[e.Cluster] {
		c.violate("G5: in %s, the connection to %s ended at %s, though its Secret stayed", process, e.Cluster, e.At.Format(clock))
	}
}

func (c *checker) checkRemoval(e entry) {
	key := clusterLoop{e.Loop, e.Cluster}
	c.removals[key]++
	// A survivor may repeat the call of a replica that died.
	repeatable := !slices.Contains(unshardedLoops, e.Loop) && c.leaves[e.Cluster] > 0
	if c.removals[key] > c.leaves[e.Cluster] && !repeatable {
		c.violate("G3: %s, though the cluster was not removed", e)
	}
	if !repeatable {
		maps.DeleteFunc(c.views, func(v view, _ entry) bool { return v.loop == e.Loop && v.object.cluster == e.Cluster })
	}
}

func (c *checker) checkReconciling(key view, e entry) {
	last := c.views[key]
	c.views[key] = e
	switch {
	case e.Hook == hookDeleted:
		// The object is the last one reconciled, or else one that came and went unreconciled.
		if max(last.State.Incarnation, 1) > c.deletedUpTo[key.object] {
			c.violate("G3: %s, which nobody deleted; before it came %s", e, last)
		}
	case !exists(last):
	case e.State.Incarnation != last.State.Incarnation:
		c.violate("G3: no Deleted between %s and %s", last, e)
	case e.State.Version < last.State.Version && !c.wentBack(last, e):
		c.violate("G2: %s is older than %s", e, last)
	}
}

func (c *checker) checkEvent(key view, e entry) {
	last := c.views[key]
	c.views[key] = e
	same := exists(last) && e.State.Incarnation == last.State.Incarnation
	newer := e.State.Version > last.State.Version || c.wentBack(last, e)
	var follows bool
	switch e.Hook {
	case hookCreate:
		follows = !exists(last) && newer
	case hookUpdate:
		follows = same && e.OldVersion == last.State.Version && newer
	default:
		follows = same && e.State.Version >= last.State.Version
		if e.State.Incarnation > c.deletedUpTo[key.object] {
			c.violate("G3: %s, which nobody deleted", e)
		}
	}
	if !follows {
		c.violate("G2: %s, from version %d, does not follow %s", e, e.OldVersion, last)
	}
}

// noteFinalizing takes entries in any order, since they come from several journals.
func (c *checker) noteFinalizing(key view, e entry) {
	if e.Hook == hookDeleted {
		return // It is not promised across a handover.
	}
	which := incarnation{key.object, e.State.Incarnation}
	c.finalized[which] = c.finalized[which] || e.Hook == hookFinalize
	if e.Hook == hookReconcile && !e.At.Before(c.views[key].At) {
		c.views[key] = e
	}
}

// exists reports whether a loop whose last hook was e believes that the object is there.
func exists(e entry) bool {
	return e.Hook == hookReconcile || e.Hook == hookCreate || e.Hook == hookUpdate
}

func (c *checker) violate(format string, args ...any) {
	if len(c.violations) < violationsKept {
		c.violations = append(c.violations, fmt.Errorf(format, args...))
	}
}

// err returns the violations so far.
func (c *checker) err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return errors.Join(c.violations...)
}
