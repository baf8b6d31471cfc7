// Package endpoint reads, watches and writes one of a syncer's two API servers.
package endpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/pkg/broker/internal/wire"
)

// requestTimeout bounds a request on a client that may have no timeout. It is above the minute after which an API server gives up.
const requestTimeout = 90 * time.Second

const pageSize = 500

// Endpoint is the local cluster or the broker.
type Endpoint struct {
	// Name is for messages.
	Name   string
	Client dynamic.Interface
	Mapper meta.RESTMapper
	// Annotation is the key under which copies on this server hold their wire.Source.
	Annotation string
	// OwnClient is whether the syncer has built Client, which then has timeouts and is no fake.
	OwnClient    bool
	WatchTimeout time.Duration
}

// Collection is the objects of one kind in one namespace, or in all.
type Collection struct {
	// Namespace is empty for a kind that has none, whatever was asked for.
	Namespace  string
	Namespaced bool
	// Wrote, if set, is called with the verb of each write that is sent.
	Wrote func(verb string)

	client     dynamic.ResourceInterface
	ownClient  bool
	annotation string
}

// Collection returns the objects of a kind in a namespace. The first call for a kind may make a discovery request.
func (e *Endpoint) Collection(gvk schema.GroupVersionKind, namespace string) (Collection, error) {
	mapping, err := e.Mapper.RESTMapping(gvk.GroupKind(), gvk.Version)
	if err != nil {
		return Collection{}, err
	}
	c := Collection{Namespaced: mapping.Scope.Name() == meta.RESTScopeNameNamespace, ownClient: e.OwnClient, annotation: e.Annotation}
	if c.Namespaced {
		c.Namespace = namespace
	}
	c.client = e.Client.Resource(mapping.Resource).Namespace(c.Namespace)
	return c, nil
}

// ErrNoNamespace is returned by Place for a namespaced object that has no namespace.
var ErrNoNamespace = errors.New("the copy has no namespace, and none is configured")

// Place moves desired to namespace, unless that is empty, and returns the collection to write it to.
func (e *Endpoint) Place(desired *unstructured.Unstructured, namespace string) (Collection, error) {
	c, err := e.Collection(desired.GroupVersionKind(), cmp.Or(namespace, desired.GetNamespace()))
	if err == nil && c.Namespaced && c.Namespace == "" {
		err = ErrNoNamespace
	}
	desired.SetNamespace(c.Namespace)
	return c, err
}

// Get returns nil if there is no such object.
func (c Collection) Get(ctx context.Context, name string) (*wire.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	obj, err := c.client.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return c.pack(obj, err)
}

// Find is Get for an object that the selectors must match.
func (c Collection) Find(ctx context.Context, name string, selectors Selectors) (*wire.Object, error) {
	named := fields.OneTermEqualSelector("metadata.name", name).String()
	if selectors.Fields != "" {
		named += "," + selectors.Fields
	}
	page, err := c.page(ctx, metav1.ListOptions{LabelSelector: selectors.Labels, FieldSelector: named})
	if err != nil {
		return nil, err
	}
	for _, item := range page.Items { // A fake client ignores the field selector.
		if item.GetNamespace() == c.Namespace && item.GetName() == name {
			return wire.Pack(&item, c.annotation, nil)
		}
	}
	return nil, nil
}

// Selectors are in the form that a server takes.
type Selectors struct{ Labels, Fields string }

// List makes a consistent read, never one from the server's watch cache, because copies of whatever it lacks get deleted.
func (c Collection) List(ctx context.Context, selectors Selectors) (objects []*wire.Object, err error) {
	// client-go's pager would ask on a goroutine of its own, where the panic of a fake client cannot be caught.
	options := metav1.ListOptions{LabelSelector: selectors.Labels, FieldSelector: selectors.Fields, Limit: pageSize}
	for {
		page, err := c.page(ctx, options)
		if err != nil {
			return nil, err
		}
		for _, item := range page.Items {
			obj, err := wire.Pack(&item, c.annotation, nil)
			if err != nil {
				return nil, err
			}
			objects = append(objects, obj)
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return objects, nil
		}
	}
}

func (c Collection) page(ctx context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	if !c.ownClient {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		return c.client.List(ctx, options)
	}
	page, err := c.client.List(transport.Bulk(ctx), options)
	if err == nil && page.GetResourceVersion() == "" {
		return nil, cache.ErrNoList
	}
	return page, err
}

// locate returns m's existing copy, or nil. If the name is generated, it looks for the name from an earlier write, and then by m's labels.
func (c Collection) locate(ctx context.Context, m *wire.Manifest, prior Prior) (*wire.Object, error) {
	desired := m.Desired()
	if desired.GetName() != "" {
		return c.Get(ctx, desired.GetName())
	}
	if prior.Name != "" {
		if obj, err := c.Get(ctx, prior.Name); obj != nil || err != nil {
			return obj, err
		}
	}
	if prior.NoOtherCopies {
		return nil, nil
	}
	selector, err := labels.ValidatedSelectorFromSet(desired.GetLabels())
	if err != nil {
		return nil, err
	}
	candidates, err := c.List(ctx, Selectors{Labels: selector.String()})
	var found []*wire.Object
	for _, candidate := range candidates {
		prefix := candidate.Unpack().GetGenerateName()
		otherSource := m.Source.Known() && candidate.Source.Known() && !candidate.Source.Is(m.Source)
		if !otherSource && (prefix == desired.GetGenerateName() || prefix == "" && !selector.Empty()) {
			found = append(found, candidate)
		}
	}
	switch len(found) {
	case 0:
		return nil, err
	case 1:
		return found[0], nil
	default:
		return nil, fmt.Errorf("%d objects have the labels %q, which must single out one whose name is generated", len(found), selector)
	}
}

func (c Collection) pack(obj *unstructured.Unstructured, err error) (*wire.Object, error) {
	if err != nil {
		return nil, err
	}
	return wire.Pack(obj, c.annotation, nil)
}
