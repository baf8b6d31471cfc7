package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/skein/skein/test/bench/translate/desired"
)

type member struct {
	name string
	client.Client
	// replaced has the version that was last updated of a slice, by its key, until the cache shows another.
	replaced *sync.Map
}

type reconciler struct{ members []member }

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var (
		key      = request.NamespacedName
		services []*corev1.Service
		wanted   []*discoveryv1.EndpointSlice
	)
	for _, m := range r.members {
		service, inputs, err := m.exported(ctx, key)
		if err != nil {
			return reconcile.Result{}, fmt.Errorf("reading cluster %s: %w", m.name, err)
		}
		if service != nil {
			services = append(services, service)
		}
		for n := range inputs {
			wanted = append(wanted, desired.Slice(m.name, &inputs[n]))
		}
	}
	var failures error
	for _, m := range r.members {
		found, err := m.find(ctx, client.ObjectKey{Name: key.Namespace}, &corev1.Namespace{})
		if found {
			err = errors.Join(m.syncImport(ctx, key, services), m.syncSlices(ctx, key, wanted))
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("writing cluster %s: %w", m.name, err))
		}
	}
	return reconcile.Result{}, failures
}

func (m member) find(ctx context.Context, key client.ObjectKey, into client.Object) (bool, error) {
	err := m.Get(ctx, key, into)
	return err == nil, client.IgnoreNotFound(err)
}

// exported returns nothing unless the member has both the Service and its export.
func (m member) exported(ctx context.Context, key client.ObjectKey) (*corev1.Service, []discoveryv1.EndpointSlice, error) {
	if found, err := m.find(ctx, key, &mcs.ServiceExport{}); !found {
		return nil, nil, err
	}
	service := &corev1.Service{}
	if found, err := m.find(ctx, key, service); !found {
		return nil, nil, err
	}
	inputs, err := m.slices(ctx, inputsOf, key)
	return service, inputs, err
}

func (m member) slices(ctx context.Context, index string, key client.ObjectKey) ([]discoveryv1.EndpointSlice, error) {
	var list discoveryv1.EndpointSliceList
	err := m.List(ctx, &list, client.InNamespace(key.Namespace), client.MatchingFields{index: key.Name})
	return list.Items, err
}

func (m member) syncImport(ctx context.Context, key client.ObjectKey, services []*corev1.Service) error {
	have := &mcs.ServiceImport{}
	found, err := m.find(ctx, key, have)
	switch want := desired.Import(key, services); {
	case err != nil, !found && len(services) == 0:
		return err
	case !found:
		return m.Create(ctx, want)
	case len(services) == 0:
		return client.IgnoreNotFound(m.Delete(ctx, have))
	case !reflect.DeepEqual(have.Spec, want.Spec) || !maps.Equal(have.Labels, want.Labels):
		want.ResourceVersion = have.ResourceVersion
		return m.Update(ctx, want)
	default:
		return nil
	}
}

func (m member) syncSlices(ctx context.Context, key client.ObjectKey, wanted []*discoveryv1.EndpointSlice) error {
	existing, err := m.slices(ctx, outputsOf, key)
	if err != nil {
		return err
	}
	for _, want := range wanted {
		n := slices.IndexFunc(existing, func(have discoveryv1.EndpointSlice) bool { return have.Name == want.Name })
		if n < 0 {
			err = errors.Join(err, m.Create(ctx, want.DeepCopy()))
			continue
		}
		err = errors.Join(err, m.updateSlice(ctx, &existing[n], want))
		existing = slices.Delete(existing, n, n+1)
	}
	for n := range existing {
		err = errors.Join(err, client.IgnoreNotFound(m.Delete(ctx, &existing[n])))
	}
	return err
}

func (m member) updateSlice(ctx context.Context, have, want *discoveryv1.EndpointSlice) error {
	key := client.ObjectKeyFromObject(have)
	// Another cluster's event can come before this one's cache has the update. A second update would only be a conflict.
	if version, ok := m.replaced.Load(key); ok && version == have.ResourceVersion {
		return nil
	}
	m.replaced.Delete(key)
	if reflect.DeepEqual(have.Endpoints, want.Endpoints) && reflect.DeepEqual(have.Ports, want.Ports) && maps.Equal(have.Labels, want.Labels) {
		return nil
	}
	// The reply is decoded into what is sent, and want shares its endpoints with the cache.
	next := want.DeepCopy()
	next.ResourceVersion = have.ResourceVersion
	err := m.Update(ctx, next)
	if err == nil {
		m.replaced.Store(key, have.ResourceVersion)
	}
	return err
}
