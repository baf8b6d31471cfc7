package endpoint

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein/skein/pkg/broker/internal/wire"
)

// attempts bounds the immediate retries of a write after a conflict.
const attempts = 5

// Prior is what a writer already knows of the copy, without a request.
type Prior struct {
	// Trusted is whether Copy, even if nil, can be used without a read. If it is out of date, the server rejects the write.
	Trusted bool
	// Name is the copy's, if the server has generated one.
	Name string
	// NoOtherCopies is whether no other object can be the copy, which saves a list by labels.
	NoOtherCopies bool
	Copy          *wire.Object
	LastWrite     *wire.LastWrite
}

// errGone means that a copy was deleted between its read and its update.
var errGone = errors.New("it was deleted meanwhile")

// Put creates or updates the copy to match m. It writes nothing if the copy already matches.
func (c Collection) Put(ctx context.Context, m *wire.Manifest, prior Prior) (*wire.LastWrite, error) {
	var stored *wire.Object
	err := c.withCopy(ctx, m, prior, func(existing *wire.Object) (err error) {
		if existing == nil {
			stored, err = c.create(ctx, m)
		} else {
			stored, err = c.update(ctx, m, existing, m.Changes(existing, prior.LastWrite))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return m.LastWrite(stored), nil
}

// Remove deletes m's copy, and reports whether there was one.
func (c Collection) Remove(ctx context.Context, m *wire.Manifest, prior Prior) (found bool, err error) {
	// If the cache wrongly lacks the copy, no failing write would reveal that, so the server is asked.
	prior.Trusted = prior.Trusted && prior.Copy != nil
	err = c.withCopy(ctx, m, prior, func(existing *wire.Object) (err error) {
		if existing != nil {
			found, err = c.Delete(ctx, existing)
		}
		return err
	})
	return found, err
}

// withCopy calls write with m's existing copy, or with nil if there is none. It fails if the copy has another origin. After a conflict it
// reads the copy again and retries.
func (c Collection) withCopy(ctx context.Context, m *wire.Manifest, prior Prior, write func(existing *wire.Object) error) (err error) {
	existing, cached := prior.Copy, prior.Trusted
	for range attempts {
		if !cached {
			if existing, err = c.locate(ctx, m, prior); err != nil {
				return err
			}
		}
		err = nil
		if existing != nil {
			err = m.Check(existing)
		}
		if err == nil {
			err = write(existing)
		}
		raced := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || errors.Is(err, errGone)
		if !raced && (!cached || !errors.Is(err, wire.ErrOtherOrigin)) {
			break
		}
		cached = false
	}
	return err
}

// Delete deletes obj if it has not changed since it was read, and reports whether it was still there.
func (c Collection) Delete(ctx context.Context, obj *wire.Object) (found bool, err error) {
	var options metav1.DeleteOptions
	if obj.UID != "" {
		// The resource version is checked too, since admiral takes an object over without changing its UID.
		options.Preconditions = &metav1.Preconditions{UID: &obj.UID, ResourceVersion: &obj.Version}
	}
	ctx, done := c.begin(ctx, "delete")
	defer done()
	if err = c.client.Delete(ctx, obj.Key.Name, options); apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}

func (c Collection) create(ctx context.Context, m *wire.Manifest) (*wire.Object, error) {
	obj, err := m.Over(nil, c.annotation)
	if err != nil {
		return nil, err
	}
	request, done := c.begin(ctx, "create")
	created, err := c.pack(c.client.Create(request, obj, metav1.CreateOptions{FieldManager: wire.FieldManager}))
	done()
	if err != nil || !m.Changes(created, nil).Status {
		return created, err
	}
	stored, err := c.writeStatus(ctx, m, created)
	if apierrors.IsNotFound(err) {
		return created, nil
	}
	return stored, err
}

func (c Collection) update(ctx context.Context, m *wire.Manifest, existing *wire.Object, changes wire.Changes) (*wire.Object, error) {
	var statusErr error
	if changes.Status {
		switch stored, err := c.writeStatus(ctx, m, existing); {
		case err == nil:
			existing, changes.Status = stored, false
		case apierrors.IsNotFound(err): // There is no subresource, so the status goes with the rest.
			changes.Body = true
		case apierrors.IsConflict(err):
			return nil, err
		default: // The rest need not wait, and may be what the status needs to be valid.
			statusErr = err
		}
	}
	if !changes.Body {
		return existing, statusErr
	}

	obj, err := m.Over(existing, c.annotation)
	if err != nil {
		return nil, err
	}
	if status, has := existing.Unpack().Object["status"]; has && !changes.Status {
		obj.Object["status"] = status
	}
	stored, err := c.replace(ctx, obj)
	recreated := existing.Source.UID != "" && m.Source.UID != "" && existing.Source.UID != m.Source.UID
	if apierrors.IsInvalid(err) && recreated && m.WasSent(existing) {
		// Only the source's UID has changed, as after a restore. The immutable field was then set by the target cluster, like the volume of a
		// PersistentVolumeClaim, so only the annotation is updated.
		if obj, err = m.SourceOver(existing, c.annotation); err == nil {
			stored, err = c.replace(ctx, obj)
		}
		recreated = false
	}
	switch {
	case apierrors.IsNotFound(err):
		return nil, errGone
	case apierrors.IsInvalid(err) && recreated && !existing.Deleting:
		// The source was deleted and created again unnoticed, and the new one differs in an immutable field.
		if _, err := c.Delete(ctx, existing); err != nil {
			return nil, err
		}
		return nil, errGone
	case err != nil:
		return nil, err
	default:
		return stored, statusErr
	}
}

func (c Collection) replace(ctx context.Context, obj *unstructured.Unstructured) (*wire.Object, error) {
	ctx, done := c.begin(ctx, "update")
	defer done()
	return c.pack(c.client.Update(ctx, obj, metav1.UpdateOptions{FieldManager: wire.FieldManager}))
}

func (c Collection) writeStatus(ctx context.Context, m *wire.Manifest, existing *wire.Object) (*wire.Object, error) {
	obj, err := m.StatusOver(existing, c.annotation)
	if err != nil {
		return nil, err
	}
	ctx, done := c.begin(ctx, "status")
	defer done()
	stored, err := c.pack(c.client.UpdateStatus(ctx, obj, metav1.UpdateOptions{FieldManager: wire.FieldManager}))
	if err != nil {
		return nil, fmt.Errorf("writing the status: %w", err)
	}
	return stored, nil
}

// begin counts a write, and gives it a timeout.
func (c Collection) begin(ctx context.Context, verb string) (request context.Context, done func()) {
	if c.Wrote != nil {
		c.Wrote(verb)
	}
	return context.WithTimeout(ctx, requestTimeout)
}
