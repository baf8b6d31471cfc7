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

// cleanUp removes a copy if the servers confirm what the caches suggested.
func (j *job) cleanUp(ctx context.Context, c cleanup) error {
	if c.superseded != nil && !j.locatedElsewhere(c) {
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
		return j.deleteOrphan(ctx, c.location, target, obj)
	case !obj.Deleting && c.superseded.Check(obj) == nil && !c.targetIndex.inUse(obj):
		_, err = target.Delete(ctx, obj)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", c.location, err)
	}
	return nil
}

// locatedElsewhere reports whether the source has a copy under another name, and no pipeline can still turn out to want this one.
func (j *job) locatedElsewhere(c cleanup) (elsewhere bool) {
	j.locked(func(r *record) { elsewhere = r.location != c.location && (c.moved || r.location != location{}) })
	return elsewhere && !c.targetIndex.anySibling(func(sibling *pipeline) bool {
		r := sibling.records[j.key]
		return r != nil && r.unlocated
	})
}

// deleteOrphan handles a copy without a source like an ordinary Delete, with a source that is rebuilt from the copy.
func (j *job) deleteOrphan(ctx context.Context, at location, target endpoint.Collection, obj *wire.Object) error {
	if source, orphaned := at.targetIndex.orphaned(obj); !orphaned || source != j.key {
		return nil
	}
	if remains, err := at.targetIndex.sourceRemains(ctx, obj); err != nil || remains {
		return err
	}
	const kept = "A copy seems to have no source, but a transform may have renamed it, so it stays"
	if !obj.Source.Known() && at.targetIndex.anySibling(func(sibling *pipeline) bool { return sibling.transform != nil && sibling.locationUnknown }) {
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
	if !obj.Source.Known() && p.location != at {
		logging.From(ctx).Warn(kept, zap.Stringer("copy", obj.Key))
		return nil
	}
	found, err := target.Delete(ctx, obj)
	if err != nil {
		return fmt.Errorf("%s: %w", at, err)
	}
	j.noteCleaned(obj)
	logging.From(ctx).Info("Deleted a copy whose source is gone", zap.Stringer("object", j.key), zap.Stringer("copy", obj.Key))
	if err = j.afterWrite(p, found); err != nil {
		// The copy is gone, so a second clean-up would do nothing. Queue an event to have the hooks retried.
		j.locked(func(r *record) { r.events = slices.Insert(r.events, 0, event{op: Delete, source: source, at: j.began}) })
	}
	return err
}

// sourceRemains asks the server whether obj's source exists. The cache may lag behind another replica that has just made the copy.
func (s *targetIndex) sourceRemains(ctx context.Context, obj *wire.Object) (bool, error) {
	for _, sibling := range s.siblings() {
		key, known := sibling.sourceOf(obj)
		if !known || !sibling.watches(key) {
			continue
		}
		var selectors endpoint.Selectors
		if sibling.madeHere(obj) {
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

// rebuild reconstructs obj's source as far as obj allows.
func (j *job) rebuild(obj *wire.Object, at location) (*wire.Object, error) {
	stored, source := obj.Unpack(), &unstructured.Unstructured{Object: map[string]any{}}
	labels, annotations := stored.GetLabels(), stored.GetAnnotations()
	if at.targetIndex.copies.GVK == j.from.GVK {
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
	return wire.Pack(source, j.from.Endpoint.Annotation, nil)
}
