package applier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/content"
)

// hasDuplicates reports whether an apply was refused for two items with one key, such as a container's env name.
// The server gives this error no reason and no cause.
func hasDuplicates(err error) bool {
	return err != nil && strings.Contains(err.Error(), "duplicate entries for key")
}

// sendWithDuplicates does the work of an apply with a create or a patch, which accept duplicates. Dropping an
// item would change the meaning: a variable can refer to its earlier value, and a port can have two names.
func (w Writer) sendWithDuplicates(ctx context.Context, manifest, existing *unstructured.Unstructured) (stored *unstructured.Unstructured, err error) {
	replaced := apierrors.NewConflict(schema.GroupResource{Resource: manifest.GetKind()}, manifest.GetName(), errors.New("it has just been made or deleted"))
	if existing == nil {
		stored = manifest.DeepCopy()
		w.onRequest("create")
		if err = w.Client.Create(ctx, stored, client.FieldOwner(w.FieldManager)); apierrors.IsAlreadyExists(err) {
			return nil, replaced
		}
	} else {
		w.onRequest("get and patch")
		if stored, err = content.Stored(ctx, w.Client, existing); apierrors.IsNotFound(err) || err == nil && stored.GetUID() != existing.GetUID() {
			return nil, replaced
		}
		if err == nil {
			stored, err = w.patchOver(ctx, stored, manifest)
		}
	}
	if err == nil {
		err = w.adoptOwn(ctx, stored)
	}
	if err != nil {
		return nil, err
	}
	latest, err := content.Stored(ctx, w.Client, stored)
	if err == nil && latest.GetUID() == stored.GetUID() && content.Same(latest, stored, content.Body) && content.CoversMetadata(latest, manifest) {
		stored = latest // It has the final managed fields and version, and nobody's edit.
	}
	return stored, client.IgnoreNotFound(err)
}

func (w Writer) patchOver(ctx context.Context, stored, manifest *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	var owned content.Fields
	for _, entry := range stored.GetManagedFields() {
		if entry.Manager == w.FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.FieldsV1 != nil {
			if err := json.Unmarshal(entry.FieldsV1.GetRawBytes(), &owned); err != nil {
				return nil, fmt.Errorf("reading its managed fields: %w", err)
			}
		}
	}
	next := (&unstructured.Unstructured{Object: mergeFields(stored.Object, manifest.Object, owned)}).DeepCopy()
	return next, w.Client.Patch(ctx, next, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}), client.FieldOwner(w.FieldManager))
}

// mergeFields returns stored with the desired fields, and without the owned ones that are no longer desired.
// owned is in the format of managed fields, where an empty map stands for a whole value.
func mergeFields(stored, desired, owned content.Fields) content.Fields {
	merged := maps.Clone(stored)
	for name, value := range stored {
		own := content.Map(owned, "f:"+name)
		if desired[name] == nil && own == nil {
			continue
		}
		if merged[name] = mergeValue(name, value, desired[name], own); merged[name] == nil {
			delete(merged, name)
		}
	}
	for name, value := range desired {
		if merged[name] == nil {
			merged[name] = value
		}
	}
	return merged
}

func mergeValue(name string, stored, desired any, owned content.Fields) any {
	// An empty struct, such as a container's resources, looks like a whole value too, but others may have filled it.
	if fields, isMap := desired.(content.Fields); owned != nil && len(owned) == 0 && (!isMap || len(fields) > 0) {
		return desired
	}
	switch stored := stored.(type) {
	case content.Fields:
		fields, _ := desired.(content.Fields)
		if merged := mergeFields(stored, fields, owned); len(merged) > 0 {
			return merged
		}
	case []any:
		items, _ := desired.([]any)
		if merged := mergeItems(name, stored, items, owned); len(merged) > 0 {
			return merged
		}
	}
	return desired
}

// mergeItems returns the desired items, followed by those that others have added.
func mergeItems(list string, stored, desired []any, owned content.Fields) []any {
	merged := slices.Clone(desired)
	for _, item := range stored {
		key, own := keyOf(list, item), ownedItem(owned, item)
		switch n := slices.IndexFunc(desired, func(other any) bool { return keyOf(list, other) == key }); {
		case key == "":
		case n >= 0 && own != nil:
			merged[n] = mergeValue(list, item, desired[n], own)
		case n < 0 && own == nil:
			merged = append(merged, item)
		}
	}
	return merged
}

// keyOf identifies an item of the lists that Kubernetes' own workloads merge by key. It is "" in other lists.
func keyOf(list string, item any) string {
	fields, _ := item.(content.Fields)
	key := cmp.Or(fields["uid"], fields["mountPath"], fields["ip"], fields["name"])
	switch {
	case list == "finalizers":
		key = item
	case fields["containerPort"] != nil:
		key = fmt.Sprint(fields["containerPort"], cmp.Or(fields["protocol"], any("TCP")))
	}
	text, _ := key.(string)
	return text
}

// ownedItem returns the managed fields of a list's item, or nil.
func ownedItem(owned content.Fields, item any) content.Fields {
	for path := range owned {
		var key any
		if _, encoded, _ := strings.Cut(path, ":"); json.Unmarshal([]byte(encoded), &key) == nil && content.Covers(item, key) {
			return content.Map(owned, path)
		}
	}
	return nil
}
