package chaos_test

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/skein/skein/pkg/fleettest"
)

// lostWrites is how long the writers go on between a backup and its restore.
const lostWrites = 1500 * time.Millisecond

// memberRestore is what a restore of its server did to one cluster. The checker keeps it until the next checkpoint.
type memberRestore struct {
	cluster string
	backup  contents
	// version is the highest in backup. Up to it, the histories before and after the restore are the same.
	version uint64
	// The writes with a serial above backupSerial, up to lastSerial, were undone.
	backupSerial, lastSerial uint64
}

// interval is a time in which a restore of the hub may have put two replicas on one cluster.
type interval struct{ from, to time.Time }

// restoreEast undoes some writes. The faults that began before it are in the backup, and so stay in force.
func (r *rig) restoreEast(opts fleettest.RestoreOptions) (end func()) {
	server, east := r.fleet.Member("east"), r.eastClusters()
	restores := map[*cluster]memberRestore{}
	for _, c := range east {
		c.writer.setPaused(true)
		m := memberRestore{cluster: c.name, backup: contents{}, backupSerial: c.writer.lastSerial()}
		r.await(func() error { return m.backup.readWritten(r.ctx, c) })
		for s := range maps.Values(m.backup) {
			m.version = max(m.version, s.Version)
		}
		restores[c] = m
	}
	backup, err := server.Backup(r.ctx)
	r.must(err)
	for _, c := range east {
		c.writer.setPaused(false)
		r.updateCanary(c, configMaps)
	}
	time.Sleep(lostWrites)

	for c, m := range restores {
		c.writer.setPaused(true)
		m.lastSerial = c.writer.lastSerial()
		r.checker.willRestoreMember(m)
	}
	r.during(func() error { return server.Restore(r.ctx, backup, opts) })
	for _, c := range east {
		restored := contents{}
		r.await(func() error { return restored.read(r.ctx, c, copies) })
		r.checker.mayBeUnmanaged(restored)
		c.writer.setPaused(false)
	}
	return func() {
		for _, c := range east {
			r.awaitCurrentIfReady(c)
		}
	}
}

// restoreHub undoes the writes to Leases, Placements and KubernetesClusters. The cluster Secrets and the templates do not change meanwhile.
func (r *rig) restoreHub() {
	for _, c := range r.clusters {
		c.writer.setTemplatesPaused(true)
		defer c.writer.setTemplatesPaused(false)
		held, unplaced := contents{}, contents{}
		r.await(func() error { return errors.Join(held.read(r.ctx, c, templates), held.read(r.ctx, c, copies)) })
		// A Placement is stored before its copy is written, so only a template without a copy may lose its Placement.
		for o, s := range held {
			if copied := (object{o.cluster, copies, o.name}); held[copied].Incarnation != s.Incarnation {
				unplaced[copied] = s
			}
		}
		r.checker.mayBeUnmanaged(unplaced)
	}
	backup, err := r.fleet.Hub.Backup(r.ctx)
	r.must(err)
	// A new replica takes clusters over, so that the backup names owners that are gone.
	if n := slices.IndexFunc(restartedReplicas, func(name string) bool { return r.controllers[name].stopping.Load() == nil }); n >= 0 {
		r.must(r.controllers[restartedReplicas[n]].stop())
		r.start(restartedReplicas[n])
	}
	time.Sleep(lostWrites)

	restored := r.checker.willRestoreHub(time.Now())
	r.during(func() error { return r.fleet.Hub.Restore(r.ctx, backup, fleettest.RestoreOptions{}) })
	restored(time.Now())
}

// willRestoreMember counts the objects that were made since the backup as deleted.
func (c *checker) willRestoreMember(m memberRestore) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.restores = append(c.restores, m)
	for _, k := range kinds {
		for n := range namesPerKind {
			if o := (object{m.cluster, k, objectName(n)}); m.backup[o].Incarnation <= c.deletedUpTo[o] {
				c.deletedUpTo[o] = m.lastSerial
			}
		}
	}
	maps.DeleteFunc(c.applied, func(o object, _ state) bool { return o.cluster == m.cluster })
}

// wentBack reports whether a restore explains that next has no higher version than last.
// That takes a step from what the restore undid, to what the backup has or what was written after it.
func (c *checker) wentBack(last, next entry) bool {
	return slices.ContainsFunc(c.restores, func(m memberRestore) bool {
		undone := last.State.serial() <= m.lastSerial && (last.State.Version > m.version || !exists(last))
		return m.cluster == next.Cluster && undone && (next.State.Value == m.backup[next.object()].Value || next.State.serial() > m.lastSerial)
	})
}

// lostFinalizer reports whether a restore undid the object's creation, or the write that added its finalizer.
func (c *checker) lostFinalizer(which incarnation) bool {
	return slices.ContainsFunc(c.restores, func(m memberRestore) bool {
		saved := m.backup[which.object]
		return m.cluster == which.object.cluster &&
			(m.backupSerial < which.number && which.number <= m.lastSerial || saved.Incarnation == which.number && !saved.Finalizer)
	})
}

// mayBeUnmanaged takes copies that no Placement may list after a restore. Those stay when their template is gone.
func (c *checker) mayBeUnmanaged(found contents) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for o, s := range found {
		c.unmanaged[incarnation{o, s.Incarnation}] = true
	}
}

// willRestoreHub lets replicas overlap from now until they must have noticed the restore.
func (c *checker) willRestoreHub(now time.Time) (restored func(time.Time)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := len(c.hubRestores)
	c.hubRestores = append(c.hubRestores, interval{now, now.Add(waitTimeout)})
	return func(at time.Time) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.hubRestores[n].to = at.Add(watchTimeout + leaseDuration)
	}
}

// mayOverlap reports whether all the time that two hooks share follows one restore of the hub.
func (c *checker) mayOverlap(a, b span) bool {
	return slices.ContainsFunc(c.hubRestores, func(i interval) bool {
		return (a.start.At.After(i.from) || b.start.At.After(i.from)) && (a.end.Before(i.to) || b.end.Before(i.to))
	})
}
