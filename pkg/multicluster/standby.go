package multicluster

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/core/provider"
	"github.com/skein/skein/internal/util/goroutine"
)

// electionGrace is how long the hub has to be elected before the watcher starts as a standby.
// A manager does not tell whether it takes part in an election, and one that does not is elected at once.
const electionGrace = 250 * time.Millisecond

// addAsStandby has the hub start run on every replica, and tell the watcher when this one leads.
func (w *Watcher) addAsStandby(run manager.RunnableFunc) error {
	w.fleet.StandBy()
	if err := w.hub.Add(runnable{w.lead, true}); err != nil {
		return err
	}
	return w.hub.Add(runnable{RunnableFunc: func(ctx context.Context) error {
		select {
		case <-w.fleet.Elected():
		case <-time.After(electionGrace):
		case <-ctx.Done():
		}
		return run(ctx)
	}})
}

func (w *Watcher) lead(ctx context.Context) error {
	if w.providers == nil {
		w.fleet.Lead()
		return nil
	}
	// A standby that could not reach the hub may lack a cluster, and would prune what came from it.
	// If other providers have clusters to serve, it leads all the same, and counts the fleet as incomplete meanwhile.
	limited := ctx
	if len(w.opts.Providers) > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, provider.Grace)
		defer cancel()
	}
	w.secretsOutdated.Store(w.secrets != nil && !w.secrets.AwaitWatch(limited))
	if goroutine.IsClosed(ctx.Done()) {
		return nil
	}
	w.log.Load().Info("This replica leads")
	w.fleet.Lead()
	w.providers.AnnounceRejections()
	if w.secrets != nil {
		w.secrets.AnnounceRejections()
	}
	if w.secretsOutdated.Load() && w.secrets.AwaitWatch(ctx) {
		w.secretsOutdated.Store(false)
		w.fleet.IncompleteChanged()
	}
	return nil
}
