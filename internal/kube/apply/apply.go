// Package apply makes server-side applies that reach only the object which the caller has looked at.
package apply

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/content"
)

// ServerSide applies with forced ownership. It needs the verbs create and patch.
type ServerSide struct {
	Client       client.Client
	FieldManager string
}

// Precondition says which object an apply may reach. The zero value lets it reach any of that name.
type Precondition struct {
	uid     types.UID
	version string
}

// AbsentVersion is the resource version that no object has. kube-apiserver parses it as a uint64, and etcd's revisions
// end at half of it. A SQL projection matches it with no row, even if it maps no version.
const AbsentVersion = "18446744073709551615"

// Absent lets an apply create the object, and nothing else. A server ignores the resource version of an object that it creates.
func Absent() Precondition { return Precondition{version: AbsentVersion} }

// SameUID lets an apply reach existing, however it has been edited since.
func SameUID(existing metav1.Object) Precondition { return Precondition{uid: existing.GetUID()} }

// Unchanged lets an apply reach existing only as it is. If that has gone, the object is created.
func Unchanged(existing metav1.Object) Precondition {
	return Precondition{version: existing.GetResourceVersion()}
}

// Apply applies manifest, which it does not change, and returns the server's copy.
// If the precondition does not hold, the error is a conflict.
func (a ServerSide) Apply(ctx context.Context, manifest *unstructured.Unstructured, only Precondition) (*unstructured.Unstructured, error) {
	obj := only.on(manifest)
	if err := a.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner(a.FieldManager), client.ForceOwnership); err != nil {
		return nil, asConflict(err, manifest)
	}
	return obj, nil
}

// ApplyForMetadata is Apply for a caller that needs only the metadata, which a server sends as protobuf for every kind.
func (a ServerSide) ApplyForMetadata(ctx context.Context, manifest *unstructured.Unstructured, only Precondition) (*metav1.PartialObjectMetadata, error) {
	patch, err := json.Marshal(only.on(manifest).Object)
	if err != nil {
		return nil, err
	}
	stored := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: manifest.GetNamespace(), Name: manifest.GetName()}}
	stored.SetGroupVersionKind(manifest.GroupVersionKind())
	if err := a.Client.Patch(ctx, stored, client.RawPatch(types.ApplyPatchType, patch), client.FieldOwner(a.FieldManager), client.ForceOwnership); err != nil {
		return nil, asConflict(err, manifest)
	}
	return stored, nil
}

// on returns a shallow copy of manifest that has the precondition.
func (p Precondition) on(manifest *unstructured.Unstructured) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: maps.Clone(manifest.Object)}
	obj.Object["metadata"] = maps.Clone(content.Map(manifest.Object, "metadata"))
	obj.SetUID(p.uid)
	obj.SetResourceVersion(p.version)
	return obj
}

// asConflict is needed since a server takes another UID for an edit of an immutable field.
func asConflict(err error, manifest *unstructured.Unstructured) error {
	if cause, found := apierrors.StatusCause(err, metav1.CauseTypeFieldValueInvalid); !found || cause.Field != "metadata.uid" {
		return err
	}
	gvk := manifest.GroupVersionKind()
	resource := schema.GroupResource{Group: gvk.Group, Resource: strings.ToLower(gvk.Kind)}
	return apierrors.NewConflict(resource, manifest.GetName(), errors.New("another object has taken its name"))
}
