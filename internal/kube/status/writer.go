package status

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/kube/origin"
	"github.com/skein/skein/internal/kube/trim"
)

// Writer is the way to a server's status subresources. Its constructor decides which RBAC verbs it needs.
type Writer struct {
	read func(ctx context.Context, like client.Object) (trim.State, error)
	// send replaces stored by next, under stored's resource version.
	send func(ctx context.Context, stored, next *unstructured.Unstructured) (*unstructured.Unstructured, error)
}

// ByUpdate returns a writer that needs update on the status, and get or list on the kind.
func ByUpdate(c client.Client, opts ...client.SubResourceUpdateOption) Writer {
	return Writer{
		read: func(ctx context.Context, like client.Object) (trim.State, error) {
			return trim.Read(ctx, c, like)
		},
		send: func(ctx context.Context, _, next *unstructured.Unstructured) (*unstructured.Unstructured, error) {
			return next, origin.Strip(c).Status().Update(ctx, next, opts...)
		},
	}
}

// ByPatch returns a writer that needs patch on the status, and list on the kind.
func ByPatch(c client.Client, opts ...client.SubResourcePatchOption) Writer {
	return Writer{
		read: func(ctx context.Context, like client.Object) (trim.State, error) {
			stored, err := content.Listed(ctx, c, like)
			if err != nil {
				return trim.State{}, err
			}
			return trim.StateOf(stored, like, nil)
		},
		send: func(ctx context.Context, stored, next *unstructured.Unstructured) (*unstructured.Unstructured, error) {
			return next, c.Status().Patch(ctx, next, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}), opts...)
		},
	}
}

// ByDynamic returns a writer of one resource that needs update on the status, and get.
func ByDynamic(resource dynamic.ResourceInterface) Writer {
	return Writer{
		read: func(ctx context.Context, like client.Object) (trim.State, error) {
			stored, err := resource.Get(ctx, like.GetName(), metav1.GetOptions{})
			if err != nil {
				return trim.State{}, err
			}
			return trim.StateOf(stored, like, nil)
		},
		send: func(ctx context.Context, _, next *unstructured.Unstructured) (*unstructured.Unstructured, error) {
			return resource.UpdateStatus(ctx, next, metav1.UpdateOptions{})
		},
	}
}
