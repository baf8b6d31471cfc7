package applier

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skein/skein/internal/kube/apply"
	"github.com/skein/skein/internal/kube/content"
)

// ApplyChange applies an output that the caller knows to have changed, to its own object with that UID.
// It compares nothing and gets only metadata back, so it takes under half of ApplyOutput's CPU.
//
// If it is not done, the output needs ApplyOutput: it has a status, the server has refused it, or it is a Service
// that may have to be recreated, which a server does not always say.
func (w Writer) ApplyChange(ctx context.Context, r *OutputRecord, out Output, uid types.UID) (done bool, _ error) {
	if out.Status || out.Recreate != nil && out.GVK == serviceKind() {
		return false, nil
	}
	manifest, _, err := out.manifest()
	if err != nil {
		return true, err
	}
	r.Invalidate()
	r.manifest, r.body = content.Digest{}, content.Digest{}
	w.onRequest("patch")
	stored, err := w.ssa().ApplyForMetadata(ctx, manifest, apply.SameUID(&metav1.ObjectMeta{UID: uid}))
	switch {
	case err != nil:
		return apierrors.ReasonForError(err) == metav1.StatusReasonUnknown && !hasDuplicates(err), err
	case stored.DeletionTimestamp != nil:
		return true, ErrTerminating
	}
	r.setApplied(stored, CacheLag)
	return true, nil
}
