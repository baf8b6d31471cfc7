package courier

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/skein/skein/internal/content"
)

// ownAlone takes the fields that have just been applied away from their earlier managers.
// A field that is shared would stay when it leaves the template.
func (t *trip) ownAlone(ctx context.Context, stored *unstructured.Unstructured) error {
	entries := stored.GetManagedFields()
	own := slices.IndexFunc(entries, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply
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
	t.writing("patch")
	return t.client.Patch(ctx, stored, client.RawPatch(types.MergePatchType, patch), client.FieldOwner(FieldManager))
}

func fieldsOf(entry metav1.ManagedFieldsEntry) (*fieldpath.Set, error) {
	fields := fieldpath.NewSet()
	if entry.FieldsV1 == nil {
		return fields, nil
	}
	return fields, fields.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes()))
}
