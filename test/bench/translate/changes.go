package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/test/bench/translate/desired"
)

// change gives one endpoint of each Service a new address, in each of the copies. Before the next, it waits for the outputs on those of the
// Service's importers that are among awaited. It returns the time from each write until then.
func (f *fleet) change(ctx context.Context, services []*service, awaited []member, copies ...desired.Copy) (times []time.Duration, _ error) {
	watches := map[string]watch.Interface{}
	for _, m := range awaited {
		w, err := m.watchOutputs(ctx)
		if err != nil {
			return nil, fmt.Errorf("watching %s: %w", m.Name, err)
		}
		defer w.Stop()
		watches[m.Name] = w
	}
	for n, s := range services {
		for offset := range copies {
			// The second change finds the servers' caches warm, so the copies take turns at being first.
			slice, address, start := s.slices[copies[(n+offset)%len(copies)]], f.nextIP(), time.Now()
			slice.Endpoints[0].Addresses = []string{address}
			if err := s.importers[0].client.Update(ctx, slice); err != nil {
				return nil, err
			}
			for _, m := range s.importers {
				if w, ok := watches[m.Name]; ok && !awaitAddress(w, address) {
					return nil, fmt.Errorf("the change of %s did not reach %s before the watch ended", slice.Name, m.Name)
				}
			}
			times = append(times, time.Since(start))
		}
	}
	return times, nil
}

// watchOutputs starts from now, with none of the existing slices.
func (m member) watchOutputs(ctx context.Context) (watch.Interface, error) {
	var now discoveryv1.EndpointSliceList
	if err := m.client.List(ctx, &now, client.Limit(1)); err != nil {
		return nil, err
	}
	from := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: now.ResourceVersion}}
	return m.client.Watch(ctx, &discoveryv1.EndpointSliceList{}, from, client.MatchingLabels(desired.Owner()))
}

func awaitAddress(w watch.Interface, address string) bool {
	for event := range w.ResultChan() {
		if slice, ok := event.Object.(*discoveryv1.EndpointSlice); ok && len(slice.Endpoints) > 0 && slices.Contains(slice.Endpoints[0].Addresses, address) {
			return true
		}
	}
	return false
}
