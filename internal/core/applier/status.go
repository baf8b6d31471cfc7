package applier

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/content"
)

// statusAnnotation is only on an object whose status has more than was applied. A cache has no managed fields,
// so nothing else shows that the rest is someone else's, and is not left over from an earlier output.
const statusAnnotation = "skein.dev/applied-status"

// applyStatus brings the status of result's object up to date, once the rest of it is.
func (w Writer) applyStatus(ctx context.Context, r *Record, req Request, result Result) (Result, error) {
	existing := result.Object
	wanted := statusOver(existing, req.status)
	if digest, covered := compareStatus(existing, wanted); covered && (digest == "" || digest == existing.GetAnnotations()[statusAnnotation]) {
		return result, nil
	}
	if delay := r.repairs.Delay(); !result.Written && delay > 0 {
		return result, DampedError{delay}
	}
	stored, err := w.writeStatus(ctx, req.Ref, existing, wanted)
	if err != nil {
		return result, fmt.Errorf("writing its status: %w", err)
	}
	if !result.Written && !content.Same(existing, stored, content.Status) {
		r.repairs.Repaired()
	}
	r.setApplied(stored, CacheLag)
	result.Object, result.Written = stored, true
	return result, nil
}

// writeStatus reaches only the version of existing. A server ignores the UID in the status of a custom resource.
func (w Writer) writeStatus(ctx context.Context, ref Ref, existing *unstructured.Unstructured, wanted content.Fields) (*unstructured.Unstructured, error) {
	stored := ref.Object()
	stored.SetResourceVersion(existing.GetResourceVersion())
	if len(wanted) > 0 { // An empty one would become null, which a CRD refuses.
		stored.Object["status"] = wanted
	}
	w.onRequest("patch the status of")
	err := w.Client.Status().Apply(ctx, client.ApplyConfigurationFromUnstructured(stored), client.FieldOwner(w.FieldManager), client.ForceOwnership)
	if apierrors.IsNotFound(err) {
		return nil, errors.New("its kind has no status subresource, or it has just been deleted")
	}
	if err == nil {
		stored, err = w.asCached(stored)
	}
	if err != nil {
		return nil, err
	}
	digest, _ := compareStatus(stored, wanted)
	if digest == stored.GetAnnotations()[statusAnnotation] {
		return stored, nil
	}
	annotations := content.Fields{statusAnnotation: nil}
	if digest != "" {
		annotations[statusAnnotation] = digest
	}
	patch, err := json.Marshal(content.Fields{"metadata": content.Fields{"resourceVersion": stored.GetResourceVersion(), "annotations": annotations}})
	if err != nil {
		return nil, err
	}
	w.onRequest("patch")
	stored = ref.Object()
	if err := w.Client.Patch(ctx, stored, client.RawPatch(types.MergePatchType, patch), client.FieldOwner(w.FieldManager)); err != nil {
		return nil, err
	}
	return w.asCached(stored)
}

// compareStatus reports whether obj's status has all of wanted. If it has more, digest is the value for statusAnnotation.
func compareStatus(obj *unstructured.Unstructured, wanted content.Fields) (digest string, covered bool) {
	stored := runtime.DeepCopyJSON(content.Map(obj.Object, "status"))
	dropNulls(stored)
	switch {
	case content.Covers(stored, wanted) && content.Covers(wanted, stored):
		return "", true
	case includes(stored, wanted):
		return content.Shape(stored, fmt.Sprint(wanted)), true // fmt sorts the keys of a map.
	default:
		return "", false
	}
}

// includes is content.Covers for lists to which others add, such as conditions.
func includes(stored, wanted any) bool {
	switch wanted := wanted.(type) {
	case content.Fields:
		fields, present := stored.(content.Fields)
		for key, field := range wanted {
			if !includes(fields[key], field) {
				return false
			}
		}
		return present
	case []any:
		items, _ := stored.([]any)
		return !slices.ContainsFunc(wanted, func(item any) bool {
			return !slices.ContainsFunc(items, func(candidate any) bool { return includes(candidate, item) })
		})
	default:
		return stored == wanted
	}
}

// statusOver returns what to apply as existing's status. A condition whose time is null keeps the stored one
// until its status changes, so a translation need not know the time.
func statusOver(existing *unstructured.Unstructured, status content.Fields) content.Fields {
	const timeField = "lastTransitionTime"
	status = runtime.DeepCopyJSON(status)
	conditions, _ := status["conditions"].([]any)
	stored, _ := content.Map(existing.Object, "status")["conditions"].([]any)
	for _, item := range conditions {
		condition, _ := item.(content.Fields)
		if given, hasField := condition[timeField]; !hasField || given != nil {
			continue
		}
		condition[timeField] = time.Now().UTC().Format(time.RFC3339)
		for _, item := range stored {
			if old, _ := item.(content.Fields); old[timeField] != nil && content.Covers(old, content.Fields{"type": condition["type"], "status": condition["status"]}) {
				condition[timeField] = old[timeField]
			}
		}
	}
	dropNulls(status)
	return status
}
