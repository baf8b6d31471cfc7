package multicluster

import (
	"context"
	"fmt"

	"go.uber.org/zap"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/labels"
	typedcoordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/sharding"
	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
)

// join has the replica take part in its group once the Secrets are listed. It holds its Lease past the
// end of ctx, for as long as hooks take to return: until resign, which is called after the last has.
func (s *share) join(ctx context.Context) (resign func(), err error) {
	log := logging.From(ctx).With(zap.String("identity", s.Identity))
	// A network connection of its own keeps renewals from waiting behind lists of Secrets.
	connected, disconnect := context.WithCancelCause(context.WithoutCancel(ctx))
	working, stop := context.WithCancelCause(connected)
	var goroutines goroutine.Group
	resign = func() {
		stop(ErrShutdown)
		goroutines.Wait()
		if replica := s.replica.Load(); replica != nil {
			if err := replica.Release(connected); err != nil {
				log.Error("Cannot hand over at once; the other replicas will wait for the Lease to run out", zap.Error(err))
			}
		}
		disconnect(ErrShutdown)
	}

	hub, err := s.w.accessHub(connected)
	if err != nil {
		return resign, err
	}
	leases, err := typedcoordinationv1.NewForConfigAndClient(hub.config, hub.client)
	if err != nil {
		return resign, err
	}
	group := s.w.opts.Name
	informer, err := hub.inform(working, &goroutines, &coordinationv1.Lease{}, cache.Settings{
		Namespaces: []string{s.Namespace}, Labels: labels.SelectorFromSet(labels.Set{sharding.GroupLabel: group}),
	})
	if err != nil {
		return resign, err
	}
	informer.Observe(working, func(health cache.Health) { s.noteWatch(log, health) })

	replica := sharding.New(working, sharding.Config{
		Group: group, Identity: s.Identity, Duration: s.LeaseDuration, Leases: leases.Leases(s.Namespace),
		Workload: s, Series: s.w.fleet.Metrics.Shard(), Expired: ErrHandedOver, Refresh: informer.Retry,
		Reconnect: func() {
			if session, err := transport.NewPool(connected, s.w.hub.GetConfig()); err != nil {
				log.Error("Cannot reconnect to the hub", zap.Error(err))
			} else {
				hub.link.Use(session)
			}
		},
	})
	s.replica.Store(replica)
	listed, err := handle(informer,
		func(lease *coordinationv1.Lease) { replica.Observe(lease, false) },
		func(lease *coordinationv1.Lease) { replica.Observe(lease, true) })
	if err != nil {
		return resign, err
	}
	goroutines.Go(func() {
		select {
		case <-s.w.listed:
		case <-ctx.Done():
			return
		}
		if toolscache.WaitFor(ctx, "", listed) {
			replica.Run(working)
		}
	})
	return resign, nil
}

func (s *share) noteWatch(log *zap.Logger, health cache.Health) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case health.Live:
		s.watchFailure = nil
	case health.Err != nil:
		if s.watchFailure == nil {
			log.Error("Cannot watch the hub's Leases", zap.Error(health.Err))
		}
		s.watchFailure = fmt.Errorf("cannot watch the hub's Leases: %w", health.Err)
	}
}
