package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/skein/skein/internal/core/provider"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/providers"
)

// hubCheckInterval is how often a command that is waiting for the list of clusters looks for a reason to give up.
const hubCheckInterval = 100 * time.Millisecond

// withWatcher runs a watcher that writes nothing to the hub for as long as fn takes. fn starts once the clusters are listed.
func (g *globals) withWatcher(ctx context.Context, from providerFlags, cache multicluster.CacheOptions, fn func(context.Context, manager.Manager, *multicluster.Watcher) error) error {
	config, err := g.hubConfig()
	if err != nil {
		return err
	}
	opts := multicluster.Options{Namespaces: []string{g.namespace}, Secrets: g.secrets, Cache: cache, WithoutEvents: true}
	if opts.Providers, err = from.providers(config, g.namespace); err != nil {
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
	watcher, err := multicluster.NewWatcher(hub, opts)
	if err != nil {
		return err
	}
	return during(ctx, hub.Start, func(ctx context.Context) error {
		if err := awaitListing(ctx, watcher); err != nil {
			return fmt.Errorf("%w; check the flags and the kubeconfig, which leads to %s", err, config.Host)
		}
		return fn(ctx, hub, watcher)
	})
}

// withContexts is withWatcher for every context of the user's kubeconfig, with no hub.
func withContexts(
	ctx context.Context, rules *clientcmd.ClientConfigLoadingRules, selects func(cluster string) bool, cache multicluster.CacheOptions,
	fn func(context.Context, *multicluster.Watcher) error,
) error {
	watcher, err := multicluster.NewStandalone(multicluster.Options{
		Providers: []multicluster.Provider{providers.Contexts(rules)}, Cache: cache,
		// A context that is not asked for must not start its login plugin.
		Configure: func(cluster string, _ *rest.Config) error {
			if !selects(cluster) {
				return errors.New("it is not in --clusters")
			}
			return nil
		},
	})
	if err != nil {
		return err
	}
	return during(ctx, watcher.Start, func(ctx context.Context) error {
		if err := awaitListing(ctx, watcher); err != nil {
			return fmt.Errorf("reading the kubeconfig: %w", err)
		}
		return fn(ctx, watcher)
	})
}

// during runs background for as long as fn takes.
func during(ctx context.Context, background, fn func(context.Context) error) error {
	ctx, done := context.WithCancel(ctx)
	defer done()
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error { return background(ctx) })
	both.Go(func() error {
		defer done()
		return fn(ctx)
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
			if err := listingFailure(watcher.Status()); err != nil {
				return err
			}
		case <-giveUp:
			return errors.Join(append(watcher.Status().Errors, fmt.Errorf("no answer within %v", hubTimeout))...)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// listingFailure passes over a provider that is only slow. One that has reported why it cannot sync has failed.
func listingFailure(status multicluster.Status) error {
	var failures []error
	for _, err := range status.Errors {
		late, ok := errors.AsType[*provider.LateError](err)
		if !ok {
			failures = append(failures, err)
			continue
		}
		for _, rejection := range status.Rejected {
			if rejection.Source == late.Provider {
				failures = append(failures, fmt.Errorf("%w: %s", err, rejection.Message))
			}
		}
	}
	return errors.Join(failures...)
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
