package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	peerprovider "sigs.k8s.io/multicluster-runtime/providers/kubeconfig"

	"github.com/skein/skein/pkg/fleettest"
	benchv1 "github.com/skein/skein/test/bench/internal/api/v1"
	"github.com/skein/skein/test/bench/internal/harness"
	"github.com/skein/skein/test/bench/internal/protocol"
	"github.com/skein/skein/test/bench/internal/workload"
)

const parallelWriters = 16

// servers are the hub and the members that stand in for every cluster.
type servers struct {
	*fleettest.Fleet
	hubKubeconfig []byte
	// filled has the namespaces that were written, since fleets share them.
	filled  map[string]bool
	hasCRDs bool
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

// collectGarbage uses the one endpoint that makes an API server collect.
func (s *servers) collectGarbage(ctx context.Context) error {
	members := s.Members()
	return harness.InParallel(ctx, len(members), len(members), func(ctx context.Context, n int) error {
		api, err := discovery.NewDiscoveryClientForConfig(members[n].Config())
		if err == nil {
			_, err = api.RESTClient().Get().AbsPath("/debug/pprof/heap").Param("gc", "1").DoRaw(ctx)
		}
		if err != nil {
			return fmt.Errorf("having server %s collect its garbage: %w", members[n].Name, err)
		}
		return nil
	})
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
	if f.form.Kind().Group == benchv1.SchemeGroupVersion.Group {
		if err := s.installCRDs(); err != nil {
			return err
		}
	}
	if err := s.fill(ctx, f); err != nil {
		return err
	}
	if err := s.createNamespace(ctx, s.Hub, f.name()); err != nil {
		return err
	}
	return harness.InParallel(ctx, parallelWriters, f.clusters, func(ctx context.Context, cluster int) error { return s.join(ctx, f, cluster) })
}

// installCRDs is called late, since a further API group adds to the heap of the peer's idle clusters.
func (s *servers) installCRDs() error {
	if s.hasCRDs {
		return nil
	}
	for _, member := range s.Members() {
		if err := member.InstallCRDs(fleettest.CRDs{Objects: benchv1.CRDs()}); err != nil {
			return err
		}
	}
	s.hasCRDs = true
	return nil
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
	perApp := 1
	if f.form == protocol.Apps {
		perApp = workload.ObjectsPerApp
	}
	objects, apps := len(empty)*f.objects, f.objects/perApp
	if objects == 0 {
		return nil
	}
	log.Printf("%s: writing %d objects", f.name(), objects)
	started := time.Now()
	return harness.InParallel(ctx, parallelWriters, len(empty)*apps, func(ctx context.Context, n int) error {
		cluster := empty[n%len(empty)]
		if err := s.write(ctx, f, cluster, n/len(empty)); err != nil {
			return err
		}
		const progressStep = 10_000
		if done := (n + 1) * perApp; done%progressStep == 0 || done == objects {
			log.Printf("%s: %d objects after %s", f.name(), done, time.Since(started).Round(time.Second/10))
		}
		return nil
	})
}

func (s *servers) write(ctx context.Context, f fleet, cluster, number int) error {
	app, c := workload.NewApp(f.namespace(cluster), number), s.serverOf(f, cluster).Client()
	if f.form == protocol.Apps {
		return app.Write(ctx, c)
	}
	return app.WriteAs(ctx, c, f.form.Kind())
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
