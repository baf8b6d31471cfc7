// Package status writes the status of an object. It keeps the fields that the caller's Go type does not know,
// loses no concurrent update, and sends nothing if the server has the status already.
package status

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/kube/trim"
)

// Write stores wanted's status, which was worked out from base. It changes neither.
// It returns the server's copy afterwards, or nil if there was no need to write.
//
// Changes to the server's copy since base are kept. If one is to the status or the spec, wanted's
// status may be out of date, and the error is a conflict.
//
// A typed object is read from the server before it is written. An unstructured one is taken to have every field.
func (w Writer) Write(ctx context.Context, base, wanted client.Object) (written *unstructured.Unstructured, err error) {
	if content.Same(base, wanted, statusOf) {
		return nil, nil
	}
	state := trim.State{Seen: base}
	state.Stored, _ = base.(*unstructured.Unstructured)
	err = retry.OnError(retry.DefaultRetry, isRace, func() (err error) {
		if state.Stored == nil {
			if state, err = w.read(ctx, base); err != nil {
				return err
			}
		}
		written, err = w.writeOver(ctx, state, base, wanted)
		state.Stored = nil
		return err
	})
	return written, err
}

// Replace stores obj's status for a caller that has no base, and returns the server's copy afterwards. The error is
// a conflict if obj has a resource version and the server has another.
func (w Writer) Replace(ctx context.Context, obj client.Object) (result *unstructured.Unstructured, err error) {
	err = retry.OnError(retry.DefaultRetry, isRace, func() error {
		state, err := w.read(ctx, obj)
		if err != nil {
			return err
		}
		version, uid := obj.GetResourceVersion(), obj.GetUID()
		if version != "" && version != state.Stored.GetResourceVersion() || uid != "" && uid != state.Stored.GetUID() {
			return conflict(state.Stored)
		}
		if result, err = w.writeOver(ctx, state, state.Seen, obj); result == nil {
			result = state.Stored
		}
		return err
	})
	return result, err
}

// Set returns a shallow copy of obj with wanted as its status, besides the fields that S does not know.
func Set[S any](obj *unstructured.Unstructured, wanted *S) (*unstructured.Unstructured, error) {
	stored, known := content.Map(obj.Object, "status"), new(S)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(stored, known); err != nil {
		return nil, fmt.Errorf("decoding the stored status: %w", err)
	}
	from, errFrom := runtime.DefaultUnstructuredConverter.ToUnstructured(known)
	to, errTo := runtime.DefaultUnstructuredConverter.ToUnstructured(wanted)
	next := &unstructured.Unstructured{Object: maps.Clone(obj.Object)}
	next.Object["status"] = content.Merge(stored, from, to)
	return next, errors.Join(errFrom, errTo)
}

func (w Writer) writeOver(ctx context.Context, state trim.State, base, wanted client.Object) (*unstructured.Unstructured, error) {
	stored, current := state.Stored, state.Seen
	if stored.GetResourceVersion() != base.GetResourceVersion() {
		switch {
		case content.Same(current, wanted, statusOf):
			return nil, nil
		case current.GetUID() != base.GetUID() || !content.Same(current, base, content.Body) || !content.Same(current, base, statusOf):
			return nil, conflict(stored)
		}
	}
	from, errFrom := content.Of(base)
	to, errTo := content.Of(wanted)
	if err := errors.Join(errFrom, errTo); err != nil {
		return nil, err
	}
	merged := content.Merge(statusOf(stored.Object), statusOf(from), statusOf(to))
	if reflect.DeepEqual(merged, statusOf(stored.Object)) {
		return nil, nil
	}
	next := stored.DeepCopy()
	next.Object["status"] = merged["status"]
	written, err := w.send(ctx, stored, next)
	if err != nil {
		return nil, err
	}
	return written, nil
}

// statusOf is content.Status, with a missing status as an empty one.
func statusOf(fields content.Fields) content.Fields {
	if fields["status"] == nil {
		return content.Fields{"status": content.Fields{}}
	}
	return content.Status(fields)
}

// outdated is a conflict that another attempt would not settle.
type outdated struct{ *apierrors.StatusError }

func (e outdated) Unwrap() error { return e.StatusError }

func conflict(stored *unstructured.Unstructured) error {
	gvk := stored.GroupVersionKind()
	resource := schema.GroupResource{Group: gvk.Group, Resource: strings.ToLower(gvk.Kind)}
	return outdated{apierrors.NewConflict(resource, stored.GetName(), errors.New("the object has been modified; work out its status from the latest version"))}
}

func isRace(err error) bool { return apierrors.IsConflict(err) && !errors.As(err, &outdated{}) }
