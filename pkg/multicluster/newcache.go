package multicluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/client-go/rest"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/util/logging"
)

// NewCache gives a manager of your own the cache that members have: set it as manager.Options.NewCache. That cache notices a silent
// watch or a restored server and goes on past an object that does not decode, and loops under [Single] show its problems in their status.
//
// Of manager.Options.Cache it takes the namespaces and selectors, by default and by object. It fails for any other setting.
func NewCache(config *rest.Config, opts ctrlcache.Options) (ctrlcache.Cache, error) {
	c, err := newManagerCache(config, opts)
	if err != nil {
		return nil, fmt.Errorf("making the manager's cache: %w", err)
	}
	return c, nil
}

func newManagerCache(config *rest.Config, opts ctrlcache.Options) (*cache.Cache, error) {
	scopes, err := scopesOf(opts)
	if err != nil {
		return nil, err
	}
	policy, err := newCachePolicy(CacheOptions{Scopes: scopes, KeepManagedFields: true}, opts.Scheme)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancelCause(logging.Into(context.Background(), logging.Unwrap(ctrllog.Log)))
	pool, err := transport.NewPool(ctx, config)
	if err == nil {
		config, err = transport.New(LocalCluster, pool, defaultRequestTimeout, func() {}).Config(config)
	}
	if err == nil {
		opts.HTTPClient, err = rest.HTTPClientFor(config)
	}
	if err != nil {
		stop(err)
		return nil, err
	}
	return cache.New(ctx, config, cache.Options{
		Scheme: opts.Scheme, Mapper: opts.Mapper, HTTPClient: opts.HTTPClient, ReadTimeout: defaultRequestTimeout,
		Settings: func(k kind.Kind) cache.Settings { return policy.settings(LocalCluster, nil, k) },
		Stop:     func() { stop(ErrShutdown) },
	})
}

// scopesOf fails if opts has a setting that no scope can stand for.
func scopesOf(opts ctrlcache.Options) ([]Scope, error) {
	var unsupported bool
	names := func(namespaces map[string]ctrlcache.Config) []string {
		for _, config := range namespaces {
			unsupported = unsupported || !reflect.ValueOf(config).IsZero()
		}
		if namespaces != nil && len(namespaces) == 0 {
			return []string{ctrlcache.AllNamespaces} // This is how controller-runtime overrides the default for one kind.
		}
		return slices.Collect(maps.Keys(namespaces))
	}
	scopes := []Scope{{Namespaces: names(opts.DefaultNamespaces), Labels: opts.DefaultLabelSelector, Fields: opts.DefaultFieldSelector}}
	for obj, by := range opts.ByObject {
		scopes = append(scopes, Scope{Kind: obj, Namespaces: names(by.Namespaces), Labels: by.Label, Fields: by.Field})
		by.Namespaces, by.Label, by.Field = nil, nil, nil
		unsupported = unsupported || !reflect.ValueOf(by).IsZero()
	}
	opts.Scheme, opts.Mapper, opts.HTTPClient = nil, nil, nil
	opts.DefaultNamespaces, opts.DefaultLabelSelector, opts.DefaultFieldSelector, opts.ByObject = nil, nil, nil, nil
	if unsupported || !reflect.ValueOf(opts).IsZero() {
		return nil, errors.New("multicluster.NewCache takes only the names of namespaces, and label and field selectors, from the option Cache")
	}
	return scopes, nil
}
