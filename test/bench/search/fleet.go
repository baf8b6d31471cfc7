package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/internal/app/cli/crds"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/test/bench/internal/harness"
	"github.com/skein/skein/test/bench/internal/workload"
)

const writers = 16

// fleet has a kubeconfig for each cluster, which sees one namespace of one of two real servers.
type fleet struct {
	*fleettest.Fleet
	size
}

func startFleet(ctx context.Context, s size) (*fleet, error) {
	servers, err := harness.StartServers(ctx, "even", "odd")
	if err != nil {
		return nil, err
	}
	f := &fleet{servers, s}
	if err := f.fill(ctx); err != nil {
		return nil, errors.Join(err, f.Stop())
	}
	return f, nil
}

func (f *fleet) namespaceOf(cluster int) string { return fmt.Sprint("apps-", cluster%f.distinct) }

func (f *fleet) serverOf(cluster int) *fleettest.Cluster { return f.Members()[cluster%f.distinct%2] }

func (f *fleet) fill(ctx context.Context) error {
	log.Printf("Writing %d objects", f.distinct*f.objects)
	all, err := crds.All()
	if err != nil {
		return err
	}
	apps := f.objects / workload.ObjectsPerApp
	return errors.Join(
		f.Hub.InstallCRDs(fleettest.CRDs{Objects: all}),
		harness.InParallel(ctx, writers, f.distinct, func(ctx context.Context, n int) error {
			return f.serverOf(n).Client().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.namespaceOf(n)}})
		}),
		harness.InParallel(ctx, writers, f.distinct*apps, func(ctx context.Context, n int) error {
			return workload.NewApp(f.namespaceOf(n), n/f.distinct).Write(ctx, f.serverOf(n).Client())
		}),
		harness.InParallel(ctx, writers, f.clusters, func(ctx context.Context, n int) error {
			return harness.Join(ctx, f.Hub, f.Namespace, fmt.Sprint("cluster-", n), f.namespaceOf(n), f.serverOf(n), nil)
		}),
	)
}
