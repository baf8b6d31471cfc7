package multicluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/skein/skein/internal/core/metrics"
)

// NewStandalone returns a watcher on [Options.Providers] alone, with no hub and no manager. Run it with [Watcher.Start].
//
// It elects no leader, records no Events and serves no endpoint: its series are in controller-runtime's metrics.Registry,
// and [Watcher.Ready] and [Watcher.Healthy] are for your own checks. Options that need a hub are an error.
func NewStandalone(opts Options) (*Watcher, error) {
	w, err := newWatcher(nil, opts, metrics.New)
	if err == nil {
		err = opts.validateStandalone()
	}
	if err == nil {
		err = w.opts.validate()
	}
	if err == nil {
		err = w.useProviders()
	}
	if err != nil {
		return nil, fmt.Errorf("making the cluster watcher: %w", err)
	}
	return w, nil
}

func (o Options) validateStandalone() error {
	var option string
	switch {
	case len(o.Namespaces) > 0:
		option = "Namespaces"
	case o.IncludeHub:
		option = "IncludeHub"
	case o.FollowKubernetesClusters:
		option = "FollowKubernetesClusters"
	case o.Sharding != nil:
		option = "Sharding"
	case o.WarmStandby:
		option = "WarmStandby"
	case len(o.Providers) == 0:
		return errors.New("option Providers is required without a hub")
	default:
		return nil
	}
	return fmt.Errorf("option %s needs a hub: use NewWatcher", option)
}

// Start runs a watcher from [NewStandalone] until ctx ends, and returns nil once its hooks have returned and its connections are closed.
// It logs to ctx's logger, or else to controller-runtime's. It fails if it was called before, and for a watcher that starts with a manager.
func (w *Watcher) Start(ctx context.Context) error {
	switch {
	case w.hub != nil || w.providers == nil:
		return errors.New("this watcher starts with its manager: Start is for one from NewStandalone")
	case !w.startCalled.CompareAndSwap(false, true):
		return errors.New("the watcher has been started before")
	}
	stopMetrics, err := w.fleet.Metrics.Serve(nil)
	if err != nil {
		return fmt.Errorf("starting the cluster watcher: %w", err)
	}
	defer stopMetrics()
	return w.run(ctx)
}
