// Package metrics declares skein's series in controller-runtime's registry, which the hub serves.
package metrics

import (
	"errors"
	"fmt"
	"net/url"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
)

// Metrics hands out the series of one watcher's clusters and loops.
type Metrics struct {
	state, since, cached           *prometheus.GaugeVec
	ready, depth, running          *prometheus.GaugeVec
	failing, slow, backlog         *prometheus.GaugeVec
	hubUp, rejected                *prometheus.GaugeVec
	leaseHeld, replicas, ownership *prometheus.GaugeVec
	calls, acquisitions, requests  *prometheus.CounterVec
	duration                       *prometheus.HistogramVec
	translation                    translationVectors

	watcher    string
	collectors []prometheus.Collector
	manager    <-chan struct{} // set by Serve

	servers, loops, translations users[string]
	cachedKinds, loopsOnClusters users[[2]string]
}

// New returns a watcher's series. Nobody sees them before Serve.
func New(watcher string) (*Metrics, error) {
	if !utf8.ValidString(watcher) {
		return nil, fmt.Errorf("the name %q cannot label metrics: it is not UTF-8", watcher)
	}
	var collectors []prometheus.Collector
	gauges := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return collect(&collectors, prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels))
	}
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return collect(&collectors, prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels))
	}
	m := &Metrics{
		state:   gauges("skein_cluster_state", "1 for the state that a cluster is in, and its reason.", "cluster", "state", "reason"),
		since:   gauges("skein_cluster_state_since_timestamp_seconds", "When the cluster entered its state.", "cluster"),
		ready:   gauges("skein_loop_synced", "1 if the loop is receiving events from the cluster.", "cluster", "loop"),
		depth:   gauges("skein_loop_queue_depth", "Objects that are waiting for a worker.", "cluster", "loop"),
		calls:   counters("skein_loop_runs_total", "Runs of a loop's hooks for one object, by result.", "cluster", "loop", "result"),
		running: gauges("skein_loop_running", "Hooks that are running now.", "cluster", "loop"),
		failing: gauges("skein_loop_failing_objects", "Objects whose last hook failed.", "cluster", "loop"),
		slow:    gauges("skein_loop_slow_hooks", "Hooks that have been running for over 10 seconds.", "cluster", "loop"),
		backlog: gauges("skein_loop_backlog_bytes", "Encoded size of the past states of objects that wait for an event handler.", "cluster", "loop"),
		// Its buckets would outnumber all of a cluster's other series, so it has no cluster.
		duration: collect(&collectors, prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "skein_loop_run_duration_seconds", Help: "How long a run of a loop's hooks took, on any cluster.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
		}, []string{"loop"})),
		cached:   gauges("skein_cache_objects", "Objects in the cluster's cache.", "cluster", "kind"),
		hubUp:    gauges("skein_hub_watch_up", "1 while the watch on the hub's Secrets works."),
		rejected: gauges("skein_secrets_rejected", "Clusters in Secrets that got no name."),

		leaseHeld:    gauges("skein_shard_lease_held", "1 while this replica's Lease is valid."),
		replicas:     gauges("skein_shard_replicas", "Replicas that share the fleet, as this one sees it."),
		ownership:    gauges("skein_shard_clusters", "Clusters of the whole fleet, by who serves them.", "ownership"),
		acquisitions: counters("skein_shard_acquisitions_total", "Clusters that this replica has taken."),

		translation: translationVectors{
			runs:          counters("skein_translation_runs_total", "Runs of a translation's function for one key, by result.", "translation", "result"),
			failingKeys:   gauges("skein_translation_failing_keys", "Keys whose last run failed.", "translation"),
			conflicts:     gauges("skein_translation_conflicts", "Objects that more than one key makes.", "translation"),
			held:          gauges("skein_translation_held_outputs", "Outputs that are neither rewritten nor pruned, since a source is unread.", "translation"),
			failingWrites: gauges("skein_translation_failing_writes", "Outputs and statuses whose last write failed.", "translation"),
		},
	}
	m.watcher, m.collectors = watcher, collectors

	// controller-runtime counts requests by host and never forgets one. Declaring the same vector yields its own.
	// Should it come to declare another, this one stays empty, which is no reason to refuse to start.
	m.requests = Register(ctrlmetrics.Registry, prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "rest_client_requests_total", Help: "Number of HTTP requests, partitioned by status code, method, and host.",
	}, []string{"code", "method", "host"}), new(error))
	return m, nil
}

func collect[C prometheus.Collector](all *[]prometheus.Collector, collector C) C {
	*all = append(*all, collector)
	return collector
}

// Register returns collector, or its equal if one is registered already. It adds any other failure to *failure.
func Register[C prometheus.Collector](registry prometheus.Registerer, collector C, failure *error) C {
	err := registry.Register(collector)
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
	return m.servers.add(server.Host, func() { m.requests.DeletePartialMatch(prometheus.Labels{"host": server.Host}) })
}

// SetHubWatchUp says whether the watch on the hub's Secrets works.
func (m *Metrics) SetHubWatchUp(up bool) { setTruth(m.hubUp.WithLabelValues(), up) }

// SetRejected says how many clusters got no name.
func (m *Metrics) SetRejected(count int) { m.rejected.WithLabelValues().Set(float64(count)) }

func setTruth(gauge prometheus.Gauge, truth bool) {
	if truth {
		gauge.Set(1)
	} else {
		gauge.Set(0)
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
	Synced, Depth, Running      prometheus.Gauge
	Failing, Slow, BacklogBytes *LazyGauge
	Succeeded, Failed, Panicked prometheus.Counter
	Duration                    prometheus.Observer
	// Delete removes the series.
	Delete func()
}

func (m *Metrics) newLoop(cluster, loop string) Loop {
	leave := m.loops.add(loop, func() { m.duration.DeleteLabelValues(loop) })
	lazy := func(gauges *prometheus.GaugeVec) *LazyGauge {
		return &LazyGauge{gauges: gauges, labels: [2]string{cluster, loop}}
	}
	failing, slow, backlog := lazy(m.failing), lazy(m.slow), lazy(m.backlog)
	return Loop{
		Running:  m.running.WithLabelValues(cluster, loop),
		Duration: m.duration.WithLabelValues(loop),
		Synced:   m.ready.WithLabelValues(cluster, loop),
		Depth:    m.depth.WithLabelValues(cluster, loop),
		Failing:  failing, Slow: slow, BacklogBytes: backlog,
		Succeeded: m.calls.WithLabelValues(cluster, loop, succeeded),
		Failed:    m.calls.WithLabelValues(cluster, loop, failed),
		Panicked:  m.calls.WithLabelValues(cluster, loop, panicked),
		Delete: func() {
			leave()
			for _, gauges := range []*prometheus.GaugeVec{m.running, m.ready, m.depth} {
				gauges.DeleteLabelValues(cluster, loop)
			}
			for _, gauge := range []*LazyGauge{failing, slow, backlog} {
				gauge.delete()
			}
			for _, result := range []string{succeeded, failed, panicked} {
				m.calls.DeleteLabelValues(cluster, loop, result)
			}
		},
	}
}
