// Package metrics has the Prometheus series of SQL projection.
package metrics

import (
	"fmt"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	coremetrics "github.com/skein/skein/internal/core/metrics"
)

const prefix = "skein_projection_"

// Projections holds the metric vectors of SQL projection. A process has one.
type Projections struct {
	unversioned, unshared                                            prometheus.Gauge
	byState, state, watchers, resyncFailing, listening, cacheEntries *prometheus.GaugeVec
	queryDuration, queryRows, pollDuration                           *prometheus.HistogramVec
	unmappable, shed, coalesced, cacheReads, cacheEvictions          *prometheus.CounterVec
	events, polls, pollErrors, missed                                *prometheus.CounterVec
	notifications, reconnects                                        *prometheus.CounterVec
	// vectors are those with the labels "projection" and "resource".
	vectors []*prometheus.MetricVec

	connections *prometheus.Desc
	mu          sync.Mutex
	pools       map[*Connections]string
	// users counts the users of each group of series, since the old and new versions of a projection overlap.
	users map[[2]string]int
}

// New registers the series, or finds the ones that are registered already.
func New() (*Projections, error) {
	var failure error
	p := coremetrics.Register(ctrlmetrics.Registry, newProjections(), &failure)
	if failure != nil {
		return nil, fmt.Errorf("registering metrics: %w", failure)
	}
	return p, nil
}

func newProjections() *Projections {
	p := &Projections{pools: map[*Connections]string{}, users: map[[2]string]int{}}
	labelled := func(labels []string) []string { return append([]string{"projection", "resource"}, labels...) }
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		vector := prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labelled(labels))
		p.vectors = append(p.vectors, vector.MetricVec)
		return vector
	}
	gauges := func(name, help string) *prometheus.GaugeVec {
		vector := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: prefix + name, Help: help}, labelled(nil))
		p.vectors = append(p.vectors, vector.MetricVec)
		return vector
	}
	histograms := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		vector := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets}, labelled(labels))
		p.vectors = append(p.vectors, vector.MetricVec)
		return vector
	}
	gauge := func(name, help string) prometheus.GaugeOpts {
		return prometheus.GaugeOpts{Name: prefix + name, Help: help}
	}
	seconds := prometheus.ExponentialBuckets(0.001, 3, 10)

	p.byState = prometheus.NewGaugeVec(gauge("projections", "Projections, by state."), []string{"state"})
	p.state = prometheus.NewGaugeVec(gauge("projection_state", "1 for the state of each projection."), []string{"projection", "state"})
	p.unversioned = prometheus.NewGauge(gauge("projections_unversioned", "Projections with no version, on a server that has peers."))
	p.unshared = prometheus.NewGauge(gauge("projections_cache_unshared", "Cached projections, on a server that has peers."))
	p.connections = prometheus.NewDesc(prefix+"datasource_connections", "Connections of a pool, by state.", []string{"datasource", "state"}, nil)

	p.queryDuration = histograms("query_duration_seconds", "Time that requests spent on the database.", seconds, "verb", "result")
	p.queryRows = histograms("query_rows", "Rows that reads returned.", prometheus.ExponentialBuckets(1, 4, 10), "verb")
	p.unmappable = counters("query_rows_unmappable_total", "Rows that gave no valid object.")
	p.shed = counters("query_shed_total", "Requests refused at the concurrency limit.")
	p.coalesced = counters("query_coalesced_total", "Cached reads that shared another's query.")
	p.cacheReads = counters("cache_reads_total", "Reads of the cache, by result.", "result")
	p.cacheEntries = gauges("cache_entries", "Results in the cache.")
	p.cacheEvictions = counters("cache_evictions_total", "Results dropped from the cache.")
	p.watchers = gauges("watch_watchers", "Open watches.")
	p.events = counters("watch_events_total", "Changes that polls found, by type.", "type")
	p.polls = counters("watch_polls_total", "Polls, by mode.", "mode")
	p.pollDuration = histograms("watch_poll_duration_seconds", "Time that polls took.", seconds)
	p.pollErrors = counters("watch_poll_errors_total", "Polls that failed.")
	p.missed = counters("watch_missed_events_total", "Changes that incremental polls missed and a resync found.")
	p.resyncFailing = gauges("watch_resync_failing", "1 while the last full poll has failed.")
	p.notifications = counters("watch_notifications_total", "Notifications from the database.")
	p.listening = gauges("watch_listener_connected", "1 while notifications are listened for.")
	p.reconnects = counters("watch_listener_reconnects_total", "Failures of the listener's connection.")
	return p
}

func (p *Projections) collectors() []prometheus.Collector {
	all := []prometheus.Collector{p.byState, p.state, p.unversioned, p.unshared}
	for _, vector := range p.vectors {
		all = append(all, vector)
	}
	return all
}

// Describe implements prometheus.Collector.
func (p *Projections) Describe(into chan<- *prometheus.Desc) {
	into <- p.connections
	for _, each := range p.collectors() {
		each.Describe(into)
	}
}

// Collect implements prometheus.Collector.
func (p *Projections) Collect(into chan<- prometheus.Metric) {
	for _, each := range p.collectors() {
		each.Collect(into)
	}
	for labels, count := range p.countConnections() {
		into <- prometheus.MustNewConstMetric(p.connections, prometheus.GaugeValue, float64(count), labels[:]...)
	}
}

func (p *Projections) countConnections() map[[2]string]int {
	p.mu.Lock()
	defer p.mu.Unlock()
	counts := map[[2]string]int{}
	for read, name := range p.pools {
		inUse, idle := (*read)()
		counts[[2]string{name, "in_use"}] += inUse
		counts[[2]string{name, "idle"}] += idle
	}
	return counts
}

// Connections reads a pool's counts.
type Connections func() (inUse, idle int)

// Pool counts a pool's connections until forget is called.
func (p *Projections) Pool(name string, read Connections) (forget func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pools[&read] = name
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.pools, &read)
	}
}

// use counts a user of a group of series. The last one to call release deletes them. Calling release again does nothing.
func (p *Projections) use(key [2]string, deleteSeries func()) (release func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.users[key]++
	return sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.users[key]--; p.users[key] == 0 {
			delete(p.users, key)
			deleteSeries()
		}
	})
}

// Count adds a projection to the gauges of its state, and returns a function that subtracts it again.
func (p *Projections) Count(name, state string, unversioned, unshared bool) (undo func()) {
	leave := p.use([2]string{name, "state " + state}, func() { p.state.DeleteLabelValues(name, state) })
	p.state.WithLabelValues(name, state).Set(1)
	add := func(change float64) {
		p.byState.WithLabelValues(state).Add(change)
		if unversioned {
			p.unversioned.Add(change)
		}
		if unshared {
			p.unshared.Add(change)
		}
	}
	add(1)
	return func() {
		add(-1)
		leave()
	}
}

// Projection is the series of one projection.
type Projection struct {
	// QueryDuration has the labels "verb" and "result", and QueryRows "verb".
	QueryDuration, QueryRows prometheus.ObserverVec
	// Events has the label "type", Polls "mode" and CacheReads "result".
	Events, Polls, CacheReads                        *prometheus.CounterVec
	PollDuration                                     prometheus.Observer
	Watchers, ResyncFailing, Listening, CacheEntries prometheus.Gauge
	Unmappable, Shed, Coalesced, CacheEvictions      prometheus.Counter
	PollErrors, Missed                               prometheus.Counter
	Notifications, Reconnects                        prometheus.Counter
	// Release deletes the series, unless the projection's next version uses them.
	Release func()
}

// Projection creates the series of a projection.
func (p *Projections) Projection(name, resource string) *Projection {
	labels := prometheus.Labels{"projection": name, "resource": resource}
	release := p.use([2]string{name, resource}, func() {
		for _, vector := range p.vectors {
			vector.DeletePartialMatch(labels)
		}
	})
	return &Projection{
		QueryDuration: p.queryDuration.MustCurryWith(labels), QueryRows: p.queryRows.MustCurryWith(labels), PollDuration: p.pollDuration.With(labels),
		Events: p.events.MustCurryWith(labels), Polls: p.polls.MustCurryWith(labels), CacheReads: p.cacheReads.MustCurryWith(labels),
		Watchers: p.watchers.With(labels), ResyncFailing: p.resyncFailing.With(labels), Listening: p.listening.With(labels), CacheEntries: p.cacheEntries.With(labels),
		Unmappable: p.unmappable.With(labels), Shed: p.shed.With(labels), Coalesced: p.coalesced.With(labels), CacheEvictions: p.cacheEvictions.With(labels),
		PollErrors: p.pollErrors.With(labels), Missed: p.missed.With(labels),
		Notifications: p.notifications.With(labels), Reconnects: p.reconnects.With(labels),
		Release: release,
	}
}
