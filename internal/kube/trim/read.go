// Package trim keeps a write of a cached object from removing what a cache transform has trimmed from it.
package trim

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/content"
)

// Transform edits an object as a cache does before it stores it.
type Transform func(obj client.Object) error

// State is an object on the server, and what a caller can see of it.
type State struct {
	// Stored has every field.
	Stored *unstructured.Unstructured
	// Seen has the caller's Go type, and has been through the transforms that the caller's object has.
	Seen client.Object
}

// Read returns the present state of obj.
func Read(ctx context.Context, c client.Client, obj client.Object) (State, error) {
	query := &transformQuery{of: obj}
	stored, err := content.Stored(ctx, c, obj, query)
	if err != nil {
		return State{}, err
	}
	return StateOf(stored, obj, query.answer)
}

// StateOf returns stored as it looks in like's Go type after transform, which may be nil.
func StateOf(stored *unstructured.Unstructured, like client.Object, transform Transform) (State, error) {
	seen, err := content.As(like, stored.DeepCopy().Object)
	if err != nil {
		return State{}, fmt.Errorf("decoding the server's copy: %w", err)
	}
	seen.SetManagedFields(nil)
	if transform != nil {
		err = transform(seen)
	}
	return State{Stored: stored, Seen: seen}, err
}

// With returns the stored object with the changes that turn what was seen into wanted.
func (s State) With(wanted client.Object) (*unstructured.Unstructured, error) {
	from, errFrom := content.Of(s.Seen)
	to, errTo := content.Of(wanted)
	merged := &unstructured.Unstructured{Object: content.Merge(s.Stored.DeepCopy().Object, from, to)}
	merged.SetGroupVersionKind(s.Stored.GroupVersionKind())
	return merged, errors.Join(errFrom, errTo)
}

// transformQuery asks a Client for an object's transform. It is an option of Get, so that it passes the clients that wrap one.
type transformQuery struct {
	of     client.Object
	answer Transform
}

func (*transformQuery) ApplyToGet(*client.GetOptions) {}
