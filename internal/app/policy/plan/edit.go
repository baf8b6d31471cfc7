package plan

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	builtin "k8s.io/client-go/kubernetes/scheme"

	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/kube/content"
)

// asStored returns a file's template as a server would store it, as far as that is known: with its defaults, and with 500m for 0.5.
func asStored(obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	typed, err := builtin.Scheme.New(obj.GroupVersionKind())
	if runtime.IsNotRegisteredError(err) {
		return obj, nil
	}
	if len(badFields(obj)) > 0 { // The Go type would lose or refuse them.
		return kinds.WithDefaults(obj), nil
	}
	if err == nil {
		typed, err = content.As(typed, kinds.WithDefaults(obj).Object)
	}
	if err != nil {
		return nil, err
	}
	return content.Unstructured(typed, obj.GroupVersionKind())
}

// isEdit reports whether a file's template differs from the hub's in more than what the hub has filled in.
func isEdit(onHub, given *unstructured.Unstructured) bool {
	stored, written := kinds.Strip(onHub), kinds.Strip(given)
	kinds.DropHubDefaults(stored, onHub)
	annotations := given.GetAnnotations()
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	for key, value := range annotations { // Strip drops the one that asks for a fresh placement.
		if onHub.GetAnnotations()[key] != value {
			return true
		}
	}
	if onHub.GetAPIVersion() != given.GetAPIVersion() || !content.Covers(content.Body(onHub.Object), content.Body(given.Object)) ||
		!maps.Equal(stored.GetLabels(), written.GetLabels()) || !maps.Equal(stored.GetAnnotations(), written.GetAnnotations()) {
		return true
	}
	missing := missingFields(written.Object, content.Body(stored.Object), "", "")
	return slices.ContainsFunc(missing, func(pointer string) bool { return !kinds.MayBeFilledIn(given, pointer) }) ||
		!kinds.DefaultsKnown(given) && dropsAppliedField(onHub, given)
}

// changesLastApplied reports whether kubectl apply would rewrite its annotation, which is an edit even if the file only spells out a default.
func changesLastApplied(onHub, file *unstructured.Unstructured) bool {
	annotated, has := lastAppliedAnnotation(onHub)
	if !has {
		return false
	}
	last := &unstructured.Unstructured{Object: annotated}
	last.SetNamespace(file.GetNamespace())
	file = file.DeepCopy()
	for _, obj := range []*unstructured.Unstructured{last, file} { // kubectl adds these, even if empty.
		annotations := obj.GetAnnotations()
		delete(annotations, corev1.LastAppliedConfigAnnotation)
		obj.SetAnnotations(labels.Merge(annotations, nil))
	}
	return !sameObject(last, file)
}

// dropsAppliedField reports whether given lacks a field that the hub's template got from an apply, and so not as a default.
func dropsAppliedField(onHub, given *unstructured.Unstructured) bool {
	if annotated, has := lastAppliedAnnotation(onHub); has && len(missingFields(given.Object, content.Body(annotated), "", "")) > 0 {
		return true
	}
	return slices.ContainsFunc(onHub.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		var owned content.Fields
		if entry.Operation != metav1.ManagedFieldsOperationApply || entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &owned) != nil {
			return false
		}
		delete(owned, "f:metadata")
		delete(owned, "f:status")
		return len(missingFields(given.Object, owned, "f:", "")) > 0
	})
}

// missingFields returns the paths, below path, of the fields that wanted has and value lacks. wanted's keys count if they have the prefix.
func missingFields(value, wanted any, prefix, path string) (missing []string) {
	switch wanted := wanted.(type) {
	case content.Fields:
		fields, _ := value.(content.Fields)
		for key, inner := range wanted {
			switch name, counts := strings.CutPrefix(key, prefix); {
			case !counts || inner == nil:
			case fields[name] == nil:
				missing = append(missing, path+"/"+name)
			default:
				missing = append(missing, missingFields(fields[name], inner, prefix, path+"/"+name)...)
			}
		}
	case []any:
		items, _ := value.([]any)
		for n := range min(len(items), len(wanted)) {
			missing = append(missing, missingFields(items[n], wanted[n], prefix, path+"/"+strconv.Itoa(n))...)
		}
	}
	return missing
}

// edited returns given with what an edit keeps of the hub's template: the UID, which breaks ties, and the status with its writers.
func edited(onHub, given *unstructured.Unstructured) *unstructured.Unstructured {
	obj := given.DeepCopy()
	obj.SetUID(onHub.GetUID())
	obj.SetResourceVersion("") // An exported Secret would pass for unedited.
	obj.SetManagedFields(append(given.GetManagedFields(), slices.DeleteFunc(onHub.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Subresource != "status" })...))
	obj.Object["status"] = onHub.Object["status"]
	return obj
}
