package broker

import (
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/skein/skein/internal/core/metrics"
)

// syncerMetrics holds the metric vectors of one syncer. Gauges are added to, never set, since syncers with the same name share them.
type syncerMetrics struct {
	pending, failing, watchesDown *prometheus.GaugeVec
	runs, writes, watchErrors     *prometheus.CounterVec
	lag                           *prometheus.HistogramVec
}

// newSyncerMetrics registers the vectors, or finds the ones that are registered already. A nil registry is controller-runtime's.
func newSyncerMetrics(registry prometheus.Registerer, syncer string) (*syncerMetrics, error) {
	if registry == nil {
		registry = ctrlmetrics.Registry
	}
	var failure error
	own := prometheus.Labels{"syncer": syncer}
	gauges := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return metrics.Register(registry, prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: own}, labels), &failure)
	}
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return metrics.Register(registry, prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help, ConstLabels: own}, labels), &failure)
	}
	m := &syncerMetrics{
		pending:     gauges("skein_broker_pending_objects", "Objects with work that is not finished.", "direction", "kind"),
		failing:     gauges("skein_broker_failing_objects", "Objects whose last attempt failed.", "direction", "kind", "reason"),
		runs:        counters("skein_broker_runs_total", "Attempts to sync an object, by result.", "direction", "kind", "result"),
		writes:      counters("skein_broker_writes_total", "Writes that were sent.", "direction", "kind", "verb"),
		watchesDown: gauges("skein_broker_watches_down", "Watches that do not follow their server.", "side", "kind"),
		watchErrors: counters("skein_broker_watch_errors_total", "Failed attempts to list or watch.", "side", "kind", "reason"),
		lag: metrics.Register(registry, prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "skein_broker_lag_seconds", Help: "Time from a source's event until its copy was in step.", ConstLabels: own,
			Buckets: prometheus.ExponentialBuckets(0.004, 4, 9),
		}, []string{"direction", "kind"}), &failure),
	}
	if failure != nil {
		return nil, fmt.Errorf("registering metrics: %w", failure)
	}
	return m, nil
}

// pipelineSeries is the series of one kind in one direction. Each vector still needs the value of its last label.
type pipelineSeries struct {
	pending      prometheus.Gauge
	lag          prometheus.Observer
	failing      *prometheus.GaugeVec
	runs, writes *prometheus.CounterVec
}

// pipeline creates the series of a kind in a direction.
func (m *syncerMetrics) pipeline(direction, kind string) pipelineSeries {
	labels := prometheus.Labels{"direction": direction, "kind": kind}
	return pipelineSeries{
		pending: m.pending.With(labels), lag: m.lag.With(labels),
		failing: m.failing.MustCurryWith(labels), runs: m.runs.MustCurryWith(labels), writes: m.writes.MustCurryWith(labels),
	}
}

// watchSeries is the series of one kind on one server.
type watchSeries struct {
	down   prometheus.Gauge
	errors *prometheus.CounterVec
}

// watch creates the series of a kind on a side.
func (m *syncerMetrics) watch(side, kind string) watchSeries {
	labels := prometheus.Labels{"side": side, "kind": kind}
	return watchSeries{down: m.watchesDown.With(labels), errors: m.watchErrors.MustCurryWith(labels)}
}
