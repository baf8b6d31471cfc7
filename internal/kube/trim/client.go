package trim

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/content"
)

// Client puts back what was trimmed before it updates or patches an object.
type Client struct {
	client.Client
	// TransformOf returns what the cache has done to obj, or nil if obj is as the server gave it.
	TransformOf func(obj client.Object) Transform
}

// Get implements client.Client.
func (c Client) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	for _, opt := range opts {
		if query, ok := opt.(*transformQuery); ok {
			query.answer = c.TransformOf(query.of)
		}
	}
	return c.Client.Get(ctx, key, obj, opts...)
}

// Update implements client.Client.
func (c Client) Update(ctx context.Context, obj client.Object, opts ...client.UpdateOption) error {
	return c.update(ctx, obj, func(whole client.Object) error { return c.Client.Update(ctx, whole, opts...) })
}

// Patch implements client.Client.
func (c Client) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
	patch, err := c.untrimmed(ctx, obj, patch)
	if err != nil {
		return err
	}
	return c.Client.Patch(ctx, obj, patch, opts...)
}

// Status implements client.Client.
func (c Client) Status() client.SubResourceWriter { return c.SubResource("status") }

// SubResource implements client.Client.
func (c Client) SubResource(name string) client.SubResourceClient {
	return subresource{c.Client.SubResource(name), c}
}

type subresource struct {
	client.SubResourceClient
	parent Client
}

func (s subresource) Update(ctx context.Context, obj client.Object, opts ...client.SubResourceUpdateOption) error {
	send := func(whole client.Object) error { return s.SubResourceClient.Update(ctx, whole, opts...) }
	if (&client.SubResourceUpdateOptions{}).ApplyOptions(opts).SubResourceBody != nil {
		return send(obj)
	}
	return s.parent.update(ctx, obj, send)
}

func (s subresource) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption) (err error) {
	if (&client.SubResourcePatchOptions{}).ApplyOptions(opts).SubResourceBody == nil {
		if patch, err = s.parent.untrimmed(ctx, obj, patch); err != nil {
			return err
		}
	}
	return s.SubResourceClient.Patch(ctx, obj, patch, opts...)
}

// update sends obj's own resource version, so the server refuses it if the object has changed since.
func (c Client) update(ctx context.Context, obj client.Object, send func(whole client.Object) error) error {
	transform := c.TransformOf(obj)
	if transform == nil {
		return send(obj)
	}
	state, err := c.read(ctx, obj, transform)
	if err != nil {
		return err
	}
	merged, err := state.With(obj)
	if err != nil {
		return err
	}
	whole, err := content.As(obj, merged.Object)
	if err != nil {
		return err
	}
	if err := send(whole); err != nil {
		return err
	}
	content.Overwrite(obj, whole)
	return nil
}

func (c Client) read(ctx context.Context, obj client.Object, transform Transform) (State, error) {
	stored, err := content.Stored(ctx, c.Client, obj)
	if err != nil {
		return State{}, fmt.Errorf("reading what the cache has trimmed from %s: %w", client.ObjectKeyFromObject(obj), err)
	}
	return StateOf(stored, obj, transform)
}
