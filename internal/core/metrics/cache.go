package metrics

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

// Cache is the series of one connection's cache. It shares them with the cluster's next, which may start before it has stopped.
type Cache struct {
	metrics *Metrics
	cluster string

	mu    sync.Mutex
	kinds map[string]*cachedKind // nil after Delete
}

type cachedKind struct {
	gauge   prometheus.Gauge
	objects int
	leave   func()
}

// Cache returns series that appear with each kind's first object.
func (m *Metrics) Cache(cluster string) *Cache {
	return &Cache{metrics: m, cluster: cluster, kinds: map[string]*cachedKind{}}
}

// Add changes the number of a kind's objects.
func (c *Cache) Add(kind string, change int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.kinds == nil {
		return
	}
	k := c.kinds[kind]
	if k == nil {
		vector := c.metrics.cached
		k = &cachedKind{leave: c.metrics.cachedKinds.add([2]string{c.cluster, kind}, func() { vector.DeleteLabelValues(c.cluster, kind) })}
		k.gauge = vector.WithLabelValues(c.cluster, kind)
		c.kinds[kind] = k
	}
	k.objects += change
	k.gauge.Add(float64(change))
}

// Delete removes the series.
func (c *Cache) Delete() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, k := range c.kinds {
		k.gauge.Sub(float64(k.objects))
		k.leave()
	}
	c.kinds = nil
}
