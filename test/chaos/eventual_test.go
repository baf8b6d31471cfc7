package chaos_test

import (
	"errors"
	"fmt"
	"maps"
)

// These checks may fail for a while. The test waits for each to pass.

// matches checks every loop against what the servers hold while nothing is written.
func (c *checker) matches(held contents) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var problems []error
	for o, s := range held {
		if s.Terminating {
			problems = append(problems, fmt.Errorf("G4: %s is stuck at %+v", o, s))
			continue
		}
		for _, l := range append([]loop{finalizerLoop}, unshardedLoops...) {
			if last := c.views[view{l, o}]; l.Kind == o.kind && (!exists(last) || last.State != s) {
				problems = append(problems, fmt.Errorf("convergence: %s is at %+v, but the last that %s had is %s", o, s, l, last))
			}
		}
	}
	for key, last := range c.views {
		if _, there := held[key.object]; !there && exists(last) && key.loop != finalizerLoop {
			problems = append(problems, fmt.Errorf("G3: %s is gone, but no deletion followed %s", key.object, last))
		}
	}
	for which, finalized := range c.finalized {
		if !finalized && held[which.object].Incarnation != which.number && !c.lostFinalizer(which) {
			problems = append(problems, fmt.Errorf("G4: incarnation %d of %s went without Finalize", which.number, which.object))
		}
	}
	return errors.Join(problems...)
}

// checkpointPassed forgets what is done with, and ends the exceptions for restores and removals.
// It is safe once every journal has been read past the last deletion.
func (c *checker) checkpointPassed(held contents) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.finalized, func(which incarnation, _ bool) bool { return held[which.object].Incarnation != which.number })
	for o, s := range held {
		// A restore may have brought it back, after it was deleted and finalized.
		c.deletedUpTo[o] = min(c.deletedUpTo[o], s.Incarnation-1)
		if which := (incarnation{o, s.Incarnation}); c.finalized[which] {
			c.finalized[which] = false
		}
	}
	c.restores, c.leavesAtCheckpoint = nil, maps.Clone(c.leaves)
	clear(c.unmanaged)
}

// servedBy checks how many unsharded controllers, and how many replicas, are at work on a cluster.
func (c *checker) servedBy(want int, cluster string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var alone, replicas, holders int
	for key, connected := range c.connected {
		switch {
		case !connected || key.cluster != cluster:
		case key.process == unsharded:
			alone++
		default:
			replicas++
		}
	}
	for key := range c.running {
		if key.loop == holdingLoop && key.object.cluster == cluster && key.object.name == canaryName {
			holders++
		}
	}
	if alone != want || replicas != want || holders != want {
		return fmt.Errorf("G7: %s has %d unsharded connections, %d of replicas and %d replicas in a hook; want %d of each", cluster, alone, replicas, holders, want)
	}
	return nil
}

// hasReconciled checks that the unsharded controller has got as far as value.
func (c *checker) hasReconciled(o object, value string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := c.views[view{loop{reconciling, o.kind}, o}]; last.State.Value != value {
		return fmt.Errorf("G1: %s has the value %s, but its last hook is %s", o, value, last)
	}
	return nil
}

// hasNoWidgets checks that a cluster's widgets were reported as deleted along with their CRD.
func (c *checker) hasNoWidgets(cluster string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, last := range c.views {
		if key.object.cluster == cluster && key.object.kind == widgets && exists(last) {
			return fmt.Errorf("G3: the CRD is gone, but no deletion followed %s", last)
		}
	}
	return nil
}

// expectRemoval returns a check that every loop has had another ClusterRemoved since now.
func (c *checker) expectRemoval(cluster string) func() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := maps.Clone(c.removals)
	return func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, l := range append([]loop{finalizerLoop}, unshardedLoops...) {
			if key := (clusterLoop{l, cluster}); c.removals[key] == before[key] {
				return fmt.Errorf("G3: %s has had no ClusterRemoved for %s", l, cluster)
			}
		}
		return nil
	}
}

// expectHookFault returns a check that another hook has panicked or blocked since now.
func (c *checker) expectHookFault(cluster string) func() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := c.brokenHooks[cluster]
	return func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.brokenHooks[cluster] == before {
			return fmt.Errorf("no hook on %s has panicked or blocked", cluster)
		}
		return nil
	}
}

func (c *checker) successfulCalls() map[hook]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.calls)
}

// A checkpoint's usage may exceed the first's by this much, for buffers and maps that have grown.
const (
	spareGoroutines = 4
	spareHeap       = 1 << 20
)

func (u usage) flatSince(first usage) error {
	if u.LiveHeap > first.LiveHeap+spareHeap {
		return fmt.Errorf("growth: from %d KiB of heap to %d; -artifacts keeps the profiles", first.LiveHeap>>10, u.LiveHeap>>10)
	}
	return u.goroutinesFlatSince(first)
}

func (u usage) goroutinesFlatSince(first usage) error {
	if u.Goroutines > first.Goroutines+spareGoroutines {
		return fmt.Errorf("growth: from %d goroutines to %d\n%s", first.Goroutines, u.Goroutines, u.Stacks)
	}
	return nil
}

func (u usage) backAt(baseline usage) error {
	if u.Goroutines > baseline.Goroutines || u.ClusterSeries > 0 {
		return fmt.Errorf("G8: %s with every cluster removed, and %s before any joined\n%s", u, baseline, u.Stacks)
	}
	return nil
}

func (u usage) String() string {
	return fmt.Sprintf("%d goroutines, %d KiB of heap, %d cluster series", u.Goroutines, u.LiveHeap>>10, u.ClusterSeries)
}
