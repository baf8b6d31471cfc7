package cache

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// NewClient is client.New for a client that reads from a Cache, and tells it of each write, so that later reads show that write.
func NewClient(config *rest.Config, opts client.Options) (client.Client, error) {
	var c *Cache
	if opts.Cache != nil {
		c, _ = opts.Cache.Reader.(*Cache)
	}
	if c == nil || opts.HTTPClient == nil {
		return nil, fmt.Errorf("the client needs an HTTP client, and a %T to read from", c)
	}
	if ptr.Deref(opts.DryRun, false) {
		return client.New(config, opts)
	}
	httpClient := *opts.HTTPClient
	httpClient.Transport, opts.HTTPClient = replyRecorder{cmp.Or(httpClient.Transport, http.DefaultTransport)}, &httpClient
	inner, err := client.New(config, opts)
	if err != nil {
		return nil, err
	}
	return trackingClient{inner, c}, nil
}

type trackingClient struct {
	client.Client
	cache *Cache
}

// send runs a write. It does not track a dry run, or one whose caller has turned that off.
func (c trackingClient) send(ctx context.Context, to target, dryRun []string, disabled bool, write func(context.Context) error) error {
	if len(dryRun) > 0 || disabled || to.gvk.Empty() {
		return write(ctx)
	}
	return c.cache.track(ctx, to, write)
}

// targetOf gives no kind for an object that has none. The write then fails with that error.
func (c trackingClient) targetOf(obj client.Object, verb verb) target {
	gvk, err := c.GroupVersionKindFor(obj)
	if err != nil {
		return target{}
	}
	return target{gvk: gvk, key: client.ObjectKeyFromObject(obj), verb: verb, uid: obj.GetUID()}
}

// generatedConfiguration is what controller-runtime requires of an apply configuration that is not unstructured.
type generatedConfiguration interface {
	GetAPIVersion() *string
	GetKind() *string
	GetNamespace() *string
	GetName() *string
}

func (c trackingClient) targetOfApply(configuration runtime.ApplyConfiguration) target {
	switch obj := configuration.(type) {
	case client.Object:
		return c.targetOf(obj, verbWrite)
	case generatedConfiguration:
		gvk := schema.FromAPIVersionAndKind(ptr.Deref(obj.GetAPIVersion(), ""), ptr.Deref(obj.GetKind(), ""))
		return target{gvk: gvk, key: client.ObjectKey{Namespace: ptr.Deref(obj.GetNamespace(), ""), Name: ptr.Deref(obj.GetName(), "")}, verb: verbWrite}
	default:
		return target{}
	}
}

func (c trackingClient) Create(ctx context.Context, obj client.Object, opts ...client.CreateOption) error {
	o := (&client.CreateOptions{}).ApplyOptions(opts)
	return c.send(ctx, c.targetOf(obj, verbCreate), o.DryRun, o.DisableReadYourWritesConsistency, func(ctx context.Context) error {
		return c.Client.Create(ctx, obj, opts...)
	})
}

func (c trackingClient) Update(ctx context.Context, obj client.Object, opts ...client.UpdateOption) error {
	o := (&client.UpdateOptions{}).ApplyOptions(opts)
	return c.send(ctx, c.targetOf(obj, verbWrite), o.DryRun, o.DisableReadYourWritesConsistency, func(ctx context.Context) error {
		return c.Client.Update(ctx, obj, opts...)
	})
}

func (c trackingClient) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
	o := (&client.PatchOptions{}).ApplyOptions(opts)
	return c.send(ctx, c.targetOf(obj, verbWrite), o.DryRun, o.DisableReadYourWritesConsistency, func(ctx context.Context) error {
		return c.Client.Patch(ctx, obj, patch, opts...)
	})
}

func (c trackingClient) Apply(ctx context.Context, obj runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
	o := (&client.ApplyOptions{}).ApplyOptions(opts)
	return c.send(ctx, c.targetOfApply(obj), o.DryRun, o.DisableReadYourWritesConsistency, func(ctx context.Context) error {
		return c.Client.Apply(ctx, obj, opts...)
	})
}

func (c trackingClient) Delete(ctx context.Context, obj client.Object, opts ...client.DeleteOption) error {
	o := (&client.DeleteOptions{}).ApplyOptions(opts)
	return c.send(ctx, c.targetOf(obj, verbDelete), o.DryRun, o.DisableReadYourWritesConsistency, func(ctx context.Context) error {
		return c.Client.Delete(ctx, obj, opts...)
	})
}

func (c trackingClient) DeleteAllOf(ctx context.Context, obj client.Object, opts ...client.DeleteAllOfOption) error {
	o, to := (&client.DeleteAllOfOptions{}).ApplyOptions(opts), c.targetOf(obj, verbDeleteAll)
	to.key = client.ObjectKey{Namespace: o.Namespace}
	return c.send(ctx, to, o.DryRun, o.DeleteOptions.DisableReadYourWritesConsistency, func(ctx context.Context) error {
		return c.Client.DeleteAllOf(ctx, obj, opts...)
	})
}

func (c trackingClient) Status() client.SubResourceWriter { return c.SubResource("status") }

func (c trackingClient) SubResource(name string) client.SubResourceClient {
	if name == "token" { // A request for a token does not change its ServiceAccount.
		return c.Client.SubResource(name)
	}
	return trackingSubresource{c.Client.SubResource(name), c}
}

type trackingSubresource struct {
	client.SubResourceClient
	parent trackingClient
}

func (s trackingSubresource) Create(ctx context.Context, obj, body client.Object, opts ...client.SubResourceCreateOption) error {
	o, to := (&client.SubResourceCreateOptions{}).ApplyOptions(opts), s.parent.targetOf(obj, verbAction)
	dryRun := o.DryRun
	switch body := body.(type) {
	case *corev1.Binding:
		to.verb, to.uid = verbBind, cmp.Or(body.UID, to.uid)
	case *policyv1.Eviction:
		options := ptr.Deref(body.DeleteOptions, metav1.DeleteOptions{})
		to.verb, to.gracePeriod, dryRun = verbEvict, options.GracePeriodSeconds, slices.Concat(dryRun, options.DryRun)
		if options.Preconditions != nil {
			to.uid = ptr.Deref(options.Preconditions.UID, to.uid)
		}
	}
	return s.parent.send(ctx, to, dryRun, o.DisableReadYourWritesConsistency, func(ctx context.Context) error {
		return s.SubResourceClient.Create(ctx, obj, body, opts...)
	})
}

func (s trackingSubresource) Update(ctx context.Context, obj client.Object, opts ...client.SubResourceUpdateOption) error {
	o := (&client.SubResourceUpdateOptions{}).ApplyOptions(opts)
	return s.parent.send(ctx, s.parent.targetOf(obj, verbWrite), o.DryRun, o.DisableReadYourWritesConsistency, func(ctx context.Context) error {
		return s.SubResourceClient.Update(ctx, obj, opts...)
	})
}

func (s trackingSubresource) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption) error {
	o := (&client.SubResourcePatchOptions{}).ApplyOptions(opts)
	return s.parent.send(ctx, s.parent.targetOf(obj, verbWrite), o.DryRun, o.DisableReadYourWritesConsistency, func(ctx context.Context) error {
		return s.SubResourceClient.Patch(ctx, obj, patch, opts...)
	})
}

func (s trackingSubresource) Apply(ctx context.Context, obj runtime.ApplyConfiguration, opts ...client.SubResourceApplyOption) error {
	o := (&client.SubResourceApplyOptions{}).ApplyOpts(opts)
	return s.parent.send(ctx, s.parent.targetOfApply(obj), o.DryRun, o.DisableReadYourWritesConsistency, func(ctx context.Context) error {
		return s.SubResourceClient.Apply(ctx, obj, opts...)
	})
}
