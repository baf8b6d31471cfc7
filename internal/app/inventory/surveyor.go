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

// surveyor surveys each cluster on that cluster's own manager, so that a slow one holds up no record but its own.
// It asks at intervals: discovery cannot be watched, and watching would mean caching every Pod of the fleet.
type surveyor struct {
	interval time.Duration
	changed  func(cluster string) error

	mu       sync.Mutex
	clusters map[string]*surveyed
}

type surveyed struct {
	wake   goroutine.Signal
	latest *survey
}

func (s *surveyor) SetUpCluster(_ context.Context, cluster string, mgr manager.Manager) error {
	state := &surveyed{wake: goroutine.NewSignal()}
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

func (s *surveyor) RemoveCluster(cluster string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.clusters, cluster)
}

// hurry brings a cluster's next survey forward. One that has come back may have been upgraded.
func (s *surveyor) hurry(cluster string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if state := s.clusters[cluster]; state != nil && state.latest != nil {
		state.wake.Raise()
	}
}

// latest returns nil if the cluster has not been surveyed on its present connection.
func (s *surveyor) latest(cluster string) *survey {
	s.mu.Lock()
	defer s.mu.Unlock()
	if state := s.clusters[cluster]; state != nil {
		return state.latest
	}
	return nil
}
