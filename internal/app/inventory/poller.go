package inventory

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/pkg/multicluster"
)

// poller surveys each cluster on that cluster's own manager, so that a slow cluster delays no other. It polls because discovery cannot be
// watched, and a watch of Pods would mean caching every Pod of the fleet.
type poller struct {
	interval time.Duration
	changed  func(cluster string) error

	mu       sync.Mutex
	clusters map[string]*clusterState
}

type clusterState struct {
	wake   goroutine.Signal
	latest *survey
}

func (s *poller) SetUpCluster(_ context.Context, cluster string, mgr manager.Manager) error {
	state := &clusterState{wake: goroutine.NewSignal()}
	s.mu.Lock()
	s.clusters[cluster] = state
	s.mu.Unlock()

	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		for ; ctx.Err() == nil; workqueue.Pause(ctx, wait.Jitter(s.interval, 0.1), state.wake) {
			result := takeSurvey(ctx, mgr)
			if ctx.Err() != nil || errors.Is(result.err, multicluster.ErrClusterNotConnected) {
				continue
			}
			s.mu.Lock()
			state.latest = result
			s.mu.Unlock()
			if err := s.changed(cluster); err != nil {
				return err
			}
		}
		return nil
	}))
}

func (s *poller) RemoveCluster(cluster string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.clusters, cluster)
}

// pollNow starts a cluster's next survey at once. A cluster that has reconnected may have been upgraded.
func (s *poller) pollNow(cluster string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if state := s.clusters[cluster]; state != nil && state.latest != nil {
		state.wake.Raise()
	}
}

// latest returns nil if the cluster has not been surveyed on its present connection.
func (s *poller) latest(cluster string) *survey {
	s.mu.Lock()
	defer s.mu.Unlock()
	if state := s.clusters[cluster]; state != nil {
		return state.latest
	}
	return nil
}
