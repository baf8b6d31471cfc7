package broker

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
	"github.com/skein/skein/pkg/broker/internal/wire"
)

// sweep looks for copies whose sources were deleted while the syncer was stopped. It reads only caches, and queues clean-ups, which ask the
// servers before they delete.
func (s *targetIndex) sweep() {
	p := s.pipeline
	if p.up && p.clusterID == "" {
		return // Without an ID, this member's copies cannot be told from another's.
	}
	synced, located := []<-chan struct{}{s.copies.Synced()}, []<-chan struct{}{}
	for _, sibling := range s.siblings() {
		synced, located = append(synced, sibling.sources.Synced()), append(located, sibling.located)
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
		} else if !s.queueIfOrphaned(obj, mayBeLost(obj)) {
			s.supersede(obj)
		}
	}
	p.reportLost()

	// Copies without a source annotation can be checked only once the location of every source's copy is known.
	if !await(p.ctx, located...) {
		return
	}
	for _, key := range unrecorded {
		if obj := s.copies.Get(key); obj != nil {
			s.queueIfOrphaned(obj, mayBeLost(obj))
		}
	}
	p.reportLost()
}

// findCopiesOfBrokerKind lists once for imports that have the broker's kind, which a transform may return in place of the local one. Without
// this, they would never be cleaned up once all of their sources are gone.
func (p *pipeline) findCopiesOfBrokerKind(first *targetIndex) {
	if !await(p.ctx, first.copies.Synced()) {
		return
	}
	scope := p.copiesScope(p.toKinds[1])
	err := goroutine.Recover(func() error {
		from, err := p.to.Collection(scope.GVK, scope.Namespace)
		if err != nil {
			return err
		}
		copies, err := from.List(p.ctx, scope.Selectors)
		for _, obj := range copies {
			if obj.Source.Kind == p.sourceTemplate.Kind {
				p.targetIndexFor(scope.GVK)
				break
			}
		}
		return err
	})
	if err != nil { // Most members neither have the kind nor may list it.
		logging.From(p.ctx).Debug("Cannot look for copies of the broker's kind", zap.Error(err))
	}
}

// siblings are the pipelines that may write copies of this kind.
func (s *targetIndex) siblings() []*pipeline {
	return slices.DeleteFunc(slices.Clone(s.pipeline.siblings), func(sibling *pipeline) bool {
		return !slices.ContainsFunc(sibling.toKinds, sameGroupKind(s.copies.GVK))
	})
}

// queueIfOrphaned queues a clean-up of obj, and reports true, if obj seems to have lost its source.
func (s *targetIndex) queueIfOrphaned(obj *wire.Object, afterGrace bool) bool {
	source, orphaned := s.orphaned(obj)
	if orphaned {
		c := cleanup{location: location{s, obj.Key}}
		if afterGrace {
			c.lost = loss{at: time.Now(), origin: obj.Origin}
		}
		s.pipeline.assign(source, c)
	}
	return orphaned
}

// supersede queues a clean-up that removes obj if its source turns out to have its copy under another name.
func (s *targetIndex) supersede(obj *wire.Object) {
	if source, made := s.madeFrom(obj); made && s.pipeline.madeHere(obj) && !s.inUse(obj) {
		s.pipeline.assign(source, cleanup{location: location{s, obj.Key}, superseded: &wire.Ownership{Origin: obj.Origin, Source: obj.Source}})
	}
}

func (p *pipeline) assign(source wire.Key, c cleanup) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.recordLocked(source)
	if r.addCleanup(c); !c.lost.at.IsZero() {
		p.lost++
	}
	p.refreshLocked(source, r)
	p.queue.Defer(source)
}

// orphaned reports whether no cache has obj's source, and this pipeline is the one that should delete obj.
func (s *targetIndex) orphaned(obj *wire.Object) (source wire.Key, orphaned bool) {
	p := s.pipeline
	source, made := s.madeFrom(obj)
	if !made || s.inUse(obj) {
		return source, false
	}
	for _, sibling := range s.siblings() {
		key, known := sibling.sourceOf(obj)
		if known && (sibling.isSourceOf(obj, sibling.sources.Get(key)) || sibling.watches(key) && !p.watches(source)) {
			return source, false
		}
	}
	return source, p.watches(source) || p.madeHere(obj)
}

// madeFrom returns the source of an object that this pipeline may have made.
func (s *targetIndex) madeFrom(obj *wire.Object) (source wire.Key, made bool) {
	p := s.pipeline
	foreign := obj.HasOrigin && obj.Origin != p.clusterID
	switch {
	case obj.Deleting, obj.Source.Direct: // It is being deleted already, or never had a source.
	case p.up && (foreign || !obj.HasOrigin): // It is another member's, or the broker's own.
	case !p.up && !foreign && (p.clusterID != "" || !obj.Source.Known()): // It was created in this cluster.
	case !p.up && p.toNamespace != "" && obj.Key.Namespace != "" && obj.Key.Namespace != p.toNamespace && !obj.Source.Known(): // Imports do not land there.
	case obj.Source.Known() && obj.Source.Syncer != p.sourceTemplate.Syncer: // Another syncer made it.
	default:
		if source, made = p.sourceOf(obj); !made && !obj.Source.Known() {
			logging.From(p.ctx).Warn("A copy does not say which namespace it is from, so it is never cleaned up", zap.Stringer("copy", obj.Key))
		}
	}
	return source, made
}

// inUse reports whether a source that may be obj's wants its copy under obj's name.
func (s *targetIndex) inUse(obj *wire.Object) bool {
	return s.anySibling(func(sibling *pipeline) bool {
		mayBeItsSource := func(source wire.Key) bool {
			if obj.Source.Known() {
				return source == obj.Source.Key()
			}
			from := sibling.records[source].originNamespace
			return from == obj.OriginNamespace || from == "" || obj.OriginNamespace == ""
		}
		for gvk, other := range sibling.targetIndexes {
			if sameGroupKind(gvk)(s.copies.GVK) && slices.ContainsFunc(other.sourcesByCopy[obj.Key], mayBeItsSource) {
				return true
			}
		}
		return false
	})
}

// anySibling reports whether holds is true of some sibling, calling it under that sibling's lock.
func (s *targetIndex) anySibling(holds func(sibling *pipeline) bool) bool {
	return slices.ContainsFunc(s.siblings(), func(sibling *pipeline) bool {
		sibling.mu.Lock()
		defer sibling.mu.Unlock()
		return holds(sibling)
	})
}

// sourceOf returns the name that obj's source would have in this pipeline.
func (p *pipeline) sourceOf(obj *wire.Object) (source wire.Key, known bool) {
	if obj.Source.Known() {
		return obj.Source.Key(), obj.Source.Kind == p.sourceTemplate.Kind
	}
	return p.impliedSource(obj.Key.Name, obj.OriginNamespace)
}

// impliedSource derives a source's name from its copy's, as admiral does. That is right only if no transform has renamed the copy.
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

// isSourceOf reports whether named, which has the name of obj's source and may be nil, is that source. The name may now belong to an object
// that is not synced.
func (p *pipeline) isSourceOf(obj, named *wire.Object) bool {
	return named != nil && (p.passes(named) || !obj.Source.Known() || obj.Source.UID == named.UID)
}

// madeHere reports whether this syncer certainly made obj. If not, a source that it does not select may belong to another syncer.
func (p *pipeline) madeHere(obj *wire.Object) bool {
	return obj.Source.Known() && obj.Source.Syncer == p.sourceTemplate.Syncer && obj.Source.Scope == p.sourceTemplate.Scope
}
