package broker

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/pkg/broker/internal/endpoint"
	"github.com/skein/skein/pkg/broker/internal/wire"
)

// targetIndex tracks a pipeline's copies of one kind. It watches them, to save reads and to notice drift.
type targetIndex struct {
	pipeline *pipeline
	copies   *endpoint.Mirror
	// otherMirrors are the syncer's other caches of the kind, which may show that a name is taken.
	otherMirrors []*endpoint.Mirror

	// The pipeline's lock guards the rest.

	// sourcesByCopy has the sources that want each copy's name. If there are several, all but one are in conflict.
	sourcesByCopy map[wire.Key][]wire.Key
	// retained are copies that must outlive their sources, and that have not appeared in the mirror yet.
	retained sets.Set[wire.Key]
	// generated maps a source to its copy with a generated name. unrecorded has the copies without a source annotation, any of which may have
	// a generated name too.
	generated  map[wire.Key]generatedName
	unrecorded sets.Set[wire.Key]
	// indexed is whether generated and unrecorded are complete. That needs fromStart: the index must have seen the mirror's first list.
	indexed, fromStart bool
	// sweeping is whether the caches of the copies and the sources have synced, so that a copy without a source can be recognised.
	sweeping bool
}

type generatedName struct {
	key    wire.Key
	prefix string
}

func (p location) String() string {
	where := p.targetIndex.copies
	if p.key.Name == "" {
		return "its copy in " + where.Endpoint.Name
	}
	return fmt.Sprintf("its copy %s in %s", objectName(p.key), where.Endpoint.Name)
}

func (p location) collection() (endpoint.Collection, error) {
	c, err := p.targetIndex.copies.Endpoint.Collection(p.targetIndex.copies.GVK, p.key.Namespace)
	c.Wrote = p.targetIndex.pipeline.countWrite
	return c, err
}

// targetIndexFor returns the index of a kind's copies. The first call for a kind starts to watch them.
func (p *pipeline) targetIndexFor(gvk schema.GroupVersionKind) *targetIndex {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.targetIndexes[gvk]; s != nil {
		return s
	}
	scope := p.copiesScope(gvk)
	s := &targetIndex{
		pipeline: p, sourcesByCopy: map[wire.Key][]wire.Key{}, retained: sets.New[wire.Key](),
		generated: map[wire.Key]generatedName{}, unrecorded: sets.New[wire.Key](), fromStart: len(p.targetIndexes) == 0,
	}
	s.copies, s.otherMirrors = p.syncer.watches.covering(scope), p.syncer.watches.of(p.to, gvk)
	s.copies.Listen(endpoint.Listener{Changed: s.changed, Watching: s.checkAll})
	p.targetIndexes[gvk] = s
	p.syncer.launch(s.sweep)
	return s
}

func (p *pipeline) copiesScope(gvk schema.GroupVersionKind) endpoint.Scope {
	scope := endpoint.Scope{Endpoint: p.to, GVK: gvk, Namespace: p.toNamespace}
	switch {
	case p.clusterID == "":
	case p.up:
		scope.Labels = wire.ClusterLabel + "=" + p.clusterID
	default:
		scope.Labels = wire.ClusterLabel
	}
	return scope
}

// seemsTaken reports whether another cache has the name, which saves a create that would fail. It is only a hint, since this index gets no
// events from those caches.
func (s *targetIndex) seemsTaken(key wire.Key) bool {
	return slices.ContainsFunc(s.otherMirrors, func(mirror *endpoint.Mirror) bool { return mirror.Get(key) != nil })
}

func (s *targetIndex) changed(change endpoint.Change) {
	p, key := s.pipeline, change.Key()
	p.mu.Lock()
	s.indexLocked(change)
	for _, source := range s.sourcesByCopy[key] {
		r := p.records[source]
		if r.running {
			r.dirty = true
			continue
		}
		p.inspectLocked(r, false)
		p.refreshLocked(source, r)
		// A source that is being retried keeps its backoff, or its own partial writes would trigger retries in a loop. A deletion is the
		// exception, since it may have freed the name.
		if retrying := r.attempts > 0; r.needsCheck && !retrying || retrying && change.New == nil {
			p.queue.Add(source)
		}
	}
	unmanaged := change.Old == nil && s.sweeping && !s.retained.Has(key)
	s.retained.Delete(key)
	p.mu.Unlock()

	// A copy can appear unexpectedly: from a create that timed out, a restored backup or an older replica.
	if unmanaged && change.New.Source.Known() && !s.queueIfOrphaned(change.New, false) {
		s.supersede(change.New)
	}
}

func (s *targetIndex) indexLocked(change endpoint.Change) {
	p := s.pipeline
	if old := change.Old; old != nil {
		s.unrecorded.Delete(old.Key)
		if s.generated[old.Source.Key()].key == old.Key {
			delete(s.generated, old.Source.Key())
		}
	}
	switch obj := change.New; {
	case obj == nil || p.transform == nil || p.up && obj.Origin != p.clusterID:
	case !obj.Source.Known():
		s.unrecorded.Insert(obj.Key)
	case obj.Source.Kind == p.sourceTemplate.Kind && obj.GenerateName != "":
		s.generated[obj.Source.Key()] = generatedName{key: obj.Key, prefix: obj.GenerateName}
	}
}

// checkAll checks every copy again when a watch opens, since the server may have lost a write that the last watch never showed.
func (s *targetIndex) checkAll() {
	p := s.pipeline
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, r := range p.records {
		if r.location.targetIndex != s {
			continue
		}
		if r.running {
			r.needsCheck = true
			continue
		}
		p.inspectLocked(r, true)
		p.refreshLocked(key, r)
		// Add would put a retry ahead of the first attempts.
		if r.needsCheck && r.attempts == 0 {
			p.queue.Add(key)
		}
	}
	s.indexed = s.fromStart
	p.queue.RetryNow()
}

// inspectLocked compares r's cached copy with its last write. An older cached version normally means that the watch lags. On a new watch it
// needs a check, since the server may have been restored.
func (p *pipeline) inspectLocked(r *record, newWatch bool) {
	if r.lastWrite == nil {
		return
	}
	switch seen, written := r.location.targetIndex.copies.Get(r.location.key), r.lastWrite.Copy; {
	case seen == nil:
		r.needsCheck = true
	case seen.UID == written.UID && content.CompareVersions(seen.Version, written.Version) < 0:
		r.needsCheck = r.needsCheck || newWatch
	case r.lastWrite.Matches(seen):
		r.lastWrite.Copy = seen // This also frees the memory of the server's reply.
	default:
		r.needsCheck = true
	}
}

// moveLocked gives the source's copy a new location, or none, and queues a clean-up of the old one.
func (p *pipeline) moveLocked(source wire.Key, r *record, to location, m *wire.Manifest) {
	p.markLocatedLocked(r)
	r.originNamespace = m.OriginNamespace
	if r.location == to {
		return
	}
	if r.location != (location{}) {
		r.addCleanup(cleanup{location: r.location, superseded: new(m.Ownership), moved: true})
	}
	p.releaseLocked(source, r)
	r.location = to
	if to != (location{}) {
		to.targetIndex.sourcesByCopy[to.key] = append(to.targetIndex.sourcesByCopy[to.key], source)
	}
}

// stopTrackingLocked forgets r's copy, which is then neither repaired nor deleted.
func (p *pipeline) stopTrackingLocked(source wire.Key, r *record) {
	if r.lastWrite != nil && r.location.targetIndex.copies.Get(r.location.key) == nil && !r.needsRead {
		r.location.targetIndex.retained.Insert(r.location.key)
	}
	p.releaseLocked(source, r)
}

func (p *pipeline) releaseLocked(source wire.Key, r *record) {
	if s := r.location.targetIndex; s != nil {
		s.sourcesByCopy[r.location.key] = slices.DeleteFunc(s.sourcesByCopy[r.location.key], func(other wire.Key) bool { return other == source })
		if len(s.sourcesByCopy[r.location.key]) == 0 {
			delete(s.sourcesByCopy, r.location.key)
		}
	}
	r.location, r.synced, r.lastWrite, r.needsCheck = location{}, nil, nil, false
}
