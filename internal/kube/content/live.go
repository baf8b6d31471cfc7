package content

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/origin"
)

// Live gets the present state of like from the server.
func Live[T client.Object](ctx context.Context, c client.Client, like T) (live T, err error) {
	stored, err := Stored(ctx, c, like)
	if err != nil {
		return live, err
	}
	if live, err = As(like, stored.Object); err != nil {
		return live, fmt.Errorf("decoding the server's copy: %w", err)
	}
	return live, nil
}

// Load makes obj hold the server's copy, and still name its cluster.
func Load(obj client.Object, stored *unstructured.Unstructured) error {
	decoded, err := As(obj, stored.Object)
	if err != nil {
		return fmt.Errorf("decoding the server's copy: %w", err)
	}
	decoded.GetObjectKind().SetGroupVersionKind(obj.GetObjectKind().GroupVersionKind())
	origin.Set(decoded, origin.Of(obj))
	Overwrite(obj, decoded)
	return nil
}

// FromServer is an option of Get and List that makes skein's cache pass the read on to the server.
type FromServer struct{}

// ApplyToGet implements client.GetOption.
func (FromServer) ApplyToGet(*client.GetOptions) {}

// ApplyToList implements client.ListOption.
func (FromServer) ApplyToList(*client.ListOptions) {}

// Stored gets every field of like from the server: by default, controller-runtime's clients do not cache unstructured objects.
// It needs the verb get, or else list, which is all that a program that reads from a cache may have.
func Stored(ctx context.Context, c client.Client, like client.Object, opts ...client.GetOption) (*unstructured.Unstructured, error) {
	gvk, err := c.GroupVersionKindFor(like)
	if err != nil {
		return nil, err
	}
	stored := &unstructured.Unstructured{}
	stored.SetGroupVersionKind(gvk)
	if err = c.Get(ctx, client.ObjectKeyFromObject(like), stored, append(opts, FromServer{})...); apierrors.IsForbidden(err) {
		if listed, listErr := Listed(ctx, c, like); !apierrors.IsForbidden(listErr) {
			return listed, listErr
		}
	}
	return stored, err
}

// Listed is Stored by the verb list alone.
func Listed(ctx context.Context, c client.Client, like client.Object) (*unstructured.Unstructured, error) {
	gvk, err := c.GroupVersionKindFor(like)
	if err != nil {
		return nil, err
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
	if err := c.List(ctx, list, client.InNamespace(like.GetNamespace()), client.MatchingFields{"metadata.name": like.GetName()}, FromServer{}); err != nil {
		return nil, err
	}
	if len(list.Items) == 0 {
		return nil, apierrors.NewNotFound(schema.GroupResource{Group: gvk.Group, Resource: strings.ToLower(gvk.Kind)}, like.GetName())
	}
	return &list.Items[0], nil
}
