package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein/skein/internal/util/logging"
	"github.com/skein/skein/pkg/broker/internal/endpoint"
	"github.com/skein/skein/pkg/broker/internal/wire"
)

// tidy removes a copy if the servers confirm what the caches suggested.
func (j *job) tidy(ctx context.Context, c chore) error {
	if c.superseded != nil && !j.placedElsewhere(c) {
		return nil
	}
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

// placedElsewhere reports whether the source has a copy under another name, and no pipeline may yet want this one.
func (j *job) placedElsewhere(c chore) (elsewhere bool) {
	j.locked(func(r *record) { elsewhere = r.place != c.place && (c.moved || r.place != place{}) })
	return elsewhere && !c.shelf.anySibling(func(sibling *pipeline) bool {
		r := sibling.records[j.key]
		return r != nil && r.unplaced
	})
}

// deleteOrphan is an ordinary Delete, but for the source being rebuilt from its copy.
func (j *job) deleteOrphan(ctx context.Context, at place, target endpoint.Collection, obj *wire.Object) error {
	if source, orphaned := at.shelf.orphaned(obj); !orphaned || source != j.key {
		return nil
	}
	if remains, err := at.shelf.sourceRemains(ctx, obj); err != nil || remains {
		return err
	}
	const kept = "A copy seems to have no source, but a transform may have renamed it, so it stays"
	if !obj.Source.Known() && at.shelf.anySibling(func(sibling *pipeline) bool { return sibling.transform != nil && sibling.placeless }) {
		logging.From(ctx).Warn(kept, zap.Stringer("copy", obj.Key))
		return nil
	}
	source, err := j.rebuild(obj, at)
	if err != nil {
		return err
	}
	if obj.Source.Known() {
		if err := errors.Join(j.checkClusterID(obj), j.checkSelection(ctx, at, source)); err != nil {
			return fmt.Errorf("%s: %w", at, err)
		}
	}
	p, err := j.plan(source, Delete)
	if err != nil || p.manifest == nil {
		return err
	}
	if !obj.Source.Known() && p.place != at {
		logging.From(ctx).Warn(kept, zap.Stringer("copy", obj.Key))
		return nil
	}
	found, err := target.Delete(ctx, obj)
	if err != nil {
		return fmt.Errorf("%s: %w", at, err)
	}
	j.noteCleaned(obj)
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
