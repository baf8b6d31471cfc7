package chaos_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/testenv/suite"
	"github.com/skein/skein/pkg/multicluster"
)

var (
	healthy      = statusText(multicluster.StateReady, multicluster.ReasonConnected)
	lacksWidgets = statusText(multicluster.StateDegraded, multicluster.ReasonKindNotServed)
	// longLived are the processes that run from the start of the test to its end.
	longLived = []string{unsharded, policies, longLivedReplica}
)

func TestChaos(t *testing.T) {
	suite.SkipIfShort(t)
	seed := cmp.Or(*seedFlag, rand.Uint64())
	repeat := fmt.Sprintf("go test ./test/chaos -run TestChaos -timeout 0 -chaos.duration=%s -chaos.seed=%d", *durationFlag, seed)
	t.Logf("seed %d", seed)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("to repeat these faults: %s", repeat)
		}
	})

	r := newRig(t, seed)
	baseline := r.awaitBaseline()
	for _, c := range r.clusters {
		r.join(c)
	}
	r.setPaused(false)
	r.installWidgets()

	faults := r.injectFaults(seed)
	r.removeEverything(baseline)
	for name, c := range r.controllers {
		assert.NoError(t, c.stop(), name)
	}
	r.must(r.checker.err())
	r.summarize(faults)
}

// injectFaults plays the schedule, with checkpoints on the way and at the end, and counts the faults.
func (r *rig) injectFaults(seed uint64) map[faultKind]int {
	// Goroutines are counted before any fault, since after one a watch may still be waiting to reconnect.
	r.checkpoint()
	reference, heapIsKnown := r.awaitUsage(nil, nil), false
	r.logUsage("before any fault", reference)
	r.setPaused(false)

	faults := map[faultKind]int{}
	start, lastCheckpoint := time.Now(), time.Now()
	for next := range schedule(seed) {
		r.t.Logf("%s %s", time.Now().Format(clock), next)
		r.play(next)
		for _, f := range next.faults {
			faults[f.kind]++
		}
		// The heap is measured only once every kind of fault has warmed up the code that it reaches.
		warm := len(faults) == int(faultKinds)
		over := time.Since(start) >= *durationFlag
		if !warm || !over && time.Since(lastCheckpoint) < *checkpointFlag {
			continue
		}
		r.checkpoint()
		now := r.awaitUsage(reference, either(heapIsKnown, usage.flatSince, usage.goroutinesFlatSince))
		r.logUsage(fmt.Sprintf("after %s", time.Since(start).Round(time.Second)), now)
		if over {
			break
		}
		if !heapIsKnown {
			for name, warmed := range now {
				reference[name] = usage{Goroutines: reference[name].Goroutines, LiveHeap: warmed.LiveHeap}
			}
		}
		heapIsKnown, lastCheckpoint = true, time.Now()
		r.setPaused(false)
	}
	return faults
}

// checkpoint pauses the writers, and waits until the controllers agree with the servers.
func (r *rig) checkpoint() {
	r.setPaused(true)
	for _, c := range r.clusters {
		r.awaitCurrentIfReady(c)
	}
	var held, applied contents
	r.await(func() error {
		held, applied = contents{}, contents{}
		problems := []error{r.registrationsAreKnown(), r.allAreReady()}
		for _, c := range r.clusters {
			problems = append(problems, held.readWritten(r.ctx, c), held.read(r.ctx, c, templates), r.readApplied(c, applied),
				r.hasStatus(c, either(c.onEast(), healthy, lacksWidgets)), r.checker.servedBy(1, c.name))
		}
		return errors.Join(append(problems, r.checker.matches(held), r.checker.appliedMatch(held, applied))...)
	})
	// What is left without a template is what a restore left unmanaged, which the manual has the user delete.
	for o, s := range applied {
		if _, wanted := held[o.source()]; !wanted {
			c := r.clusters[o.cluster]
			r.checker.willDeleteApplied(o, s.UID)
			r.must(client.IgnoreNotFound(c.Client().Delete(r.ctx, o.kind.named(c.namespace, o.name))))
		}
	}
	for name := range r.controllers {
		r.ask(name, command{})
	}
	r.checker.checkpointPassed(held)
}

// readApplied adds a cluster's outputs and copies to all. The cluster's writer must be paused.
func (r *rig) readApplied(c *cluster, all contents) error {
	for _, k := range []kind{outputs, copies} {
		found := contents{}
		if err := found.read(r.ctx, c, k); err != nil {
			return err
		}
		r.checker.observeApplied(c.name, k, found)
		maps.Copy(all, found)
	}
	return nil
}

func (r *rig) hasStatus(c *cluster, want string) error {
	if got := r.ask(unsharded, command{}).Clusters[c.name].Status; got != want {
		return fmt.Errorf("G6: %s is %q, and should be %q", c.name, got, want)
	}
	return nil
}

func (r *rig) allAreReady() error {
	for name := range r.controllers {
		if !r.ask(name, command{}).Ready {
			return fmt.Errorf("%s is not ready", name)
		}
	}
	return nil
}

// steadyPolls is how often a count of goroutines must be seen before others are compared with it.
// That need not be in a row, since watches are renewed all the time.
const steadyPolls = 5

// awaitBaseline returns the usage of the long-lived processes when they are ready and have had no cluster.
func (r *rig) awaitBaseline() map[string]usage {
	r.await(r.allAreReady)
	baseline := r.awaitUsage(nil, nil)
	r.logUsage("with no cluster yet", baseline)
	return baseline
}

// awaitUsage returns the usage of each long-lived process, once it passes check against the earlier one, if there is one.
func (r *rig) awaitUsage(earlier map[string]usage, check func(now, earlier usage) error) map[string]usage {
	now, stamp := map[string]usage{}, time.Now().Format("150405")
	for _, name := range longLived {
		seen := map[int]int{}
		r.await(func() error {
			now[name] = r.ask(name, command{Measure: true}).Usage
			r.must(os.WriteFile(filepath.Join(r.artifacts, name+"-"+stamp+".heap"), now[name].HeapProfile, 0o600))
			if earlier == nil {
				if seen[now[name].Goroutines]++; seen[now[name].Goroutines] < steadyPolls {
					return fmt.Errorf("the goroutines of %s do not settle; each count was seen this often: %v", name, seen)
				}
				return nil
			}
			if err := check(now[name], earlier[name]); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			return nil
		})
	}
	return now
}

func (r *rig) logUsage(when string, now map[string]usage) {
	for _, name := range longLived {
		r.t.Logf("%s, %s has %s", when, name, now[name])
	}
}

func (r *rig) removeEverything(baseline map[string]usage) {
	assert.Positive(r.t, r.ask(unsharded, command{Measure: true}).Usage.ClusterSeries)
	var removals []func() error
	for _, c := range r.clusters {
		removals = append(removals, r.checker.expectRemoval(c.name))
		r.leave(c)
	}
	for _, removed := range removals {
		r.await(removed)
	}
	for _, c := range r.clusters {
		r.await(func() error {
			if open := c.Connections(); open > 0 {
				return fmt.Errorf("G8: %s is removed, and has %d connections", c.name, open)
			}
			return r.checker.servedBy(0, c.name)
		})
	}
	r.logUsage("with every cluster removed", r.awaitUsage(baseline, usage.backAt))
}

// summarize also fails a run in which so little happened that the checks proved nothing.
func (r *rig) summarize(faults map[faultKind]int) {
	writes := map[outcome]int{}
	for _, c := range r.clusters {
		outcomes, lastRefusal := c.writer.results()
		for result, n := range outcomes {
			writes[result] += n
		}
		assert.Less(r.t, outcomes[refused], 10*(outcomes[created]+outcomes[updated]), "%s refused nearly every write, the last with: %v", c.name, lastRefusal)
	}
	calls := r.checker.successfulCalls()
	r.t.Logf("faults: %v\nwrites: %v\nsuccessful hooks: %v", faults, writes, calls)
	for _, result := range []outcome{created, updated, deleted, recreated, edited, removed} {
		assert.Positive(r.t, writes[result], result)
	}
	for _, name := range []hook{hookReconcile, hookDeleted, hookFinalize, hookCreate, hookUpdate, hookDelete} {
		assert.Positive(r.t, calls[name], name)
	}
}
