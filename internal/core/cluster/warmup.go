package cluster

import (
	"context"

	"golang.org/x/sync/errgroup"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/util/goroutine"
)

// startRunnable runs r until it returns. On a standby it first warms r up, and waits to lead.
func (m *memberManager) startRunnable(ctx context.Context, r manager.Runnable) error {
	f := m.fleet()
	if !f.Standby() {
		return r.Start(ctx)
	}
	if !needsLeader(r) {
		return r.Start(context.WithValue(ctx, deferralKey{}, deferral{})) // It has asked to run here, so it gets its events.
	}
	group, ctx := errgroup.WithContext(ctx)
	if warm, ok := r.(interface{ Warmup(context.Context) error }); ok {
		warming := m.connection.WithDeferral(ctx)
		group.Go(func() error { return goroutine.Recover(func() error { return warm.Warmup(warming) }) })
	}
	group.Go(func() error {
		if f.AwaitElected(ctx) != nil {
			return ctx.Err()
		}
		return goroutine.Recover(func() error { return r.Start(ctx) })
	})
	return group.Wait()
}

// needsLeader sorts runnables as controller-runtime's manager does.
func needsLeader(r manager.Runnable) bool {
	switch r := r.(type) {
	case interface{ GetCache() ctrlcache.Cache }:
		return false
	case manager.LeaderElectionRunnable:
		return r.NeedLeaderElection()
	default:
		return true
	}
}
