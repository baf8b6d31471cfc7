package broker

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/skein/skein/internal/util/guard"
	"github.com/skein/skein/internal/util/logging"
	"github.com/skein/skein/pkg/broker/internal/wire"
)

// sweep looks for copies whose sources went while the syncer was stopped. It only suspects: tidy asks the servers.
func (s *shelf) sweep() {
	p := s.pipeline
	if p.up && p.clusterID == "" {
		return // Nothing tells this member's copies from another's.
	}
	synced, placed := []<-chan struct{}{s.copies.Synced()}, []<-chan struct{}{}
	for _, sibling := range s.siblings() {
		synced, placed = append(synced, sibling.sources.Synced()), append(placed, sibling.placed)
	}
	if !await(p.ctx, synced...) {
		return
	}
	p.mu.Lock()
	s.sweeping = true
	p.mu.Unlock()
	mayBeLost := s.lostWhileStopped()
	var unrecorded []wire.Key
	for _, obj := range s.copies.List() {
		if !obj.Source.Known() {
			unrecorded = append(unrecorded, obj.Key)
		} else if !s.consider(obj, mayBeLost(obj)) {
			s.supersede(obj)
		}
	}
	p.reportLost()

	// These can be judged only when it is known where each source's copy goes.
	if !await(p.ctx, placed...) {
		return
	}
	for _, key := range unrecorded {
		if obj := s.copies.Get(key); obj != nil {
			s.consider(obj, mayBeLost(obj))
		}
	}
	p.reportLost()
}

// openSecondShelf looks once for copies of the kind that a transform may return in place of the expected one.
// If no source is left to show that it does, they would never be cleaned up.
func (p *pipeline) openSecondShelf(first *shelf) {
	if !await(p.ctx, first.copies.Synced()) {
		return
	}
	scope := p.copiesScope(p.toKinds[1])
	err := guard.Call(func() error {
		from, err := p.to.Collection(scope.GVK, scope.Namespace)
		if err != nil {
			return err
		}
		copies, _, err := from.List(p.ctx, scope.Selectors)
		for _, obj := range copies {
			if obj.Source.Kind == p.signature.Kind {
				p.shelfFor(scope.GVK)
				break
			}
		}
		return err
	})
	if err != nil { // Most members neither have the kind nor may list it.
		logging.From(p.ctx).Debug("Cannot look for copies of the broker's kind", zap.Error(err))
	}
}

// siblings are the pipelines that may write to the shelf.
func (s *shelf) siblings() []*pipeline {
	return slices.DeleteFunc(slices.Clone(s.pipeline.siblings), func(sibling *pipeline) bool {
		return !slices.ContainsFunc(sibling.toKinds, sameGroupKind(s.copies.GVK))
	})
}

// consider gives the pipeline the chore of removing obj, and reports true, if that seems to have lost its source.
func (s *shelf) consider(obj *wire.Object, afterGrace bool) bool {
	source, orphaned := s.orphaned(obj)
	if orphaned {
		c := chore{place: place{s, obj.Key}}
		if afterGrace {
			c.lost = loss{at: time.Now(), origin: obj.Origin}
		}
		s.pipeline.assign(source, c)
	}
	return orphaned
}

// supersede has obj removed if it turns out that its source's copy has another name.
func (s *shelf) supersede(obj *wire.Object) {
	if source, made := s.madeFrom(obj); made && s.pipeline.signed(obj) && !s.claimed(obj) {
		s.pipeline.assign(source, chore{place: place{s, obj.Key}, superseded: &wire.Claim{Origin: obj.Origin, Source: obj.Source}})
	}
}

func (p *pipeline) assign(source wire.Key, c chore) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.recordLocked(source)
	if r.addChore(c); !c.lost.at.IsZero() {
		p.lost++
	}
	p.settleLocked(source, r)
	p.queue.Defer(source)
}

// orphaned returns obj's source if no cache has that, and it falls to this pipeline to delete obj.
func (s *shelf) orphaned(obj *wire.Object) (source wire.Key, orphaned bool) {
	p := s.pipeline
	source, made := s.madeFrom(obj)
	if !made || s.claimed(obj) {
		return source, false
	}
	for _, sibling := range s.siblings() {
		key, known := sibling.sourceOf(obj)
		if known && (sibling.isSourceOf(obj, sibling.sources.Get(key)) || sibling.watches(key) && !p.watches(source)) {
			return source, false
		}
	}
	return source, p.watches(source) || p.signed(obj)
}

// madeFrom returns the source of an object that this pipeline may have made.
func (s *shelf) madeFrom(obj *wire.Object) (source wire.Key, made bool) {
	p := s.pipeline
	foreign := obj.Stamped && obj.Origin != p.clusterID
	switch {
	case obj.Deleting, obj.Source.Direct: // It is going already, or never had a source.
	case p.up && (foreign || !obj.Stamped): // It is another member's, or the broker's own.
	case !p.up && !foreign && (p.clusterID != "" || !obj.Source.Known()): // It is native.
	case !p.up && p.toNamespace != "" && obj.Key.Namespace != "" && obj.Key.Namespace != p.toNamespace && !obj.Source.Known(): // Imports do not land there.
	case obj.Source.Known() && obj.Source.Syncer != p.signature.Syncer: // Another syncer made it.
	default:
		if source, made = p.sourceOf(obj); !made && !obj.Source.Known() {
			logging.From(p.ctx).Warn("A copy does not say which namespace it is from, so it is never cleaned up", zap.Stringer("copy", obj.Key))
		}
	}
	return source, made
}

// claimed reports whether a source that may be obj's has its copy there.
func (s *shelf) claimed(obj *wire.Object) bool {
	return s.anySibling(func(sibling *pipeline) bool {
		mayBeItsSource := func(source wire.Key) bool {
			if obj.Source.Known() {
				return source == obj.Source.Key()
			}
			from := sibling.records[source].originNamespace
			return from == obj.OriginNamespace || from == "" || obj.OriginNamespace == ""
		}
		for gvk, other := range sibling.shelves {
			if sameGroupKind(gvk)(s.copies.GVK) && slices.ContainsFunc(other.claims[obj.Key], mayBeItsSource) {
				return true
			}
		}
		return false
	})
}

// anySibling asks each under its own lock.
func (s *shelf) anySibling(holds func(sibling *pipeline) bool) bool {
	return slices.ContainsFunc(s.siblings(), func(sibling *pipeline) bool {
		sibling.mu.Lock()
		defer sibling.mu.Unlock()
		return holds(sibling)
	})
}

// sourceOf returns the name that obj's source would have among this pipeline's.
func (p *pipeline) sourceOf(obj *wire.Object) (source wire.Key, known bool) {
	if obj.Source.Known() {
		return obj.Source.Key(), obj.Source.Kind == p.signature.Kind
	}
	return p.impliedSource(obj.Key.Name, obj.OriginNamespace)
}

// impliedSource is admiral's way from a copy to its source, which holds only if no transform has renamed it.
func (p *pipeline) impliedSource(name, originNamespace string) (source wire.Key, known bool) {
	watched := p.sources.Collection()
	if watched.Namespaced && watched.Namespace == "" {
		return wire.Key{Namespace: originNamespace, Name: name}, originNamespace != ""
	}
	return wire.Key{Namespace: watched.Namespace, Name: name}, true
}

func (p *pipeline) watches(source wire.Key) bool {
	namespace := p.sources.Collection().Namespace
	return namespace == "" || namespace == source.Namespace
}

// isSourceOf takes what bears the name of obj's source, or nil. The name may have passed to an object that is not synced.
func (p *pipeline) isSourceOf(obj, named *wire.Object) bool {
	return named != nil && (p.passes(named) || !obj.Source.Known() || obj.Source.UID == named.UID)
}

// signed reports whether this syncer is sure to have made obj. Otherwise a source that it does not select may be another's to sync.
func (p *pipeline) signed(obj *wire.Object) bool {
	return obj.Source.Known() && obj.Source.Syncer == p.signature.Syncer && obj.Source.Scope == p.signature.Scope
}
