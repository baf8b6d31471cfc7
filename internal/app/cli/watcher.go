package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/pkg/multicluster"
)

// hubCheckInterval is how often a command that is waiting for the hub's Secrets looks for a reason to give up.
const hubCheckInterval = 100 * time.Millisecond

// withWatcher runs a watcher that writes nothing to the hub for as long as fn takes. fn starts once the Secrets are listed.
func (g *globals) withWatcher(ctx context.Context, cache multicluster.CacheOptions, fn func(context.Context, manager.Manager, *multicluster.Watcher) error) error {
	config, err := g.hubConfig()
	if err != nil {
		return err
	}
	if err := logIn(ctx, config); err != nil {
		return fmt.Errorf("the hub: %w", err)
	}
	scheme, err := newScheme()
	if err != nil {
		return err
	}
	config.Timeout = hubTimeout
	hub, err := manager.New(config, manager.Options{Scheme: scheme, Logger: logr.Discard(), Metrics: metricsserver.Options{BindAddress: "0"}})
	if err != nil {
		return err
	}
	watcher, err := multicluster.NewWatcher(hub, multicluster.Options{Namespaces: []string{g.namespace}, Secrets: g.secrets, Cache: cache, WithoutEvents: true})
	if err != nil {
		return err
	}

	ctx, done := context.WithCancel(ctx)
	defer done()
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error { return hub.Start(ctx) })
	both.Go(func() error {
		defer done()
		if err := awaitListing(ctx, watcher); err != nil {
			return fmt.Errorf("%w; check the kubeconfig, which leads to %s", err, config.Host)
		}
		return fn(ctx, hub, watcher)
	})
	return both.Wait()
}

func awaitListing(ctx context.Context, watcher *multicluster.Watcher) error {
	giveUp := time.After(hubTimeout)
	for {
		select {
		case <-watcher.Listed():
			return nil
		case <-time.After(hubCheckInterval):
			if err := errors.Join(watcher.Status().Errors...); err != nil {
				return err
			}
		case <-giveUp:
			return fmt.Errorf("no answer within %v", hubTimeout)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// awaitProbes returns the fleet's status once every cluster has had its first probe.
func awaitProbes(ctx context.Context, watcher *multicluster.Watcher) (multicluster.Status, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	changed := goroutine.NewSignal()
	err := watcher.OnStatusChange(ctx, func(context.Context, string) error {
		changed.Raise()
		return nil
	})
	for err == nil {
		status := watcher.Status()
		if !slices.ContainsFunc(status.Clusters, func(c multicluster.ClusterStatus) bool { return c.State == multicluster.StateConnecting }) {
			return status, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	return multicluster.Status{}, err
}
