package applier

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/csaupgrade"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/skein/skein/internal/kube/apply"
	"github.com/skein/skein/internal/kube/content"
)

// Label is one label with its value.
type Label struct{ Key, Value string }

// On reports whether obj has the label.
func (l Label) On(obj metav1.Object) bool {
	if l.Key == "" {
		return false
	}
	value, ok := obj.GetLabels()[l.Key]
	return ok && value == l.Value
}

// managers returns whoever wrote the label by update. A manager is named after its program, so only the label can identify it.
func (l Label) managers(entries []metav1.ManagedFieldsEntry) (names []string) {
	label := fieldpath.NewSet(fieldpath.MakePathOrDie("metadata", "labels", l.Key))
	for _, entry := range csaupgrade.FindFieldsOwners(entries, metav1.ManagedFieldsOperationUpdate, label) {
		names = append(names, entry.Manager)
	}
	return names
}

// write applies manifest over existing, which may be nil, takes over the fields that req asks for, and returns the server's object.
func (w Writer) write(ctx context.Context, req Request, manifest, existing *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if existing != nil && req.Predecessor.On(existing) {
		if _, err := w.takeOver(ctx, req, manifest, existing); err != nil {
			return nil, err
		}
	}
	stored, err := w.send(ctx, req, manifest, existing)
	if err != nil && existing != nil && w.patchRejectedFields(ctx, manifest, existing, err) {
		stored, err = w.send(ctx, req, manifest, existing)
	}
	// An object with no managed fields gets them at its first apply, and only then can they be taken over.
	if err == nil && req.Predecessor.On(stored) {
		var adopted bool
		if adopted, err = w.takeOver(ctx, req, manifest, stored); adopted {
			stored, err = w.send(ctx, req, manifest, stored)
		}
	}
	if err == nil && (req.OwnExclusively || req.checksTakeover(existing)) {
		if err = w.ssa().OwnExclusively(ctx, stored); err != nil {
			err = fmt.Errorf("taking over its fields: %w", err)
		}
	}
	return stored, err
}

// takeOver makes the predecessor's fields the writer's, and reports whether there were any. That changes only the managed fields.
func (w Writer) takeOver(ctx context.Context, req Request, manifest, existing *unstructured.Unstructured) (bool, error) {
	var except []string
	if req.LeaveSpec {
		except = []string{"spec"}
	}
	if req.CheckTakeover == nil {
		return w.adopt(ctx, existing, req.Predecessor.managers, except...)
	}
	dryRun := w
	dryRun.Client = client.NewDryRunClient(w.Client)
	// A refusal must leave the fields with the predecessor, or a later apply that is not checked would remove them.
	result, err := dryRun.preview(ctx, req, manifest, existing, except)
	if err == nil {
		err = req.CheckTakeover(existing, result)
	}
	if err != nil {
		return false, err
	}
	adopted, err := w.adopt(ctx, existing, req.Predecessor.managers, except...)
	if err != nil {
		return false, err
	}
	// The preview worked out the removals by itself. Only now can the server confirm them.
	if result, err = dryRun.send(ctx, req, manifest, existing); err == nil {
		err = req.CheckTakeover(existing, result)
	}
	return adopted && err == nil, err
}

// preview returns what send would make of existing once the predecessor's fields are the writer's. w must be a dry run.
func (w Writer) preview(ctx context.Context, req Request, manifest, existing *unstructured.Unstructured, except []string) (*unstructured.Unstructured, error) {
	w.onRequest("create and patch")
	result, err := w.ssa().ApplyAsIfAdopted(ctx, manifest, existing, req.Predecessor.managers, except...)
	if !hasDuplicates(err) {
		return result, err
	}
	w.onRequest("get and patch")
	stored, err := content.Stored(ctx, w.Client, existing)
	if err == nil {
		err = w.ssa().AdoptLocally(stored, req.Predecessor.managers, except...)
	}
	if err != nil {
		return nil, err
	}
	return w.patchOver(ctx, stored, manifest)
}

// send returns a conflict if the name has come to stand for another object than existing.
func (w Writer) send(ctx context.Context, req Request, manifest, existing *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	only := apply.Absent()
	if existing != nil && req.LockVersion {
		only = apply.Unchanged(existing)
	} else if existing != nil {
		only = apply.SameUID(existing)
	}
	w.onRequest("create and patch")
	stored, err := w.ssa().Apply(ctx, manifest, only)
	if hasDuplicates(err) {
		return w.sendWithDuplicates(ctx, manifest, existing)
	}
	return stored, err
}

func (w Writer) adopt(ctx context.Context, obj *unstructured.Unstructured, managers func([]metav1.ManagedFieldsEntry) []string, except ...string) (bool, error) {
	w.onRequest("get and patch")
	adopted, err := w.ssa().Adopt(ctx, obj, managers, except...)
	if err != nil {
		return false, fmt.Errorf("taking over its fields: %w", err)
	}
	return adopted, nil
}

// adoptOwn makes what the writer has created or patched count as applied. Otherwise those fields would stay when they are left out.
func (w Writer) adoptOwn(ctx context.Context, obj *unstructured.Unstructured) error {
	_, err := w.adopt(ctx, obj, func([]metav1.ManagedFieldsEntry) []string { return []string{w.FieldManager} })
	return err
}

func (w Writer) ssa() apply.ServerSide {
	return apply.ServerSide{Client: w.Client, FieldManager: w.FieldManager}
}
