package main

import (
	"context"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/rand"
	discoveryclient "k8s.io/client-go/kubernetes/typed/discovery/v1"

	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/test/bench/internal/harness"
	"github.com/skein/skein/test/bench/internal/report"
	"github.com/skein/skein/test/bench/internal/workload"
)

const (
	// The members' names, and their cluster IDs.
	exporter, importer = "east", "west"

	parallelWriters   = 16
	controllerManager = "kube-controller-manager"

	clusterIDLabel = "submariner-io/clusterID"
	// sourceAnnotation is the one that skein adds to an import.
	sourceAnnotation = "skein.dev/broker-source"
)

// trial is one subject's turn, in a new namespace of each server.
type trial struct {
	*bench
	subject   report.Subject
	namespace string
	// sources are the exporter's, and copies the importer's. Neither client has a limit.
	sources, copies discoveryclient.EndpointSliceInterface
}

func (b *bench) newTrial(ctx context.Context, subject report.Subject) (*trial, error) {
	t := &trial{bench: b, subject: subject, namespace: "shop-" + rand.String(8)}
	for _, server := range append(b.servers.Members(), b.servers.Hub) {
		if err := server.Client().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: t.namespace}}); err != nil {
			return nil, err
		}
	}
	var sourcesErr, copiesErr error
	t.sources, sourcesErr = t.slicesOf(b.servers.Member(exporter))
	t.copies, copiesErr = t.slicesOf(b.servers.Member(importer))
	return t, errors.Join(sourcesErr, copiesErr)
}

func (t *trial) slicesOf(server *fleettest.Cluster) (discoveryclient.EndpointSliceInterface, error) {
	config := server.Config()
	config.QPS, config.ContentType = -1, runtime.ContentTypeProtobuf
	client, err := discoveryclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return client.EndpointSlices(t.namespace), nil
}

func (t *trial) createSources(ctx context.Context, count int) error {
	return harness.InParallel(ctx, parallelWriters, count, func(ctx context.Context, n int) error {
		_, err := t.sources.Create(ctx, workload.NewEndpointSlice(t.namespace, n), metav1.CreateOptions{FieldManager: controllerManager})
		return err
	})
}

// verify fails unless the importer has a true copy of each source, and nothing else.
func (t *trial) verify(ctx context.Context) error {
	sources, sourcesErr := t.sources.List(ctx, metav1.ListOptions{})
	copies, copiesErr := t.copies.List(ctx, metav1.ListOptions{})
	if err := errors.Join(sourcesErr, copiesErr); err != nil {
		return err
	}
	if len(sources.Items) != len(copies.Items) {
		return fmt.Errorf("there are %d copies of %d sources", len(copies.Items), len(sources.Items))
	}
	// Both lists are in the order of the names.
	for n := range sources.Items {
		if source := &sources.Items[n]; !isCopyOf(source, &copies.Items[n]) {
			return fmt.Errorf("%s has no true copy: %v", source.Name, &copies.Items[n])
		}
	}
	return nil
}

func isCopyOf(source, candidate *discoveryv1.EndpointSlice) bool {
	annotations := maps.Clone(candidate.Annotations)
	delete(annotations, sourceAnnotation)
	return candidate.Name == source.Name && candidate.AddressType == source.AddressType &&
		maps.Equal(candidate.Labels, labels.Merge(source.Labels, labels.Set{clusterIDLabel: exporter})) && maps.Equal(annotations, source.Annotations) &&
		equality.Semantic.DeepEqual(candidate.Endpoints, source.Endpoints) && equality.Semantic.DeepEqual(candidate.Ports, source.Ports)
}
