package applier

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/content"
)

// Output is an object that a program has produced.
type Output struct {
	// Object is of a Go type, or unstructured. It is not changed.
	Object client.Object
	GVK    schema.GroupVersionKind
	// Labels and Annotations are the caller's, and are added to the object's own.
	Labels, Annotations map[string]string
	// Status writes the object's status too, which needs patch on that subresource.
	Status bool
	// Recreate, if set, has the object deleted and created again when an immutable field changes.
	// It reports whether existing is the caller's own, since no other is deleted.
	Recreate func(existing metav1.Object) bool
	// MayReplace, if set, returns why existing must not be written. It is not asked about one that is being deleted.
	MayReplace func(existing metav1.Object) error
	// ExpectAbsent and Predecessor are as in a Request.
	ExpectAbsent bool
	Predecessor  Label
}

// OutputRecord is a Record that notices by itself when its output changes. The zero value knows nothing.
type OutputRecord struct {
	Record
	manifest, status content.Digest
}

// ApplyOutput is Apply for an output. cached is the caller's last view of the object, or nil.
func (w Writer) ApplyOutput(ctx context.Context, r *OutputRecord, out Output, cached client.Object) (Result, error) {
	manifest, status, err := out.manifest()
	if err == nil {
		err = r.setDesired(manifest, status)
	}
	if err != nil {
		return Result{}, err
	}
	req := Request{
		Ref:          Ref{GVK: out.GVK, Key: client.ObjectKeyFromObject(out.Object)},
		ExpectAbsent: out.ExpectAbsent, Predecessor: out.Predecessor, status: status, recreate: out.Recreate,
		Manifest: func(existing *unstructured.Unstructured) (*unstructured.Unstructured, error) {
			if out.MayReplace == nil || existing == nil || existing.GetDeletionTimestamp() != nil {
				return manifest, nil
			}
			return manifest, out.MayReplace(existing)
		},
	}
	// A Go type may know fewer fields than the server, or write them another way.
	w.asSeen = func(stored *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		if _, untyped := out.Object.(*unstructured.Unstructured); untyped {
			return stored, nil
		}
		typed, err := content.As(out.Object, stored.Object)
		if err != nil {
			return nil, fmt.Errorf("decoding the server's copy: %w", err)
		}
		return content.Unstructured(typed, out.GVK)
	}
	if untyped, ok := cached.(*unstructured.Unstructured); ok && untyped != nil {
		req.Cached, err = w.asSeen(untyped)
	} else if !ok && cached != nil {
		req.Cached, err = content.Unstructured(cached, out.GVK)
	}
	if err != nil {
		return Result{}, err
	}
	if req.Cached == nil && w.Waiter != nil && w.Waiter.waitsFor(req.Key.Namespace) {
		return Result{}, ErrNoNamespace
	}
	result, err := w.Apply(ctx, &r.Record, req)
	if !refusedForNamespace(err, req.Key.Namespace) {
		return result, err
	}
	if w.Waiter == nil {
		return result, fmt.Errorf("%w: %w", ErrNoNamespace, err)
	}
	w.Waiter.waitForNamespace(w.Client, req.Ref)
	return result, ErrNoNamespace
}

// Matches reports whether cached has all of the output but its status. It makes no request.
func (out Output) Matches(cached client.Object) (bool, error) {
	manifest, _, err := out.manifest()
	if err != nil {
		return false, err
	}
	existing, err := content.Unstructured(cached, out.GVK)
	if err != nil {
		return false, err
	}
	return Writer{}.matches(&Record{}, Request{}, manifest, existing)
}

// setDesired takes a nil status for one that is not written.
func (r *OutputRecord) setDesired(manifest *unstructured.Unstructured, status content.Fields) error {
	ofManifest, errManifest := content.DigestOf(manifest.Object)
	ofStatus, errStatus := content.DigestOf(status)
	if err := errors.Join(errManifest, errStatus); err != nil {
		return err
	}
	// ApplyChange leaves no digest.
	if r.manifest != ofManifest && (r.manifest != content.Digest{} || r.state == applied) {
		r.Invalidate()
	}
	if r.status != ofStatus {
		r.statusPending, r.repairs = status != nil, Damper{}
	}
	r.manifest, r.status = ofManifest, ofStatus
	return nil
}
