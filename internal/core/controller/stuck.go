package controller

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/metrics"
	"github.com/skein/skein/internal/util/logging"
)

const (
	// SlowAfter is how long a hook runs before its object counts as stuck.
	SlowAfter = 10 * time.Second
	// MaxMessage keeps an error that quotes a whole object from being held for every object.
	MaxMessage = 1000
)

// stuckObjects records the objects of one queue whose hook has failed, or is slow.
type stuckObjects struct {
	series metrics.Loop

	mu      sync.Mutex
	failing map[client.ObjectKey]failure
	slow    map[client.ObjectKey]time.Time // when the hook began
}

type failure struct {
	count    int
	message  string
	since    time.Time
	terminal bool
}

func newStuckObjects(series metrics.Loop) *stuckObjects {
	return &stuckObjects{series: series, failing: map[client.ObjectKey]failure{}, slow: map[client.ObjectKey]time.Time{}}
}

// begin notes the start of a hook. finish takes its error, and whether the object still exists.
func (s *stuckObjects) begin(ctx context.Context, key client.ObjectKey) (finish func(err error, exists bool)) {
	began, running := time.Now(), true
	timer := time.AfterFunc(SlowAfter, func() {
		s.change(func() {
			if running {
				s.slow[key] = began
				logging.From(ctx).Warn("Hook is slow, and is holding up a worker", zap.Duration("after", SlowAfter))
			}
		})
	})
	return func(err error, exists bool) {
		timer.Stop()
		s.change(func() {
			running = false
			delete(s.slow, key)
			// Nothing would ever clear a terminal failure of an object that has gone.
			if err == nil || IsTerminal(err) && !exists {
				delete(s.failing, key)
				return
			}
			old := s.failing[key]
			s.failing[key] = failure{old.count + 1, fmt.Sprintf("%.*s", MaxMessage, err), cmp.Or(old.since, began), IsTerminal(err)}
		})
	}
}

// forgetTerminal is for an object that was deleted.
func (s *stuckObjects) forgetTerminal(key client.ObjectKey) {
	s.change(func() {
		if s.failing[key].terminal {
			delete(s.failing, key)
		}
	})
}

func (s *stuckObjects) change(apply func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	apply()
	s.series.Failing.Set(float64(len(s.failing)))
	s.series.Slow.Set(float64(len(s.slow)))
}

// list returns the objects in no order, without their cluster and loop.
func (s *stuckObjects) list() []cluster.StuckObject {
	s.mu.Lock()
	defer s.mu.Unlock()
	byKey := map[client.ObjectKey]cluster.StuckObject{}
	for key, f := range s.failing {
		byKey[key] = cluster.StuckObject{Object: key, Failures: f.count, Message: f.message, Since: f.since}
	}
	for key, began := range s.slow {
		stuck := byKey[key]
		stuck.Object, stuck.Running, stuck.Since = key, true, cmp.Or(stuck.Since, began)
		stuck.Message = fmt.Sprintf("its hook has been running for %v", time.Since(began).Truncate(time.Second))
		byKey[key] = stuck
	}
	return slices.Collect(maps.Values(byKey))
}
