package multicluster

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/skein/skein/internal/util/goroutine"
)

// standbyAfter is how long the hub must have run without starting the watcher to count as a standby.
// A manager does not tell whether it takes part in an election.
const standbyAfter = 2 * time.Second

// Ready returns nil once the clusters that were present at the start have connected and every loop and
// handler has started on them, or Options.ReadyTimeout has passed. What happens to a cluster later does not change it.
// It waits as long for a provider that has not synced, and without a bound for the Secrets if there is no other provider.
//
// It fails for good after a bad argument. On a replica that is waiting to become the leader, it passes:
// with [Options.WarmStandby], only once its caches have synced in the same way. It never waits for the election.
// With [Sharding] it waits for this replica's share, and fails while the replica has no valid Lease.
func (w *Watcher) Ready() error {
	if err := errors.Join(append(w.allFaults(), w.shard.Err())...); err != nil {
		return err
	}
	if !w.started.Load() {
		if since := w.hubStarted.Load(); since != nil && time.Since(*since) > standbyAfter {
			return nil
		}
		return errors.New("the watcher has not started")
	}
	if err := w.fleet.Err(); err != nil {
		return err
	}
	if goroutine.IsClosed(w.fleet.Synced()) {
		return w.clustersStarted()
	}
	if w.providers == nil {
		return errors.New("the watcher is starting")
	}
	waiting := fmt.Errorf("the clusters of %s have not been listed yet", strings.Join(w.providers.Awaited(), " and "))
	return errors.Join(append([]error{waiting, w.secrets.Err()}, w.providers.Errors()...)...)
}

// Healthy is for a liveness probe. It fails once the watcher has stopped, and reads the status of
// every cluster, so it hangs if the watcher does. No outage fails it, since a restart would cure none.
func (w *Watcher) Healthy() error {
	w.Status()
	return w.fleet.Err()
}

func (w *Watcher) clustersStarted() error {
	starting := w.fleet.Starting()
	if len(starting) == 0 {
		return nil
	}
	const shown = 10
	var names []string
	for _, name := range starting[:min(shown, len(starting))] {
		if status, err := w.ClusterStatus(name); err == nil {
			names = append(names, fmt.Sprintf("%q (%s)", name, status.State))
		}
	}
	return fmt.Errorf("%d of the clusters have not synced yet: %s", len(starting), strings.Join(names, ", "))
}

// addReadyCheck reports false if the hub takes no more checks, as after its start.
func (w *Watcher) addReadyCheck(name string) bool {
	err := w.hub.AddReadyzCheck(name, func(*http.Request) error { return w.Ready() })
	if err != nil {
		w.log.Load().Info("The hub's readiness will not include the clusters", zap.Error(err))
	}
	return err == nil
}

func (w *Watcher) addHealthCheck() {
	if err := w.hub.AddHealthzCheck(w.opts.Name, func(*http.Request) error { return w.Healthy() }); err != nil {
		w.log.Load().Info("The hub's liveness will not include the watcher", zap.Error(err))
	}
}
