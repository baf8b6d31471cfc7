package content

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// EachListed calls visit for every item of empty's kind. live must not be backed by a cache.
func EachListed[T client.Object](ctx context.Context, live client.Reader, empty client.ObjectList, visit func(T) error, opts ...client.ListOption) error {
	pages := pager.New(func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
		list := Copy(empty)
		return list, live.List(ctx, list, append([]client.ListOption{client.Limit(page.Limit), client.Continue(page.Continue)}, opts...)...)
	})
	return pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		obj, ok := item.(T)
		if !ok {
			return fmt.Errorf("a %T holds a %T, not a %T", empty, item, obj)
		}
		return visit(obj)
	})
}
