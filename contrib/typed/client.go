package typed

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/contrib/controllerutils"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/kube/origin"
	"github.com/skein/skein/internal/kube/status"
	"github.com/skein/skein/pkg/multicluster"
)

// Client reads and writes objects of type T, whose list is L. It does not write the annotation skein.dev/cluster.
type Client[T client.Object, L client.ObjectList] struct{ client client.Client }

// NewClient returns a client that works through c.
func NewClient[T client.Object, L client.ObjectList](c client.Client) Client[T, L] {
	return Client[T, L]{origin.Strip(c)}
}

// Get returns the object of key, or nil and an error.
func (c Client[T, L]) Get(ctx context.Context, key client.ObjectKey) (none T, err error) {
	obj := content.Empty(none)
	if err := c.client.Get(ctx, key, obj); err != nil {
		return none, err
	}
	return obj, nil
}

// List returns the objects that opts select, or nil and an error.
func (c Client[T, L]) List(ctx context.Context, opts ...client.ListOption) (none L, err error) {
	list := content.Empty(none)
	if err := c.client.List(ctx, list, opts...); err != nil {
		return none, err
	}
	return list, nil
}

// Create creates obj.
func (c Client[T, L]) Create(ctx context.Context, obj T, opts ...client.CreateOption) error {
	return c.client.Create(ctx, obj, opts...)
}

// Update replaces obj.
func (c Client[T, L]) Update(ctx context.Context, obj T, opts ...client.UpdateOption) error {
	return c.client.Update(ctx, obj, opts...)
}

// Patch patches obj.
func (c Client[T, L]) Patch(ctx context.Context, obj T, patch client.Patch, opts ...client.PatchOption) error {
	return c.client.Patch(ctx, obj, patch, opts...)
}

// Delete deletes the object of key.
func (c Client[T, L]) Delete(ctx context.Context, key client.ObjectKey, opts ...client.DeleteOption) error {
	var none T
	obj := content.Empty(none)
	obj.SetNamespace(key.Namespace)
	obj.SetName(key.Name)
	return c.client.Delete(ctx, obj, opts...)
}

// DeleteAllOf deletes the objects that opts select.
func (c Client[T, L]) DeleteAllOf(ctx context.Context, opts ...client.DeleteAllOfOption) error {
	var none T
	return c.client.DeleteAllOf(ctx, content.Empty(none), opts...)
}

// Upsert is [controllerutils.Upsert].
func (c Client[T, L]) Upsert(ctx context.Context, obj T, transitions ...controllerutils.TransitionFunc[T]) error {
	_, err := controllerutils.Upsert(ctx, c.client, obj, transitions...)
	return err
}

// UpdateStatus replaces obj's status, and keeps the fields that T lacks. It fails with a conflict if obj is out of date.
// It reads the object first, with the verb get or else list.
func (c Client[T, L]) UpdateStatus(ctx context.Context, obj T, opts ...client.SubResourceUpdateOption) error {
	stored, err := status.ByUpdate(c.client, opts...).Replace(ctx, obj)
	if err != nil {
		return err
	}
	return content.Load(obj, stored)
}

// PatchStatus patches obj's status.
func (c Client[T, L]) PatchStatus(ctx context.Context, obj T, patch client.Patch, opts ...client.SubResourcePatchOption) error {
	return c.client.Status().Patch(ctx, obj, patch, opts...)
}

// FromConfig returns what wrap makes of an uncached client with a scheme of its own.
// A config that sets no rate limit gets none, in place of client-go's 5 requests a second.
func FromConfig[C any](config *rest.Config, addToScheme func(*runtime.Scheme) error, wrap func(client.Client) C) (none C, err error) {
	scheme := runtime.NewScheme()
	if err := addToScheme(scheme); err != nil {
		return none, fmt.Errorf("building the client's scheme: %w", err)
	}
	if config != nil && config.QPS == 0 {
		config = rest.CopyConfig(config)
		config.QPS = -1
	}
	c, err := client.New(config, client.Options{Scheme: scheme})
	if err != nil {
		return none, fmt.Errorf("building the client: %w", err)
	}
	return wrap(c), nil
}

// Clients gives a C for each cluster.
type Clients[C any] struct {
	clusters multicluster.Client
	wrap     func(client.Client) C
}

// NewClients returns what wrap makes of each cluster's client.
func NewClients[C any](clusters multicluster.Client, wrap func(client.Client) C) Clients[C] {
	return Clients[C]{clusters, wrap}
}

// Cluster never blocks: it fails with multicluster's ErrClusterNotFound, ErrClusterNotOwned or ErrClusterNotConnected.
func (c Clients[C]) Cluster(cluster string) (none C, err error) {
	member, err := c.clusters.Cluster(cluster)
	if err != nil {
		return none, err
	}
	return c.wrap(member), nil
}
