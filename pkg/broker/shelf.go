package broker

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein/skein/internal/kube/revision"
	"github.com/skein/skein/pkg/broker/internal/endpoint"
	"github.com/skein/skein/pkg/broker/internal/wire"
)

// shelf is a pipeline's copies of one kind. It watches them, to save reads and to notice drift.
type shelf struct {
	pipeline *pipeline
	copies   *endpoint.Mirror
	// neighbours are the other mirrors of the kind, which may show that a name is taken.
	neighbours []*endpoint.Mirror

	// The pipeline's lock guards the rest.

	// claims has the sources that want each name. All but one of them are in conflict.
	claims map[wire.Key][]wire.Key
	// spared are copies that are meant to outlive their sources, and that the mirror has yet to show.
	spared sets.Set[wire.Key]
	// generated finds a copy with a generated name by its source. Any of the unrecorded ones may be such a copy too.
	generated  map[wire.Key]generatedName
	unrecorded sets.Set[wire.Key]
	// indexed is whether those two are whole, for which the shelf must have been there fromStart.
	indexed, fromStart bool
	// sweeping is whether enough has synced to tell that a copy has no source.
	sweeping bool
}

type generatedName struct {
	key    wire.Key
	prefix string
}

func (p place) String() string {
	where := p.shelf.copies
	if p.key.Name == "" {
		return "its copy in " + where.Endpoint.Name
	}
	return fmt.Sprintf("its copy %s in %s", objectName(p.key), where.Endpoint.Name)
}

func (p place) collection() (endpoint.Collection, error) {
	c, err := p.shelf.copies.Endpoint.Collection(p.shelf.copies.GVK, p.key.Namespace)
	c.Wrote = p.shelf.pipeline.countWrite
	return c, err
}

// shelfFor starts to watch a kind's copies, the first time that it gets the kind.
func (p *pipeline) shelfFor(gvk schema.GroupVersionKind) *shelf {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.shelves[gvk]; s != nil {
		return s
	}
	scope := p.copiesScope(gvk)
	s := &shelf{
		pipeline: p, claims: map[wire.Key][]wire.Key{}, spared: sets.New[wire.Key](),
		generated: map[wire.Key]generatedName{}, unrecorded: sets.New[wire.Key](), fromStart: len(p.shelves) == 0,
	}
	s.copies, s.neighbours = p.syncer.watches.covering(scope), p.syncer.watches.of(p.to, gvk)
	s.copies.Listen(endpoint.Listener{Changed: s.changed, Listed: s.listed})
	p.shelves[gvk] = s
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

// seemsTaken spares a write that would fail. A neighbour's word is not enough to act on, since nothing tells when it changes.
func (s *shelf) seemsTaken(key wire.Key) bool {
	return slices.ContainsFunc(s.neighbours, func(neighbour *endpoint.Mirror) bool { return neighbour.Get(key) != nil })
}

func (s *shelf) changed(change endpoint.Change) {
	p, key := s.pipeline, change.Key()
	p.mu.Lock()
	s.indexLocked(change)
	for _, source := range s.claims[key] {
		r := p.records[source]
		if r.running {
			r.stirred = true
			continue
		}
		p.inspectLocked(r, false)
		p.settleLocked(source, r)
		// What is being retried keeps its backoff, or its own partial writes would drive it. A freed name is worth a try.
		if retrying := r.attempts > 0; r.suspect && !retrying || retrying && change.New == nil {
			p.queue.Add(source)
		}
	}
	stranger := change.Old == nil && s.sweeping && !s.spared.Has(key)
	s.spared.Delete(key)
	p.mu.Unlock()

	// A create that timed out may land after all, a restored backup brings copies back, and so does an older replica.
	if stranger && change.New.Source.Known() && !s.consider(change.New, false) {
		s.supersede(change.New)
	}
}

func (s *shelf) indexLocked(change endpoint.Change) {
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
	case obj.Source.Kind == p.signature.Kind && obj.GenerateName != "":
		s.generated[obj.Source.Key()] = generatedName{key: obj.Key, prefix: obj.GenerateName}
	}
}

// listed follows an outage, during which a copy may have come and gone unseen.
func (s *shelf) listed() {
	p := s.pipeline
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, r := range p.records {
		if r.place.shelf != s {
			continue
		}
		if r.running {
			r.suspect = true
			continue
		}
		if p.inspectLocked(r, true); r.suspect {
			p.settleLocked(key, r)
			p.queue.Add(key)
		}
	}
	s.indexed = s.fromStart
	p.queue.RetryNow()
}

// inspectLocked compares r's copy in the mirror with its receipt. After a list, an older version is no
// longer taken for a watch that lags, since a server may have been restored.
func (p *pipeline) inspectLocked(r *record, listed bool) {
	if r.receipt == nil {
		return
	}
	switch seen, written := r.place.shelf.copies.Get(r.place.key), r.receipt.Copy; {
	case seen == nil:
		r.suspect = true
	case seen.UID == written.UID && revision.Compare(seen.Version, written.Version) < 0:
		r.suspect = r.suspect || listed
	case r.receipt.Holds(seen):
		r.receipt.Copy = seen // Which also frees the server's reply.
	default:
		r.suspect = true
	}
}

// moveLocked has the source claim another place, or none. What it may have left at the old one is to be removed.
func (p *pipeline) moveLocked(source wire.Key, r *record, to place, m *wire.Manifest) {
	p.markPlacedLocked(r)
	r.originNamespace = m.OriginNamespace
	if r.place == to {
		return
	}
	if r.place != (place{}) {
		r.addChore(chore{place: r.place, superseded: new(m.Claim), moved: true})
	}
	p.releaseLocked(source, r)
	r.place = to
	if to != (place{}) {
		to.shelf.claims[to.key] = append(to.shelf.claims[to.key], source)
	}
}

// abandonLocked leaves r's copy as it is, for good.
func (p *pipeline) abandonLocked(source wire.Key, r *record) {
	if r.receipt != nil && r.place.shelf.copies.Get(r.place.key) == nil && !r.doubt {
		r.place.shelf.spared.Insert(r.place.key)
	}
	p.releaseLocked(source, r)
}

func (p *pipeline) releaseLocked(source wire.Key, r *record) {
	if s := r.place.shelf; s != nil {
		s.claims[r.place.key] = slices.DeleteFunc(s.claims[r.place.key], func(other wire.Key) bool { return other == source })
		if len(s.claims[r.place.key]) == 0 {
			delete(s.claims, r.place.key)
		}
	}
	r.place, r.synced, r.receipt, r.suspect = place{}, nil, nil, false
}
