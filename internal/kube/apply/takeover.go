package apply

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/skein/skein/internal/kube/content"
)

// Adopt makes every field that some managers have updated count as applied, so that the next apply removes those that
// it leaves out. It reports whether there were any. An object that has gone or been replaced has none.
// What they have updated under the top-level fields in except is left with no manager.
func (a ServerSide) Adopt(ctx context.Context, existing client.Object, managers func([]metav1.ManagedFieldsEntry) []string, except ...string) (adopted bool, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		adopted = false
		live, err := content.Stored(ctx, a.Client, existing)
		if err != nil || live.GetUID() != existing.GetUID() {
			return err
		}
		names := sets.New(managers(live.GetManagedFields())...)
		if err := disown(live, names, except); err != nil {
			return err
		}
		patch, err := csaupgrade.UpgradeManagedFieldsPatch(live, names, a.FieldManager)
		if err != nil || patch == nil {
			return err
		}
		err = a.Client.Patch(ctx, live, client.RawPatch(types.JSONPatchType, patch))
		adopted = err == nil
		return err
	})
	return adopted, client.IgnoreNotFound(err)
}

// disown removes top-level fields, and all under them, from what the managers have updated.
func disown(obj *unstructured.Unstructured, managers sets.Set[string], topLevel []string) error {
	unwanted := fieldpath.NewSet()
	for _, name := range topLevel {
		unwanted.Insert(fieldpath.MakePathOrDie(name))
	}
	entries := obj.GetManagedFields()
	for n, entry := range entries {
		if !managers.Has(entry.Manager) || entry.Operation != metav1.ManagedFieldsOperationUpdate {
			continue
		}
		fields, err := fieldsOf(entry)
		if err != nil {
			return err
		}
		rest, err := fields.RecursiveDifference(unwanted).ToJSON()
		if err != nil {
			return err
		}
		entries[n].FieldsV1 = metav1.NewFieldsV1(string(rest))
	}
	obj.SetManagedFields(entries)
	return nil
}

// OwnExclusively takes the applied fields away from their earlier managers, since a shared field would stay when it is
// left out. stored is what Apply returned. It becomes the server's copy, unless someone has edited that since.
func (a ServerSide) OwnExclusively(ctx context.Context, stored *unstructured.Unstructured) error {
	entries := stored.GetManagedFields()
	own := slices.IndexFunc(entries, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == a.FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply
	})
	if own < 0 {
		return nil
	}
	applied, err := fieldsOf(entries[own])
	if err != nil {
		return err
	}
	shared := false
	for n, entry := range entries {
		fields, err := fieldsOf(entry)
		if err != nil {
			return err
		}
		if n == own || fields.Intersection(applied).Empty() {
			continue
		}
		rest, err := fields.Difference(applied).ToJSON()
		if err != nil {
			return err
		}
		entries[n].FieldsV1, shared = metav1.NewFieldsV1(string(rest)), true
	}
	if !shared {
		return nil
	}
	patch, err := json.Marshal(content.Fields{"metadata": content.Fields{"uid": stored.GetUID(), "managedFields": entries}})
	if err != nil {
		return err
	}
	patched := stored.DeepCopy()
	if err := a.Client.Patch(ctx, patched, client.RawPatch(types.MergePatchType, patch), client.FieldOwner(a.FieldManager)); err != nil {
		return err
	}
	// An edit must not pass for a result of the apply, or it would never be repaired.
	if content.Equal(patched, stored) {
		*stored = *patched
	}
	return nil
}

func fieldsOf(entry metav1.ManagedFieldsEntry) (*fieldpath.Set, error) {
	fields := fieldpath.NewSet()
	if entry.FieldsV1 == nil {
		return fields, nil
	}
	return fields, fields.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes()))
}
