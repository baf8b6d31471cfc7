package main

import (
	"context"
	"errors"
	"log"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	peerprovider "sigs.k8s.io/multicluster-runtime/providers/kubeconfig"

	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/test/bench/internal/harness"
	"github.com/skein/skein/test/bench/internal/workload"
)

const parallelWriters = 16

// servers are the hub and the members that stand in for every cluster.
type servers struct {
	*fleettest.Fleet
	hubKubeconfig []byte
	// filled has the namespaces that were written, since fleets share them.
	filled map[string]bool
}

func startServers(ctx context.Context) (*servers, error) {
	started, err := harness.StartServers(ctx, "even", "odd")
	if err != nil {
		return nil, err
	}
	s := &servers{Fleet: started, filled: map[string]bool{}}
	if s.hubKubeconfig, err = harness.Kubeconfig(s.Hub); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

// serverOf spreads a fleet's namespaces over the members.
func (s *servers) serverOf(f fleet, cluster int) *fleettest.Cluster {
	members := s.Members()
	return members[f.namespaceNumber(cluster)%len(members)]
}

// prepare writes a fleet's objects and Secrets, unless an earlier scenario has.
func (s *servers) prepare(ctx context.Context, f fleet) error {
	if s.filled[f.name()] {
		return nil
	}
	if err := s.fill(ctx, f); err != nil {
		return err
	}
	if err := s.createNamespace(ctx, s.Hub, f.name()); err != nil {
		return err
	}
	return harness.InParallel(ctx, parallelWriters, f.clusters, func(ctx context.Context, cluster int) error { return s.join(ctx, f, cluster) })
}

func (s *servers) fill(ctx context.Context, f fleet) error {
	var empty []int
	for cluster := range f.clusters {
		if namespace := f.namespace(cluster); !s.filled[namespace] {
			if err := s.createNamespace(ctx, s.serverOf(f, cluster), namespace); err != nil {
				return err
			}
			empty = append(empty, cluster)
		}
	}
	objects, apps := len(empty)*f.objects, f.objects/workload.ObjectsPerApp
	if objects == 0 {
		return nil
	}
	log.Printf("%s: writing %d objects", f.name(), objects)
	started := time.Now()
	return harness.InParallel(ctx, parallelWriters, len(empty)*apps, func(ctx context.Context, n int) error {
		cluster := empty[n%len(empty)]
		if err := workload.NewApp(f.namespace(cluster), n/len(empty)).Write(ctx, s.serverOf(f, cluster).Client()); err != nil {
			return err
		}
		const progressStep = 10_000
		if done := (n + 1) * workload.ObjectsPerApp; done%progressStep == 0 || done == objects {
			log.Printf("%s: %d objects after %s", f.name(), done, time.Since(started).Round(time.Second/10))
		}
		return nil
	})
}

func (s *servers) createNamespace(ctx context.Context, server *fleettest.Cluster, name string) error {
	s.filled[name] = true
	return server.Client().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
}

// join writes one Secret that both frameworks read.
func (s *servers) join(ctx context.Context, f fleet, cluster int) error {
	labels := map[string]string{peerprovider.DefaultKubeconfigSecretLabel: "true"}
	return harness.Join(ctx, s.Hub, f.name(), clusterName(cluster), f.namespace(cluster), s.serverOf(f, cluster), labels)
}
