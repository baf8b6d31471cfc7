package cli

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/providers"
)

// slowProvider fails at once, or reports a problem at once, if it has one. Otherwise it syncs after delay.
type slowProvider struct {
	delay            time.Duration
	failure, problem error
}

func (p slowProvider) Run(ctx context.Context, registry multicluster.Registry) error {
	if p.failure != nil {
		return p.failure
	}
	if p.problem != nil {
		registry.Set(multicluster.Registration{Name: "the inventory", Err: p.problem})
	}
	select {
	case <-time.After(p.delay):
		registry.Synced()
	case <-ctx.Done():
	}
	return nil
}

func TestACommandWaitsForASlowProviderAndNotForOneThatFails(t *testing.T) {
	for name, test := range map[string]struct {
		provider slowProvider
		want     string
	}{
		"slow":       {provider: slowProvider{delay: hubTimeout / 2}},
		"too slow":   {slowProvider{delay: 2 * hubTimeout}, "provider 2: it has not synced, so some of its clusters may be missing\nno answer within 30s"},
		"failing":    {slowProvider{failure: errors.New("no such file")}, "provider 2: no such file"},
		"unreadable": {slowProvider{delay: hubTimeout / 2, problem: errors.New("forbidden")}, "provider 2: it has not synced, so some of its clusters may be missing: the inventory: forbidden"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				// Another provider's rejection is no reason to give up.
				other := providers.Static(multicluster.Registration{Name: "Not a name"})
				watcher, err := multicluster.NewStandalone(multicluster.Options{Providers: []multicluster.Provider{other, test.provider}})
				require.NoError(t, err)
				err = during(t.Context(), watcher.Start, func(ctx context.Context) error { return awaitListing(ctx, watcher) })
				if test.want == "" {
					require.NoError(t, err)
				} else {
					require.EqualError(t, err, test.want)
				}
			})
		})
	}
}
