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

// minRetry is the first wait after a survey that failed.
const minRetry = time.Second

// poller surveys each cluster on that cluster's own manager, so that a slow cluster delays no other. It polls because discovery cannot be
// watched, and a watch of Pods would mean caching every Pod of the fleet.
type poller struct {
	interval time.Duration
	changed  func(cluster string) error

	mu       sync.Mutex
	clusters map[string]*clusterState
}

type clusterState struct {
	wake goroutine.Signal
	// attempted is whether the first survey has ended, with any result.
	attempted bool
	latest    *survey
}

func (s *poller) SetUpCluster(_ context.Context, cluster string, mgr manager.Manager) error {
	return mgr.Add(s.add(cluster, func(ctx context.Context) *survey { return takeSurvey(ctx, mgr) }))
}

// add registers a cluster, and returns the function that surveys it until its context ends.
func (s *poller) add(cluster string, take func(context.Context) *survey) manager.RunnableFunc {
	state := &clusterState{wake: goroutine.NewSignal()}
	s.mu.Lock()
	s.clusters[cluster] = state
	s.mu.Unlock()

	return func(ctx context.Context) (failure error) {
		attempt := func(ctx context.Context) error {
			result := take(ctx)
			connected := ctx.Err() == nil && !errors.Is(result.err, multicluster.ErrClusterNotConnected)
			s.mu.Lock()
			if state.attempted = true; connected {
				state.latest = result
			}
			s.mu.Unlock()
			if connected {
				failure = s.changed(cluster)
			}
			if failure == nil && (!connected || result.needsRetry()) {
				return result.err
			}
			return nil
		}
		for workqueue.Retry(ctx, workqueue.Backoff{Min: minRetry, Max: s.interval}, state.wake, attempt) == nil && failure == nil {
			workqueue.Pause(ctx, wait.Jitter(s.interval, 0.1), state.wake)
		}
		return failure
	}
}

func (s *poller) RemoveCluster(cluster string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.clusters, cluster)
}

// pollNow starts a cluster's next survey at once. A cluster that has reconnected may have been upgraded.
// It does nothing during the first survey, which would otherwise run twice at every connection.
func (s *poller) pollNow(cluster string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if state := s.clusters[cluster]; state != nil && state.attempted {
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
