package controller

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	toolscache "k8s.io/client-go/tools/cache"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
)

// diagnoseAfter is how long an informer that cannot tell its errors may take to sync before the server is asked why.
const diagnoseAfter = 2 * time.Second

// source connects a loop to its kind's informer on one connection, and reports how that is going.
type source struct {
	attachment *cluster.Run
	kind       kind.Kind
	synced     prometheus.Gauge
	onLive     func()
	onState    func(State)
	changed    goroutine.Signal

	informer     ctrlcache.Informer
	registration toolscache.ResourceEventHandlerRegistration

	mu         sync.Mutex
	health     cache.Health
	working    bool
	namespaces map[string]bool
}

// sync sends events to handler, and returns true once it has had the first list, or false if the attachment ends first.
// For a loop that inherits objects from an earlier connection, a kind that is gone counts as an empty list.
func (s *source) sync(handler toolscache.ResourceEventHandler, inherits bool) bool {
	ctx := s.attachment.Context
	for failures := 1; ; failures++ {
		err := s.register(ctx, handler)
		if err == nil {
			break
		}
		s.setHealth(cache.Health{Err: err})
		if workqueue.Pause(ctx, workqueue.Backoff{Min: cache.MinRetry, Max: cache.MaxRetry}.Delay(failures), nil); ctx.Err() != nil {
			return false
		}
	}

	if own, ok := s.informer.(*cache.Informer); ok {
		own.Observe(ctx, s.setHealth)
		return s.awaitOwn(ctx, own, inherits)
	}
	return s.awaitForeign(ctx)
}

func (s *source) awaitOwn(ctx context.Context, informer *cache.Informer, inherits bool) bool {
	for {
		select {
		case <-s.registration.HasSyncedChecker().Done():
			return true
		case <-ctx.Done():
			return false
		case <-s.changed:
		}
		s.mu.Lock()
		missing := meta.IsNoMatchError(s.health.Err)
		s.mu.Unlock()
		if !inherits || !missing {
			continue
		}
		gone, err := informer.KindIsGone(ctx)
		if err != nil {
			logging.From(ctx).Debug("Cannot tell whether the kind is gone", zap.Error(err))
		}
		if gone {
			return true
		}
	}
}

// awaitForeign is for Single. There the cache is controller-runtime's, whose informers keep their errors to themselves.
func (s *source) awaitForeign(ctx context.Context) bool {
	for checks := 1; ; checks++ {
		select {
		case <-s.registration.HasSyncedChecker().Done():
			s.setHealth(cache.Health{Live: true})
			return true
		case <-time.After(workqueue.Backoff{Min: diagnoseAfter, Max: cache.MaxRetry}.Delay(checks)):
			s.setHealth(cache.Health{Err: s.tryList(ctx)})
		case <-ctx.Done():
			return false
		}
	}
}

func (s *source) register(ctx context.Context, handler toolscache.ResourceEventHandler) error {
	example, err := s.kind.New()
	if err != nil {
		return err
	}
	if s.informer, err = s.attachment.Connection.Manager.GetCache().GetInformer(ctx, example, ctrlcache.BlockUntilSynced(false)); err != nil {
		return err
	}
	s.registration, err = s.informer.AddEventHandlerWithResyncPeriod(handler, 0)
	return err
}

func (s *source) tryList(ctx context.Context) error {
	list, err := s.kind.Metadata().NewList()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, diagnoseAfter)
	defer cancel()
	return s.attachment.Connection.Manager.GetAPIReader().List(ctx, list, client.Limit(1))
}

// close follows the end of the attachment.
func (s *source) close() {
	s.mu.Lock()
	s.onState(State{})
	s.mu.Unlock()
	if s.registration == nil {
		return
	}
	if err := s.informer.RemoveEventHandler(s.registration); err != nil {
		logging.From(s.attachment.Context).Error("Cannot leave the informer", zap.Error(err))
	}
}

func (s *source) findNamespaces() {
	if own, ok := s.informer.(*cache.Informer); ok {
		found := own.FindNamespaces(s.attachment.Context)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.namespaces = found
	}
}

func (s *source) started() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.working = true
	s.report()
}

func (s *source) setHealth(health cache.Health) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if health.Live && !s.health.Live {
		s.onLive()
	}
	s.health = health
	s.changed.Raise()
	s.report()
}

func (s *source) report() {
	if s.attachment.Context.Err() != nil {
		return
	}
	s.onState(State{Synced: s.working, Namespaces: s.namespaces, Health: s.health})
	if s.working && s.health.Live {
		s.synced.Set(1)
		s.attachment.Working()
		return
	}
	s.synced.Set(0)
	switch err := s.health.Err; {
	case err == nil || errors.Is(err, transport.ErrNotConnected): // An outage is the cluster's state, not the loop's problem.
		s.attachment.Waiting()
	case meta.IsNoMatchError(err):
		s.attachment.Failing(cluster.ReasonKindNotServed, fmt.Sprintf("the cluster does not serve %s; install its CRD and the loop starts by itself", s.kind))
	case apierrors.IsForbidden(err):
		s.attachment.Failing(cluster.ReasonForbidden, fmt.Sprintf("%v; grant list and watch on %s and the loop starts by itself", err, s.kind))
	default:
		s.attachment.Failing(cluster.ReasonWatchFailed, fmt.Sprintf("cannot watch %s: %v", s.kind, err))
	}
}
