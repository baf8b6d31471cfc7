package broker

import (
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein/skein/internal/logging"
	"github.com/skein/skein/pkg/broker/internal/endpoint"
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
	var unexplained []wire.Key
	for _, obj := range s.copies.List() {
		if !obj.Source.Known() || !s.consider(obj) {
			unexplained = append(unexplained, obj.Key)
		}
	}

	// The rest can be judged only when it is known where each source's copy goes.
	if !await(p.ctx, placed...) {
		return
	}
	for _, key := range unexplained {
		if obj := s.copies.Get(key); obj != nil {
			s.consider(obj)
			s.supersede(obj)
		}
	}
}

// siblings are the pipelines that may write to the shelf.
func (s *shelf) siblings() []*pipeline {
	return slices.DeleteFunc(slices.Clone(s.pipeline.siblings), func(sibling *pipeline) bool {
		return !slices.ContainsFunc(sibling.toKinds, sameGroupKind(s.copies.GVK))
	})
}

// consider gives the pipeline the chore of removing obj, and reports true, if that seems to have lost its source.
func (s *shelf) consider(obj *wire.Object) bool {
	source, orphaned := s.orphaned(obj)
	if orphaned {
		s.pipeline.assign(source, chore{place: place{s, obj.Key}})
	}
	return orphaned
}

// supersede has obj removed if its source's copy has got another name.
func (s *shelf) supersede(obj *wire.Object) {
	p := s.pipeline
	if !p.signed(obj) {
		return
	}
	source, made := s.madeFrom(obj)
	if !made || s.claimed(obj) {
		return
	}
	p.mu.Lock()
	elsewhere := p.records[source] != nil && p.records[source].place != place{}
	p.mu.Unlock()
	if elsewhere {
		p.assign(source, chore{place: place{s, obj.Key}, superseded: &wire.Claim{Origin: obj.Origin, Source: obj.Source}})
	}
}

func (p *pipeline) assign(source wire.Key, c chore) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.recordLocked(source)
	r.addChore(c)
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
	case obj.Deleting || obj.Source.Direct:
	case p.up && (foreign || !obj.Stamped):
	case !p.up && !foreign && (p.clusterID != "" || !obj.Source.Known()):
	case !p.up && p.toNamespace != "" && obj.Key.Namespace != "" && obj.Key.Namespace != p.toNamespace && !obj.Source.Known():
	case obj.Source.Known() && obj.Source.Syncer != p.signature.Syncer:
	default:
		if source, made = p.sourceOf(obj); !made && !obj.Source.Known() {
			logging.From(p.ctx).Warn("A copy does not say which namespace it is from, so it is never cleaned up", zap.Stringer("copy", obj.Key))
		}
	}
	return source, made
}

// claimed reports whether a source that may be obj's has its copy there.
func (s *shelf) claimed(obj *wire.Object) bool {
	return slices.ContainsFunc(s.siblings(), func(sibling *pipeline) bool {
		sibling.mu.Lock()
		defer sibling.mu.Unlock()
		for gvk, other := range sibling.shelves {
			claimants := other.claims[obj.Key]
			if sameGroupKind(gvk)(s.copies.GVK) && (slices.Contains(claimants, obj.Source.Key()) || len(claimants) > 0 && !obj.Source.Known()) {
				return true
			}
		}
		return false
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

// tidy removes a copy if the servers confirm what the caches suggested.
func (j *job) tidy(ctx context.Context, c chore) error {
	target, err := c.collection()
	if err != nil {
		return err
	}
	obj, err := target.Get(ctx, c.key.Name)
	switch {
	case err != nil:
	case obj == nil:
	case c.superseded == nil:
		return j.deleteOrphan(ctx, c.place, target, obj)
	case !obj.Deleting && c.superseded.Check(obj) == nil && !c.shelf.claimed(obj):
		_, err = target.Delete(ctx, obj)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", c.place, err)
	}
	return nil
}

// deleteOrphan is an ordinary Delete, but for the source being rebuilt from its copy.
func (j *job) deleteOrphan(ctx context.Context, at place, target endpoint.Collection, obj *wire.Object) error {
	if source, orphaned := at.shelf.orphaned(obj); !orphaned || source != j.key {
		return nil
	}
	if remains, err := at.shelf.sourceRemains(ctx, obj); err != nil || remains {
		return err
	}
	source, err := j.rebuild(obj, at)
	if err != nil {
		return err
	}
	p, err := j.plan(source, Delete)
	switch {
	case err != nil:
		return err
	case p.manifest == nil && p.retry:
		return errRequeued
	case p.manifest == nil:
		return nil
	case !obj.Source.Known() && p.place != at:
		logging.From(ctx).Warn("A copy seems to have no source, but a transform may have renamed it, so it stays", zap.Stringer("copy", obj.Key))
		return nil
	}
	found, err := target.Delete(ctx, obj)
	if err != nil {
		return fmt.Errorf("%s: %w", at, err)
	}
	logging.From(ctx).Info("Deleted a copy whose source is gone", zap.Stringer("object", j.key), zap.Stringer("copy", obj.Key))
	if err = j.conclude(p, found); err != nil {
		// With the copy gone, only an event can bring the hooks back.
		j.locked(func(r *record) { r.events = slices.Insert(r.events, 0, event{op: Delete, source: source, at: j.began}) })
	}
	return err
}

// sourceRemains asks the server, since a cache may lag behind another replica, which has just made the copy.
func (s *shelf) sourceRemains(ctx context.Context, obj *wire.Object) (bool, error) {
	for _, sibling := range s.siblings() {
		key, known := sibling.sourceOf(obj)
		if !known || !sibling.watches(key) {
			continue
		}
		var selectors endpoint.Selectors
		if sibling.signed(obj) {
			selectors = sibling.from.Selectors
		}
		from, err := sibling.from.Endpoint.Collection(sibling.from.GVK, key.Namespace)
		if err != nil {
			return false, err
		}
		named, err := from.Find(ctx, key.Name, selectors)
		if err != nil {
			return false, fmt.Errorf("looking for it in %s: %w", sibling.from.Endpoint.Name, err)
		}
		if sibling.isSourceOf(obj, named) {
			return true, nil
		}
	}
	return false, nil
}

// rebuild returns as much of obj's source as obj tells.
func (j *job) rebuild(obj *wire.Object, at place) (*wire.Object, error) {
	stored, source := obj.Unpack(), &unstructured.Unstructured{Object: map[string]any{}}
	labels, annotations := stored.GetLabels(), stored.GetAnnotations()
	if at.shelf.copies.GVK == j.from.GVK {
		source = stored
		delete(source.Object, "metadata")
	}
	if j.up {
		delete(labels, wire.ClusterLabel)
		delete(labels, wire.NamespaceLabel)
	}
	source.SetGroupVersionKind(j.from.GVK)
	source.SetNamespace(j.key.Namespace)
	source.SetName(j.key.Name)
	source.SetUID(obj.Source.UID)
	source.SetLabels(labels)
	source.SetAnnotations(annotations)
	return wire.Pack(source, j.from.Endpoint.Annotation)
}
