package store

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/singleflight"
	"k8s.io/utils/lru"

	"github.com/skein/skein/pkg/projection/internal/metrics"
	"github.com/skein/skein/pkg/projection/internal/plan"
)

const (
	maxCachedResults = 4096
	maxCachedBytes   = 64 << 20
)

// cache keeps the results of reads for a while. A nil cache is valid, and keeps nothing.
type cache struct {
	ttl    time.Duration
	series *metrics.Projection
	// Each key includes its namespace's epoch. A write increments that, which invalidates earlier results, including reads still in flight.
	// Several namespaces may share an epoch.
	epochs   [256]atomic.Uint64
	anywhere atomic.Uint64
	loading  singleflight.Group

	mu      sync.Mutex
	results *lru.Cache
	bytes   int64
}

type cached struct {
	page
	bytes   int64
	expires time.Time
}

func newCache(ttl time.Duration, series *metrics.Projection) *cache {
	if ttl == 0 {
		return nil
	}
	c := &cache{ttl: ttl, series: series}
	c.results = lru.NewWithEvictionFunc(maxCachedResults, func(_ lru.Key, value any) {
		if result, ok := value.(cached); ok {
			c.bytes -= result.bytes
			series.CacheEvictions.Inc()
		}
	})
	return c
}

func (c *cache) epoch(namespace string) *atomic.Uint64 {
	if namespace == "" {
		return &c.anywhere
	}
	return &c.epochs[xxhash.Sum64String(namespace)%uint64(len(c.epochs))]
}

func (c *cache) drop(namespace string) {
	if c != nil {
		c.epoch(namespace).Add(1)
		c.anywhere.Add(1)
	}
}

// read returns a cached result, or calls load. The key has every value that the queries bind, including the caller if they use it. A query may
// be nil.
func (c *cache) read(ctx context.Context, request plan.Request, what string, queries []*plan.Query, load func() (page, error)) (page, error) {
	if c == nil {
		return load()
	}
	var key strings.Builder
	fmt.Fprintf(&key, "%d %q %q", c.epoch(request.Key.Namespace).Load(), request.Key.Namespace, what)
	for _, q := range queries {
		if q == nil {
			continue
		}
		values, err := q.Bind(request)
		if err != nil {
			return page{}, err
		}
		fmt.Fprintf(&key, " %#v", values)
	}
	if found, ok := c.lookup(key.String()); ok {
		c.series.CacheReads.WithLabelValues("hit").Inc()
		return found, nil
	}
	c.series.CacheReads.WithLabelValues("miss").Inc()
	return c.loadOnce(ctx, key.String(), load)
}

func (c *cache) loadOnce(ctx context.Context, key string, load func() (page, error)) (page, error) {
	type outcome struct {
		page
		abandoned bool
	}
	led := false
	value, err, _ := c.loading.Do(key, func() (any, error) {
		led = true
		expires := time.Now().Add(c.ttl)
		found, err := load()
		if err == nil {
			c.keep(key, cached{page: found, expires: expires})
		}
		return outcome{found, ctx.Err() != nil}, err
	})
	shared, _ := value.(outcome)
	if !led && err != nil && shared.abandoned {
		return load()
	}
	if !led {
		c.series.Coalesced.Inc()
	}
	return shared.page, err
}

func (c *cache) lookup(key string) (page, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	value, _ := c.results.Get(key)
	result, ok := value.(cached)
	return result.page, ok && time.Now().Before(result.expires)
}

func (c *cache) keep(key string, result cached) {
	result.bytes = int64(len(key))
	for _, row := range result.rows {
		result.bytes += row.Size()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.results.Remove(key)
	c.results.Add(key, result)
	for c.bytes += result.bytes; c.bytes > maxCachedBytes; {
		c.results.RemoveOldest()
	}
	c.series.CacheEntries.Set(float64(c.results.Len()))
}
