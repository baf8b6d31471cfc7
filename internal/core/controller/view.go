package controller

import (
	"context"
	"sync/atomic"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/cluster"
)

// View follows a kind on every cluster, and has no queue.
type View struct {
	fleet        *cluster.Fleet
	subscription *cluster.Subscription[*source]
	optional     atomic.Bool
}

// Watch returns at once. Until ctx ends, it calls changed, which may be nil, with every change on present and future clusters.
// One cluster's calls are in order, and come before Config.AfterChange. changed must not block or run users' code.
//
// A view runs on a standby too, where Config.AfterChange is not called.
func Watch(ctx context.Context, f *cluster.Fleet, config Config, changed func(cluster string, change Change)) (*View, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	v := &View{fleet: f}
	var err error
	v.subscription, err = cluster.Subscribe(cache.ScopeReads(ctx), f, cluster.SubscribeOptions[*source]{
		Name: config.Name, Clusters: config.Clusters,
		NewSubscriber: func(name string) *source {
			s := newSource(&config, f, name)
			s.optional = v.optional.Load
			if changed != nil {
				s.observe = func(change Change) { changed(name, change) }
			}
			return s
		},
	})
	return v, err
}

// MakeOptional says that a cluster need not serve the kind. One that does not is then no longer degraded by that.
func (v *View) MakeOptional() {
	if v.optional.Swap(true) {
		return
	}
	for _, name := range v.fleet.Names() {
		if s, ok := v.subscription.Subscriber(name); ok {
			s.reportAgain()
		}
	}
}
