package sharding

import (
	"context"
	"fmt"

	"go.uber.org/zap"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/labels"
	typedcoordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
)

// Join has the replica take part in its group once begin is closed. It holds its Lease past the
// end of ctx, for as long as hooks take to return: until release, which must be called after the last has, also after an error.
func (r *Registry) Join(ctx context.Context, begin <-chan struct{}) (release func(), err error) {
	log := logging.From(ctx).With(zap.String("identity", r.opts.Identity))
	// A network connection of its own keeps renewals from waiting behind lists of Secrets.
	connected, disconnect := context.WithCancelCause(context.WithoutCancel(ctx))
	working, stop := context.WithCancelCause(connected)
	var goroutines goroutine.Group
	release = func() {
		stop(cluster.ErrShutdown)
		goroutines.Wait()
		if replica := r.replica.Load(); replica != nil {
			if err := replica.Release(connected); err != nil {
				log.Error("Cannot hand over at once; the other replicas will wait for the Lease to run out", zap.Error(err))
			}
		}
		disconnect(cluster.ErrShutdown)
	}

	hub, err := r.fleet.NewHubClient(connected)
	if err != nil {
		return release, err
	}
	leases, err := typedcoordinationv1.NewForConfigAndClient(hub.Config, hub.HTTPClient)
	if err != nil {
		return release, err
	}
	group := r.opts.Group
	informer, err := hub.Informer(working, &goroutines, &coordinationv1.Lease{}, cache.Settings{
		Namespaces: []string{r.opts.Namespace}, Labels: labels.SelectorFromSet(labels.Set{GroupLabel: group}),
	})
	if err != nil {
		return release, err
	}

	replica := New(working, Config{
		Group: group, Identity: r.opts.Identity, Duration: r.opts.Duration, Leases: leases.Leases(r.opts.Namespace),
		Workload: r, Series: r.fleet.Metrics.Shard(), Expired: cluster.ErrHandedOver, Refresh: informer.Retry,
		Reconnect: func() {
			if err := hub.Reconnect(connected); err != nil {
				log.Error("Cannot reconnect to the hub", zap.Error(err))
			}
		},
	})
	r.replica.Store(replica)
	lists := 0
	listed, err := cluster.OnChange(informer,
		func(lease *coordinationv1.Lease) { replica.Observe(lease, false) },
		func(lease *coordinationv1.Lease) { replica.Observe(lease, true) },
		func(health cache.Health) {
			r.setWatchHealth(log, health)
			if health.Lists != lists {
				lists = health.Lists
				replica.Relisted()
			}
		})
	if err != nil {
		return release, err
	}
	goroutines.Go(func() {
		select {
		case <-begin:
		case <-ctx.Done():
			return
		}
		if toolscache.WaitFor(ctx, "", listed) {
			replica.Run(working)
		}
	})
	return release, nil
}

func (r *Registry) setWatchHealth(log *zap.Logger, health cache.Health) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case health.Live:
		r.watchErr = nil
	case health.Err != nil:
		if r.watchErr == nil {
			log.Error("Cannot watch the hub's Leases", zap.Error(health.Err))
		}
		r.watchErr = fmt.Errorf("cannot watch the hub's Leases: %w", health.Err)
	}
}
