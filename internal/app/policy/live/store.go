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
	"github.com/skein/skein/internal/app/policy/courier"
	"github.com/skein/skein/internal/app/policy/engine"
)

// finalizer keeps a Placement until its copies have gone, also when its namespace is deleted.
const finalizer = "skein.dev/copies"

// store makes the Placement say status, or deletes it if that is nil.
func (p *pass) store(ctx context.Context, status *placement.PlacementStatus) error {
	before := p.stored
	err := p.write(ctx, status)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) {
		if err = p.reread(ctx); err == nil {
			err = p.write(ctx, status)
		}
	}
	if p.stored != before {
		p.update(func() { p.record.stored = p.stored })
	}
	if err != nil {
		return fmt.Errorf("writing its Placement %s: %w", p.key, err)
	}
	return nil
}

func (p *pass) reread(ctx context.Context) error {
	found := &placement.Placement{}
	switch err := p.hub.GetAPIReader().Get(ctx, p.key, found); {
	case apierrors.IsNotFound(err):
		p.stored = nil
	case err != nil:
		return err
	default:
		p.stored = found
	}
	return nil
}

// readIfNew takes over a Placement that somebody has brought back, as from a backup.
func (p *pass) readIfNew(ctx context.Context) error {
	unread := false
	if p.update(func() { unread = p.record.unread }); !unread {
		return nil
	}
	if err := p.reread(ctx); err != nil {
		return err
	}
	p.update(func() {
		p.record.unread = false
		if p.stored != nil {
			p.restore(p.record, p.stored)
		}
	})
	return nil
}

func (p *pass) write(ctx context.Context, status *placement.PlacementStatus) error {
	hub := client.WithFieldOwner(p.hub.GetClient(), courier.FieldManager)
	if status == nil {
		return p.erase(ctx, hub)
	}
	next := &placement.Placement{ObjectMeta: metav1.ObjectMeta{Namespace: p.key.Namespace, Name: p.key.Name}}
	if p.stored != nil {
		p.stored.ObjectMeta.DeepCopyInto(&next.ObjectMeta)
	}
	next.Spec = placement.PlacementSpec{APIVersion: p.gvk.GroupVersion().String(), Kind: p.gvk.Kind, Name: p.id.Name}
	unguarded := next.DeletionTimestamp == nil && controllerutil.AddFinalizer(next, finalizer)
	if p.stored != nil && !unguarded && next.Spec == p.stored.Spec && equality.Semantic.DeepEqual(status, &p.stored.Status) {
		return nil
	}
	status.DeepCopyInto(&next.Status)
	var err error
	switch {
	case p.stored != nil:
		err = hub.Update(ctx, next)
	case status.Conditions[0].Reason == engine.ReasonTemplateGone:
		return nil // Somebody has forced it out. Its copies are still removed while this process runs.
	default:
		err = hub.Create(ctx, next)
	}
	if err == nil {
		p.stored = next
	}
	return err
}

func (p *pass) erase(ctx context.Context, hub client.Client) error {
	if p.stored == nil {
		return nil
	}
	next := p.stored.DeepCopy()
	next.Status = placement.PlacementStatus{}
	controllerutil.RemoveFinalizer(next, finalizer)
	err := hub.Update(ctx, next)
	if err == nil && p.stored.DeletionTimestamp == nil {
		err = hub.Delete(ctx, next, client.Preconditions{UID: &next.UID})
	}
	if err == nil {
		p.stored = nil
	}
	return err
}

// storeUnknown tells why a template cannot be read, if there is a reason yet. Nothing else changes.
func (p *pass) storeUnknown(ctx context.Context, failure string) error {
	if p.stored == nil || failure == "" {
		return nil
	}
	status := p.stored.Status
	status.Conditions = slices.Clone(status.Conditions)
	meta.SetStatusCondition(&status.Conditions, metav1.Condition{
		Type: placement.ConditionScheduled, Status: metav1.ConditionFalse, Reason: "TemplateUnknown", Message: clipped(failure + "; the copies stay as they are"),
	})
	return p.store(ctx, &status)
}
