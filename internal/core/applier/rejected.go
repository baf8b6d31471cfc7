package applier

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/content"
)

// patchRejectedFields is for a manifest that the server refused together with fields that an apply cannot remove, since it does
// not own them: a default such as a Deployment's rollingUpdate, or a port that someone renumbered.
// It makes the parts that the refusal names equal to the manifest's, and reports whether that worked.
func (w Writer) patchRejectedFields(ctx context.Context, manifest, existing *unstructured.Unstructured, refusal error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](refusal)
	if !ok || !apierrors.IsInvalid(refusal) || status.ErrStatus.Details == nil {
		return false
	}
	patch := content.Fields{}
	for _, cause := range status.ErrStatus.Details.Causes {
		if cause.Type == metav1.CauseTypeForbidden || cause.Type == metav1.CauseTypeFieldValueDuplicate {
			addToPatch(patch, content.Body(manifest.Object), cause.Field)
		}
	}
	if len(patch) == 0 {
		return false
	}
	patch["metadata"] = content.Fields{"uid": existing.GetUID()}
	data, err := json.Marshal(patch)
	if err == nil {
		w.onRequest("patch")
		err = w.Client.Patch(ctx, manifest.DeepCopy(), client.RawPatch(types.MergePatchType, data), client.FieldOwner(w.FieldManager))
	}
	// If the manifest is wrong by itself, the refusal says so best.
	return err == nil && w.adoptOwn(ctx, existing) == nil
}

// addToPatch adds to a merge patch what corrects the field at path, such as spec.ports[1].name.
func addToPatch(patch, desired content.Fields, path string) {
	path, _, inList := strings.Cut(path, "[")
	names := strings.Split(path, ".")
	parents, last := names[:len(names)-1], names[len(names)-1]
	siblings := content.Map(desired, parents...)
	_, isList := siblings[last].([]any)
	if siblings == nil || inList && !isList || !inList && siblings[last] != nil {
		return
	}
	for _, name := range parents {
		if content.Map(patch, name) == nil {
			patch[name] = content.Fields{}
		}
		patch = content.Map(patch, name)
	}
	// What is valid depends on the plain fields beside it, such as a type.
	for name, value := range siblings {
		switch value.(type) {
		case content.Fields, []any:
		default:
			patch[name] = value
		}
	}
	patch[last] = siblings[last]
}
