package chaos_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skein/skein/pkg/multicluster"
)

// script writes a journal about one cluster, and one object of each kind, with a clock that ticks at each entry.
type script struct {
	*checker
	now time.Time
}

const scriptedCluster, scriptedName = "east-1", "object-0"

var (
	mapLoop, mapEvents       = loop{reconciling, configMaps}, loop{watching, configMaps}
	scriptedMap              = object{scriptedCluster, configMaps, scriptedName}
	scriptedSecret           = object{scriptedCluster, secrets, scriptedName}
	scriptedTemplate         = object{scriptedCluster, templates, scriptedName}
	scriptedCopy             = scriptedTemplate.applied()[0]
	ownOutput, controlOutput = scriptedMap.applied()[0], scriptedMap.applied()[1]
)

func hookOn(l loop, name hook, s state) entry {
	return entry{Hook: name, Loop: l, Cluster: scriptedCluster, Name: scriptedName, State: s}
}

func at(incarnation, version uint64) state { return state{Incarnation: incarnation, Version: version} }

func withFinalizer(incarnation, version uint64) state {
	return state{Incarnation: incarnation, Version: version, Finalizer: true}
}

func written(incarnation, version uint64, serial string) state {
	return state{Incarnation: incarnation, Version: version, Value: serial}
}

// restore has a backup in which the ConfigMap is written(1, 10, "2"). It undoes the writes with the serials 3 to 5.
func (s *script) restore(cluster string) {
	backup := contents{{cluster, configMaps, scriptedName}: written(1, 10, "2")}
	s.willRestoreMember(memberRestore{cluster: cluster, backup: backup, version: 10, backupSerial: 2, lastSerial: 5})
}

// rewrite shows an output or a copy, and then another of the same name.
func (s *script) rewrite(o object, between func()) {
	s.observeApplied(o.cluster, o.kind, contents{o: {Incarnation: 2, UID: "first"}})
	between()
	s.observeApplied(o.cluster, o.kind, contents{o: {Incarnation: 2, UID: "second"}})
}

func update(from uint64, to state) entry {
	e := hookOn(mapEvents, hookUpdate, to)
	e.OldVersion = from
	return e
}

func removedFrom(l loop) entry {
	return entry{Hook: hookClusterRemoved, Loop: l, Cluster: scriptedCluster}
}

func (s *script) tick() time.Time {
	s.now = s.now.Add(time.Second)
	return s.now
}

func (s *script) start(process string, e entry) {
	e.At = s.tick()
	s.observe(process, e)
}

func (s *script) end(process string, e entry) {
	e.Ended = true
	s.start(process, e)
}

func (s *script) run(process string, entries ...entry) {
	for _, e := range entries {
		s.start(process, e)
		s.end(process, e)
	}
}

func (s *script) handle(process string, calls ...hook) {
	for _, name := range calls {
		s.end(process, entry{Hook: name, Cluster: scriptedCluster})
	}
}

// when returns the entries if the condition holds.
func when(condition bool, entries ...entry) []entry {
	if condition {
		return entries
	}
	return nil
}

func either[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

// Each case writes a good journal and a bad one that differ in one point. It returns the result of any check that waits.
func TestEachCheckFailsOnABadJournalOnly(t *testing.T) {
	reconciled, gone, created := hookOn(mapLoop, hookReconcile, at(1, 10)), hookOn(mapLoop, hookDeleted, state{}), hookOn(mapEvents, hookCreate, at(1, 10))
	protected, finalized := hookOn(finalizerLoop, hookReconcile, withFinalizer(1, 10)), hookOn(finalizerLoop, hookFinalize, withFinalizer(1, 11))
	saved, undone := written(1, 10, "2"), written(1, 20, "4")
	held := entry{Hook: hookReconcile, Loop: holdingLoop, Cluster: scriptedCluster, Name: canaryName}

	for name, c := range map[string]struct {
		want    string
		journal func(s *script, good bool)
		waitFor func(s *script, good bool) error
	}{
		"a process dies": {want: "G1: a ended by itself", journal: func(s *script, good bool) {
			if good {
				s.processEnded("a", s.tick())
			} else {
				s.processDied("a", errors.New("exit status 2"))
			}
		}},
		"the control cluster is not served": {want: "G1", waitFor: func(s *script, good bool) error {
			s.run(unsharded, hookOn(mapLoop, hookReconcile, state{Value: either(good, "new", "old")}))
			return s.hasReconciled(scriptedMap, "new")
		}},
		"no hook panics or blocks": {want: "panicked or blocked", waitFor: func(s *script, good bool) error {
			met, e := s.expectHookFault(scriptedCluster), reconciled
			e.HookFault = either(good, blocks, noHookFault)
			s.start(unsharded, e)
			return met()
		}},
		"one object's hooks overlap": {want: "G2: in unsharded", journal: func(s *script, good bool) {
			s.start(unsharded, reconciled)
			s.start(unsharded, either(good, created, reconciled))
		}},
		"ClusterRemoved overtakes a hook": {want: "G2: in unsharded", journal: func(s *script, good bool) {
			s.willRemove(scriptedCluster)
			s.start(unsharded, reconciled)
			s.run(unsharded, removedFrom(either(good, mapEvents, mapLoop)))
		}},
		"two replicas overlap": {want: "G2: two replicas", journal: func(s *script, good bool) {
			s.start("a", held)
			s.run(either(good, "a", "b"), protected)
			s.end("a", held)
		}},
		"two replicas overlap, and one journal is late": {want: "G2: two replicas", journal: func(s *script, good bool) {
			s.run("a", protected)
			s.now = s.now.Add(-either(good, 5*time.Second, 2500*time.Millisecond))
			s.run("b", protected)
		}},
		"a replica takes over before the kill": {want: "G2: two replicas", journal: func(s *script, good bool) {
			s.start("b", held)
			before := s.tick()
			s.run("a", protected)
			s.processEnded("b", either(good, before, s.tick()))
		}},
		"Reconcile goes back in time": {want: "is older than", journal: func(s *script, good bool) {
			s.run(unsharded, reconciled, hookOn(mapLoop, hookReconcile, either(good, at(1, 10), at(1, 9))))
		}},
		"an update is repeated": {want: "does not follow", journal: func(s *script, good bool) {
			s.run(unsharded, created, update(10, either(good, at(1, 11), at(1, 10))))
		}},
		"an update is skipped": {want: "does not follow", journal: func(s *script, good bool) {
			s.run(unsharded, created, update(either[uint64](good, 10, 11), at(1, 12)))
		}},
		"a new object comes as an update": {want: "does not follow", journal: func(s *script, good bool) {
			s.run(unsharded, created, update(10, either(good, at(1, 11), at(2, 11))))
		}},
		"a create follows no delete": {want: "does not follow", journal: func(s *script, good bool) {
			s.willDelete(scriptedMap, 1)
			s.run(unsharded, created)
			s.run(unsharded, when(good, hookOn(mapEvents, hookDelete, at(1, 11)))...)
			s.run(unsharded, hookOn(mapEvents, hookCreate, at(2, 12)))
		}},
		"a delete has an old state": {want: "does not follow", journal: func(s *script, good bool) {
			s.willDelete(scriptedMap, 1)
			s.run(unsharded, created, hookOn(mapEvents, hookDelete, either(good, at(1, 10), at(1, 9))))
		}},
		"a delete event for an object that exists": {want: "nobody deleted", journal: func(s *script, good bool) {
			s.willDelete(either(good, scriptedMap, scriptedSecret), 1)
			s.run(unsharded, created, hookOn(mapEvents, hookDelete, at(1, 10)))
		}},
		"Deleted for an object that exists": {want: "nobody deleted", journal: func(s *script, good bool) {
			s.willDelete(scriptedMap, either[uint64](good, 2, 1))
			s.run(unsharded, hookOn(mapLoop, hookReconcile, at(2, 10)), gone)
		}},
		"Deleted for a name that was never deleted": {want: "nobody deleted", journal: func(s *script, good bool) {
			s.willDelete(either(good, scriptedMap, scriptedSecret), 1)
			s.run(unsharded, gone)
		}},
		"a recreation hides a deletion": {want: "G3: no Deleted", journal: func(s *script, good bool) {
			s.willDelete(scriptedMap, 1)
			s.run(unsharded, reconciled)
			s.run(unsharded, when(good, gone)...)
			s.run(unsharded, hookOn(mapLoop, hookReconcile, at(2, 12)))
		}},
		"a failed Deleted is not retried": {want: "no deletion followed", waitFor: func(s *script, good bool) error {
			s.willDelete(scriptedMap, 1)
			attempt := gone
			attempt.Failed = !good
			s.run(unsharded, reconciled, attempt)
			return s.matches(contents{})
		}},
		"only ClusterRemoved replaces a deletion": {want: "no deletion followed", waitFor: func(s *script, good bool) error {
			s.willRemove(scriptedCluster)
			s.run(unsharded, reconciled)
			s.run(unsharded, when(good, removedFrom(mapLoop))...)
			return s.matches(contents{})
		}},
		"widgets outlive their CRD": {want: "the CRD is gone", waitFor: func(s *script, good bool) error {
			l := loop{reconciling, widgets}
			s.willDelete(object{scriptedCluster, widgets, scriptedName}, 1)
			s.run(unsharded, hookOn(l, hookReconcile, at(1, 10)))
			s.run(unsharded, when(good, hookOn(l, hookDeleted, state{}))...)
			return s.hasNoWidgets(scriptedCluster)
		}},
		"ClusterRemoved without a removal": {want: "was not removed", journal: func(s *script, good bool) {
			s.willRemove(scriptedCluster)
			s.run(unsharded, removedFrom(mapLoop), removedFrom(either(good, mapEvents, mapLoop)))
		}},
		"a handover gives ClusterRemoved": {want: "was not removed", journal: func(s *script, good bool) {
			s.willRemove(either(good, scriptedCluster, controlCluster))
			s.run("a", removedFrom(finalizerLoop))
		}},
		"a removal gives no ClusterRemoved": {want: "no ClusterRemoved", waitFor: func(s *script, good bool) error {
			removed := s.expectRemoval(scriptedCluster)
			s.willRemove(scriptedCluster)
			for _, l := range unshardedLoops {
				s.run(unsharded, removedFrom(l))
			}
			s.run("a", when(good, removedFrom(finalizerLoop))...)
			return removed()
		}},
		"Reconcile comes before the finalizer": {want: "lacks the finalizer", journal: func(s *script, good bool) {
			s.run("a", hookOn(finalizerLoop, hookReconcile, either(good, withFinalizer(1, 10), at(1, 10))))
		}},
		"Finalize for an object that stays": {want: "G4: Finalize", journal: func(s *script, good bool) {
			s.willDelete(either(good, scriptedSecret, scriptedMap), 1)
			s.run("a", finalized)
		}},
		"an object goes without Finalize": {want: "without Finalize", waitFor: func(s *script, good bool) error {
			s.willDelete(scriptedSecret, 1)
			s.run("b", when(good, finalized)...)
			s.run("a", protected)
			return s.matches(contents{})
		}},
		"an object is stuck": {want: "is stuck", waitFor: func(s *script, good bool) error {
			return s.matches(either(good, contents{}, contents{scriptedSecret: {Terminating: true}}))
		}},
		"a rotation ends a connection": {want: "G5", journal: func(s *script, good bool) {
			s.willRemove(either(good, scriptedCluster, controlCluster))
			s.handle(unsharded, hookAddCluster, hookRemoveCluster)
		}},
		"AddCluster comes twice": {want: "G7", journal: func(s *script, good bool) {
			s.handle("a", hookAddCluster)
			s.handle(either(good, "b", "a"), hookAddCluster)
		}},
		"RemoveCluster comes first": {want: "G7", journal: func(s *script, good bool) {
			s.willRemove(scriptedCluster)
			s.handle(either(good, "a", "b"), hookAddCluster)
			s.handle("a", hookRemoveCluster)
		}},
		"no replica serves a cluster": {want: "G7", waitFor: func(s *script, good bool) error {
			s.handle(unsharded, hookAddCluster)
			s.handle("a", hookAddCluster)
			s.start("a", held)
			s.processEnded(either(good, "b", "a"), s.tick())
			return s.servedBy(1, scriptedCluster)
		}},
		"a loop is behind the server": {want: "convergence", waitFor: func(s *script, good bool) error {
			s.run(unsharded, reconciled, created)
			return s.matches(contents{scriptedMap: either(good, at(1, 10), at(1, 11))})
		}},
		"a loop never saw an object": {want: "convergence", waitFor: func(s *script, good bool) error {
			s.run(unsharded, reconciled)
			s.run(unsharded, when(good, created)...)
			return s.matches(contents{scriptedMap: at(1, 10)})
		}},
		"Reconcile goes back on a cluster that was not restored": {want: "is older than", journal: func(s *script, good bool) {
			s.restore(either(good, scriptedCluster, controlCluster))
			s.run(unsharded, hookOn(mapLoop, hookReconcile, undone), hookOn(mapLoop, hookReconcile, saved))
		}},
		"Reconcile goes back after the checkpoint": {want: "is older than", journal: func(s *script, good bool) {
			s.restore(scriptedCluster)
			if !good {
				s.checkpointPassed(contents{})
			}
			s.run(unsharded, hookOn(mapLoop, hookReconcile, undone), hookOn(mapLoop, hookReconcile, saved))
		}},
		"an update goes back further than the backup": {want: "does not follow", journal: func(s *script, good bool) {
			s.restore(scriptedCluster)
			s.run(unsharded, hookOn(mapEvents, hookCreate, undone), update(20, either(good, saved, written(1, 9, "1"))))
		}},
		"an update goes back to a write that was undone": {want: "does not follow", journal: func(s *script, good bool) {
			s.restore(scriptedCluster)
			s.run(unsharded, hookOn(mapEvents, hookCreate, undone), update(20, written(1, 15, either(good, "6", "3"))))
		}},
		"an update goes back from a write after the restore": {want: "does not follow", journal: func(s *script, good bool) {
			s.restore(scriptedCluster)
			s.run(unsharded, hookOn(mapEvents, hookCreate, written(1, 20, either(good, "5", "6"))), update(20, saved))
		}},
		"a restore repeats an update": {want: "does not follow", journal: func(s *script, good bool) {
			s.restore(scriptedCluster)
			s.run(unsharded, hookOn(mapEvents, hookCreate, undone), update(20, saved))
			s.run(unsharded, when(!good, update(10, saved))...)
		}},
		"a restored object comes with no Deleted for its successor": {want: "G3: no Deleted", journal: func(s *script, good bool) {
			s.willDelete(scriptedMap, 1)
			s.restore(scriptedCluster)
			s.run(unsharded, hookOn(mapLoop, hookReconcile, written(4, 20, "4")))
			s.run(unsharded, when(good, gone)...)
			s.run(unsharded, hookOn(mapLoop, hookReconcile, saved))
		}},
		"a restore gives Deleted for an object in the backup": {want: "nobody deleted", journal: func(s *script, good bool) {
			s.restore(scriptedCluster)
			first, second := hookOn(mapLoop, hookReconcile, undone), gone
			first.Name = either(good, objectName(1), scriptedName)
			second.Name = first.Name
			s.run(unsharded, first, second)
		}},
		"Deleted for a restored object after the checkpoint": {want: "nobody deleted", journal: func(s *script, good bool) {
			s.willDelete(scriptedMap, 1)
			s.checkpointPassed(either(good, contents{}, contents{scriptedMap: saved}))
			s.run(unsharded, reconciled, gone)
		}},
		"an object from after a restore goes without Finalize": {want: "without Finalize", waitFor: func(s *script, good bool) error {
			s.restore(scriptedCluster)
			s.run("a", hookOn(finalizerLoop, hookReconcile, withFinalizer(either[uint64](good, 5, 6), 20)))
			return s.matches(contents{})
		}},
		"an object whose finalizer was restored goes without Finalize": {want: "without Finalize", waitFor: func(s *script, good bool) error {
			backup := contents{scriptedSecret: either(good, at(1, 9), withFinalizer(1, 10))}
			s.willRestoreMember(memberRestore{cluster: scriptedCluster, backup: backup, backupSerial: 2, lastSerial: 5})
			s.run("a", protected)
			return s.matches(contents{})
		}},
		"two replicas overlap before a restore of the hub": {want: "G2: two replicas", journal: func(s *script, good bool) {
			s.start("a", held)
			s.willRestoreHub(s.now.Add(either(good, 0, 2*time.Second)))
			s.run("b", protected)
			s.end("a", held)
		}},
		"two replicas overlap long after a restore of the hub": {want: "G2: two replicas", journal: func(s *script, good bool) {
			s.willRestoreHub(s.tick())(s.tick())
			s.start("a", held)
			s.now = s.now.Add(either(good, 0, watchTimeout+leaseDuration))
			s.run("b", protected)
			s.end("a", held)
		}},
		"a Ready cluster is stale": {want: "G11", waitFor: func(_ *script, good bool) error {
			return clusterReport{Status: healthy, Canary: either(good, "2", "4")}.currentIfReady(scriptedCluster, saved)
		}},
		"a stale cluster shows only a missing CRD": {want: "G11", waitFor: func(_ *script, good bool) error {
			reasons := []string{multicluster.ReasonKindNotServed, either(good, multicluster.ReasonWatchFailed, multicluster.ReasonKindNotServed)}
			return clusterReport{Status: lacksWidgets, Reasons: reasons}.currentIfReady(scriptedCluster, saved)
		}},
		"a cluster is degraded for another reason": {want: "G11", waitFor: func(_ *script, good bool) error {
			reasons := []string{multicluster.ReasonKindNotServed, either(good, multicluster.ReasonForbidden, multicluster.ReasonWatchFailed)}
			return clusterReport{Status: lacksWidgets, Reasons: reasons}.degradedBy(scriptedCluster, multicluster.ReasonForbidden)
		}},
		"a cluster with a problem is Ready": {want: "G11", waitFor: func(_ *script, good bool) error {
			c := clusterReport{Status: either(good, lacksWidgets, healthy), Reasons: []string{multicluster.ReasonForbidden}}
			return c.degradedBy(scriptedCluster, multicluster.ReasonForbidden)
		}},
		"an output is deleted while its input exists": {want: "G12", journal: func(s *script, good bool) {
			s.rewrite(ownOutput, func() { s.willDelete(scriptedMap, either[uint64](good, 2, 1)) })
		}},
		"a copy is deleted while its template exists": {want: "G12", journal: func(s *script, good bool) {
			s.rewrite(scriptedCopy, func() { s.willDelete(either(good, scriptedTemplate, scriptedMap), 2) })
		}},
		"a copy is deleted after earlier drift": {want: "G12", journal: func(s *script, good bool) {
			s.rewrite(scriptedCopy, func() { s.willDeleteApplied(scriptedCopy, either[types.UID](good, "first", "earlier")) })
		}},
		"a copy is deleted on a cluster that was not restored": {want: "G12", journal: func(s *script, good bool) {
			s.rewrite(scriptedCopy, func() { s.restore(either(good, scriptedCluster, controlCluster)) })
		}},
		"a cluster that leaves loses its own outputs": {want: "G12", journal: func(s *script, good bool) {
			s.rewrite(either(good, controlOutput, ownOutput), func() { s.willRemove(scriptedCluster) })
		}},
		"an output is deleted long after its cluster left": {want: "G12", journal: func(s *script, good bool) {
			s.willRemove(scriptedCluster)
			if !good {
				s.checkpointPassed(contents{})
			}
			s.rewrite(controlOutput, func() {})
		}},
		"drift is not repaired": {want: "convergence", waitFor: func(s *script, good bool) error {
			return s.appliedMatch(contents{scriptedMap: saved}, contents{ownOutput: saved, controlOutput: either(good, saved, undone)})
		}},
		"a copy is missing": {want: "convergence", waitFor: func(s *script, good bool) error {
			return s.appliedMatch(contents{scriptedTemplate: saved}, either(good, contents{scriptedCopy: saved}, contents{}))
		}},
		"an output outlives its input": {want: "stays", waitFor: func(s *script, good bool) error {
			return s.appliedMatch(contents{}, either(good, contents{}, contents{ownOutput: saved}))
		}},
		"a copy that no restore brought back outlives its template": {want: "stays", waitFor: func(s *script, good bool) error {
			s.mayBeUnmanaged(contents{scriptedCopy: at(1, 10)})
			return s.appliedMatch(contents{}, contents{scriptedCopy: either(good, at(1, 10), at(2, 20))})
		}},
		"goroutines stay": {want: "G8", waitFor: func(_ *script, good bool) error {
			return usage{Goroutines: either(good, 50, 51)}.backAt(usage{Goroutines: 50})
		}},
		"series stay": {want: "G8", waitFor: func(_ *script, good bool) error {
			return usage{ClusterSeries: either(good, 0, 1)}.backAt(usage{})
		}},
		"goroutines grow": {want: "growth", waitFor: func(_ *script, good bool) error {
			return usage{Goroutines: spareGoroutines + either(good, 0, 1)}.flatSince(usage{})
		}},
		"the heap grows": {want: "growth", waitFor: func(_ *script, good bool) error {
			return usage{LiveHeap: spareHeap + either[uint64](good, 0, 1)}.flatSince(usage{})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			check := func(good bool) error {
				s := &script{checker: newChecker()}
				if c.journal != nil {
					c.journal(s, good)
					return s.err()
				}
				return errors.Join(c.waitFor(s, good), s.err())
			}
			assert.NoError(t, check(true))
			assert.ErrorContains(t, check(false), c.want)
		})
	}
}

func TestCheckerStaysBounded(t *testing.T) {
	s := &script{checker: newChecker()}
	for n := uint64(1); n <= spansKept; n++ {
		s.willDelete(scriptedSecret, n)
		s.run("a", hookOn(finalizerLoop, hookReconcile, withFinalizer(n, n)), hookOn(finalizerLoop, hookFinalize, withFinalizer(n, n)))
		s.handle("a", hookAddCluster)
	}
	s.checkpointPassed(contents{})
	assert.Len(t, s.spans[scriptedCluster], spansKept)
	assert.Len(t, s.violations, violationsKept)
	assert.Len(t, s.views, 1)
	assert.Empty(t, s.running)
	assert.Empty(t, s.finalized)
}
