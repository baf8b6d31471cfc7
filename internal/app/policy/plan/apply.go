package plan

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	builtin "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/yaml"
)

// applyTo returns what kubectl apply makes of a document and the hub's object: a field that the document lacks stays, unless the last apply
// has set it. If the object has never been applied, that cannot be told, and the document replaces it.
func applyTo(onHub *unstructured.Unstructured, doc yaml.Document) (yaml.Document, error) {
	gvk := onHub.GroupVersionKind()
	if gvk != doc.Object.GroupVersionKind() {
		return doc, nil
	}
	original, err := lastApplied(onHub, doc.Object)
	if err != nil || original == nil {
		return doc, err
	}
	live := onHub.DeepCopy()
	kinds.DropHubDefaults(live, onHub)
	current := content.Body(live.Object)
	marks := content.Map(live.Object, "metadata")
	maps.DeleteFunc(marks, func(key string, _ any) bool { return key != "labels" && key != "annotations" })
	current["metadata"] = marks

	// kubectl always sends an annotation of its own, so it never removes all of them at once.
	modified, metadata := maps.Clone(doc.Object.Object), maps.Clone(content.Map(doc.Object.Object, "metadata"))
	if modified["metadata"] = metadata; metadata["annotations"] == nil {
		metadata["annotations"] = content.Fields{}
	}

	var encoded [3][]byte
	for n, fields := range []content.Fields{original, modified, current} {
		if encoded[n], err = json.Marshal(fields); err != nil {
			return doc, err
		}
	}
	merged, err := threeWayMerge(gvk, encoded[0], encoded[1], encoded[2])
	if err != nil {
		return doc, fmt.Errorf("applying %s: %w", doc.Source, err)
	}
	doc.Object = &unstructured.Unstructured{}
	err = json.Unmarshal(merged, &doc.Object.Object)
	return doc, err
}

// threeWayMerge merges the lists of a built-in kind by their keys, and replaces those of any other.
func threeWayMerge(gvk schema.GroupVersionKind, original, modified, current []byte) ([]byte, error) {
	typed, err := builtin.Scheme.New(gvk)
	if runtime.IsNotRegisteredError(err) {
		patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(original, modified, current)
		if err != nil {
			return nil, err
		}
		return jsonpatch.MergePatch(current, patch)
	}
	if err != nil {
		return nil, err
	}
	lookup, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return nil, err
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch(original, modified, current, lookup, true)
	if err != nil {
		return nil, err
	}
	return strategicpatch.StrategicMergePatchUsingLookupPatchMeta(current, patch, lookup)
}

// lastAppliedAnnotation returns what kubectl's client-side apply has recorded on obj.
func lastAppliedAnnotation(obj *unstructured.Unstructured) (fields content.Fields, has bool) {
	err := json.Unmarshal([]byte(obj.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &fields)
	return fields, err == nil
}

// lastApplied returns the fields that the last apply has set, or nil. Controllers use server-side apply too, so it goes by the manager that
// has the most fields in common with given.
func lastApplied(onHub, given *unstructured.Unstructured) (content.Fields, error) {
	if annotated, has := lastAppliedAnnotation(onHub); has {
		return annotated, nil
	}
	inGiven, all := fieldpath.SetFromValue(value.NewValueInterface(given.Object)), fieldpath.NewSet()
	var applied *fieldpath.Set
	most := 0
	for _, entry := range onHub.GetManagedFields() {
		if entry.FieldsV1 == nil {
			continue
		}
		owned := fieldpath.NewSet()
		if err := owned.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())); err != nil {
			return nil, fmt.Errorf("reading the fields of the manager %q: %w", entry.Manager, err)
		}
		all = all.Union(owned)
		if common := owned.Intersection(inGiven).Size(); common > most && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == "" {
			applied, most = owned, common
		}
	}
	if applied == nil {
		return nil, nil
	}
	// Applying an empty object does not take over what others put into it.
	return pickFields(onHub.Object, applied.Intersection(all.Leaves())), nil
}

// pickFields returns the part of fields that is in a set of leaves.
func pickFields(fields content.Fields, leaves *fieldpath.Set) content.Fields {
	picked := content.Fields{}
	for key, field := range fields {
		element := fieldpath.PathElement{FieldName: &key}
		if leaves.Members.Has(element) {
			picked[key] = field
		} else if inner, found := leaves.Children.Get(element); found {
			switch field := field.(type) {
			case content.Fields:
				picked[key] = pickFields(field, inner)
			case []any:
				picked[key] = pickItems(field, inner)
			}
		}
	}
	return picked
}

func pickItems(items []any, leaves *fieldpath.Set) []any {
	picked := []any{}
	for _, item := range items {
		fields, _ := item.(content.Fields)
		differs := func(key value.Field) bool { return !value.Equals(key.Value, value.NewValueInterface(fields[key.Name])) }
		for element := range leaves.Children.All() {
			if element.Key == nil || slices.ContainsFunc(*element.Key, differs) {
				continue
			}
			part := pickFields(fields, leaves.WithPrefix(element))
			for _, key := range *element.Key {
				part[key.Name] = fields[key.Name]
			}
			picked = append(picked, part)
		}
	}
	return picked
}
