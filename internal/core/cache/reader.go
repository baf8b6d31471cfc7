package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/kube/kind"
)

// Get implements client.Reader.
func (c *Cache) Get(ctx context.Context, key client.ObjectKey, out client.Object, opts ...client.GetOption) error {
	if slices.Contains(opts, client.GetOption(content.FromServer{})) {
		return c.live.Get(ctx, key, out, opts...)
	}
	k, err := kind.Of(out, c.opts.Scheme)
	if err != nil {
		return err
	}
	began := time.Now()
	informer, namespace, err := c.readable(ctx, k, key.Namespace)
	if err != nil {
		return err
	}
	key.Namespace = namespace
	options := (&client.GetOptions{}).ApplyOptions(opts)
	var newer overrides
	if !options.DisableReadYourWritesConsistency && key.Name != "" {
		if newer, err = informer.catchUp(ctx, began, key); err != nil {
			return err
		}
	}
	it, overridden := newer[key]
	if !overridden {
		it = item{err: informer.whyInvalid(key), stored: informer.store.get(key)}
	}
	if it.err != nil {
		return informer.named(fmt.Errorf("%s: %w", key, it.err))
	}
	if it.stored == nil {
		return apierrors.NewNotFound(schema.GroupResource{Group: k.GVK.Group, Resource: k.GVK.Kind}, key.Name)
	}
	from, to := reflect.ValueOf(handOut(it.stored, options.UnsafeDisableDeepCopy)), reflect.ValueOf(out)
	if from.Type() != to.Type() {
		return informer.named(fmt.Errorf("the cache holds %v, not %v", from.Type(), to.Type()))
	}
	to.Elem().Set(from.Elem())
	return nil
}

// List implements client.Reader.
func (c *Cache) List(ctx context.Context, out client.ObjectList, opts ...client.ListOption) error {
	if slices.Contains(opts, client.ListOption(content.FromServer{})) {
		return c.live.List(ctx, out, opts...)
	}
	k, err := kind.OfList(out, c.opts.Scheme)
	if err != nil {
		return err
	}
	options := (&client.ListOptions{}).ApplyOptions(opts)
	began := time.Now()
	informer, namespace, err := c.readable(ctx, k, options.Namespace)
	if err != nil {
		return err
	}
	if options.Continue != "" {
		return informer.named(errors.New("the cache cannot continue a list; use the API reader"))
	}
	var newer overrides
	if !options.DisableReadYourWritesConsistency {
		if newer, err = informer.catchUp(ctx, began, client.ObjectKey{Namespace: namespace}); err != nil {
			return err
		}
	}
	items, err := informer.lookup(namespace, options.FieldSelector, newer)
	if err != nil {
		return informer.named(err)
	}
	objects := []runtime.Object{}
	for _, obj := range items {
		if options.Limit > 0 && int64(len(objects)) == options.Limit {
			break
		}
		if options.LabelSelector == nil || options.LabelSelector.Matches(obj.Labels()) {
			objects = append(objects, handOut(obj, options.UnsafeDisableDeepCopy))
		}
	}
	// As in controller-runtime: a caller that pages fails, instead of taking one page for the whole.
	out.SetContinue("continue-not-supported")
	return meta.SetList(out, objects)
}

// readable returns k's informer once it can be read, and the namespace to look in.
func (c *Cache) readable(ctx context.Context, k kind.Kind, namespace string) (*Informer, string, error) {
	informer, err := c.acquire(c.readerOf(ctx), k)
	if err != nil {
		return nil, "", err
	}
	if err := informer.awaitReadable(ctx, namespace); err != nil {
		return nil, "", err
	}
	if informer.clusterScoped.Load() {
		return informer, "", nil
	}
	return informer, namespace, informer.checkCached(namespace)
}

// ErrNamespaceNotCached marks a read outside the cache's namespaces.
var ErrNamespaceNotCached = errors.New("not cached")

func (i *Informer) checkCached(namespace string) error {
	if cached := i.settings.Namespaces; namespace != "" && len(cached) > 0 && !slices.Contains(cached, namespace) {
		return i.named(fmt.Errorf("namespace %q is %w, only %q; use the API reader", namespace, ErrNamespaceNotCached, cached))
	}
	return nil
}

// CheckNamespace returns why a namespace cannot be read now, or nil. It does not wait.
func (i *Informer) CheckNamespace(namespace string) error {
	if i.clusterScoped.Load() {
		namespace = ""
	}
	if readable, err := i.status.Load().readable(namespace); !readable {
		return i.named(cmp.Or(err, fmt.Errorf("namespace %q has not been listed", namespace)))
	}
	return i.checkCached(namespace)
}

func handOut(obj *object.Stored, shared *bool) runtime.Object {
	if ptr.Deref(shared, false) {
		return obj.Shared()
	}
	return obj.Copy()
}
