package applier

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/content"
)

// Writer writes to one cluster. It needs the verbs get or list, create, patch and delete.
type Writer struct {
	Client       client.Client
	FieldManager string
	// Exact applies an object again after any change to its body, which also removes a key that was added to an atomic
	// map. Otherwise an object that has the manifest's values is left alone.
	Exact bool
	// Waiter, if set, waits for the namespaces in which the server refuses to create outputs.
	Waiter *Waiter
	// OnRequest, if set, is called before each request, with the RBAC verbs that it needs.
	OnRequest func(verbs string)

	// asSeen, if set, returns the server's object as the caller's Go type shows it.
	asSeen func(stored *unstructured.Unstructured) (*unstructured.Unstructured, error)
}

// Ref names an object on a cluster.
type Ref struct {
	GVK schema.GroupVersionKind
	Key client.ObjectKey
}

// Object returns an object with only the kind and the name.
func (ref Ref) Object() *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(ref.GVK)
	obj.SetNamespace(ref.Key.Namespace)
	obj.SetName(ref.Key.Name)
	return obj
}

// Request is one object to apply.
type Request struct {
	Ref
	// Cached is the caller's last view of the object, or nil. It is not changed.
	Cached *unstructured.Unstructured
	// ExpectAbsent tries to create an object that the cache lacks, without reading first.
	ExpectAbsent bool
	// Manifest returns what to apply over existing, which may be nil, or an error if that must not be written.
	// It is called again if the name turns out to stand for another object.
	Manifest func(existing *unstructured.Unstructured) (*unstructured.Unstructured, error)
	// LockVersion is for a manifest that is only right for the version that it was made from.
	LockVersion bool
	// OwnExclusively takes the applied fields away from their other managers.
	OwnExclusively bool
	// Predecessor, if set, is the label of a program that wrote the object by update. Its fields are taken over.
	Predecessor Label
	// LeaveSpec keeps the fields that the predecessor wrote under spec, even if the manifest lacks them.
	LeaveSpec bool
	// CheckTakeover, if set, gets an object with that label and the result of a dry run over it. An error stops the write and the takeover.
	// Such an object is then written even if it matches, and the applied fields are taken from all their other managers.
	CheckTakeover func(existing, result *unstructured.Unstructured) error

	// status and recreate are from an Output, and nil unless it asks for them.
	status   content.Fields
	recreate func(existing metav1.Object) bool
}

func (req Request) checksTakeover(existing *unstructured.Unstructured) bool {
	return req.CheckTakeover != nil && existing != nil && req.Predecessor.On(existing)
}

// Apply brings an object up to date. It makes no request if the cache shows that it is.
func (w Writer) Apply(ctx context.Context, r *Record, req Request) (Result, error) {
	isRepair := r.state == applied
	read := req.Cached == nil && !req.ExpectAbsent || req.Cached != nil && r.doubts(req.Cached)
	result, err := w.attempt(ctx, r, req, read, isRepair)
	if apierrors.IsConflict(err) { // Someone has made, changed or deleted the object since it was read.
		first := result
		result, err = w.attempt(ctx, r, req, true, isRepair)
		result.Written, result.Created = result.Written || first.Written, result.Created || first.Created
	}
	return result, err
}

func (w Writer) attempt(ctx context.Context, r *Record, req Request, read, isRepair bool) (Result, error) {
	if req.status != nil && (read || req.Cached == nil || !r.UpToDate(req.Cached)) {
		r.statusPending = true
	}
	result, err := w.applyBody(ctx, r, req, read, isRepair)
	if err == nil && r.statusPending {
		result, err = w.applyStatus(ctx, r, req, result)
		r.statusPending = err != nil
	}
	return result, err
}

// applyBody brings all but the status up to date.
func (w Writer) applyBody(ctx context.Context, r *Record, req Request, read, isRepair bool) (Result, error) {
	existing := req.Cached
	if read {
		live, err := w.Get(ctx, req.Ref)
		if err != nil {
			return Result{Object: existing}, err
		}
		if existing = live; live != nil && r.NewerThan(live) {
			r.lagUntil = time.Time{} // The server itself has gone back.
		}
	}
	unchanged := Result{Object: existing}
	manifest, err := req.Manifest(existing)
	if err != nil {
		return unchanged, err
	}
	if existing != nil {
		if existing.GetDeletionTimestamp() != nil {
			return unchanged, ErrTerminating
		}
		if same, err := w.matches(r, req, manifest, existing); same || err != nil {
			return unchanged, err
		}
	}
	if delay := r.repairs.Delay(); isRepair && delay > 0 {
		return unchanged, DampedError{delay}
	}

	r.state = dirty
	mayRecreate := existing != nil && req.recreate != nil && req.recreate(existing)
	if mayRecreate && needsAnotherClusterIP(manifest, existing) {
		return w.recreate(ctx, r, req, manifest, existing, isRepair)
	}
	stored, err := w.write(ctx, req, manifest, existing)
	if mayRecreate && refusedAsImmutable(err) {
		return w.recreate(ctx, r, req, manifest, existing, isRepair)
	}
	if err == nil {
		stored, err = w.asCached(stored)
	}
	if err != nil {
		return unchanged, err
	}
	if stored.GetDeletionTimestamp() != nil {
		return Result{Object: stored}, ErrTerminating
	}
	// An apply that changed nothing has only followed someone's edit of their own fields.
	if isRepair && (existing == nil || existing.GetResourceVersion() != stored.GetResourceVersion()) {
		r.repairs.Repaired()
	}
	r.setApplied(stored, CacheLag)
	r.body, err = content.DigestOf(content.Body(stored.Object))
	return Result{Object: stored, Written: true, Created: existing == nil}, err
}

// matches reports whether applying manifest would leave existing as it is. If so, it brings r up to date.
func (w Writer) matches(r *Record, req Request, manifest, existing *unstructured.Unstructured) (bool, error) {
	if r.state == applied && r.HasSeen(existing) {
		return true, nil
	}
	if !content.CoversMetadata(existing, manifest) || req.checksTakeover(existing) {
		return false, nil
	}
	body := content.Body(existing.Object)
	// After a restart there is no digest, and even an exact comparison can only go by the manifest's own fields.
	covered := (!w.Exact || r.state == unknown) && content.Covers(body, content.Body(manifest.Object))
	if !covered && (r.state != applied || r.uid != existing.GetUID()) {
		return false, nil
	}
	if !covered || w.Exact {
		digest, err := content.DigestOf(body)
		if err != nil || !covered && r.body != digest {
			return false, err
		}
		r.body = digest
	}
	r.setApplied(existing, 0)
	return true, nil
}

// Get reads an object from the server. It returns nil if there is none.
func (w Writer) Get(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	w.onRequest("get")
	stored, err := content.Stored(ctx, w.Client, ref.Object())
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return w.asCached(stored)
}

func (w Writer) asCached(stored *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if stored.SetManagedFields(nil); w.asSeen == nil {
		return stored, nil
	}
	return w.asSeen(stored)
}

func (w Writer) onRequest(verbs string) {
	if w.OnRequest != nil {
		w.OnRequest(verbs)
	}
}

// Delete deletes obj only in the state that the caller has seen or r has recorded, since it may have a new owner by now.
// Otherwise the error is a conflict. It reports false if the object had gone already.
func (w Writer) Delete(ctx context.Context, r *Record, obj client.Object) (bool, error) {
	send := func(version string) error {
		r.state, r.uid, r.version = dirty, obj.GetUID(), version
		w.onRequest("delete")
		// A client may decode the answer into its argument, which the cache may share.
		return w.Client.Delete(ctx, content.Copy(obj), client.Preconditions{UID: new(r.uid), ResourceVersion: &version}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	}
	var err error
	older := r.NewerThan(obj)
	if older {
		err = send(r.version)
	}
	// A server that was restored has the older version again.
	if !older || apierrors.IsConflict(err) {
		err = send(obj.GetResourceVersion())
	}
	if client.IgnoreNotFound(err) != nil {
		return false, err
	}
	r.state, r.lagUntil = deleted, time.Now().Add(CacheLag)
	return err == nil, nil
}
