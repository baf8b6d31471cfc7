package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/skein/skein/test/bench/internal/harness"
	"github.com/skein/skein/test/bench/translate/desired"
)

// contents has the labels and the content of each output, by its cluster, kind and name.
type contents map[string]string

// add leaves out skein's own labels, which only two subjects have.
func (c contents) add(m member, obj client.Object) error {
	own := maps.Clone(obj.GetLabels())
	maps.DeleteFunc(own, func(key, _ string) bool { return strings.Contains(key, "skein.dev/") })
	parts := []any{own}
	switch obj := obj.(type) {
	case *mcs.ServiceImport:
		parts = append(parts, obj.Spec)
	case *discoveryv1.EndpointSlice:
		parts = append(parts, obj.AddressType, obj.Endpoints, obj.Ports)
	}
	encoded, err := json.Marshal(parts)
	c[fmt.Sprintf("%s: %T %s", m.Name, obj, client.ObjectKeyFromObject(obj))] = string(encoded)
	return err
}

func (m member) outputs(ctx context.Context, sliceLabels map[string]string) (objects []client.Object, _ error) {
	var (
		imports   mcs.ServiceImportList
		endpoints discoveryv1.EndpointSliceList
	)
	err := errors.Join(m.client.List(ctx, &imports), m.client.List(ctx, &endpoints, client.MatchingLabels(sliceLabels)))
	for n := range imports.Items {
		objects = append(objects, &imports.Items[n])
	}
	for n := range endpoints.Items {
		objects = append(objects, &endpoints.Items[n])
	}
	return objects, err
}

// wrongOutput describes an output that differs from what the inputs ask for, or returns nothing.
// Every subject is held to this, so their outputs are equal.
func (f *fleet) wrongOutput(ctx context.Context, which desired.Copy) (_ string, err error) {
	want, have := contents{}, contents{}
	for _, s := range f.services {
		if !s.exported {
			continue
		}
		imported, slice := desired.Import(client.ObjectKeyFromObject(s.service), []*corev1.Service{s.service}), desired.Slice(s.importers[0].Name, s.slices[which])
		for _, m := range s.importers {
			err = errors.Join(err, want.add(m, imported), want.add(m, slice))
		}
	}
	for _, m := range f.members {
		objects, listErr := m.outputs(ctx, labels.Merge(desired.Owner(), labels.Set{desired.CopyLabel: string(which)}))
		err = errors.Join(err, listErr)
		for _, obj := range objects {
			err = errors.Join(err, have.add(m, obj))
		}
	}
	for _, id := range slices.AppendSeq(slices.Collect(maps.Keys(want)), maps.Keys(have)) {
		if have[id] != want[id] {
			return fmt.Sprintf("%s is %q, and should be %q", id, have[id], want[id]), err
		}
	}
	return "", err
}

func (f *fleet) deleteOutputs(ctx context.Context) error {
	for _, m := range f.members {
		objects, err := m.outputs(ctx, desired.Owner())
		if err != nil {
			return err
		}
		err = harness.InParallel(ctx, writers, len(objects), func(ctx context.Context, n int) error { return m.client.Delete(ctx, objects[n]) })
		if err != nil {
			return err
		}
	}
	return nil
}
