package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	clientscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/pkg/broker/internal/endpoint"
	"github.com/skein/skein/pkg/broker/internal/wire"
)

// Federator writes copies as a syncer does, one call at a time, and neither retries nor repairs them.
// Both methods return ErrOtherOrigin if the object there and the copy differ in the label ClusterIDLabelKey.
type Federator interface {
	// Distribute creates obj's copy or brings it up to date.
	Distribute(ctx context.Context, obj runtime.Object) error
	// Delete deletes obj's copy, if there is one.
	Delete(ctx context.Context, obj runtime.Object) error
}

// NewFederator returns a federator for Unstructured objects and the types in client-go's scheme. Copies go to targetNamespace
// and are labelled with localClusterID, where those are not empty. A new copy also gets the metadata fields that are named.
func NewFederator(client dynamic.Interface, mapper meta.RESTMapper, targetNamespace, localClusterID string, keepMetadataFields ...string) Federator {
	f := &federator{
		to:        &endpoint.Endpoint{Name: "the target cluster", Client: client, Mapper: mapper, Annotation: wire.LocalSourceAnnotation},
		scheme:    clientscheme.Scheme,
		namespace: targetNamespace, clusterID: localClusterID, keep: keepMetadataFields,
	}
	f.invalid = checkText("localClusterID", localClusterID, "label value", validation.IsValidLabelValue)
	if kind.IsNil(client) || kind.IsNil(mapper) {
		f.invalid = errors.New("NewFederator needs a client and a mapper")
	}
	return f
}

// GetBrokerFederator returns a federator for the broker's namespace, which adds the cluster ID. Clean-up never deletes its copies.
func (s *Syncer) GetBrokerFederator() Federator {
	return &federator{to: s.broker, scheme: s.scheme, namespace: s.brokerNamespace, clusterID: s.clusterID, source: wire.Source{Direct: true}}
}

// GetLocalFederator returns a federator for LocalNamespace. Clean-up never deletes its copies.
func (s *Syncer) GetLocalFederator() Federator {
	return &federator{to: s.local, scheme: s.scheme, namespace: s.localNamespace, source: wire.Source{Direct: true}}
}

type federator struct {
	to                   *endpoint.Endpoint
	scheme               *runtime.Scheme
	namespace, clusterID string
	keep                 []string
	source               wire.Source
	invalid              error
}

func (f *federator) Distribute(ctx context.Context, obj runtime.Object) error {
	return f.write("distributing", obj, func(target endpoint.Collection, m *wire.Manifest) error {
		_, err := target.Put(ctx, m, endpoint.Prior{})
		return err
	})
}

func (f *federator) Delete(ctx context.Context, obj runtime.Object) error {
	return f.write("deleting", obj, func(target endpoint.Collection, m *wire.Manifest) error {
		_, err := target.Remove(ctx, m, endpoint.Prior{})
		return err
	})
}

func (f *federator) write(verb string, obj runtime.Object, write func(endpoint.Collection, *wire.Manifest) error) error {
	gvk, err := kindOf(obj, f.scheme)
	if err = errors.Join(f.invalid, err); err != nil {
		return fmt.Errorf("%s: %s an object: %w", f.to.Name, verb, err)
	}
	desired, err := wire.Desired(obj, gvk, f.keep...)
	if err != nil {
		return fmt.Errorf("%s: %s a %s: %w", f.to.Name, verb, kindName(gvk), err)
	}
	wire.SetLabel(desired, wire.ClusterLabel, f.clusterID)
	target, err := f.to.Place(desired, f.namespace)
	var m *wire.Manifest
	if err == nil {
		m, err = wire.NewManifest(desired, f.source)
	}
	if err == nil {
		err = write(target, m)
	}
	if err != nil {
		key := wire.Key{Namespace: desired.GetNamespace(), Name: cmp.Or(desired.GetName(), desired.GetGenerateName())}
		return fmt.Errorf("%s: %s %s %s: %w", f.to.Name, verb, kindName(gvk), objectName(key), err)
	}
	return nil
}
