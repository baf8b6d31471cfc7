// Package metrics declares skein's series in controller-runtime's registry, which the hub serves.
package metrics

import (
	"errors"
	"fmt"
	"net/url"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
)

// Metrics hands out the series of one watcher's clusters and loops.
type Metrics struct {
	state, since *prometheus.GaugeVec
	ready, depth *prometheus.GaugeVec
	calls        *prometheus.CounterVec
	requests     *prometheus.CounterVec

	mu      sync.Mutex
	servers map[string]int
}

// New registers the vectors, or finds the ones that are registered already.
func New(watcher string) (*Metrics, error) {
	var failure error
	own := prometheus.Labels{"watcher": watcher}
	gauges := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return register(prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: own}, labels), &failure)
	}
	counters := func(name, help string, constant prometheus.Labels, labels ...string) *prometheus.CounterVec {
		return register(prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help, ConstLabels: constant}, labels), &failure)
	}
	m := &Metrics{
		servers: map[string]int{},
		state:   gauges("skein_cluster_state", "1 for the state that a cluster is in, and its reason.", "cluster", "state", "reason"),
		since:   gauges("skein_cluster_state_since_timestamp_seconds", "When the cluster entered its state.", "cluster"),
		ready:   gauges("skein_loop_synced", "1 if the loop is receiving events from the cluster.", "cluster", "loop"),
		depth:   gauges("skein_loop_queue_depth", "Objects that are waiting for a worker.", "cluster", "loop"),
		calls:   counters("skein_loop_runs_total", "Runs of a loop's hooks for one object, by result.", own, "cluster", "loop", "result"),
	}
	if failure != nil {
		return nil, fmt.Errorf("registering metrics: %w", failure)
	}
	// controller-runtime counts requests by host and never forgets one. Declaring the same vector yields its own.
	// Should it come to declare another, this one stays empty, which is no reason to refuse to start.
	m.requests = counters("rest_client_requests_total", "Number of HTTP requests, partitioned by status code, method, and host.", nil, "code", "method", "host")
	return m, nil
}

func register[C prometheus.Collector](collector C, failure *error) C {
	err := ctrlmetrics.Registry.Register(collector)
	if taken, ok := errors.AsType[prometheus.AlreadyRegisteredError](err); ok {
		if existing, ok := taken.ExistingCollector.(C); ok {
			return existing
		}
	}
	*failure = errors.Join(*failure, err)
	return collector
}

// UseServer notes a user of a server's request counts. They are dropped when the last one has called release.
func (m *Metrics) UseServer(server *url.URL) (release func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.servers[server.Host]++
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.servers[server.Host]--; m.servers[server.Host] == 0 {
			delete(m.servers, server.Host)
			m.requests.DeletePartialMatch(prometheus.Labels{"host": server.Host})
		}
	}
}

// Cluster is the series of one cluster's state. It is not safe for concurrent use.
type Cluster struct {
	metrics             *Metrics
	name, state, reason string
}

// Cluster returns series that appear with the first Set.
func (m *Metrics) Cluster(name string) *Cluster { return &Cluster{metrics: m, name: name} }

// Set replaces the cluster's state.
func (c *Cluster) Set(state, reason string, since time.Time) {
	c.metrics.state.WithLabelValues(c.name, state, reason).Set(1)
	if state != c.state || reason != c.reason {
		c.metrics.state.DeleteLabelValues(c.name, c.state, c.reason)
	}
	c.state, c.reason = state, reason
	c.metrics.since.WithLabelValues(c.name).Set(float64(since.UnixMilli()) / 1000)
}

// Delete removes the series.
func (c *Cluster) Delete() {
	c.metrics.state.DeleteLabelValues(c.name, c.state, c.reason)
	c.metrics.since.DeleteLabelValues(c.name)
}

// Loop is the series of one loop on one cluster.
type Loop struct {
	Synced, Depth               prometheus.Gauge
	Succeeded, Failed, Panicked prometheus.Counter
	// Delete removes the series.
	Delete func()
}

// Loop creates the series of a loop on a cluster.
func (m *Metrics) Loop(cluster, loop string) Loop {
	const succeeded, failed, panicked = "success", "error", "panic"
	return Loop{
		Synced:    m.ready.WithLabelValues(cluster, loop),
		Depth:     m.depth.WithLabelValues(cluster, loop),
		Succeeded: m.calls.WithLabelValues(cluster, loop, succeeded),
		Failed:    m.calls.WithLabelValues(cluster, loop, failed),
		Panicked:  m.calls.WithLabelValues(cluster, loop, panicked),
		Delete: func() {
			m.ready.DeleteLabelValues(cluster, loop)
			m.depth.DeleteLabelValues(cluster, loop)
			for _, result := range []string{succeeded, failed, panicked} {
				m.calls.DeleteLabelValues(cluster, loop, result)
			}
		},
	}
}
