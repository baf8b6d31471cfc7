package fleettest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/pkg/multicluster"
)

// waitTimeout ends a wait that has failed.
const waitTimeout = time.Minute

// StartWatcher makes a manager for the hub and a watcher, has add set up the test's controllers, and starts them until t's clean-up.
// add may be nil. Its context ends with the manager.
//
// It returns once every cluster is Ready and every loop and handler is at work there. If that takes longer than opts.ReadyTimeout,
// which is a minute here by default, it fails t with each cluster's status. With no Namespaces or Providers, the watcher reads [Fleet.Namespace].
func (f *Fleet) StartWatcher(t T, opts multicluster.Options, add func(ctx context.Context, hub manager.Manager, clusters *multicluster.Watcher) error) *multicluster.Watcher {
	t.Helper()
	if len(opts.Namespaces) == 0 && len(opts.Providers) == 0 {
		opts.Namespaces = []string{f.Namespace}
	}
	opts.ReadyTimeout = cmp.Or(opts.ReadyTimeout, waitTimeout)
	hub, err := f.NewManager(manager.Options{})
	check(t, err)
	clusters, err := multicluster.NewWatcher(hub, opts)
	check(t, err)
	run := newRun(t)
	if add != nil {
		check(t, add(run.ctx, hub, clusters))
	}
	run.start(hub.Start)
	check(t, run.await(20*time.Millisecond, opts.ReadyTimeout, func() error { return allReady(clusters) }))
	return clusters
}

func allReady(clusters *multicluster.Watcher) error {
	listed := goroutine.IsClosed(clusters.Listed()) // The status is complete only if this comes first.
	status := clusters.Status()
	ready, lines := listed && len(status.Errors)+len(status.Rejected) == 0, []string{"the clusters are not ready:"}
	if !listed {
		lines = append(lines, "they have not been listed yet")
	}
	for _, err := range status.Errors {
		lines = append(lines, err.Error())
	}
	for _, rejection := range status.Rejected {
		lines = append(lines, rejection.Reason+": "+rejection.Message)
	}
	for _, c := range status.Clusters {
		ready = ready && (c.State == multicluster.StateReady && len(c.Pending) == 0 || c.State == multicluster.StateNotOwned)
		lines = append(lines, describe(c))
	}
	if ready {
		return nil
	}
	return errors.New(strings.Join(lines, "\n\t"))
}

func describe(c multicluster.ClusterStatus) string {
	line := fmt.Sprintf("cluster %q is %s (%s): %s", c.Name, c.State, c.Reason, c.Message)
	if len(c.Pending) > 0 {
		line += "; not at work: " + strings.Join(c.Pending, ", ")
	}
	return line
}

func check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("fleettest: %v", err)
	}
}

// run owns the goroutines of managers and watchers. The first that returns ends the others.
type run struct {
	t          T
	ctx        context.Context
	cancel     context.CancelCauseFunc
	goroutines sync.WaitGroup
}

func newRun(t T) *run {
	r := &run{t: t}
	r.ctx, r.cancel = context.WithCancelCause(context.Background())
	t.Cleanup(r.stop)
	return r
}

func (r *run) start(start func(context.Context) error) {
	r.goroutines.Go(func() {
		err := start(r.ctx)
		if err != nil {
			r.t.Errorf("fleettest: %v", err)
		}
		r.cancel(err)
	})
}

func (r *run) stop() {
	r.cancel(nil)
	r.goroutines.Wait()
}

// await returns nil once condition does, and otherwise its last error.
func (r *run) await(interval, timeout time.Duration, condition func() error) error {
	var last error
	ended := wait.PollUntilContextTimeout(r.ctx, interval, timeout, true, func(context.Context) (bool, error) {
		last = condition()
		return last == nil, nil
	})
	switch {
	case ended == nil:
		return nil
	case r.ctx.Err() != nil:
		return fmt.Errorf("the watcher has stopped: %w", context.Cause(r.ctx))
	default:
		return fmt.Errorf("after %v, %w", timeout, last)
	}
}
