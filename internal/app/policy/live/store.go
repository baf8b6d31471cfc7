package live

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
)

// finalizer keeps a Placement until its copies have gone, also when its namespace is deleted.
const finalizer = "skein.dev/copies"

// store makes the Placement say status, or deletes it if that is nil.
func (p *pass) store(ctx context.Context, status *placement.PlacementStatus) error {
	before, formerBefore := p.stored, p.former
	key := p.keyFor(status)
	if p.stored != nil && client.ObjectKeyFromObject(p.stored) != key {
		if _, err := p.reread(ctx, client.ObjectKeyFromObject(p.stored), p.stored); err != nil {
			return fmt.Errorf("reading its Placement: %w", err)
		}
		p.stored, p.former = p.former, p.stored
	}
	err := p.write(ctx, key, status)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) {
		if p.stored, err = p.reread(ctx, key, p.stored); err == nil {
			err = p.write(ctx, key, status)
		}
	}
	if err == nil && p.former != nil {
		if p.former, err = p.reread(ctx, client.ObjectKeyFromObject(p.former), p.former); err == nil {
			p.former, err = p.deletePlacement(ctx, p.former)
		}
	}
	if p.stored != before || p.former != formerBefore {
		p.update(func() { p.record.stored, p.record.former = p.stored, p.former })
	}
	if err != nil {
		return fmt.Errorf("writing its Placement %s: %w", key, err)
	}
	return nil
}

// keyFor returns the template's usual key, or that of its tombstone once it is deleted and only clusters that have left have copies.
func (p *pass) keyFor(status *placement.PlacementStatus) client.ObjectKey {
	if !templateIsGone(status) {
		return p.key
	}
	switch tombstone := p.opts.TombstoneKey(p.id); {
	case p.stored != nil && p.stored.Name == tombstone.Name:
		return tombstone
	case status != nil && status.Conditions[0].Reason == engine.ReasonTemplateGone && len(status.Clusters) > 0 &&
		!slices.ContainsFunc(status.Clusters, func(c placement.Copy) bool { return c.LeftAt == nil }):
		return tombstone
	default:
		return p.key
	}
}

// reread returns nil if there is no such Placement, and last if that cannot be told. It stops the reconciler if a restore has undone last.
func (p *pass) reread(ctx context.Context, key client.ObjectKey, last *placement.Placement) (*placement.Placement, error) {
	found := &placement.Placement{}
	switch err := p.hub.GetAPIReader().Get(ctx, key, found); {
	case last != nil && (apierrors.IsNotFound(err) && isProtected(last) || err == nil && undoes(found, last)):
		p.stop(errRestored)
		return last, errRestored
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return last, err
	default:
		return found, nil
	}
}

// readIfNew takes over a Placement that somebody has brought back, as from a backup.
func (p *pass) readIfNew(ctx context.Context) error {
	var unread client.ObjectKey
	if p.update(func() { unread = p.record.unread }); unread.Name == "" {
		return nil
	}
	found, err := p.reread(ctx, unread, nil)
	if err != nil {
		return err
	}
	p.update(func() {
		if p.record.unread = (client.ObjectKey{}); found != nil {
			p.restore(p.record, found)
		}
	})
	return nil
}

func (p *pass) write(ctx context.Context, key client.ObjectKey, status *placement.PlacementStatus) (err error) {
	if status == nil {
		p.stored, err = p.deletePlacement(ctx, p.stored)
		return err
	}
	next := &placement.Placement{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	if p.stored != nil {
		p.stored.ObjectMeta.DeepCopyInto(&next.ObjectMeta)
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, engine.OwnUIDAnnotation, string(next.UID))
	}
	next.Spec = placement.PlacementSpec{APIVersion: p.gvk.GroupVersion().String(), Kind: p.gvk.Kind, Name: p.id.Name}
	tombstone := key != p.key
	if tombstone {
		next.Spec.Namespace = p.id.Namespace
	}
	addedFinalizer := !tombstone && next.DeletionTimestamp == nil && controllerutil.AddFinalizer(next, finalizer)
	// One that has been updated before cannot be taken for a restored one, and needs no write for the annotation's sake.
	unmarked := p.stored != nil && engine.StatusOf(p.stored).Basis.Restored != p.stored.Status.Basis.Restored
	if p.stored != nil && !addedFinalizer && !unmarked && next.Spec == p.stored.Spec && equality.Semantic.DeepEqual(status, &p.stored.Status) {
		return nil
	}
	status.DeepCopyInto(&next.Status)
	hub := client.WithFieldOwner(p.hub.GetClient(), engine.FieldManager)
	switch {
	case p.stored != nil:
		err = hub.Update(ctx, next)
	case status.Conditions[0].Reason == engine.ReasonTemplateGone && (!tombstone || p.former == nil):
		return nil // Somebody has forced it out. Its copies are still removed while this process runs.
	default:
		err = hub.Create(ctx, next)
	}
	if err != nil {
		return err
	}
	created := p.stored == nil
	if p.stored = next; created && engine.StatusOf(next).Basis.Restored {
		return p.write(ctx, key, status) // It would pass for a restored one until it has the annotation.
	}
	return nil
}

// deletePlacement deletes a Placement, which may be nil, and returns what is left of it.
func (p *pass) deletePlacement(ctx context.Context, stored *placement.Placement) (*placement.Placement, error) {
	if stored == nil {
		return nil, nil
	}
	hub, next := client.WithFieldOwner(p.hub.GetClient(), engine.FieldManager), stored.DeepCopy()
	next.Status = placement.PlacementStatus{}
	controllerutil.RemoveFinalizer(next, finalizer)
	err := hub.Update(ctx, next)
	if err == nil && stored.DeletionTimestamp == nil {
		err = hub.Delete(ctx, next, client.Preconditions{UID: &next.UID})
	}
	if err != nil {
		return stored, err
	}
	return nil, nil
}

// storeUndecided tells why nothing can be decided, if there is a failure yet. Nothing else changes.
func (p *pass) storeUndecided(ctx context.Context, reason, failure string) error {
	if p.stored == nil || failure == "" {
		return nil
	}
	status := *engine.StatusOf(p.stored)
	status.Conditions = slices.Clone(status.Conditions)
	meta.SetStatusCondition(&status.Conditions, metav1.Condition{
		Type: placement.ConditionScheduled, Status: metav1.ConditionFalse, Reason: reason, Message: truncated(failure + "; the copies stay as they are"),
	})
	return p.store(ctx, &status)
}
